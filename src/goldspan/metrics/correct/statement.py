"""An answer, an expected text or a question, as the things that it states."""

import re
from functools import cached_property

from goldspan.metrics.dates import Parts, mentioned_dates
from goldspan.metrics.numbers import Number
from goldspan.metrics.passage import DIGIT, SHORT_RANGE, Passage
from goldspan.text import fold

_MARKER = re.compile(r"\[[\d, ]+\]|^ *\d{1,2}[.)] (?=\D.*\n)|(?<=\n) *\d{1,2}[.)] ", re.MULTILINE)
# Text copied from a page runs links and footnote numbers into their neighbours: "byGladys Knight1, in 19892."
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|\d)|(?<=[A-Z]{3})(?=\d+\.)")
_FOOTNOTED_YEAR = re.compile(r"\b((?:in|since|[A-Z][a-z]{2,}|\d\d?(?:th)?,) (?:1\d|20)\d\d)[1-9]{1,3}(?=[.,] |\.$)")
_MINUS = re.compile(r"(?:^|[a-z(] |^\W)(?:-|minus |negative )$")


class Statement(Passage):
    def __init__(self, text: str, language: str) -> None:
        super().__init__(_RUN_TOGETHER.sub(" ", text), language)
        self.language = language

    @classmethod
    def of_answer(cls, answer: str, question: str, language: str) -> "Statement":
        if not DIGIT.search(answer):
            return cls(answer, language)
        text = _MARKER.sub(" ", answer)
        if re.search(r"(?i)\b(?:when|year|date)\b", question):
            text = _FOOTNOTED_YEAR.sub(r"\1", _RUN_TOGETHER.sub(" ", text))
        return cls(text, language)

    @cached_property
    def dated(self) -> tuple[list[Parts], str]:
        """Its dates, and its folded text without them."""
        return mentioned_dates(fold(self.text)) if DIGIT.search(self.text) else ([], fold(self.text))

    @cached_property
    def values(self) -> set[str]:
        folded = fold(self.text)
        values = {value for number in self.find_numbers(folded) for value in signed(number, folded)}
        return values | {century + year for century, year in SHORT_RANGE.findall(folded)}


def signed(number: Number, folded: str) -> tuple[str, ...]:
    negative = _MINUS.search(folded[: number.start][-12:])
    return tuple(f"-{value}" for value in number.values) if negative else number.values
