"""The spending cap."""

from collections.abc import Sequence

from goldspan.schemas.errors import RunStopped
from goldspan.schemas.spans import MODEL_CALL_TYPES, Span


class Budget:
    """What a run has spent, over all of its attempts."""

    def __init__(self, cap: float | None) -> None:
        self._cap = cap
        self._spent = 0.0
        self._unpriced: str | None = None

    def add(self, spans: Sequence[Span]) -> None:
        if self._cap is None:
            return
        # Nested instrumentation repeats one call's usage in the span around it.
        wrapping = {(span.parent_id, span.span_type, span.input_tokens) for span in spans if span.input_tokens}
        for span in spans:
            if span.span_type not in MODEL_CALL_TYPES or (span.span_id, span.span_type, span.input_tokens) in wrapping:
                continue
            self._spent += span.cost_usd or 0
            if span.cost_usd is None and span.span_type == "llm" and (span.input_tokens or span.output_tokens):
                self._unpriced = span.model or span.name

    def check(self) -> None:
        if self._unpriced:
            raise RunStopped(f"run.max_cost cannot be held, since the price of {self._unpriced} is unknown. Unset it.")
        if self._cap is not None and self._spent >= self._cap:
            raise RunStopped(f"The run has spent ${self._spent:.4g}, and run.max_cost is ${self._cap:g}. Raise it.")
