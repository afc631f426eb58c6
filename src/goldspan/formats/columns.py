"""Which column is taken for what. Every format passes through here."""

from difflib import get_close_matches
from itertools import chain

from goldspan.formats.chooser import ASKING, Chooser
from goldspan.formats.names import key, kind
from goldspan.formats.table import Table, some
from goldspan.schemas.spec.columns import Columns

GOLD_KEYS = ("id", "input", "expected", "answerable", "evidence", "tags")

_OUTPUT_PARTS = {"answer", "retrieved", "retrieved_docs"}
_ANSWER_HINTS = ("answer", "expect", "truth", "gold", "respon", "repons", "attendu", "respuesta", "antwort", "erwart")


def column_names(table: Table) -> list[str]:
    return [name for name in dict.fromkeys(chain.from_iterable(table.rows.values())) if isinstance(name, str)]


def is_native(table: Table, names: list[str]) -> bool:
    """Whether the rows are in goldspan's own format, where any other key is scaffolding whatever its name."""
    if table.flat or "input" not in names or any(n not in GOLD_KEYS and n.strip().lower() in GOLD_KEYS for n in names):
        return False
    if "expected" in names or set(names) <= set(GOLD_KEYS):
        return True
    return ("evidence" in names or "answerable" in names) and not any(kind(n) in ("truth", "answer") for n in names)


def gold_columns(table: Table, columns: Columns) -> dict[str, str]:
    """The column for each part of a gold."""
    names = column_names(table)
    settings = columns.model_dump(exclude_none=True, exclude={*_OUTPUT_PARTS, "sheet"})
    if is_native(table, names):
        for name in names:
            if name not in GOLD_KEYS and name[:1] != "_" and (near := get_close_matches(name, GOLD_KEYS, 1, 0.85)):
                table.remarks.append(f"{name!r} is scaffolding, and is not scored. Did you mean {near[0]!r}?")
        taken = {part: part for part in GOLD_KEYS if part in names}
        if settings:
            # An exported file is read under the settings that its original needed.
            chosen = Chooser(table, names, {}, optional=settings, whole=GOLD_KEYS).taken
            if idle := [f"columns.{part}" for part in settings if part not in chosen]:
                table.remarks.append(f"has goldspan's own keys, and none that is named by {some(idle)}.")
            taken |= chosen
        if taken["input"]:
            return {part: name for part, name in taken.items() if name}
    ours = {"input", "expected"} <= set(map(key, names))
    chooser = Chooser(table, names, settings, whole=GOLD_KEYS if ours else ())
    chooser.take("id", "id", "other_id")
    if not chooser.take("input", *ASKING, vital=True):
        raise chooser.missing("questions", "input")
    _take_expected(chooser)
    # Beside a pipeline's answers, plain `contexts` are what it retrieved, and would make retrieval look perfect.
    answered = chooser.of("prediction") or chooser.of("answer") or columns.answer in names
    retrieved = answered and not chooser.of("retrieved") and not is_deepeval(names)
    chooser.take("evidence", "evidence", *([] if retrieved else ["context"]))
    chooser.take("source", "documents", "document", "source", "chunk_ids")
    chooser.take("answerable", "answerable", "unanswerable")
    chooser.take("tags", "tags", "category")
    return chooser.report("Scaffolding")


def output_columns(table: Table, columns: Columns) -> dict[str, str]:
    """The column for each part of an output."""
    names = column_names(table)
    settings = columns.model_dump(exclude_none=True, include=_OUTPUT_PARTS)
    # These may describe the gold file only.
    shared = columns.model_dump(exclude_none=True, include={"id", "input", "expected", "evidence"})
    ours = "answer" in names and ("id" in names or "input" in names)
    chooser = Chooser(table, names, settings, optional=shared, whole=("input", "answer") if ours else ())
    if chooser.taken.get("expected") == "answer" and not chooser.of("prediction") and not chooser.of("answer"):
        del chooser.taken["expected"]
    has_ids = chooser.take("id", "id", "other_id")
    if not chooser.take("input", *ASKING, vital=not has_ids) and not has_ids:
        raise chooser.missing("ids or questions", "id")
    chooser.take("answer", "prediction", "answer", vital=True)
    chooser.take("retrieved", "retrieved", *([] if is_deepeval(names) else ["context"]))
    chooser.take("retrieved_docs", "retrieved_docs")
    for part in ("answer", "retrieved"):
        # In our own rows, an empty answer abstains and an empty list found nothing.
        if part in names and part not in chooser.taken.values():
            chooser.taken.setdefault(part, part)
    taken = {part: name for part, name in chooser.taken.items() if name and part not in ("expected", "evidence")}
    if not taken.keys() & _OUTPUT_PARTS:
        raise chooser.missing("answers or retrieved passages", "answer")
    chooser.taken = taken
    return taken if all(part == name for part, name in taken.items()) else chooser.report("Not used")


def is_barred(table: Table) -> bool:
    """DeepEval's CSV joins a list of passages with bars."""
    return table.flat and is_deepeval([str(name) for name in next(iter(table.rows.values()))])


def is_deepeval(names: list[str]) -> bool:
    """There, `context` is the truth and `retrieval_context` what was retrieved."""
    return any(key(name) == "actualoutput" for name in names)


def _take_expected(chooser: Chooser) -> None:
    kinds = set(chooser.kinds.values())
    ragas = any(key(name) == "userinput" for name in chooser.kinds) or bool(kinds & {"context", "retrieved"})
    if chooser.of("truth"):
        chooser.take("expected", vital=True, among=chooser.of("truth") + (chooser.of("reference") if ragas else []))
    elif chooser.of("reference"):
        # In a sheet made by hand, the "Reference" beside an "Answer" may as well say where it was found.
        rivals = [name for name in chooser.of("answer") if not ragas and key(name) != "response"]
        chooser.take("expected", vital=True, among=chooser.of("reference") + rivals)
    elif (
        "truth" in kinds
        or (ragas and "reference" in kinds)
        or (chooser.of("retrieved") and not chooser.of("prediction"))
    ):
        chooser.take("expected", "facts", vital=True)
    else:
        chooser.take("expected", "facts", "answer", "loose_answer", vital=True)
    if "expected" not in chooser.taken:
        likely = [name for name in chooser.kinds if any(hint in key(name) for hint in _ANSWER_HINTS)]
        hint = f" If one of these holds them, set columns.expected: {some(likely)}." if likely else ""
        chooser.table.remarks.append(f"found no true answers, so answers are not compared.{hint}")
