"""The trace that collects an item's spans as they end."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakValueDictionary

from goldspan.schemas.spans import WITHOUT_USAGE, Span, Surface

if TYPE_CHECKING:
    from goldspan.tracing.step import Step

_CLOCK_SLACK_NS = 1_000_000

# A trace is here for as long as any context can still start a span in it.
TRACES: WeakValueDictionary[int, Trace] = WeakValueDictionary()


class Trace:
    """The spans of one pipeline call. Those that end after it is closed go to `late`."""

    # Where spans go that belong to no item, once the application has called `register`.
    live: ClassVar[Callable[[list[Span]], None] | None] = None
    # While calls are in flight, the kind of trace for a step that begins outside them but may be theirs.
    unattached: ClassVar[type[Trace] | None] = None
    # Whether the call may have retrieved other documents than its spans show.
    unseen = False
    # Whether a step has joined it by its `traceparent`, so that a worker's steps are certainly its own.
    joined = False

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
        self.open: dict[str | None, Step] = {}
        # The ids of the model calls that an instrumentor recorded.
        self.automatic: set[str] = set()
        # Those of them that add their usage to another step.
        self.hosted: list[Step] = []
        self.closed = False
        self._ingested: set[str] = set()
        self._late = late
        self._spans: list[Span] = []
        TRACES[int(trace_id, 16)] = self

    def add(self, span: Span) -> None:
        span.surface, span.run_id, span.gold_id = self.surface, self.run_id, self.gold_id
        self._spans.append(span)
        if self.closed and (spans := self._take()):
            self._late(spans)

    def add_finished(self, span: Span) -> None:
        """Add a span that its caller timed. It takes the place of an instrumentor's span of the same call."""
        if span.span_id in self._ingested:
            return
        self._ingested.add(span.span_id)
        start, end = span.start_ns - _CLOCK_SLACK_NS, span.end_ns + _CLOCK_SLACK_NS
        recorded = self._spans if self.automatic else ()
        calls = [s for s in recorded if s.span_id in self.automatic and s.span_type == span.span_type]
        if inside := [call for call in calls if start <= call.start_ns and call.end_ns <= end]:
            self._spans.remove(call := max(inside, key=lambda call: call.end_ns - call.start_ns))
            lend(call, span)
        self.add(span)

    def close(self, unfinished: str | None = None) -> list[Span]:
        """The spans so far. With `unfinished`, steps that are still open end now, failed with that message."""
        if unfinished:
            for step in reversed(list(self.open.values())):
                step.fail(unfinished)
                step.end()
        for call in self.hosted:
            _void_partial_cost(call)
            _count_without_usage(call)
        self.closed = True
        return self._take()

    def _take(self) -> list[Span]:
        # One pop is atomic, so a span that another thread adds meanwhile is taken exactly once.
        spans = []
        try:
            while True:
                spans.append(self._spans.pop())
        except IndexError:
            return spans[::-1]


def lend(call: Span, host: Span) -> None:
    """Fill in what the host does not say itself."""
    if host.input_tokens is None and host.output_tokens is None:
        host.input_tokens, host.output_tokens = call.input_tokens, call.output_tokens
        host.cost_usd = call.cost_usd if host.cost_usd is None else host.cost_usd
    elif host.cost_usd is None and _same_usage(call, host):
        # The call knows how many of the tokens were cached.
        host.cost_usd = call.cost_usd
    host.model, host.input = host.model or call.model, host.input or call.input
    host.output = call.output if host.output is None else host.output


def _same_usage(call: Span, host: Span) -> bool:
    same_tokens = (call.input_tokens, call.output_tokens) == (host.input_tokens, host.output_tokens)
    return same_tokens and (call.model or "").startswith(host.model or "")


def _void_partial_cost(call: Step) -> None:
    """A step's cost is unknown if it is a sum that leaves out one of its calls, such as a stream without usage."""
    host = call.host
    unknown = call.record.cost_usd is None and call.record.status == "ok"
    if unknown and host and host._calls and host.record.cost_usd == host._calls.cost_usd:
        host.record.cost_usd = None


def _count_without_usage(call: Step) -> None:
    """Mark a step whose tokens are a sum that leaves out this call."""
    host, record = call.host, call.record
    silent = record.status == "ok" and record.input_tokens is None and record.output_tokens is None
    if silent and host and host._calls and host.record.input_tokens == host._calls.input_tokens:
        host.record.attributes[WITHOUT_USAGE] = host.record.attributes.get(WITHOUT_USAGE, 0) + 1


def live_trace(trace_id: int) -> Trace | None:
    """A trace outside any item, whose spans are handed over as they end. An id of zero starts a new one."""
    kind = Trace.unattached or (Trace if Trace.live else None)
    if not kind:
        return None
    owner = kind(f"{trace_id:032x}" if trace_id else os.urandom(16).hex(), Trace.live or (lambda spans: None))
    owner.closed = True
    return owner
