"""The latency split over 10 million spans in 1,000 runs, against DuckDB's own scan of one file.

python benchmarks/store.py [RUNS]
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from rig import GOLDSPAN, timed

import goldspan
from goldspan.store import Store, runs, segments
from goldspan.store.reading import spans

ITEMS = 2500
SPLIT = "select run_id, span_type, self_ms, share from latency_by_span_type"
SCAN = "select run_id, span_type, sum(self_ms) from {} group by all"


def answer(question: str) -> str:
    with goldspan.span("search", type="retrieval", input=question), goldspan.span("embed", type="embedding"):
        sum(range(random.randrange(500)))
    with goldspan.span("generate", type="llm", input=question):
        return question


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def multiply(store: Store, count: int) -> None:
    """Copy the store's one real run, under new run and trace ids, until there are `count`."""
    run = runs.find(store, "latest")
    first = run.run_id
    for _ in range(count - 1):
        run.started_at -= timedelta(hours=1)
        run.run_id = run.name = runs.new_run_id(run.started_at)
        runs.save(store, run)
        for table in ("results", "spans"):
            fresh = f"'{run.run_id}' as run_id, trace_id[:8] || '{run.run_id[-8:]}' || trace_id[17:] as trace_id"
            rows = f"select * replace ({fresh}) from '{store.parquet(table, first)}'"
            duckdb.execute(f"copy ({rows}) to '{store.parquet(table, run.run_id)}' (compression zstd)")


def main(count: int) -> None:
    with TemporaryDirectory() as folder:
        store, single = Store.locate(Path(folder, "store")), Path(folder, "all.parquet")
        golds = [{"input": f"question {n}", "expected": "question"} for n in range(ITEMS)]
        goldspan.evaluate(golds=golds, pipeline=answer, store=store.path, push=False)
        # A store in use also holds traces from outside its runs.
        stray = spans(store, "true")[0]
        stray.trace_id, stray.run_id = runs.new_trace_id(), None
        segments.append(store, [stray])

        def show() -> None:
            timed([GOLDSPAN, "show", "latest", "--store", store.path])

        alone = seconds(show)
        multiply(store, count)
        db = goldspan.connect(store.path)
        db.execute(f"copy (select run_id, span_type, self_ms from spans) to '{single}' (compression zstd)")
        [(total,)] = db.sql("select count(*) from spans").fetchall()
        floor = seconds(lambda: db.sql(SCAN.format(f"'{single}'")).fetchall())
        view = seconds(lambda: db.sql(SPLIT).fetchall())
        raw = seconds(lambda: db.sql(SCAN.format("spans")).fetchall())
        print(f"Latency split of {total:,} spans in {count:,} runs: {view:.3f} s, one file {floor:.3f} s")
        print(f"  {view / floor:.1f}x (goal 2x or less); summed from `spans` instead, {raw / floor:.1f}x")
        print(f"One run's summary: {alone:.2f} s alone in its store, {seconds(show):.2f} s among {count:,} runs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
