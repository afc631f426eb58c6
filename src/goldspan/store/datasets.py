"""Datasets: each version of a set of golds is one file, named by its content."""

from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from goldspan.schemas import tables
from goldspan.schemas.records import Gold, as_text
from goldspan.schemas.runs import Dataset
from goldspan.store.files import table_writer, write_text
from goldspan.store.layout import Store


def version_of(golds: list[Gold]) -> str:
    return _version([_row(gold) for gold in golds])


def upsert(store: Store, name: str, golds: list[Gold]) -> Dataset:
    """Store this version unless it is there, and count how it differs from the version loaded last."""
    rows = [_row(gold) for gold in golds]
    dataset = Dataset(name=name, version=_version(rows))
    if not (path := _path(store, name, dataset.version)).exists():
        with table_writer(path, "golds") as write:
            write(tables.build("golds", ((name, dataset.version, *row) for row in rows)))
    pointer = _path(store, name, "latest").with_suffix(".txt")
    before = digests(store, name, pointer.read_text()) if pointer.exists() else {}
    for gold_id, *_, content in rows:
        if (old := before.pop(gold_id, None)) is None:
            dataset.added += 1
        elif old == content:
            dataset.unchanged += 1
        else:
            dataset.changed += 1
    dataset.removed = len(before)
    write_text(pointer, dataset.version)
    return dataset


def digests(store: Store, name: str, version: str) -> dict[str, str]:
    """Each gold's digest, by id."""
    return dict(zip(*_columns(store, name, version, ["gold_id", "digest"]), strict=True))


def read(store: Store, dataset: Dataset) -> list[Gold]:
    columns = ["gold_id", "input", "input_is_json", "expected", "answerable", "evidence", "tags"]
    return [
        Gold(
            id=gold_id,
            input=orjson.loads(text) if is_json else text,
            expected=expected and orjson.loads(expected),
            answerable=answerable,
            evidence=orjson.loads(evidence),
            tags=tags,
        )
        for gold_id, text, is_json, expected, answerable, evidence, tags in zip(
            *_columns(store, dataset.name, dataset.version, columns), strict=True
        )
    ]


def _columns(store: Store, name: str, version: str, columns: list[str]) -> list[list[Any]]:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(_path(store, name, version)).read(columns)
    return [table[column].to_pylist() for column in columns]


def _path(store: Store, name: str, version: str) -> Path:
    return store.parquet("datasets", f"{sha256(name.encode()).hexdigest()[:12]}-{version}")


def _row(gold: Gold) -> tuple[Any, ...]:
    evidence = [vars(piece) for piece in gold.evidence]
    # Offsets are left out, since they are mended whenever the corpus is edited.
    placed = [(piece.doc, piece.quote, piece.grade) for piece in gold.evidence]
    content = [gold.id, gold.input, gold.expected, gold.tags, gold.answerable, placed]
    return (
        gold.id,
        as_text(gold.input),
        None if gold.expected is None else orjson.dumps(gold.expected).decode(),
        gold.tags,
        gold.answerable,
        # Decoded, because each of orjson's results keeps a buffer of some kilobytes.
        orjson.dumps(evidence).decode(),
        not isinstance(gold.input, str),
        sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16],
    )


def _version(rows: list[tuple[Any, ...]]) -> str:
    # Sorted, so that reordering a file makes no new version.
    return sha256("".join(sorted(row[-1] for row in rows)).encode()).hexdigest()[:12]
