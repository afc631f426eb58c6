"""A field's value, apart from how it is written."""

import re
from datetime import date
from functools import cached_property

from goldspan.metrics.numbers import MONTHS, find_numbers, readings
from goldspan.text import fold, unaccent, words

_CURRENCY = (
    r"(?:[a-z]{0,2}\$|[€£¥₹₩₽₺₪฿元円]|(?:usd|eur|gbp|jpy|cny|rmb|inr|myr|sgd|aud|cad|nzd|hkd|chf|sek|nok|dkk|pln|czk|brl"
    r"|mxn|zar|krw|idr|thb|php|aed|rm|rs|rp|kr|zl|dollars?|euros?|pounds?|ringgit|yen|yuan|rupees?)\.?)"
)
_AMOUNT = re.compile(
    rf"(\(?)([-+]?) ?(?:{_CURRENCY} ?){{0,2}}(-?)(\d{{1,3}}(?:[ ']\d{{3}})+(?:[.,]\d+)?|\d[\d.,]*|\.\d+)"
    rf"(?:[.,]-)? ?(?:{_CURRENCY}|%)?(-?)\)?"
)
_MONTH = "|".join(sorted(MONTHS, key=len, reverse=True))
_DATE = re.compile(
    rf"""(?<!\d)(?:
      (?P<a>\d{{1,4}})\ ?[-/.年]\ ?(?P<b>\d\d?)\ ?[-/.月]\ ?(?P<c>\d{{4}}|\d\d?)日?
    | (?P<day>\d{{1,4}})(?:st|nd|rd|th|er)?[-/., ]{{0,2}}(?:of\ |de\ )?(?P<month>{_MONTH})[-/.,' ]{{0,3}}(?:de\ )?
      (?P<year>\d{{4}}|\d\d?)
    | \b(?P<month_first>{_MONTH})[-/. ]{{0,2}}(?P<its_day>\d\d?)(?:st|nd|rd|th)?[-/,' ]{{1,3}}(?P<its_year>\d{{4}}|\d\d)
    | (?P<packed>\d{{8}})
    )(?!\d)""",
    re.VERBOSE,
)
_AROUND_DATE = re.compile(r"\W*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*)?(?:the )?(?:t?00:00(?::00)?z?)?\W*")
# A point inside a number, and the signs of C++ and C#, are not mere punctuation.
_NOISE = re.compile(r"(?!(?<=\d)\.\d|(?<=[a-z+])[+#](?!\w))[\s!-/:-@\[-`{-~。、「」]")
_BOOLEANS = {"true": "yes", "false": "no"}

Dates = set[tuple[str, date]]


def _squash(folded: str) -> str:
    return _NOISE.sub("", unaccent(folded).replace(" & ", " and "))


def _dates(found: re.Match[str]) -> Dates:
    """Each day that a date may mean, with the order of parts that gives it, or "" if there is no doubt."""
    if packed := found["packed"]:
        orders = {"ymd": (packed[:4], packed[4:6], packed[6:])}
        orders |= {"dmy": (packed[4:], packed[2:4], packed[:2]), "mdy": (packed[4:], packed[:2], packed[2:4])}
    elif found["month_first"]:
        orders = {"mdy": (found["its_year"], str(MONTHS[found["month_first"]]), found["its_day"])}
    elif found["month"]:
        year, day = (found["day"], found["year"]) if len(found["day"]) == 4 else (found["year"], found["day"])
        orders = {"dmy": (year, str(MONTHS[found["month"]]), day)}
    else:
        a, b, c = found["a"], found["b"], found["c"]
        orders = {"ymd": (a, b, c), "dmy": (c, b, a), "mdy": (c, a, b)}
    days = set()
    for order, (year, month, day) in orders.items():
        if len(year) in (2, 4) and len(day) <= 2:
            full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900)
            try:
                days |= {(order, date(full, int(month), int(day)))} if 1000 < full < 2200 else set()
            except ValueError:
                continue
    return days if len({day for _, day in days}) > 1 else {("", day) for _, day in days}


class Value:
    """Equal values may differ in case, spacing, punctuation, accents, and the spelling of a date or an amount."""

    def __init__(self, raw: object) -> None:
        self.raw = raw
        self.folded = fold(str(raw))
        self.text = _BOOLEANS.get(self.folded) or _squash(self.folded) or self.folded
        found = _DATE.search(self.folded)
        is_date = found and _AROUND_DATE.fullmatch(self.folded[: found.start()] + self.folded[found.end() :])
        self.dates = _dates(found) if found and is_date else set()
        self.amounts = self._amounts()

    def _amounts(self) -> frozenset[str]:
        found = _AMOUNT.fullmatch(self.folded)
        # Leading zeros make a code, and 007 is not 7.
        if not found or re.fullmatch(r"0\d+", found[4]) or re.search(r"[.,]{2}", found[4]):
            return frozenset()
        values = readings(found[4].rstrip(".,"))
        sign = "-" if found[1] or "-" in (found[2], found[3], found[5]) else ""
        return frozenset(sign + value for value in (values if isinstance(self.raw, str) else values[:1]))

    def equals(self, other: "Value") -> bool:
        if self.dates and other.dates:
            # 03/05 and 05/03 are different days, whichever way both are read.
            return any(
                day == theirs and (order == their_order or not order or not their_order)
                for order, day in self.dates
                for their_order, theirs in other.dates
            )
        if self.amounts and other.amounts:
            if len(self.amounts) == len(other.amounts):
                return self.amounts == other.amounts
            return not self.amounts.isdisjoint(other.amounts)
        return self.text == other.text


class Source:
    """A document that values are looked for in."""

    def __init__(self, text: str) -> None:
        self._lines = [fold(line) for line in text.splitlines()]
        self._folded = " ; ".join(self._lines)

    @cached_property
    def _days(self) -> set[date]:
        return {day for found in _DATE.finditer(self._folded) for _, day in _dates(found)}

    @cached_property
    def _numbers(self) -> set[str]:
        # The parts of a date are not amounts, and "1 234.50" may be one amount or a quantity and a price.
        undated = _DATE.sub(lambda found: found["packed"] or ("" if _dates(found) else found[0]), self._folded)
        joined = re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", undated)
        numbers = find_numbers(undated) + find_numbers(joined, spelled=False)
        return {value for number in numbers for value in (*number.values, *number.parts)}

    @cached_property
    def _words(self) -> list[str]:
        return words(unaccent(self._folded).replace(" & ", " and "))

    def contains(self, value: Value) -> bool:
        if any(day in self._days for _, day in value.dates):
            return True
        if value.amounts:
            return any(amount.lstrip("-") in self._numbers for amount in value.amounts)
        if value.dates:
            return False
        wanted = words(unaccent(value.folded).replace(" & ", " and "))
        # Scans put spaces in odd places, and interleave the lines of an address with others.
        spaced = " ?".join(map(re.escape, "".join(wanted)[:200]))
        if re.search(rf"(?<!\S){spaced}(?!\S)", " ".join(self._words)):
            return True
        scattered = len(wanted) > 3 or not value.folded.isascii()
        return scattered and set(wanted).issubset(self._words)
