"""A span in progress, and the trace that collects it.

A step implements the OpenTelemetry API's span, and lives in OpenTelemetry's context, so any tracer's spans nest
under it. It bypasses the SDK, whose sampling, queue and attribute limits would each lose measurements.
"""

import os
from collections.abc import Callable, Mapping
from time import time_ns
from types import TracebackType
from typing import Any, Self
from weakref import WeakValueDictionary

from opentelemetry import context, trace

from goldspan.schemas.secrets import describe
from goldspan.schemas.spans import SPAN_TYPES, Span, SpanType, Surface
from goldspan.tracing.documents import DOCUMENT_TYPES, as_chunks, encode_chunks
from goldspan.tracing.prices import cost_usd
from goldspan.tracing.values import encode

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)

# A trace is here for as long as any context can still start a span in it.
TRACES: "WeakValueDictionary[int, Trace]" = WeakValueDictionary()


class Trace:
    """The spans of one pipeline call. Those that end after it is closed go to `late`."""

    def __init__(
        self,
        trace_id: str,
        late: Callable[[list[Span]], None],
        surface: Surface = "live",
        run_id: str | None = None,
        gold_id: str | None = None,
    ) -> None:
        self.trace_id = trace_id
        self.surface, self.run_id, self.gold_id = surface, run_id, gold_id
        self.open: dict[Step, None] = {}
        self._late = late
        self._spans: list[Span] = []
        self._closed = False
        TRACES[int(trace_id, 16)] = self

    def add(self, span: Span) -> None:
        span.surface, span.run_id, span.gold_id = self.surface, self.run_id, self.gold_id
        self._spans.append(span)
        if self._closed and (spans := self._take()):
            self._late(spans)

    def close(self, unfinished: str | None = None) -> list[Span]:
        """The spans so far. With `unfinished`, steps that are still open end now, failed with that message."""
        if unfinished:
            for step in reversed(list(self.open)):
                step.fail(unfinished)
                step.end()
        self._closed = True
        return self._take()

    def _take(self) -> list[Span]:
        # One pop is atomic, so a span that another thread adds meanwhile is taken exactly once.
        spans = []
        try:
            while True:
                spans.append(self._spans.pop())
        except IndexError:
            return spans[::-1]


class Step(trace.Span):
    """A span being recorded. As a context manager it is the current span, and records an exception that leaves it."""

    def __init__(
        self, owner: Trace | None, parent_id: str | None, name: str, type: SpanType, start_ns: int | None = None
    ) -> None:
        self.owner = owner
        trace_id = owner.trace_id if owner else "0" * 32
        # Ids come from the system, because user code that seeds `random` would repeat them.
        self.record = Span(trace_id, os.urandom(8).hex(), parent_id, name, type, start_ns or time_ns(), 0)
        self._token: Any = None
        if owner:
            owner.open[self] = None

    @property
    def start_ns(self) -> int:
        return self.record.start_ns

    @start_ns.setter
    def start_ns(self, start_ns: int) -> None:
        self.record.start_ns = start_ns

    def set_input(self, value: Any) -> None:
        if self.is_recording():
            self.record.input = encode(value)

    def set_output(self, value: Any) -> None:
        """For a retrieval or a reranker, the value is read as its documents."""
        if self.is_recording():
            chunks = as_chunks(value) if self.record.span_type in DOCUMENT_TYPES else None
            self.record.output = encode(value) if chunks is None else encode_chunks(chunks)

    def set_usage(
        self,
        *,
        model: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Without a cost, the model's list price is used."""
        record = self.record
        record.model, record.cost_usd = model, cost_usd
        record.input_tokens, record.output_tokens = input_tokens, output_tokens

    def fail(self, message: str) -> None:
        if self.is_recording():
            self.record.status, self.record.error = "error", message

    def end(self, end_time: int | None = None) -> None:
        if self.owner is None or self.owner.open.pop(self, True):
            return
        record = self.record
        record.end_ns = end_time or time_ns()
        if record.model and record.cost_usd is None:
            record.cost_usd = cost_usd(record.model, record.input_tokens, record.output_tokens)
        self.owner.add(record)

    def __enter__(self) -> Self:
        if self.owner:
            self._token = context.attach(trace.set_span_in_context(self))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.owner:
            context.detach(self._token)
            if error is not None:
                self.fail(describe(error))
            self.end()

    def get_span_context(self) -> trace.SpanContext:
        return trace.SpanContext(int(self.record.trace_id, 16), int(self.record.span_id, 16), False, _SAMPLED)

    def is_recording(self) -> bool:
        return self.owner is not None and not self.record.end_ns

    def set_attribute(self, key: str, value: Any) -> None:
        self.record.attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self.record.attributes.update(attributes)

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        event = {"name": name, "time_ns": timestamp or time_ns(), "attributes": dict(attributes or {})}
        self.record.attributes.setdefault("events", []).append(event)

    def update_name(self, name: str) -> None:
        self.record.name = name

    def set_status(self, status: trace.Status | trace.StatusCode, description: str | None = None) -> None:
        if isinstance(status, trace.Status):
            status, description = status.status_code, status.description
        if status is trace.StatusCode.ERROR:
            self.fail(description or "error")

    def record_exception(
        self, exception: BaseException, attributes: Any = None, timestamp: int | None = None, escaped: bool = False
    ) -> None:
        self.add_event("exception", {"exception.message": describe(exception), **(attributes or {})}, timestamp)


def current_parent() -> tuple[Trace | None, str | None]:
    """The trace that a new span would join, and its parent's id. No trace means that nothing is recording."""
    parent = trace.get_current_span()
    if type(parent) is Step:
        return parent.owner, parent.record.span_id
    ids = parent.get_span_context()
    return TRACES.get(ids.trace_id), f"{ids.span_id:016x}" if ids.is_valid else None


def check_type(type: str) -> None:
    if type not in SPAN_TYPES:
        raise ValueError(f"unknown span type {type!r}; choose from {', '.join(SPAN_TYPES)}")


def span(name: str, *, type: SpanType = "chain", input: Any = None, start_ns: int | None = None) -> Step:
    """Record part of a function: `with span("search", type="retrieval") as s: s.set_output(documents)`."""
    check_type(type)
    step = Step(*current_parent(), name, type, start_ns)
    step.set_input(input)
    return step


def current_span() -> Step:
    """The innermost step; where there is none, one that records nothing."""
    current = trace.get_current_span()
    return current if isinstance(current, Step) else Step(None, None, "", "other")
