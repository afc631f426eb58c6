"""What every reader gives: rows, where each stands in its file, and what was wrong on the way."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from typing import Any

from goldspan.formats.names import key
from goldspan.schemas.errors import BadInput
from goldspan.schemas.spec.columns import Columns

Row = dict[str, Any]

_FAULTS_SHOWN = 50


def some(items: Collection[Any], limit: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(clip(str(item), 80) for item in islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def clip(text: str, length: int = 60) -> str:
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def choose(name: str, parts: Collection[str], columns: Columns, noun: str) -> str:
    """The one sheet or list of a file that holds the rows."""
    found = [part for part in parts if not columns.sheet or key(part) == key(columns.sheet)]
    if len(found) != 1:
        raise BadInput(f"{name} has these {noun}: {some(parts, 10)}. Choose one with --set columns.sheet=NAME.")
    return found[0]


@dataclass(slots=True)
class Table:
    """`rows` are keyed by their number in the file, which `place` turns into words.

    `flat` says that the cells can only hold text, so that a list or an object in one is written out.
    `taken` gives the column for each part of a gold, and `nested` the parent of each column found inside another.
    """

    name: str
    rows: dict[int, Row] = field(default_factory=dict)
    place: Callable[[int], str] = "row {}".format
    flat: bool = False
    taken: dict[str, str] = field(default_factory=dict)
    nested: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    faults: dict[str, list[int]] = field(default_factory=dict)
    blemishes: dict[str, list[int]] = field(default_factory=dict)

    def fault(self, number: int, message: str) -> None:
        self.faults.setdefault(message, []).append(number)

    def blemish(self, number: int, message: str) -> None:
        self.blemishes.setdefault(message, []).append(number)

    def close(self) -> list[str]:
        """Raise every fault at once, or else give the notes."""
        if self.faults:
            faults = sorted(self.faults.items(), key=lambda fault: fault[1][0])
            lines = [
                f"{self._places(numbers, _FAULTS_SHOWN)}: {message}" for message, numbers in faults[:_FAULTS_SHOWN]
            ]
            if len(faults) > _FAULTS_SHOWN:
                lines.append(f"and {len(faults) - _FAULTS_SHOWN:,} more")
            total = sum(map(len, self.faults.values()))
            if total == 1:
                raise BadInput(f"{self.name}, {lines[0]}")
            raise BadInput("\n  ".join([f"{self.name} has {total:,} faults:", *lines]))
        blemishes = [
            f"{count(len(set(numbers)), 'row')} {message}: {self._places(numbers, 5)}."
            for message, numbers in self.blemishes.items()
        ]
        return [f"{PurePath(self.name).name}: {note}" for note in [*self.remarks, *blemishes]]

    def _places(self, numbers: Iterable[int], limit: int) -> str:
        return some([self.place(number) for number in dict.fromkeys(numbers)], limit)
