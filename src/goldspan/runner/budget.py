"""The spending cap."""

import logging
import math
import threading
from collections.abc import Sequence
from pathlib import Path
from time import monotonic

from goldspan.schemas.errors import RunStopped
from goldspan.schemas.spans import MODEL_CALL_TYPES, Span
from goldspan.store import Store, database, journal, segments
from goldspan.store.rows import span_of

_KEYLESS_MODEL = "extractive"
_LOOK_SECONDS = 1.0
# A trace id holds the end of its run's id.
_LOOSE = """
    select trace_id, span_id, parent_id, name, span_type, start_ns, end_ns, status, error, model,
        input_tokens, output_tokens, cost_usd
    from store.loose where trace_id[9:16] = ?"""

log = logging.getLogger("goldspan")


class Budget:
    """What a run has spent, over all of its attempts. A span that is added again is counted once."""

    def __init__(self, cap: float | None) -> None:
        self._cap = cap
        self._costs: dict[str, float] = {}
        # The spans that only repeat the usage of a call inside them, as nested instrumentation does.
        self._wrappers: set[tuple[str | None, str, int]] = set()
        self._tokens: dict[str, tuple[str, int | None]] = {}
        self._spent = 0.0
        self._unknown: str | None = None
        self._warned = False
        self._lock = threading.Lock()

    def add(self, spans: Sequence[Span]) -> None:
        if self._cap is None:
            return
        calls = [span for span in spans if _is_billed(span)]
        with self._lock:
            for span in calls:
                self._count(span)
            for span in calls:
                self._check_known(span, calls)

    @property
    def left(self) -> float:
        """The dollars that may still be spent."""
        return math.inf if self._cap is None else self._cap - self._spent

    def check(self) -> None:
        """Raise `RunStopped` if the cap is reached, or a call's cost is unknown."""
        if self._unknown:
            raise RunStopped(f"run.max_cost cannot be held, since {self._unknown}")
        if self._cap is not None and self._spent >= self._cap:
            raise RunStopped(f"The run has spent ${self._spent:.4g}, and run.max_cost is ${self._cap:g}. Raise it.")

    def _count(self, span: Span) -> None:
        usage = span.span_type, span.input_tokens
        if span.input_tokens:
            self._wrappers.add((span.parent_id, span.span_type, span.input_tokens))
            if span.parent_id and self._tokens.get(span.parent_id) == usage:
                self._spent -= self._costs.pop(span.parent_id, 0)
        if span.cost_usd and span.span_id not in self._tokens:
            self._tokens[span.span_id] = usage
            if (span.span_id, *usage) not in self._wrappers:
                self._costs[span.span_id] = span.cost_usd
                self._spent += span.cost_usd

    def _check_known(self, span: Span, calls: list[Span]) -> None:
        if span.cost_usd is not None or span.span_type not in ("llm", "evaluator") or span.model == _KEYLESS_MODEL:
            return
        if span.input_tokens or span.output_tokens:
            if (span.span_id, span.span_type, span.input_tokens) not in self._wrappers:
                self._unknown = f"the price of {span.model or span.name} is unknown, or part of its usage. Unset it."
            return
        if self._unknown or (self._warned and not span.model):
            return
        # Nested instrumentation may have put the usage on the span around this one, or on one inside it.
        nested = (s for s in calls if span.span_id == s.parent_id or span.parent_id == s.span_id)
        if span.status != "ok" or any(s.span_type == "llm" and (s.input_tokens or s.cost_usd) for s in nested):
            return
        if span.model:
            self._unknown = (
                f"a call of {span.model} reported no usage. "
                'Give a stream stream_options={"include_usage": True} and start a new run, or unset run.max_cost.'
            )
        else:
            self._warned = True
            log.warning("The step %s has no model or usage, so run.max_cost leaves it out. Call set_usage.", span.name)


class RunBudget(Budget):
    """A budget that starts with all that an unfinished run has spent: in its journal, and in spans that came late."""

    def __init__(self, store: Store, run_id: str, cap: float | None) -> None:
        super().__init__(cap)
        self._store, self._run_id = store, run_id
        self._segments: list[Path] = []
        self._next_look = 0.0
        if cap is not None and (path := store.journal(run_id)).exists():
            for batch in journal.batches(path):
                for _, spans in batch:
                    self.add([span_of(span) for span in spans])
        self.refresh()

    def refresh(self) -> None:
        """Count the spans that a service or the gateway has sent since. It looks at most once a second."""
        if self._cap is None or monotonic() < self._next_look:
            return
        if (found := segments.paths(self._store)) != self._segments:
            _, rows = database.query(self._store, _LOOSE, [self._run_id[-8:]], only=[], journals=False)
            self.add([Span(*row) for row in rows])
        self._segments, self._next_look = found, monotonic() + _LOOK_SECONDS


def _is_billed(span: Span) -> bool:
    if span.span_type == "evaluator":
        # Inside a pipeline's trace, such a step repeats the usage of the model calls beneath it.
        return span.parent_id is None and bool(span.cost_usd or span.input_tokens or span.output_tokens)
    return span.span_type in MODEL_CALL_TYPES
