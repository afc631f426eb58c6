"""Keeping the results of two versions of a pipeline out of one run, unless the user asks for the mix."""

import logging
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from hashlib import file_digest

from goldspan.schemas.errors import BadInput
from goldspan.schemas.runs import Run
from goldspan.store import journal, runs
from goldspan.tasks.job import Job

_OUTPUTS = "the outputs file"
_NAMED = 4
_UNCHECKED = (
    "This run keeps results that were stored without digests of the pipeline's code, so it could not be checked that "
    "all come from one version. If the pipeline has changed, start a new run."
)

log = logging.getLogger("goldspan")


def check_code(job: Job) -> tuple[dict[str, str], list[str]]:
    """The run's `code` and `mixed_code`. Where the code cannot be checked, the job gets a note."""
    earlier = job.resume or job.parent
    if earlier and ((job.parent and job.reuse == "all") or (job.resume and job.resume.finished_at)):
        job.goldset.notes += [_UNCHECKED] * (_UNCHECKED in earlier.summary.notes)
        return earlier.code, earlier.mixed_code
    kept = earlier if earlier and _gives_results(job, earlier) else None
    code, changed = _compare(job, kept.code if kept else {})
    if kept and not kept.code:
        changed = _changed_since_commit(job, kept)
    if kept and changed and not job.allow_mixed_code:
        raise BadInput(
            f"Run {kept.run_id} cannot be {'resumed' if job.resume else 'retried'}, because the pipeline changed "
            f"since it began: {_listed(changed)}. Start a new run, or give --allow-mixed-code "
            "(allow_mixed_code in Python and Prefect) to mix the results of both versions."
        )
    if kept and ((code and not kept.code) or _UNCHECKED in kept.summary.notes):
        log.warning("%s", _UNCHECKED)
        job.goldset.notes.append(_UNCHECKED)
    return code, sorted({*changed, *kept.mixed_code}) if kept else []


@contextmanager
def following_code(job: Job) -> Iterator[Callable[[], None]]:
    """Keep the run's digests true while its calls are made. The function that this gives should be called often."""
    fingerprint = job.fingerprint
    if _UNCHECKED in job.goldset.notes:
        # The run has digests from here on, so only this tells a later resumption.
        job.run.summary.notes = [_UNCHECKED]
        runs.save(job.store, job.run)

    def look() -> None:
        if fingerprint and fingerprint.update():
            job.run.code = fingerprint.digests
            runs.save(job.store, job.run)

    try:
        with fingerprint.opened.recording() if fingerprint else nullcontext():
            yield look
    finally:
        if fingerprint:
            fingerprint.update()
            fingerprint.drop_state()
            job.run.code = fingerprint.digests


def mixed_note(run: Run) -> str:
    return f"This run mixes the results of two versions of the pipeline. They differ in: {_listed(run.mixed_code)}."


def _compare(job: Job, earlier: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    if job.pipeline and job.pipeline.fingerprint:
        job.fingerprint = job.pipeline.fingerprint(job.spec.root, job.store.path)
        changed = job.fingerprint.changes_since(earlier)
        return job.fingerprint.digests, changed
    if job.outputs is None or not job.spec.outputs or not job.spec.outputs.is_file():
        return {}, []
    with job.spec.outputs.open("rb") as file:
        digest = file_digest(file, "sha256").hexdigest()[:12]
    return {_OUTPUTS: digest}, [_OUTPUTS] if earlier.get(_OUTPUTS, digest) != digest else []


def _changed_since_commit(job: Job, run: Run) -> list[str]:
    """The parts that differ from the run's commit. One that was edited before the run began may be what it ran."""
    if not (job.fingerprint and run.git_commit):
        return []
    began, changed = run.started_at.timestamp(), []
    for part, path in job.fingerprint.paths().items():
        if path.is_file() and path.stat().st_mtime > began:
            command = ["git", "--literal-pathspecs", "diff", "--name-only", "--end-of-options", run.git_commit]
            with suppress(OSError):
                if subprocess.run([*command, "--", path], cwd=job.spec.root, capture_output=True, check=False).stdout:
                    changed.append(part)
    return sorted(changed)


def _gives_results(job: Job, earlier: Run) -> bool:
    """With none of the earlier results kept, as after a bug that failed every item, there is nothing to mix."""
    if job.parent and job.parent.summary.items.ok:
        return True
    path = job.store.journal(earlier.run_id)
    return bool(job.resume) and path.exists() and any(journal.batches(path))


def _listed(parts: list[str]) -> str:
    # A module says more than the functions in it, which are named by how the pipeline reaches them.
    named = [part for part in parts if not part.startswith("function ")] or parts
    return ", ".join(named[:_NAMED]) + (f" and {len(named) - _NAMED} more" if len(named) > _NAMED else "")
