"""Writing golds in our JSONL."""

import os
import shutil
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

import orjson

from goldspan.formats import cells
from goldspan.formats.columns import GOLD_KEYS, column_names, is_native
from goldspan.formats.files import read_bytes, read_text
from goldspan.formats.golds import edits_path
from goldspan.formats.readers import from_rows, json_lines
from goldspan.formats.rows import golds_by_row
from goldspan.formats.table import Row, Table
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import Gold
from goldspan.schemas.spec.columns import Columns


def gold_row(gold: Gold) -> Row:
    """A gold as a row of our JSONL. `expected` is always there, so that the row is known to be ours."""
    row = gold.model_dump(exclude_defaults=True)
    return {"id": gold.id, "input": gold.input, "expected": gold.expected} | row


def save_gold(path: Path, gold: Gold) -> Path:
    """Add the gold, or replace the row with its id, and return the file written.

    A gold file that is not our JSONL is left alone: the gold goes to a file beside it, which `load_golds` reads too.
    """
    from filelock import FileLock

    new = from_rows([gold_row(gold)], "The gold")
    golds_by_row(new, Columns())
    new.close()
    path = path.resolve()
    try:
        with FileLock(path.parent / f".{path.name}.lock"):
            table = _ours(path)
            if table is None or edits_path(path).exists():
                path = edits_path(path)
                table = _lines(path)
            replace(path, _with_gold(read_bytes(path) if path.exists() else b"", table, gold))
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    return path


def replace(path: Path, data: bytes) -> None:
    """Write a file so that a reader, or a crash, finds all of the old one or all of the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _lines(path: Path) -> Table:
    return json_lines(read_text(path) if path.exists() else "", str(path))


def _ours(path: Path) -> Table | None:
    if path.suffix.lower() != ".jsonl":
        return None
    table = _lines(path)
    return table if is_native(table, column_names(table)) or not (table.rows or table.faults) else None


def _with_gold(data: bytes, table: Table, gold: Gold) -> bytes:
    old = dict(table.rows)
    number = next((number for number, found in golds_by_row(table, Columns()).items() if found.id == gold.id), None)
    table.close()
    bom = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    lines = data.removeprefix(bom).splitlines(keepends=True)
    end = b"\r\n" if b"\r\n" in data else b"\n"
    if number is None:
        if lines and not lines[-1].endswith((b"\n", b"\r")):
            lines[-1] += end
        lines.append(orjson.dumps(gold_row(gold)) + end)
    else:
        lines[number - 1] = orjson.dumps(cells.plain(with_scaffolding(old[number], gold_row(gold)))) + end
    return bom + b"".join(lines)


def with_scaffolding(old: Row, new: Row) -> Row:
    """The new row, with the old one's scaffolding: its other keys, those in `expected`, and those of kept evidence."""
    new["expected"] = _with_underscored(old.get("expected"), new["expected"])
    before = [piece for piece in cells.items(old.get("evidence")) if isinstance(piece, dict)]
    for piece in new.get("evidence", []):
        same = next((p for p in before if all(p.get(name) == piece.get(name) for name in ("doc", "quote"))), {})
        piece.update({name: value for name, value in same.items() if name not in ("doc", "quote", "grade", "start")})
    return new | {name: value for name, value in old.items() if name not in GOLD_KEYS}


def _with_underscored(old: Any, new: Any) -> Any:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(_with_underscored, old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    kept = {name: value for name, value in old.items() if name.startswith("_")}
    return {name: _with_underscored(old.get(name), value) for name, value in new.items()} | kept
