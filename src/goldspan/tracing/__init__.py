"""Recording the steps of a pipeline as typed OpenTelemetry spans."""

from goldspan.tracing.collecting import Trace
from goldspan.tracing.live import flush, ingest, register
from goldspan.tracing.observe import observe
from goldspan.tracing.step import Step, current_span, span

__all__ = ["Step", "Trace", "current_span", "flush", "ingest", "observe", "register", "span"]
