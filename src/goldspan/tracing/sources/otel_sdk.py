"""Tracers of the application's own providers.

The span is still the SDK's, and still reaches the application's exporters under its sampler and its limits.
A step mirrors it, and gets all of it.
"""

import copy
from collections.abc import Mapping
from typing import Any

from opentelemetry import trace
from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.trace import SpanLimits, Tracer
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision, SamplingResult

from goldspan.tracing.collecting import Trace, live_trace
from goldspan.tracing.sources.otel_api import is_orchestration
from goldspan.tracing.sources.shared import around, started
from goldspan.tracing.step import Step, current_parent

_UNLIMITED = SpanLimits(*[SpanLimits.UNSET] * 8)
_VENDORS = ("langfuse.", "mlflow.")


class _Mirror(Step):
    source: Any = None

    @property
    def attributes(self) -> Mapping[str, Any]:
        return {**self.source.attributes, **self.record.attributes}

    def end(self, end_time: int | None = None) -> None:
        if self.is_recording():
            self.record.attributes = dict(self.attributes)
            self.update_name(self.source.name)
            self.set_status(self.source.status)
            for event in self.source.events:
                self.add_event(event.name, event.attributes, event.timestamp)
            for link in self.source.links:
                self.add_link(link.context)
        super().end(end_time)


class _StandIn:
    """The tracer as the SDK sees it while it starts one span: with this object as its ids, sampler and processor."""

    _span_limits = _UNLIMITED

    def __init__(self, tracer: Any, owner: Trace, parent_id: str | None) -> None:
        self._tracer = tracer
        self._step = _Mirror(owner, parent_id, "", "other")
        self.id_generator = self.sampler = self.span_processor = self
        self._processors = getattr(tracer.span_processor, "_span_processors", [tracer.span_processor])
        if owner.surface != "live":
            # The push sends the item to these backends.
            self._processors = [p for p in self._processors if not type(p).__module__.startswith(_VENDORS)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracer, name)

    def generate_trace_id(self) -> int:
        return int(self._step.record.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self._step.record.span_id, 16)

    def is_trace_id_random(self) -> bool:
        return bool(self._tracer.id_generator.is_trace_id_random())

    def should_sample(self, context: Any, trace_id: int, name: str, kind: Any, attributes: Any, *rest: Any) -> Any:
        result = self._tracer.sampler.should_sample(context, trace_id, name, kind, attributes, *rest)
        if result.decision.is_recording():
            return result
        self._processors = []
        return SamplingResult(Decision.RECORD_ONLY, attributes, result.trace_state)

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        self._step.source, self._step.start_ns = span, span.start_time
        started(self._step, self._tracer._instrumentation_scope.name)
        for processor in self._processors:
            processor.on_start(span, parent_context=parent_context)

    def _on_ending(self, span: Any) -> None:
        for processor in self._processors:
            processor._on_ending(span)

    def on_end(self, span: Any) -> None:
        self._step.end(span.end_time)
        limits = self._tracer._span_limits
        most, longest = limits.max_span_attributes, limits.max_span_attribute_length
        if longest is not None or (most is not None and len(span.attributes) > most):
            span = copy.copy(span)
            span._attributes = BoundedAttributes(most, span.attributes, max_value_len=longest)
        for processor in self._processors:
            processor.on_end(span)


def attach() -> None:
    @around(Tracer, "start_span")
    def start_span(original: Any, tracer: Any, name: str, context: Any = None, *args: Any, **kwargs: Any) -> trace.Span:
        owner, parent_id = current_parent(context)
        if owner and owner.surface == "live":
            if is_orchestration(tracer._instrumentation_scope.name):
                owner = None
            elif parent_id is None and type(tracer.id_generator) is not RandomIdGenerator:
                # Some backends, such as X-Ray, need trace ids of their own form.
                owner = live_trace(tracer.id_generator.generate_trace_id())
        if owner and tracer._is_enabled():
            tracer = _StandIn(tracer, owner, parent_id)
        span: trace.Span = original(tracer, name, context, *args, **kwargs)
        return span
