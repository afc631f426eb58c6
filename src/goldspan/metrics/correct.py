"""Would a person accept the answer? It must hold what the expected text adds to the question, and not deny it."""

import re
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from goldspan.metrics.abstention import abstains
from goldspan.metrics.dates import Parts, mentioned_dates
from goldspan.metrics.numbers import MONTHS, NUMBER_WORDS, Number, find_numbers
from goldspan.metrics.support.lexicon import common_stems, grouped_stems
from goldspan.metrics.support.passage import NEGATIONS, SHORT_RANGE, Passage, plain_words
from goldspan.text import UNSPACED, fold

_MARKER = re.compile(r"\[[\d, ]+\]|^ *\d{1,2}[.)] (?=\D)", re.MULTILINE)
# Text copied from a page runs links and footnote numbers into their neighbours: "byGladys Knight1."
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|\d)|(?<=[A-Z]{3})(?=\d+\.)")
_FOOTNOTED_YEAR = re.compile(
    r"\b((?:in|since|of|to|and|from|[A-Z][a-z]+|\d\d?(?:th)?,) (?:1\d|20)\d\d)[1-9]{1,3}(?=[.,] |\.$)"
)
_CLAUSE = re.compile(r"[;:!?()，。；\n]|[.,](?!\d)| - |\b(?:but|and|which|who|while|because|although|sondern|aber)\b")
_DENIAL = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bno longer|\bnicht|\bkeine?n?|\bpas)\b(?! only| just| until| nur)"
    r"|不是|并非|没有|不在"
)
_ASIDE = re.compile(r"\b(?:rather than|instead of|other than)\b")
_YES = frozenset({"yes", "true", "correct", "ja", "oui", "si"})
_NO = frozenset({"no", "false", "incorrect", "nein", "non"})
_UNSPACED = re.compile(f"[{UNSPACED}]")
_DIGIT = re.compile(r"\d")


class _Text(Passage):
    def __init__(self, text: str, language: str) -> None:
        super().__init__(_RUN_TOGETHER.sub(" ", text), language)
        self.language = language

    @cached_property
    def dated(self) -> tuple[list[Parts], str]:
        return mentioned_dates(fold(self.text)) if _DIGIT.search(self.text) else ([], fold(self.text))

    @cached_property
    def values(self) -> set[str]:
        """The numbers stated, with a minus sign where they have one."""
        folded = fold(self.text)
        spelled = not NUMBER_WORDS.isdisjoint(self.word_set) or not folded.isascii()
        values = {value for number in find_numbers(folded, spelled=spelled) for value in _signed(number, folded)}
        return values | {century + year for century, year in SHORT_RANGE.findall(folded)}


def _signed(number: Number, folded: str) -> tuple[str, ...]:
    negative = re.search(r"(?:^|[a-z(] |^\W)(?:-|minus |negative )$", folded[: number.start][-12:])
    return tuple(f"-{value}" for value in number.values) if negative else number.values


def is_correct(answer: str, expected: list[str], question: str, language: str) -> bool:
    if fold(answer).rstrip(".") in (fold(text).rstrip(".") for text in expected if text.strip()):
        return True
    if abstains(answer):
        return False
    cleaned = _RUN_TOGETHER.sub(" ", _MARKER.sub(" ", answer))
    if not re.search(r"(?i)\bhow (?:many|much)\b", question):
        cleaned = _FOOTNOTED_YEAR.sub(r"\1", cleaned)
    given, asked = _Text(cleaned, language), _Text(question, language)
    # Of "Paris or Rome?", one word is an answer. The whole question is not.
    echoes = given.term_set <= asked.term_set and len(given.term_set) >= 0.8 * len(asked.term_set)
    for text in expected:
        gold = _Text(text, language)
        if (
            gold.words
            and gold.words[0] in _YES | _NO
            and (len(gold.words) == 1 or gold.folded[len(gold.words[0])] == ",")
        ):
            if _says_yes(given, echoes) == (gold.words[0] in _YES):
                return True
        elif not (echoes and given.term_set) and _holds(given, gold, asked) and not _denies(given, gold, asked):
            return True
    return False


def _says_yes(given: _Text, echoes: bool) -> bool | None:
    if given.words and given.words[0] in _YES | _NO:
        return given.words[0] in _YES
    if not given.words or (echoes and given.folded.endswith("?")):
        return None
    return NEGATIONS.isdisjoint(plain_words(re.split(r"[.;] ", given.text)[0], given.stem))


def _holds(given: _Text, gold: _Text, asked: _Text) -> bool:
    dates, rest = gold.dated
    if dates and not _has_date(given, dates):
        return False
    numbers = find_numbers(rest)
    numbers = [n for n in numbers if len(gold.words) < 4 or rest[n.start : n.end] not in ("one", "first")]
    if any(
        given.values.isdisjoint(_signed(number, rest)) and not _ends_range(number, rest, given) for number in numbers
    ):
        return False
    words = [w for w in plain_words(rest, gold.stem) if gold.stem[w] and not w[0].isdigit() and w not in NUMBER_WORDS]
    wanted = [word for word in words if gold.stem[word] not in asked.term_set]
    counted = bool(dates) or any(asked.values.isdisjoint(number.values) for number in numbers)
    if not words and not dates and not numbers:
        return bool(gold.words) and f" {' '.join(gold.words)} " in f" {' '.join(given.words)} "
    if not wanted and counted:
        return True
    if not wanted:
        return given.term_set.issuperset(gold.stem[word] for word in words)
    missing = [word for word in wanted if not _has_word(given, gold, word)]
    if not missing:
        return True
    if _replaced(given, gold, asked, missing):
        return False
    share = 1 - len(missing) / len(wanted)
    if _UNSPACED.search(gold.text):
        return share >= 0.6 or (counted and len(wanted) <= 3)
    # Beside its number, a unit or a noun goes without saying. And a brief answer may leave out the rest.
    if counted and len(wanted) <= 3:
        return True
    return share >= 0.5 or (share > 0 and given.term_set - asked.term_set <= gold.term_set and _telling(given, gold))


