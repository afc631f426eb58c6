"""Whether a run is better or worse than another."""

from typing import Any

from goldspan.schemas.runs import Run
from goldspan.schemas.spec import Spec
from goldspan.store import Store


class Gate:
    def __init__(self, spec: Spec, store: Store) -> None:
        self._settings = spec.gate

    def judge(self, run: Run) -> dict[str, Any] | None:
        return None
