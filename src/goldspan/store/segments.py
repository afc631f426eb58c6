"""Spans that arrive outside a run's journal: each write adds a file, and small files are merged."""

import os
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from goldspan.schemas import tables
from goldspan.schemas.spans import Span
from goldspan.store.files import table_writer
from goldspan.store.layout import EMPTY, Store
from goldspan.store.liveness import holding, is_live
from goldspan.store.rows import span_row

_SERVER = "serve-"
_MERGE_AT = 32
_SMALL_BYTES = 2**20


def append(store: Store, spans: Sequence[Span]) -> None:
    """Return once the spans are on disk. The views give them their run, their gold and their `self_ms`."""
    if spans:
        with table_writer(_new_path(store.create()), "spans") as write:
            write(tables.build("spans", map(span_row, spans)))
        _sync(store)
        _merge(store)


def receiving(store: Store) -> AbstractContextManager[None]:
    """Let other processes know that a server is adding spans to this store."""
    return holding(store, f"{_SERVER}{os.getpid()}")


def is_received(store: Store) -> bool:
    return any(is_live(store, path.stem) for path in (store.path / "locks").glob(f"{_SERVER}*.lock"))


def paths(store: Store) -> list[Path]:
    return sorted(path for path in (store.path / "segments").glob("*.parquet") if path.stem != EMPTY)


def _new_path(store: Store) -> Path:
    return store.parquet("segments", f"{time.time_ns()}-{os.urandom(4).hex()}")


def _sync(store: Store) -> None:
    """A file's new name survives a power cut only once its folder is synced, which Windows does not offer."""
    with suppress(OSError):
        folder = os.open(store.path / "segments", os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _merge(store: Store) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from filelock import Timeout

    try:
        with store.lock("segments").acquire(blocking=False):
            small = [path for path in paths(store) if path.stat().st_size < _SMALL_BYTES]
            if len(small) < _MERGE_AT:
                return
            # Until the small files are gone their spans stand twice, which the views allow for.
            with table_writer(_new_path(store), "spans") as write:
                write(pa.concat_tables(pq.ParquetFile(path).read() for path in small))
            _sync(store)
            for path in small:
                path.unlink()
    except Timeout:
        return
