"""Numbers with their signs and units, compared by value."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from goldspan.metrics.numbers import Number

_MINUS = re.compile(
    r"(?:(?:^|[^\W\d] |[(=:,~] ?|^\W)-|(?:minus|negative|moins|menos) )(?:[a-z]{0,3}[$€£¥₹] ?)?$|[$€£¥]-$"
)
_BELOW_ZERO = re.compile(r"(?: ?°\w?| degrees(?: \w+)?)? below (?:zero|freezing)")
_DIGITS = re.compile(r"[\d.,' ]{0,40}\d")
_NAMES_A_VERSION = re.compile(r"(?:\bv|\b(?:version|release|firmware|section|chapter|clause|article|python|ios) )$")
_WORD_BEFORE, _WORD_AFTER = re.compile(r"([^\W\d]{1,8})[ :#]{0,2}$"), re.compile(r"[ -]?([^\W\d]{1,4})")
_RANGE = re.compile(r" ?(?:-|to|and|or|bis|à) ?")
_LEADS = re.compile(r".*[$€£¥₹₩₽₺%]|usd|eur|gbp|jpy|cny|inr|rs|rm|chf|cad|aud")
# Kinds that one sign or word can stand for.
_ALIKE = [{"dollar", "canadian"}, {"dollar", "australian"}, {"pounds", "sterling"}, {"pounds", "mass"}]
_NEAREST = 6


class Unit(NamedTuple):
    """Units of one `kind` convert by their `size`. Each currency is a kind."""

    kind: str
    size: float

    def converts_to(self, other: "Unit") -> bool:
        return self.kind == other.kind or {self.kind, other.kind} in _ALIKE


_PERCENT, _METRE = Unit("percent", 1), Unit("length", 1)


class Quantity(NamedTuple):
    """A number as `written` from `start` in its folded text. `phrase` adds the unit that follows it.

    `step` is the worth of its last digit, or 0 if it is exact. `bare` is its value without a word such as "million".
    A `label`, such as a version, is compared by its spelling. `beside` holds the words before and after it.
    """

    written: str
    phrase: str
    start: int
    values: tuple[float, ...]
    step: float
    unit: Unit | None
    bare: float | None
    label: bool
    beside: tuple[str, str]

    def matches(self, other: "Quantity", scale: float = 1) -> bool:
        """Whether the two state the same amount. One with no word such as "million" may be in units of `scale`."""
        if self.label or other.label or not (self.values and other.values):
            return self.written == other.written
        ours, theirs, factor, slack = self.unit, other.unit, 1.0, 1e-9
        if ours and theirs:
            if not ours.converts_to(theirs):
                return False
            factor = theirs.size / ours.size
            # A month is about 30 days, a mile about 1.6 km, and a kilobyte 1,000 bytes or 1,024.
            if round(max(factor, 1 / factor), 6) % 1 or (ours.kind == "data" and factor != 1):
                slack = 0.025
        factors = [factor]
        if scale != 1:
            factors += [scale] * (other.bare is None) + [1 / scale] * (self.bare is None)
        if (ours, theirs) in ((_PERCENT, None), (None, _PERCENT)) and 0 < (other if ours else self).step < 1:
            factors.append(100 if ours else 0.01)
        return any(
            abs(value - their * by) <= max(abs(value) * slack, max(self.step, other.step * by) * 0.500001)
            for value in self.values
            for their in other.values
            for by in factors
        )

    def rivals(self, other: "Quantity") -> bool:
        """Whether the two could answer one question: both years, both with a unit, or both beside one word."""
        if self.unit and other.unit:
            return self.unit.converts_to(other.unit) or self.values == other.values
        if self.unit or other.unit or _is_year(self) != _is_year(other):
            return False
        return _is_year(self) or any(
            ours and ours == theirs for ours, theirs in zip(self.beside, other.beside, strict=True)
        )


class Quantities:
    """Many quantities, searched by value."""

    def __init__(self, found: Iterable[Quantity]) -> None:
        self._spellings: dict[str, dict[tuple[object, ...], Quantity]] = {}
        for quantity in found:
            kind = (quantity.unit, quantity.values, quantity.label)
            self._spellings.setdefault(quantity.written, {}).setdefault(kind, quantity)
        distinct = [quantity for kinds in self._spellings.values() for quantity in kinds.values()]
        entries = sorted(((size, one) for one in distinct for size in _sizes(one)), key=lambda entry: entry[0])
        self._sizes, self._sorted = [size for size, _ in entries], [one for _, one in entries]

    def find(self, wanted: Quantity, scale: float = 1) -> Quantity | None:
        """One that states the same amount, in the same spelling if there is one."""
        if same := next((q for q in self._spellings.get(wanted.written, {}).values() if q.matches(wanted)), None):
            return same
        near: list[Quantity] = []
        for size in (size * by for size in _sizes(wanted) for by in dict.fromkeys((1, 100, 0.01, scale, 1 / scale))):
            middle = bisect_left(self._sizes, size)
            near += self._sorted[max(0, middle - _NEAREST) : middle + _NEAREST]
        return next((one for one in near if one.matches(wanted, scale)), None)

    def has_digits(self, wanted: Quantity) -> bool:
        """Whether the same digits stand here, with whatever sign or unit."""
        return wanted.written in self._spellings


def _sizes(quantity: Quantity) -> set[float]:
    return {value * by for value in quantity.values for by in (1, quantity.unit.size if quantity.unit else 1)}


def _is_year(quantity: Quantity) -> bool:
    return len(quantity.written) == 4 and "1000" <= quantity.written < "2200"


@cache
def units() -> dict[str, Unit]:
    """Each unit, by its folded spellings."""
    lines = files("goldspan.metrics.lexicon").joinpath("units.txt").read_text("utf-8").casefold().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {name.replace("_", " "): Unit(kind, float(size)) for kind, size, *names in rows for name in names}


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What a unit looks like before its number, and after it."""
    names = sorted(units(), key=len, reverse=True)
    unspaced = [name for name in names if not name[0].isascii() and name[0] >= "\u3000"]
    leading = "|".join(re.escape(name) for name in names if _LEADS.fullmatch(name))
    spaced = "|".join(re.escape(name) for name in names if name not in unspaced)
    between = r"[ -]?(?:(?:business|working|calendar|full|more|de|us) )?"
    return (
        re.compile(rf"(?<![a-z\d])({leading})\.? ?-?$"),
        re.compile(rf"{between}(%|(?:{spaced})(?![a-zà-ÿа-я])|{'|'.join(unspaced)})"),
    )