def _telling(given: _Text, gold: _Text) -> bool:
    return any(term not in common_stems() for term in given.term_set & gold.term_set)


def _ends_range(number: Number, folded: str, given: _Text) -> bool:
    short = SHORT_RANGE.fullmatch(folded, max(0, number.start - 5), number.end)
    return bool(short and short[1] + short[2] in given.values)


def _has_date(given: _Text, wanted: list[Parts]) -> bool:
    """A date may be vaguer than the expected one, but may not differ from it."""
    stated = given.dated[0]
    for year, month, day in wanted:
        for their_year, their_month, their_day in stated:
            same_year = year == their_year or not year or (not their_year and day == their_day)
            if same_year and month == their_month and (day == their_day or not day or not their_day):
                return True
    return not stated and given.word_set.isdisjoint(MONTHS) and any(str(year) in given.values for year, _, _ in wanted)


def _has_word(given: _Text, gold: _Text, word: str) -> bool:
    term = gold.stem[word]
    if term in given.term_set:
        return True
    is_name = word.capitalize() in gold.text and term not in common_stems()
    if not is_name and not given.term_set.isdisjoint(grouped_stems("related").get(term, ())):
        return True
    # "non-partisan" and "nonpartisan" are one word.
    if any(word in pair and "".join(pair) in given.word_set for pair in pairwise(gold.words)):
        return True
    if any(left + right == word for left, right in pairwise(given.words)):
        return True
    if gold.text.isupper() and 1 < len(word) < 6:
        return word in given.initials
    if len(word) < 5:
        return False
    near = [other for other in given.word_set if other[:2] == word[:2] and len(other) > 4]
    if any(len(other) - len(shared := _shared_start(word, other)) <= 3 and len(word) - len(shared) <= 3
           and len(shared) >= (max(5, min(len(word), len(other)) - 1) if is_name else 6) for other in near):  # fmt: skip
        return True
    # Ireland is one letter from Iceland, so a misspelling needs the rest of the name to vouch for it.
    vouched = not given.term_set.isdisjoint(gold.term_set)
    return vouched and any(SequenceMatcher(None, word, other).ratio() >= 0.8 for other in near)


def _shared_start(word: str, other: str) -> str:
    return word[: next((at for at, (a, b) in enumerate(zip(word, other, strict=False)) if a != b), len(other))]


def _replaced(given: _Text, gold: _Text, asked: _Text, missing: list[str]) -> bool:
    """Whether something else stands in a missing word's place: "John Doe" for "John Smith", or miles for metres."""
    stem, contrasts = gold.stem, grouped_stems("contrasts")
    others = given.term_set - gold.term_set - asked.term_set
    for word in missing:
        if not others.isdisjoint(contrasts.get(stem[word], set()) - grouped_stems("related").get(stem[word], set())):
            return True
    if gold.text.islower() and len(gold.terms) > 2:
        return False
    for left, right in pairwise(gold.words):
        if (left in missing) == (right in missing) or not (stem[left] and stem[right]):
            continue
        kept, lost = (right, left) if left in missing else (left, right)
        pattern = rf"(\w+) {re.escape(kept)}\b" if kept == right else rf"\b{re.escape(kept)} (\w+)"
        for other in re.findall(pattern, given.folded):
            alike = other[0] == lost[0] and (kept == right or len(other) == 1)
            named = other.capitalize() in given.text or given.text.islower() or (gold.text.islower() and kept == right)
            if stem[other] in others and named and not alike and not other.isdigit():
                return True
    return False


def _denies(given: _Text, gold: _Text, asked: _Text) -> bool:
    """Whether each clause that has the expected text negates it, or none does where the expected text is negative."""
    negative = bool(_DENIAL.search(gold.folded))
    if negative:
        return not gold.text.istitle() and NEGATIONS.isdisjoint(given.word_set) and not _DENIAL.search(given.folded)
    if not (_DENIAL.search(given.folded) or _ASIDE.search(given.folded)) or _DENIAL.search(asked.folded):
        return False
    wanted = (gold.term_set - asked.term_set) or gold.term_set
    verdicts = []
    for clause in _CLAUSE.split(given.folded):
        aside = _ASIDE.search(clause)
        head = clause[: aside.start()] if aside else clause
        for part, denied in ((head, bool(_DENIAL.search(head))), (clause[len(head) :], True)):
            piece = _Text(part, given.language)
            if not wanted.isdisjoint(piece.term_set) or not gold.values.isdisjoint(piece.values):
                verdicts.append(denied)
    return bool(verdicts) and all(verdicts)
