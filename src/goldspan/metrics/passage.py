"""A text's words and numbers, each worked out once and only when asked for."""

import re
from functools import cached_property, lru_cache
from itertools import pairwise

from goldspan.metrics.numbers import MONTH_NAMES, MONTHS, NUMBER_WORDS, Number, find_numbers
from goldspan.text import fold, stems, unaccent, words

DIGIT = re.compile(r"\d")
NUMERIC_DATE = re.compile(r"\d+([-/.])(\d\d?)\1\d+")
SHORT_RANGE = re.compile(r"\b(\d\d)\d\d ?[-/] ?(\d\d)\b")
_SHARED_SCALE = re.compile(r"(\d[\d.]*)(?: ?- ?| to | and | or )\D?\d[\d.]* (thousand|[mb]illion|trillion)")
_IMPLIED = {"once": "1", "single": "1", "twice": "2", "both": "2", "double": "2", "pair": "2", "couple": "2"}
_IMPLIED |= {"triple": "3", "decade": "10", "century": "100", "half": "50"}
_CAPITALISED = re.compile(r"\b[A-Z](?=[a-z.])")

NEGATIONS = frozenset({"not", "t", "never", "no", "cannot", "nicht", "nie", "kein", "keine", "keinen", "pas", "jamais"})

Pairs = set[tuple[str, str]]


class Passage:
    def __init__(self, text: str, language: str) -> None:
        self.text = text
        self.stem = stems(language)

    @cached_property
    def folded(self) -> str:
        return unaccent(fold(self.text))

    @cached_property
    def words(self) -> list[str]:
        return plain_words(self.text, self.stem)

    @cached_property
    def word_set(self) -> frozenset[str]:
        return frozenset(self.words)

    @cached_property
    def terms(self) -> list[str]:
        return list(filter(None, map(self.stem.__getitem__, self.words)))

    @cached_property
    def term_set(self) -> frozenset[str]:
        return frozenset(filter(None, map(self.stem.__getitem__, self.word_set)))

    def begins(self, term: str) -> bool:
        """Whether a word starts as the term does, which catches the derived forms that a stemmer misses."""
        if len(term) > 3 and self.stem is not stems("en") and term in self.folded:
            return True  # part of a compound
        return len(term) > 4 and (f" {term[:5]}" in self.folded or self.folded.startswith(term[:5]))

    @cached_property
    def pairs(self) -> Pairs:
        return set(pairwise(self.terms))

    @cached_property
    def polarity(self) -> tuple[Pairs, Pairs]:
        return (set(), self.pairs) if NEGATIONS.isdisjoint(self.word_set) else polarity(self.words, self.stem)

    @cached_property
    def initials(self) -> str:
        return "".join(_CAPITALISED.findall(self.text)).lower()

    def find_numbers(self, folded: str) -> list[Number]:
        """The numbers in a folded part of this text."""
        spelled = not (NUMBER_WORDS.isdisjoint(self.word_set) and self.folded.isascii())
        return find_numbers(folded, spelled=spelled) if spelled or DIGIT.search(folded) else []

    @cached_property
    def numbers(self) -> frozenset[str]:
        """Every number that the text states or plainly implies, and the name of each month that it gives."""
        folded = fold(self.text)
        folded += "".join(f"; {low} {scale}" for low, scale in _SHARED_SCALE.findall(folded))
        known = {value for number in self.find_numbers(folded) for value in (*number.values, *number.parts)}
        known.update(century + year for century, year in SHORT_RANGE.findall(folded))
        known.update(_IMPLIED[word] for word in self.word_set.intersection(_IMPLIED))
        known.update(MONTH_NAMES[MONTHS[word] - 1] for word in self.word_set.intersection(MONTHS))
        for date in NUMERIC_DATE.finditer(folded):
            parts = [int(part[:4]) for part in date[0].split(date[1])]
            known.update(MONTH_NAMES[part - 1] for part in parts[len(str(parts[0])) == 4 : 2] if 0 < part < 13)
        return frozenset(known)


def plain_words(text: str, stem: dict[str, str]) -> list[str]:
    """Words without their accents, but for stop words, which are listed with them."""
    found = words(text)
    return found if text.isascii() else [word if word.isascii() or not stem[word] else unaccent(word) for word in found]


def polarity(found: list[str], stem: dict[str, str]) -> tuple[Pairs, Pairs]:
    """The pairs of neighbouring terms that have a negation between them, and those that have none."""
    denied: Pairs = set()
    affirmed: Pairs = set()
    last, negated = "", False
    for word in found:
        if word in NEGATIONS:
            negated = True
        elif word in ("only", "just", "nur"):
            negated = False
        elif term := stem[word]:
            if last:
                (denied if negated else affirmed).add((last, term))
            last, negated = term, False
    return denied, affirmed


passage = lru_cache(maxsize=2048)(Passage)
