"""Real runs of a pipeline whose misses are chosen by number, for tests of verdicts."""

from pathlib import Path

import goldspan
from goldspan.compare import compare_runs
from goldspan.schemas.spec.gate import GateSettings
from goldspan.store import Store, runs


def store():
    return Store.locate(Path(".goldspan"))


def golds(n, document=None):
    """`document` gives the document of the i-th gold."""
    rows = [{"id": f"g{i}", "input": f"Which city is number {i}?", "expected": "Paris"} for i in range(n)]
    return [row | {"evidence": [{"doc": f"{document(i)}.md"}]} for i, row in enumerate(rows)] if document else rows


def number(question):
    return int(question.split()[-1].rstrip("?"))


def evaluate(rows, name=None, *, wrong=(), crash=(), invent=(), settings=None, **options):
    """An answer that is `wrong` is still in its context, and one that it has to `invent` is right but is not."""

    async def answer(question):
        if (i := number(question)) in crash:
            raise RuntimeError("boom <&> \x07")
        city = "Oslo" if i in wrong else "Paris"
        text = "Bees live in hives." if i in invent else f"The city is {city}."
        return goldspan.Output(answer=city, retrieved=[goldspan.Chunk(doc="0.md", text=text)])

    options.setdefault("pipeline", answer)
    return goldspan.evaluate(
        golds=golds(rows) if isinstance(rows, int) else rows,
        name=name,
        settings=settings,
        store=store().path,
        push=False,
        **options,
    )


def compared(base, new, **settings):
    return compare_runs(store(), runs.load(store(), base.id), runs.load(store(), new.id), GateSettings(**settings))
