"""`@mlflow.trace` and `mlflow.start_span`. They are lent a tracer that exports nothing and makes no `mlflow.db`."""

import threading
from collections import Counter
from functools import partial
from typing import Any

import mlflow
from mlflow.entities import TraceInfo, TraceLocation, TraceState
from mlflow.entities.span import LiveSpan
from mlflow.environment_variables import MLFLOW_TRACE_PROPAGATE_TO_OTEL_CONTEXT
from mlflow.tracing import provider
from mlflow.tracing.trace_manager import InMemoryTraceManager
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from goldspan.tracing.collecting import TRACES
from goldspan.tracing.sources.shared import around, taken_over


class _Registry(SpanProcessor):
    """MLflow's functions look their spans up in its trace manager, where a trace stays while it has one open."""

    def __init__(self) -> None:
        self._open: Counter[int] = Counter()
        self._lock = threading.RLock()
        self._manager: Any = InMemoryTraceManager

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        manager, trace_id = self._manager.get_instance(), span.context.trace_id
        name = f"tr-{trace_id:032x}"
        live: Any = LiveSpan(span, name)
        if (owner := TRACES.get(trace_id)) and (step := owner.open.get(live.span_id)):
            # MLflow would write an object such as a client as its repr.
            live.set_inputs = partial(_both, step.set_input, live.set_inputs)
            live.set_outputs = partial(_both, step.set_output, live.set_outputs)
        with self._lock:
            if not self._open[trace_id]:
                place = TraceLocation.from_experiment_id("0")
                manager.register_trace(
                    trace_id, TraceInfo(name, place, span.start_time // 10**6, TraceState.IN_PROGRESS)
                )
            self._open[trace_id] += 1
            manager.register_span(live)

    def on_end(self, span: Any) -> None:
        trace_id = span.context.trace_id
        with self._lock:
            self._open[trace_id] -= 1
            if not self._open[trace_id]:
                del self._open[trace_id]
                self._manager.get_instance().pop_trace(trace_id)


class _Tracer(trace.NoOpTracer):
    """MLflow keeps a context of its own. The true parent is in OpenTelemetry's, unless the caller has named one."""

    def __init__(self) -> None:
        lent = TracerProvider(ALWAYS_ON, Resource.get_empty(), shutdown_on_exit=False)
        lent.add_span_processor(_Registry())
        self._tracer = lent.get_tracer("mlflow")

    def start_span(self, name: str, context: Any = None, *args: Any, **kwargs: Any) -> trace.Span:
        named = trace.get_current_span(context) is not provider.get_current_otel_span()
        return self._tracer.start_span(name, context if named else None, *args, **kwargs)


def attach() -> None:
    lent = _Tracer()

    @around(provider, "_get_tracer")
    def tracer(original: Any, *args: Any, **kwargs: Any) -> Any:
        return lent if taken_over(mlflow.is_tracking_uri_set) else original(*args, **kwargs)

    @around(MLFLOW_TRACE_PROPAGATE_TO_OTEL_CONTEXT, "get")
    def propagates(original: Any) -> Any:
        return taken_over(mlflow.is_tracking_uri_set) or original()


def _both(ours: Any, theirs: Any, value: Any) -> None:
    ours(value)
    theirs(value)
