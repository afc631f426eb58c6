"""Writing a file so that readers, and a crash, see all of it or none of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from goldspan.schemas import tables

if TYPE_CHECKING:
    import pyarrow as pa


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` when the block ends without an error."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def table_writer(path: Path, name: tables.TableName) -> Iterator[Callable[[pa.Table], None]]:
    """A function that checks a batch of rows and adds it to a Parquet file, which appears when the block ends."""
    import pyarrow.parquet as pq

    schema = tables.build(name, []).schema
    # Statistics and dictionaries pay only on columns that repeat.
    repeating = ["run_id", "dataset", "dataset_version", "name", "span_type", "surface", "status"]
    options = {"compression": "zstd", "use_dictionary": repeating, "write_statistics": [*repeating, "start_ns"]}
    with replacing(path) as draft, pq.ParquetWriter(draft, schema, store_schema=False, **options) as writer:

        def write(table: pa.Table) -> None:
            if table.num_rows:
                tables.check(name, table)
                writer.write_table(table)

        yield write
