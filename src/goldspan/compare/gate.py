"""The ways in: the gate of a run, the comparison of two runs, and saving a baseline.

The arithmetic is imported where it is first needed, so that a run with no gate pays nothing for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from goldspan.compare.choice import spelled_out
from goldspan.compare.results import Comparison
from goldspan.schemas.errors import BadInput, Exit
from goldspan.schemas.runs import Run
from goldspan.schemas.spec import Spec
from goldspan.schemas.spec.gate import GateSettings
from goldspan.store import Store

if TYPE_CHECKING:
    from goldspan.compare.snapshot import Snapshot

_IDS_KEPT = 50


class Gate:
    """Made before a run, so that a baseline that cannot serve is refused before any call is paid for."""

    def __init__(self, spec: Spec, store: Store) -> None:
        self._settings, self._store = spec.gate, store
        self._base: Snapshot | None = None
        _check_destinations(spec.gate)
        if spec.gate.baseline:
            from goldspan.compare.references import baseline_of

            self._base = baseline_of(spec, store, spec.gate.baseline)
        if self._base:
            _check_baseline(self._base, spec.gate.scores or ())

    def judge(self, run: Run) -> dict[str, Any] | None:
        """The verdict on a sealed run, or None with no gate. Writes the JUnit and Markdown files either way."""
        settings = self._settings
        gated = settings.baseline or settings.thresholds
        if not (gated or settings.junit or settings.markdown):
            return None
        from goldspan.compare.comparing import compare
        from goldspan.compare.snapshot import take

        result = compare(self._base, take(self._store, run), settings)
        if result.verdict == "inconclusive" and not settings.strict:
            result.exit_code = int(Exit.OK)
            result.message += "\nThis does not fail the run; with gate.strict it would."
        _write_reports(result, settings, run)
        # This is kept in the run's record, which every listing reads.
        result.worse, result.better = result.worse[:_IDS_KEPT], result.better[:_IDS_KEPT]
        return result.model_dump(mode="json") if gated else None


def compare_runs(store: Store, base: Run, new: Run, settings: GateSettings) -> Comparison:
    """Compare two finished runs. It writes nothing, and runs that cannot be compared get the verdict `invalid`."""
    from goldspan.compare.comparing import compare
    from goldspan.compare.snapshot import take

    return compare(take(store, base), take(store, new), settings)


def compare_references(store: Store, base: str, new: str, spec: Spec) -> Comparison:
    """Compare two runs or baseline files under the spec's gate, and write the files that it asks for."""
    from goldspan.compare.comparing import compare
    from goldspan.compare.references import resolve

    _check_destinations(spec.gate)
    before, after = (resolve(store, reference, [Path.cwd(), spec.root]) for reference in (base, new))
    result = compare(before, after, spec.gate)
    _write_reports(result, spec.gate)
    return result


def save_baseline(store: Store, run: Run, path: Path) -> int:
    """Write a run as a baseline file, and return its number of golds."""
    from goldspan.compare import baseline
    from goldspan.compare.snapshot import take

    snapshot = take(store, run)
    _check_baseline(snapshot, ())
    baseline.write(snapshot, path)
    return len(snapshot.ids)


def _check_baseline(base: Snapshot, scores: Sequence[str]) -> None:
    from goldspan.compare.checks import items_check, unusable

    if base.invalid:
        raise BadInput(f"{base.side.name} cannot be a baseline: {items_check(base, 'run').message}")
    if not base.values:
        raise BadInput(f"{base.side.name} cannot be a baseline: it has no scores.")
    for name in spelled_out(scores, base.values):
        if fault := unusable(name, base, "baseline", "gate.scores"):
            raise BadInput(fault.message)


def _check_destinations(settings: GateSettings) -> None:
    for key, path in (("junit", settings.junit), ("markdown", settings.markdown)):
        if path and (path.is_dir() or any(parent.is_file() for parent in path.parents)):
            raise BadInput(f"gate.{key}: cannot write a file at {path}. Give the path of a file.")


def _write_reports(result: Comparison, settings: GateSettings, run: Run | None = None) -> None:
    from goldspan.compare.junit import junit
    from goldspan.compare.markdown import markdown

    for path, render in ((settings.junit, junit), (settings.markdown, markdown)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(result, run.summary if run else None), encoding="utf-8")
