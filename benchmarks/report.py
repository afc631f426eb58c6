"""How long a large run's report takes to build and to open.

    python benchmarks/report.py [ITEMS]

Each item has four 1,000-character chunks of its own and three spans. It needs Chromium on PATH.
"""

import json
import random
import resource
import shutil
import statistics
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import goldspan

ROUNDS = 3
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def make_runs(store: Path, items: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(20_000)]

    def sentence() -> str:
        return " ".join(rng.choices(words, k=14)).capitalize() + "."

    passages = {sentence(): [" ".join(sentence() for _ in range(13))[:1000] for _ in range(4)] for _ in range(items)}
    golds = []
    for number, (question, texts) in enumerate(passages.items()):
        quote = texts[0].split(".")[0]
        evidence = [{"doc": f"{question[:8]}-0.md", "quote": quote}]
        golds.append({"id": f"q{number}", "input": question, "expected": quote, "evidence": evidence})

    @goldspan.observe(type="retrieval")
    def search(question: str) -> list[goldspan.Chunk]:
        return [goldspan.Chunk(doc=f"{question[:8]}-{n}.md", text=text) for n, text in enumerate(passages[question])]

    def answer(question: str) -> goldspan.Output:
        chunks = search(question)
        with goldspan.span("generate", type="llm"):
            return goldspan.Output(answer=chunks[rng.random() < 0.3].text.split(".")[0], retrieved=chunks)

    for name in ("base", "new"):
        goldspan.evaluate(golds=golds, pipeline=answer, store=store, name=name, push=False)


def build(*arguments: str | Path) -> tuple[float, float, dict]:
    """The whole command, start-up included: seconds on the clock, seconds of CPU, and what it printed."""
    command = [sys.executable, "-m", "goldspan", "report", *arguments, "--json"]
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return time.perf_counter() - start, cpu, json.loads(done.stdout)


def opening(path: Path) -> list[tuple[float, float]]:
    """Seconds on the clock, and of the tab's CPU, until the page has loaded and a frame with its rows is drawn."""
    drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for _ in range(ROUNDS):
            with browser.new_page() as page:
                session = page.context.new_cdp_session(page)
                session.send("Performance.enable")
                page.goto(path.as_uri())
                wall = page.evaluate(drawn)
                metrics = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
                times.append((wall, metrics["ProcessTime"]))
                assert page.locator("#items tbody tr").count()
    return times


def main(items: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store, path = Path(folder) / "store", Path(folder) / "report.html"
        make_runs(store, items)
        for runs in (["new"], ["new", "base"]):
            walls, cpus, (made, *_) = zip(
                *(build(*runs, "--store", store, "--out", path) for _ in range(ROUNDS)), strict=True
            )
            wall, cpu, opened, tab = map(statistics.median, (walls, cpus, *zip(*opening(path), strict=True)))
            print(
                f"report {' '.join(runs)}: builds in {wall:.2f} s ({cpu:.2f} s of CPU), "
                f"opens in {opened:.2f} s ({tab:.2f} s of CPU), "
                f"{made['bytes'] / 1e6:.1f} MB, {made['detailed']:,} of {made['golds']:,} golds in full"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
