"""Which column is taken for what. Every format passes through here."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import chain
from typing import Any

from goldspan.formats import cells
from goldspan.formats.names import key, kind
from goldspan.formats.table import Table, some
from goldspan.schemas.errors import BadInput
from goldspan.schemas.spec.columns import Columns

GOLD_KEYS = ("id", "input", "expected", "answerable", "evidence", "tags")

_ASKING = ("question", "loose_question")
_ANSWERING = ("truth", "reference", "answer", "loose_answer", "prediction")
_SUPPORTING = ("evidence", "context", "documents", "document", "source", "retrieved", "retrieved_docs")
_CONTENT = ("text", "content", "value", "result")
_HINTS = ("answer", "expect", "truth", "gold", "respon", "repons", "respuesta", "antwort")


def is_native(table: Table, names: Iterable[str]) -> bool:
    """Whether the rows are in goldspan's own format, where any other key is scaffolding whatever its name."""
    found = set(names)
    return not table.flat and "input" in found and not found.isdisjoint(("expected", "evidence", "answerable"))


def column_names(table: Table) -> list[str]:
    return [name for name in dict.fromkeys(chain.from_iterable(table.rows.values())) if isinstance(name, str)]


def gold_columns(table: Table, columns: Columns) -> dict[str, str]:
    """The column for each part of a gold."""
    names = column_names(table)
    settings = columns.model_dump(exclude_none=True, exclude={"answer", "retrieved", "retrieved_docs", "sheet"})
    if is_native(table, names) and not any(kind(name) == "truth" for name in names if "expected" not in names):
        native = {part: part for part in GOLD_KEYS}
        return native | _Chooser(table, names, columns, strict=True).taken if settings else native
    chooser = _Chooser(table, names, columns, strict=True)
    chooser.take("id", "id", "other_id")
    if not chooser.take("input", *_ASKING, vital=True):
        raise chooser.missing("questions", "input")
    made = chooser.take_expected()
    # Beside a pipeline's answers, plain `contexts` are what it retrieved, and would make retrieval look perfect.
    retrieval = made and not chooser.of("retrieved") and not chooser.deepeval
    chooser.take("evidence", "evidence", *([] if retrieval else ["context"]))
    chooser.take("source", "documents", "document", "source")
    chooser.take("answerable", "answerable", "unanswerable")
    chooser.take("tags", "tags", "category")
    chooser.report("Scaffolding")
    return chooser.found()


def output_columns(table: Table, columns: Columns) -> dict[str, str]:
    """The column for each part of an output. `[columns]` may describe the gold file only, so a miss is no fault."""
    names = column_names(table)
    chooser = _Chooser(table, names, columns, strict=False)
    if not any([chooser.take("id", "id", "other_id"), chooser.take("input", *_ASKING, vital="id" not in names)]):
        raise chooser.missing("ids or questions", "id")
    ours = ["answer"] if {"id", "answer"} <= set(names) and not chooser.of("prediction") else []
    chooser.take("answer", "prediction", "answer", vital=True, among=ours)
    chooser.take("retrieved", "retrieved", *([] if chooser.deepeval else ["context"]))
    chooser.take("retrieved_docs", "retrieved_docs")
    if not chooser.found().keys() & {"answer", "retrieved", "retrieved_docs"}:
        raise chooser.missing("answers or retrieved passages", "answer")
    if any(part != name for part, name in chooser.found().items()):
        chooser.report("Not used")
    return chooser.found()


