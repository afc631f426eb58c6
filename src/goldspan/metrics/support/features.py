"""How far a claim strays from its context, as a few numbers.

Richer features (rarity, word order, the best single sentence, the context's length) fitted each labelled set better,
and did worse on a set left out.
"""

from collections.abc import Sequence
from typing import NamedTuple

from goldspan.metrics.lexicon import grouped_stems
from goldspan.metrics.numbers import NUMBER_WORDS
from goldspan.metrics.passage import Passage
from goldspan.metrics.support.claims import Claim

_CHAT = (
    "i my me oh yeah yea yep wow lol haha really pretty lot love favorite cool fun awesome amazing think guess maybe"
)
CHAT = frozenset(_CHAT.split())


class Features(NamedTuple):
    new_terms: float
    new_words: float
    first_person: float
    asks: float
    chatty: float


def new_terms(claim: Claim, context: Sequence[Passage]) -> set[str]:
    """The claim's terms that the context has in no form. Numbers are checked apart, as they have many spellings."""
    new = {term for term in claim.terms if not term[0].isdigit() and term not in NUMBER_WORDS}
    for source in context:
        if not (new := new - source.term_set):
            return new
    related = grouped_stems("related")
    return {
        term
        for term in new
        if all(source.term_set.isdisjoint(related.get(term, ())) and not source.begins(term) for source in context)
    }


def features(claim: Claim, new: set[str], context: Sequence[Passage], question: Passage, chatty: bool) -> Features:
    words, stem = set(claim.words), question.stem
    unseen = words.difference(*(words & source.word_set for source in context))
    return Features(
        # A question's words are neither the context's nor made up, and count for half.
        new_terms=(len(new) - len(new & question.term_set) / 2) / len(set(claim.terms)),
        new_words=sum(stem[word] in new or not stem[word] for word in unseen - question.word_set) / len(words),
        first_person=float("i" in unseen),
        asks=float(claim.text.endswith("?")),
        chatty=float(chatty or claim.text.endswith("!")),
    )
