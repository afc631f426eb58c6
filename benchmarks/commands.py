"""How long each command takes on the packaged example, start-up included.

python benchmarks/commands.py
"""

import statistics
from tempfile import TemporaryDirectory

from rig import GOLDSPAN, timed

ROUNDS = 5
GOALS = {
    ("--help",): 0.3,
    ("run", "--no-push"): 3,
    ("sql", "from latency_by_span_type"): 0.6,
    ("runs",): 0.6,
    ("show",): None,
    ("ask", "What is a span?", "--no-push"): None,
    ("rescore", "--no-push"): None,
    ("compare", "first", "latest"): None,
    ("report",): None,
    ("golds", "check", "golds/otel/golds.jsonl"): None,
}

if __name__ == "__main__":
    with TemporaryDirectory() as project:
        timed([GOLDSPAN, "init"], cwd=project)
        timed([GOLDSPAN, "run", "--no-push", "--name", "first"], cwd=project)
        for arguments, goal in GOALS.items():
            wall = statistics.median(timed([GOLDSPAN, *arguments], cwd=project).wall for _ in range(ROUNDS))
            print(f"goldspan {arguments[0]}: {wall:.2f} s" + (f" (goal {goal} s)" if goal else ""))
