"""Copying stored runs and traces to observability backends."""

from dataclasses import dataclass

from goldspan.schemas.runs import PushState, Run
from goldspan.schemas.spec.push import PushSettings
from goldspan.store import Store


@dataclass
class Backend:
    name: str


def resolve_backends(settings: PushSettings) -> list[Backend]:
    return []


def push_run(store: Store, run: Run, backends: list[Backend], settings: PushSettings) -> dict[str, PushState]:
    return {}


def push_traces(store: Store, backends: list[Backend], settings: PushSettings) -> dict[str, PushState]:
    return {}


def push_pending(store: Store, settings: PushSettings | None = None) -> dict[str, dict[str, PushState]]:
    return {}
