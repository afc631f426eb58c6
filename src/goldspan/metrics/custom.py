"""Users' own scorers."""

import asyncio
import inspect
import reprlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from goldspan.metrics.marks import Mark
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import Gold, Output
from goldspan.schemas.secrets import describe, redact
from goldspan.schemas.spec.run import RunSettings


class UserScorer:
    """A function of `(output, gold)`, sync or async, that gives a number in 0..1, or None where it does not apply."""

    def __init__(self, scorer: str | Callable[..., Any], root: Path) -> None:
        if isinstance(scorer, str):
            from goldspan.runner.imports import load_callable

            self.name = scorer.rpartition(":")[2].rpartition(".")[2]
            self._call = load_callable(scorer, root)
        else:
            named = scorer.func if isinstance(scorer, partial) else scorer
            self.name = getattr(named, "__name__", type(named).__name__)
            self._call = scorer
        try:
            signature = inspect.signature(self._call)
            signature.bind(None, None)
        except (TypeError, ValueError) as error:
            raise BadInput(f"The scorer {self.name} must be a function of (output, gold): {error}.") from None
        self._gold_first = list(signature.parameters)[:2] == ["gold", "output"]

    def marks(self, items: Sequence[tuple[Gold, Output]], settings: RunSettings) -> list[Mark | None]:
        marks: list[Mark | None] = []
        waiting: dict[int, Awaitable[Any]] = {}
        for gold, output in items:
            try:
                value = self._call(gold, output) if self._gold_first else self._call(output, gold)
                if hasattr(value, "__await__"):
                    waiting[len(marks)], value = value, None
                marks.append(_checked(value))
            except (Exception, SystemExit) as error:
                marks.append(_raised(error))
        if waiting:
            from goldspan.runner.loop import wait_for

            wait_for(_finish(waiting, marks, settings))
        return marks


async def _finish(waiting: dict[int, Awaitable[Any]], marks: list[Mark | None], settings: RunSettings) -> None:
    queue = iter(waiting.items())

    async def work() -> None:
        for place, value in queue:
            try:
                marks[place] = _checked(await asyncio.wait_for(value, settings.timeout))
            except (Exception, SystemExit) as error:
                marks[place] = _raised(error)

    await asyncio.gather(*(work() for _ in range(min(settings.parallel_calls, len(waiting)))))


def _checked(value: Any) -> Mark | None:
    if value is None:
        return None
    if not isinstance(value, str) and hasattr(value, "__float__") and 0 <= float(value) <= 1:
        return Mark(float(value))
    return Mark.failed(f"returned {redact(reprlib.repr(value))}, not a number in 0..1")


def _raised(error: BaseException) -> Mark:
    return Mark.failed(describe(error)[:500])
