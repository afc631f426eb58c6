"""A span in progress.

A step implements the OpenTelemetry API's span, and lives in OpenTelemetry's context, so any tracer's spans nest
under it. It bypasses the SDK, whose sampling, queue and attribute limits would each lose measurements.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from time import time_ns
from types import TracebackType
from typing import Any, Self

from opentelemetry import context, trace

from goldspan.schemas.secrets import describe
from goldspan.schemas.spans import SPAN_TYPES, Span, SpanType
from goldspan.schemas.values import clean, encode
from goldspan.tracing import prices
from goldspan.tracing.collecting import TRACES, Trace, lend, live_trace
from goldspan.tracing.conventions import read_attributes, type_of
from goldspan.tracing.documents import DOCUMENT_TYPES, encode_documents
from goldspan.tracing.retrievers import note_retriever
from goldspan.tracing.usage import amount, count

# Tells the gateway that its caller records the call too, and under which span id.
SAME_SPAN_HEADER = "x-goldspan-span"

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_TRACEPARENT = re.compile("[0-9a-f]{2}-((?!0{32})[0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")
_ITEM = context.create_key("goldspan-item")


class Step(trace.Span):
    """A span being recorded. As a context manager it is the current span, and records an exception that leaves it."""

    # The step that takes this one's usage, in place of a second span for the same model call.
    host: "Step | None" = None
    # Whether the user has turned capturing off, so that hosted calls must lend no text either.
    private = False
    # The calls that this step hosts, added up.
    _calls: Span | None = None
    _token: Any = None

    def __init__(
        self, owner: Trace | None, parent_id: str | None, name: str, type: SpanType, start_ns: int | None = None
    ) -> None:
        self.owner = owner
        trace_id = owner.trace_id if owner else "0" * 32
        # Ids come from the system, because user code that seeds `random` would repeat them.
        self.record = Span(trace_id, os.urandom(8).hex(), parent_id, name, type, int(start_ns or time_ns()), 0)
        if owner:
            owner.open[self.record.span_id] = self

    @property
    def start_ns(self) -> int:
        return self.record.start_ns

    @start_ns.setter
    def start_ns(self, start_ns: int) -> None:
        self.record.start_ns = int(start_ns)

    @property
    def attributes(self) -> Mapping[str, Any]:
        return self.record.attributes

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def span_type(self) -> SpanType:
        return type_of(self.attributes) if self.record.span_type == "other" else self.record.span_type

    @property
    def traceparent(self) -> str:
        """The W3C header that puts another process's spans under this one."""
        return f"00-{self.record.trace_id}-{self.record.span_id}-01"

    def set_input(self, value: Any) -> None:
        if self.is_recording():
            self.record.input = encode(value)

    def set_output(self, value: Any) -> None:
        """For a retrieval or a reranker, the value is read as its documents."""
        if self.is_recording():
            self.record.output = encode_documents(value) if self.span_type in DOCUMENT_TYPES else encode(value)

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
        record.model, record.cost_usd = None if model is None else clean(str(model)), amount(cost_usd)
        record.input_tokens, record.output_tokens = count(input_tokens), count(output_tokens)

    def fail(self, message: str) -> None:
        if self.is_recording():
            self.record.status, self.record.error = "error", clean(str(message))

    def end(self, end_time: int | None = None) -> None:
        record, owner, host = self.record, self.owner, self.host
        if owner is None or owner.open.pop(record.span_id, None) is None:
            return
        record.end_ns = max(int(end_time or time_ns()), record.start_ns)
        if record.attributes:
            read_attributes(record)
        if self._calls:
            lend(self._calls, record)
        prices.fill(record)
        if host and host.private:
            record.input, record.output, record.attributes = None, None, {}
        if host and host.is_recording():
            host._calls = _sum(host._calls, record)
        elif host and not owner.closed and host.record.input_tokens is None:
            # The step returned a stream, which has only now been read to its end.
            lend(record, host.record)
            host.record.end_ns, host.record.output = record.end_ns, record.output
        else:
            owner.add(record)

    def __enter__(self) -> Self:
        if self.owner:
            inside = trace.set_span_in_context(self)
            if self.record.parent_id is None and not self.owner.closed:
                inside = context.set_value(_ITEM, self, inside)
            self._token = context.attach(inside)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self.owner:
            context.detach(self._token)
            if error is not None and kind is not GeneratorExit:
                self.fail(describe(error))
            self.end()

    def get_span_context(self) -> trace.SpanContext:
        return trace.SpanContext(int(self.record.trace_id, 16), int(self.record.span_id, 16), False, _SAMPLED)

    def is_recording(self) -> bool:
        return self.owner is not None and not self.record.end_ns

    def set_attribute(self, key: str, value: Any) -> None:
        if not self.record.end_ns:
            self.record.attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if not self.record.end_ns:
            self.record.attributes.update(attributes)

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        if not self.record.end_ns:
            add_event(self.record, name, attributes or {}, timestamp or time_ns())

    def add_link(self, context: trace.SpanContext, attributes: Any = None) -> None:
        self.add_event("link", {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"})

    def update_name(self, name: str) -> None:
        self.record.name = clean(str(name))

    def set_status(self, status: trace.Status | trace.StatusCode, description: str | None = None) -> None:
        if isinstance(status, trace.Status):
            description, status = status.description, status.status_code
        if status is trace.StatusCode.ERROR:
            self.fail(description or "error")

    def record_exception(
        self, exception: BaseException, attributes: Any = None, timestamp: int | None = None, escaped: bool = False
    ) -> None:
        self.add_event("exception", {"exception.message": describe(exception), **(attributes or {})}, timestamp)


def add_event(span: Span, name: str, attributes: Mapping[str, Any], time_ns: int) -> None:
    if not isinstance(span.attributes.get("events"), list):
        span.attributes["events"] = []
    span.attributes["events"].append({"name": name, "time_ns": time_ns, "attributes": dict(attributes)})


def _sum(earlier: Span | None, call: Span) -> Span:
    call = replace(call)
    for name in ("input_tokens", "output_tokens", "cost_usd") if earlier else ():
        if (before := getattr(earlier, name)) is not None:
            setattr(call, name, before + (getattr(call, name) or 0))
    call.model = call.model or (earlier.model if earlier else None)
    return call


def current_parent(within: context.Context | None = None) -> tuple[Trace | None, str | None]:
    """The trace that a new span would join, and its parent's id. No trace means that nothing is recording."""
    parent = trace.get_current_span(within)
    if type(parent) is Step and parent.owner:
        return parent.owner, parent.record.span_id
    ids = parent.get_span_context()
    parent_id = f"{ids.span_id:016x}" if ids.is_valid else None
    if parent_id and (owner := TRACES.get(ids.trace_id)):
        return owner, parent_id
    item: Any = context.get_value(_ITEM)
    if item:
        # The user's code has started a trace of its own, which is still this item's work.
        return item.owner, parent_id if parent_id in item.owner.open else item.record.span_id
    return live_trace(ids.trace_id), parent_id


def parse_traceparent(header: str | None) -> tuple[str, str] | tuple[None, None]:
    """The trace id and the parent's id in a W3C header. A malformed one is ignored, as the standard asks."""
    match = _TRACEPARENT.match((header or "").strip())
    return (match[1], match[2]) if match else (None, None)


def check_type(type: str) -> None:
    if type not in SPAN_TYPES:
        raise ValueError(f"unknown span type {type!r}; choose from {', '.join(SPAN_TYPES)}")


def span(
    name: str,
    *,
    type: SpanType = "chain",
    input: Any = None,
    start_ns: int | None = None,
    traceparent: str | None = None,
) -> Step:
    """Record part of a function: `with span("search", type="retrieval") as s: s.set_output(documents)`.

    `traceparent` names a parent in another thread or process, in place of the current span.
    """
    check_type(type)
    trace_id, parent_id = parse_traceparent(traceparent) if traceparent else (None, None)
    if trace_id:
        owner = TRACES.get(int(trace_id, 16)) or live_trace(int(trace_id, 16))
        if owner:
            owner.joined = True
    else:
        owner, parent_id = current_parent()
    if type in DOCUMENT_TYPES and (owner is None or owner.closed):
        note_retriever()
    step = Step(owner, parent_id, clean(str(name)), type, start_ns)
    step.set_input(input)
    return step


def current_span() -> Step:
    """The innermost step; where there is none, one that records nothing."""
    current = trace.get_current_span()
    if type(current) is Step:
        return current
    owner, span_id = current_parent()
    return (owner and owner.open.get(span_id)) or Step(None, None, "", "other")