class _Chooser:
    def __init__(self, table: Table, names: list[str], columns: Columns, *, strict: bool) -> None:
        self.table = table
        self.kinds = {name: kind(name) for name in names}
        self.parents: dict[str, str] = {}
        settings: dict[str, str] = columns.model_dump(exclude_none=True, exclude={"sheet"})
        named = {key(name) for name in settings.values()}
        for name in names:
            if self.kinds[name] in (*_ASKING, *_ANSWERING) or any(
                key(s.split(".")[0]) == key(name) for s in settings.values()
            ):
                self._open(name, whole=key(name) in named)
        self.deepeval = any(key(name) == "actualoutput" for name in names)
        self.taken: dict[str, str] = {}
        for part, setting in settings.items():
            found = [name for name in self.kinds if name == setting] or [
                n for n in self.kinds if key(n) == key(setting)
            ]
            if not setting or found:
                self.taken[part] = found[0] if setting else ""
            elif strict != (part in ("answer", "retrieved", "retrieved_docs")):
                near = get_close_matches(setting, self.kinds, 1)
                hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are {some(self.kinds, 20)}."
                raise BadInput(f"{table.name} has no column {setting!r}, which columns.{part} names. {hint}")

    def of(self, kind: str) -> list[str]:
        """The free columns of a kind that hold anything."""
        rows, taken = self.table.rows.values(), self.taken.values()
        names = [name for name, found in self.kinds.items() if found == kind and name not in taken]
        return [name for name in names if not all(cells.empty(row.get(name)) for row in rows)]

    def take(self, part: str, *kinds: str, vital: bool = False, among: list[str] | None = None) -> bool:
        """Take the column of the first kind that has one. Between two, a vital part stops and another is left out."""
        if part not in self.taken:
            names = among or next(filter(None, map(self.of, kinds)), [])
            if len(names) == 1 or (names and self._merge(names)):
                self.taken[part] = names[0]
            elif names:
                choice = f"{' or '.join(map(repr, names))} could be the {part}"
                remedy = f"Choose with --set columns.{part}=NAME, or under [columns] in the spec."
                if vital:
                    raise BadInput(f"{self.table.name}: {choice}. {remedy}")
                self.table.remarks.append(f"{choice}, so none is used. {remedy}")
        return bool(self.taken.get(part))

    def take_expected(self) -> bool:
        """Take the true answers, and say whether the file holds a pipeline's answers too."""
        kinds = set(self.kinds.values())
        ragas = any(key(name) == "userinput" for name in self.kinds) or bool(kinds & {"context", "retrieved"})
        by_hand = [name for name in self.of("answer") if not ragas and key(name) != "response"]
        if self.of("truth"):
            rivals = [name for name in self.of("reference") if key(name) == "reference" and ragas]
            self.take("expected", vital=True, among=self.of("truth") + rivals)
        elif self.of("reference"):
            # In a sheet made by hand, the "Reference" beside an "Answer" may as well be where it was found.
            self.take("expected", vital=True, among=self.of("reference") + by_hand)
        elif (
            "truth" in kinds or (ragas and "reference" in kinds) or (self.of("retrieved") and not self.of("prediction"))
        ):
            self.take("expected", "facts", vital=True)
        else:
            self.take("expected", "facts", "answer", "loose_answer", vital=True)
        if "expected" not in self.taken:
            likely = [name for name in self.kinds if any(hint in key(name) for hint in _HINTS)]
            hint = f" If {some(likely)} holds them, set columns.expected." if likely else ""
            self.table.remarks.append(f"no column of true answers was recognised, so answers are not compared.{hint}")
        return bool(self.of("prediction") or self.of("answer") or self.taken.get("answer"))

    def found(self) -> dict[str, str]:
        return {part: name for part, name in self.taken.items() if name}

    def report(self, others: str) -> None:
        found = self.found()
        used = {*found.values(), *(self.parents.get(name) for name in self.parents)}
        rest = [name for name in self.kinds if name not in used]
        taken = ", ".join(f"{name!r} as {part}" for part, name in found.items())
        self.table.remarks.insert(0, f"took {taken}." + (f" {others}: {some(rest, 10)}." if rest else ""))

    def missing(self, what: str, part: str) -> BadInput:
        self.table.close()
        return BadInput(
            f"{self.table.name} has no column of {what} among: {some(self.kinds, 20)}. "
            f"Add a header row if it lacks one, or name the column with --set columns.{part}=NAME."
        )

    def _merge(self, names: list[str]) -> bool:
        """Join columns that no row fills differently, as when rows spell a key in two ways."""
        merged = []
        for row in self.table.rows.values():
            values = [row[name] for name in names if not cells.empty(row.get(name))]
            if any(cells.plain(value) != cells.plain(values[0]) for value in values[1:]):
                return False
            merged.append(values[0] if values else None)
        if (
            len(set(map(key, names))) > 1
            and self.table.flat
            and any(
                cells.empty(row.get(name)) != cells.empty(value)
                for row, value in zip(self.table.rows.values(), merged, strict=True)
                for name in names
            )
        ):
            return False
        for (number, row), value in zip(self.table.rows.items(), merged, strict=True):
            self.table.rows[number] = {**row, names[0]: value}
        return True

    def _open(self, name: str, *, whole: bool) -> None:
        """Give each key of a column of objects, such as `inputs` or `expectations`, a column of its own."""
        rows, leaves = self.table.rows, dict[str, str]()
        for number, row in rows.items():
            value: Any = cells.literal(row.get(name))
            if isinstance(value, dict):
                leaves.update({f"{name}.{leaf}": str(leaf) for leaf in value})
                rows[number] = {**row, name: value, **{f"{name}.{leaf}": inner for leaf, inner in value.items()}}
        own = self.kinds[name]
        if leaves and key(name) == "outputs" and not any(k == "truth" for k in self.kinds.values()):
            own = self.kinds[name] = "truth"
        meant = _ASKING if own in _ASKING else (*_ANSWERING, "facts")
        kinds = {column: kind(leaf) for column, leaf in leaves.items()}
        main = [column for column, found in kinds.items() if found in meant and "loose" not in found]
        main = main or [column for column, leaf in leaves.items() if kinds[column] in meant or key(leaf) in _CONTENT]
        main = main or (list(leaves) if own in _ASKING and len(leaves) == 1 else [])
        if len(main) > 1:
            main = [column for column in main if kinds[column] != "facts"]
        for column, found in kinds.items():
            self.parents[column] = name
            self.kinds[column] = found if found in _SUPPORTING else None
            if column in main and not whole:
                self.kinds[column] = "facts" if found == "facts" else own
        if not whole and (
            main or (leaves and (key(name) == "expectations" or all(k in _SUPPORTING for k in kinds.values())))
        ):
            self.kinds[name] = None
            for number, row in rows.items():
                if len(main) == 1 and not isinstance(row.get(name), dict | None):
                    rows[number] = {**row, main[0]: row[name]}
