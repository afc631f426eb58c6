"""Dropping old traces. Runs, results, scores and each run's latency split stay."""

from dataclasses import dataclass
from datetime import datetime

from goldspan.store import runs, segments
from goldspan.store.files import table_writer
from goldspan.store.layout import Store


@dataclass
class Pruned:
    runs: int = 0
    spans: int = 0
    bytes: int = 0


def prune(store: Store, before: datetime, *, dry_run: bool = False) -> Pruned:
    """Drop the traces of the runs that finished before this time, and the other traces that ended before it."""
    import pyarrow.parquet as pq

    pruned, kept = Pruned(), set()
    for run in runs.history(store):
        if not run.finished_at or run.finished_at >= before:
            kept.add(run.run_id[-8:])
        elif (path := store.parquet("spans", run.run_id)).exists():
            pruned.runs += 1
            pruned.spans += pq.read_metadata(path).num_rows
            pruned.bytes += path.stat().st_size
            if not dry_run:
                path.unlink()
    with store.lock("segments"):
        _prune_segments(store, int(before.timestamp() * 1e9), kept, pruned, dry_run)
    return pruned


def _prune_segments(store: Store, before_ns: int, kept_runs: set[str], pruned: Pruned, dry_run: bool) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    paths = segments.paths(store)
    # A trace stays or goes whole, whichever files its spans lie in.
    recent = set()
    for path in paths:
        times = pq.ParquetFile(path).read(["trace_id", "end_ns"]).to_pydict()
        recent |= {t for t, end in zip(*times.values(), strict=True) if end >= before_ns or t[8:16] in kept_runs}
    keep = pa.array(recent, pa.string())
    for path in paths:
        table = pq.ParquetFile(path).read()
        left = table.filter(pc.is_in(table["trace_id"], keep))
        dropped = table.num_rows - left.num_rows
        pruned.spans += dropped
        pruned.bytes += path.stat().st_size * dropped // max(table.num_rows, 1)
        if dry_run or not dropped:
            continue
        if left.num_rows:
            with table_writer(path, "spans") as write:
                write(left)
        else:
            path.unlink()
