"""OpenTelemetry tracers with no provider behind them. The global provider stays the application's to set."""

from typing import Any

from opentelemetry import trace

from goldspan.schemas.values import clean
from goldspan.tracing.sources.shared import started
from goldspan.tracing.step import Step, current_parent


class StepTracer(trace.NoOpTracer):
    """Makes steps inside a trace, and nothing outside one."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    def start_span(
        self,
        name: str,
        context: Any = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        attributes: Any = None,
        links: Any = None,
        start_time: int | None = None,
        record_exception: bool = True,
        set_status_on_exception: bool = True,
    ) -> trace.Span:
        owner, parent_id = current_parent(context)
        if owner is None or (owner.surface == "live" and is_orchestration(self._scope)):
            return trace.NoOpTracer().start_span(name, context)
        step = Step(owner, parent_id, clean(str(name)), "other", start_time)
        step.set_attributes(attributes or {})
        started(step, self._scope)
        return step


def is_orchestration(scope: str) -> bool:
    """Prefect traces the stages of an evaluation, which are not the application's traffic."""
    return scope.startswith("prefect")


def attach() -> None:
    real = vars(trace.ProxyTracer)["_tracer"].fget

    def tracer(proxy: Any) -> Any:
        found = real(proxy)
        return StepTracer(str(proxy._instrumenting_module_name)) if found is proxy._noop_tracer else found

    trace.ProxyTracer._tracer = property(tracer)  # type: ignore[assignment, method-assign]
