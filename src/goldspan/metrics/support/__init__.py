"""Which sentences of an answer the context does not support. Rules settle the plain cases, and a model the rest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from operator import mul

import orjson

from goldspan.metrics.lexicon import grouped_stems
from goldspan.metrics.passage import NEGATIONS, Pairs, Passage, passage, polarity
from goldspan.metrics.support.claims import Claim, claims
from goldspan.metrics.support.features import CHAT, Features, features, new_terms
from goldspan.metrics.support.invented import invented_name, invented_number
from goldspan.text import fold, stems, unaccent

__all__ = ["Features", "findings", "unsupported_sentences"]

_NEGATIVE = NEGATIONS | {"without", "none", "nor", "neither", "only", "except", "unless", "rather", "instead", "lack"}
_CONTINUES = re.compile(r"(?:[A-Za-zÀ-ɏ\d]|\d[.,])$")


@cache
def _model() -> tuple[list[float], float]:
    fitted = orjson.loads(files(__package__).joinpath("weights.json").read_bytes())
    return [fitted["weights"][name] for name in Features._fields], fitted["threshold"]


def unsupported_sentences(answer: str, context: Sequence[str], question: str, language: str) -> list[str]:
    if _quotes(answer, context):
        return []
    weights, threshold = _model()
    return [
        sentence
        for sentence, finding in findings(answer, context, question, language)
        if finding is True or (finding and sum(map(mul, weights, finding)) > threshold)
    ]


def findings(answer: str, texts: Sequence[str], asked: str, language: str) -> Iterator[tuple[str, bool | Features]]:
    """Each sentence, with True if it is plainly unsupported, False if plainly supported, and else its features."""
    context, question = [passage(text, language) for text in texts], Passage(asked, language)
    sources, stated = [*context, question], claims(answer, language)
    chat = [word for claim in stated for word in claim.words if word in CHAT] if question.stem is stems("en") else ()
    chatty = any(all(word not in source.word_set for source in context) for word in chat)
    for claim in stated:
        if not claim.words or _quotes(unaccent(fold(claim.text)), (source.folded for source in context)):
            yield claim.sentence, False
        elif invented_number(claim, sources) or invented_name(claim, sources, language):
            yield claim.sentence, True
        elif not claim.terms or (claim.text.endswith(":") and len(stated) > 1):
            yield claim.sentence, False
        elif not (new := new_terms(claim, context)) and "i" not in claim.words:
            yield claim.sentence, _reversed(claim, context, language)
        elif _contrasts(claim, new, context) or (len(stated) == 1 and _only_new(claim, new, question)):
            yield claim.sentence, True
        else:
            yield claim.sentence, features(claim, new, context, question, chatty)


def _quotes(quote: str, texts: Iterable[str]) -> bool:
    quote = quote.rstrip(".。 ")
    for text in texts:
        if (at := text.find(quote)) >= 0:
            edges = text[max(0, at - 2) : at], text[at + len(quote) :][1::-1]
            # Part of a longer word or number is no quotation.
            if not any(_CONTINUES.search(edge) for edge in edges):
                return True
    return False


def _reversed(claim: Claim, context: Sequence[Passage], language: str) -> bool:
    """Whether the claim denies passages that deny nothing, or follows one term for term but for a negation."""
    context = [source for source in context if source.term_set.issuperset(claim.terms)]
    if all(NEGATIONS.isdisjoint(found) for found in (claim.words, *(source.word_set for source in context))):
        return False
    denied, affirmed = polarity(claim.words, stems(language))
    if denied and context and all(_NEGATIVE.isdisjoint(source.word_set) for source in context):
        return True
    pairs = denied | affirmed
    flipped = False
    for source in context:
        if pairs and len(pairs & source.pairs) >= 0.75 * len(pairs):
            their_denied, their_affirmed = source.polarity
            added, dropped = (denied & their_affirmed) - their_denied, (affirmed & their_denied) - their_affirmed
            if not added and (denied or not dropped):
                return False
            flipped = True
    return flipped


def _contrasts(claim: Claim, new: set[str], context: Sequence[Passage]) -> bool:
    """Whether a new term stands where the context has one that excludes it: "30 weeks" for "30 days"."""
    contrasts = grouped_stems("contrasts")
    if new.isdisjoint(contrasts):
        return False
    swapped: Pairs = set()
    for left, right in pairwise(claim.terms):
        swapped.update((other, right) for other in contrasts.get(left, ()) if left in new)
        swapped.update((left, other) for other in contrasts.get(right, ()) if right in new)
    return any(not swapped.isdisjoint(source.pairs) for source in context)


def _only_new(claim: Claim, new: set[str], question: Passage) -> bool:
    """Whether all that the answer adds to the question is new, as in "The sky is green"."""
    added = set(claim.terms) - question.term_set
    return bool(added) and added <= new and claim.words[0] not in ("yes", "no", "true", "false")
