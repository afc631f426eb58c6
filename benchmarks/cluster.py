"""Two Dask workers against one, on a pipeline that only computes. It needs two idle cores.

Run `python benchmarks/cluster.py [ITEMS]`. To leave start-up out, it times from the first call to the last.
"""

import json
import sys
import tempfile
from pathlib import Path

from rig import GOLDSPAN, timed

import goldspan

ITEMS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
PIPELINE = """
def answer(question):
    return str(sum(n * n for n in range(1_000_000)) % 7)
"""
CALLS = """
    select (max(epoch_ms(start_time) + duration_ms) - min(epoch_ms(start_time))) / 1000, count(*)
    from spans where parent_id is null"""


def calling_seconds(project: Path, workers: int | None) -> float:
    store = project / f"store-{workers}"
    options = ["--set", f"run.workers={workers}"] if workers else []
    command = [GOLDSPAN, "run", "--golds", "golds.jsonl", "--pipeline", "busy:answer", "--no-push", "--store", store]
    whole = timed([*command, *options], cwd=project)
    with goldspan.connect(store) as db:
        [(seconds, calls)] = db.execute(CALLS).fetchall()
    assert calls == ITEMS
    print(f"{f'workers = {workers}' if workers else 'no Dask':12} calls {seconds:6.1f} s   in all {whole.wall:6.1f} s")
    return seconds


with tempfile.TemporaryDirectory() as folder:
    project = Path(folder)
    (project / "busy.py").write_text(PIPELINE)
    rows = (json.dumps({"input": f"question {n}", "expected": "0"}) + "\n" for n in range(ITEMS))
    (project / "golds.jsonl").write_text("".join(rows))
    alone, one, two = (calling_seconds(project, workers) for workers in (None, 1, 2))
    print(f"Two workers are {one / two:.2f} times as fast as one, and {alone / two:.2f} times as fast as no Dask.")
