"""One call of the pipeline, as a trace and a result."""

import asyncio
import copy
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from pydantic_core import PydanticSerializationError

from goldspan.runner.outputs import MalformedOutput, as_output, storable
from goldspan.schemas.records import Gold, Output, Result, Status
from goldspan.schemas.spans import Span, Surface
from goldspan.store.runs import new_trace_id
from goldspan.tracing import Step, Trace
from goldspan.tracing.documents import retrieved_by


@dataclass(slots=True)
class Request:
    gold: Gold
    repeat: int = 0
    attempt: int = 0


@dataclass(frozen=True)
class Origin:
    """What the calls' spans belong to, and where those go that end after their call.

    `distorted` is told, often, why the latency split is unreliable so far, or None.
    """

    late: Callable[[list[Span]], None]
    surface: Surface = "eval"
    run_id: str | None = None
    distorted: Callable[[str | None], None] = lambda warning: None


class Call:
    def __init__(self, request: Request, name: str, origin: Origin, timeout: float) -> None:
        gold = request.gold
        self.request = request
        self.deadline = monotonic() + timeout
        self.task: asyncio.Task[Any] | None = None
        # The pipeline must not be able to change the gold.
        self.input = gold.input if isinstance(gold.input, str) else copy.deepcopy(gold.input)
        gold_id = gold.id if origin.run_id else None
        self.trace = Trace(new_trace_id(origin.run_id), origin.late, origin.surface, origin.run_id, gold_id)
        self.root = Step(self.trace, None, name, "agent")
        self.root.set_input(gold.input)

    def accept(self, value: Any) -> Output:
        """Check what the pipeline returned, inside the root span, so that a malformed result fails it."""
        try:
            output = storable(as_output(value, self.request.gold))
        except PydanticSerializationError as error:
            raise MalformedOutput(f"answer: {error}") from None
        self.root.set_output(output.answer)
        return output

    def succeeded(self, output: Output) -> tuple[Result, list[Span]]:
        spans = self.trace.close()
        if not output.retrieves and (chunks := retrieved_by(spans)) is not None:
            output = Output(answer=output.answer, retrieved=chunks)
        return self._result("ok", output, None), spans

    def failed(self, status: Status, message: str) -> tuple[Result, list[Span]]:
        spans = self.trace.close(unfinished=message)
        return self._result(status, None, message), spans

    def _result(self, status: Status, output: Output | None, error: str | None) -> Result:
        root, request = self.root.record, self.request
        duration_ms = max(root.end_ns - root.start_ns, 0) / 1e6
        return Result(
            request.gold.id, request.repeat, status, output, error, root.trace_id, self.trace.run_id, duration_ms
        )