def quantities(numbers: list[Number], folded: str) -> list[Quantity]:
    """The quantities that these numbers of a folded text stand for."""
    found: list[Quantity] = []
    for number in reversed(numbers):
        before, after = _patterns()
        written, lead = folded[number.start : number.end], folded[max(0, number.start - 14) : number.start]
        leading = before.search(lead, max(0, len(lead) - 6))
        trailing = None if leading else after.match(folded, number.end)
        unit = units()[named[1]] if (named := leading or trailing) else None
        values = [float(value) for value in number.values if _is_plain(value)]
        bare = float(number.parts[0]) if len(number.parts) == 1 and _is_plain(number.parts[0]) else None
        if unit == _METRE and len(values) > 1 and folded[number.end] == "m":
            unit = None  # "5m" is five million as often as five metres
        if not trailing and found and _RANGE.fullmatch(folded, number.end, found[-1].start):
            unit, last = unit or found[-1].unit, found[-1]
            values += [value * last.values[0] / last.bare for value in values if bare is None and last.bare]
        if _MINUS.search(lead) or _BELOW_ZERO.match(folded, number.end):
            values = [-value for value in values]
        label = "." in written and not unit and bool(_NAMES_A_VERSION.search(lead))
        phrase = folded[number.start : trailing.end()] if trailing else written
        neighbours = _WORD_BEFORE.search(lead), _WORD_AFTER.match(folded, number.end)
        beside = neighbours[0][1] if neighbours[0] else "", neighbours[1][1] if neighbours[1] else ""
        found.append(
            Quantity(written, phrase, number.start, tuple(values), _step(written, values), unit, bare, label, beside)
        )
    return found[::-1]


def _is_plain(value: str) -> bool:
    return len(value) < 40 and value.replace(".", "", 1).isdecimal()


def _step(written: str, values: list[float]) -> float:
    """The worth of the last digit. A small whole number is exact, since 20.4 is not what 20 says."""
    if not values or not (digits := _DIGITS.match(written)) or not (whole := float(re.sub(r"\D", "", digits[0]))):
        return 0
    step = abs(values[0]) / whole
    fraction = bool(re.search(r"[.,]\d", digits[0])) and round(step, 9) != 1
    return step if fraction or whole >= 100 else 0
