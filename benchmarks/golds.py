"""How long golds take to load and validate.

python benchmarks/golds.py
"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from goldspan.formats import load_golds


def seconds(path: Path, count: int) -> float:
    rows = ((f"q{n}", f"Which depot sent parcel {n} on its way?", f"depot {n % 97}") for n in range(count))
    if path.suffix == ".csv":
        lines = ["Id,Question,Answer", *map(",".join, rows)]
    else:
        lines = [json.dumps(dict(zip(("id", "input", "expected"), row, strict=True))) for row in rows]
    path.write_text("\n".join(lines))
    start = time.perf_counter()
    assert len(load_golds(path).golds) == count
    return time.perf_counter() - start


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for name in ("golds.jsonl", "golds.csv"):
            small, large = (seconds(Path(folder, name), count) for count in (100_000, 1_000_000))
            print(f"{name}: 100,000 in {small:.2f} s (goal 5 s), 1,000,000 in {large:.1f} s: {large / small:.0f}x")
