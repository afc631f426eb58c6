"""Runs' records: their ids, and finding them."""

import os
from collections.abc import Iterator
from datetime import datetime

from goldspan.schemas.errors import BadInput
from goldspan.schemas.runs import Run
from goldspan.store.files import write_text
from goldspan.store.layout import Store
from goldspan.store.liveness import is_live


def new_run_id(now: datetime) -> str:
    """An id that sorts by time, to the millisecond, and ends in eight hex digits."""
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03x}{os.urandom(3).hex()[:5]}"


def new_trace_id(run_id: str | None = None) -> str:
    """A random id. Within a run it holds the end of the run's id, by which the views match late spans to it."""
    random = os.urandom(16).hex()
    return random[:8] + run_id[-8:] + random[16:] if run_id else random


def save(store: Store, run: Run) -> None:
    write_text(store.record(run.run_id), run.model_dump_json())


def load(store: Store, run_id: str) -> Run:
    run = Run.model_validate_json(store.record(run_id).read_bytes())
    if run.status == "running" and not is_live(store, run_id):
        # It may have finished since the first reading.
        run = Run.model_validate_json(store.record(run_id).read_bytes())
        if run.status == "running":
            run.status = "interrupted"
    return run


def run_ids(store: Store) -> list[str]:
    """Newest first."""
    return sorted((path.stem for path in (store.path / "runs").glob("*.json")), reverse=True)


def history(store: Store) -> Iterator[Run]:
    """Newest first."""
    return (load(store, run_id) for run_id in run_ids(store))


def find(store: Store, reference: str) -> Run:
    """The run with this id, or else the newest with this name, or the only one whose id ends so; or `latest`."""
    ids = run_ids(store)
    if not ids:
        raise BadInput(f"There are no runs in {store.path}. Make one with `goldspan run`, or give --store.")
    if reference == "latest" or reference in ids:
        return load(store, ids[0] if reference == "latest" else reference)
    if named := next((run for run in history(store) if run.name == reference), None):
        return named
    if len(reference) >= 6 and len(ending := [i for i in ids if i.endswith(reference)]) == 1:
        return load(store, ending[0])
    raise BadInput(f"No run in {store.path} is called {reference!r}. `goldspan runs` lists them.")


def find_finished(store: Store, reference: str) -> Run:
    """As `find`, for a run that has its scores."""
    run = find(store, reference)
    if run.status == "running":
        raise BadInput(f"Run {run.run_id} is still going, and has no scores yet.")
    if run.status == "interrupted":
        raise BadInput(f"Run {run.run_id} was interrupted. {how_to_resume(store, run.run_id)}")
    return run


def how_to_resume(store: Store, run_id: str) -> str:
    return f"Finished items are kept: continue with `goldspan run --resume {run_id}{store.option}`."
