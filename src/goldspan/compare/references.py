"""From what the user typed, a file or a run, to a snapshot."""

from collections.abc import Sequence
from os.path import expanduser, isfile
from pathlib import Path

from goldspan.compare import baseline
from goldspan.compare.snapshot import Snapshot, take
from goldspan.schemas.errors import BadInput
from goldspan.schemas.spec import Spec
from goldspan.store import Store, runs


def resolve(store: Store, reference: str, folders: Sequence[Path]) -> Snapshot:
    """The baseline file of this name in the first folder that has one, or else the run."""
    for folder in folders:
        if isfile(path := folder / expanduser(reference)):  # noqa: PTH111, PTH113 - a run's name may be no legal path
            return baseline.read(path, reference)
    try:
        run = runs.find_finished(store.open(), reference)
    except BadInput as error:
        if not reference.endswith(".json"):
            raise
        raise BadInput(f"There is no baseline file {reference}. Write one with `goldspan baseline`.") from error
    return take(store, run)


def baseline_of(spec: Spec, store: Store, reference: str) -> Snapshot | None:
    """What a gate compares with; None for `latest` before the dataset's first run."""
    finished = (run for run in runs.history(store) if run.finished_at)
    if reference == "latest":
        # A quick try on a few golds must not become the yardstick for all of them.
        wanted = spec.run.limit or float("inf")
        usable = (run for run in finished if run.status == "complete" and run.dataset.name == spec.dataset)
        run = next((run for run in usable if (run.spec.run.limit or wanted) >= wanted), None)
        return take(store.open(), run) if run else None
    # The newest run of this name may be the very one that is being resumed.
    if not reference.endswith(".json") and (run := next((run for run in finished if run.name == reference), None)):
        reference = run.run_id
    return resolve(store, reference, [spec.root, Path.cwd()])
