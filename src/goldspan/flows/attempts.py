"""Which run a flow run began, so that a retry goes on with it and pays for no call twice."""

import logging
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from prefect.runtime import flow_run

from goldspan.schemas.runs import Run
from goldspan.store import Store, runs
from goldspan.store.files import write_text
from goldspan.tasks.job import Job

log = logging.getLogger("goldspan")


def remember(job: Job) -> None:
    write_text(_link(job.store, job.name), job.run.run_id)


def attempted(store: Store, name: str | None) -> Run | None:
    """The run that the last attempt of this flow run worked on."""
    link = _link(store, name)
    run_id = link.read_text(encoding="utf-8") if link.exists() else None
    return runs.load(store, run_id) if run_id and store.record(run_id).exists() else None


def continued(job: Job) -> Job:
    """The job itself on a first attempt. Later, the job that finishes its run, or calls its failed items again."""
    if not (run := attempted(job.store, job.name)):
        return job
    if run.status == "invalid" and not job.parent:
        log.info("Calling the failed items of run %s again.", run.run_id)
        return replace(job, parent=run, reuse="ok")
    log.info("Resuming run %s.", run.run_id)
    return replace(job, resume=run, parent=runs.load(job.store, run.parent) if run.parent else None, reuse=run.reuse)


def _link(store: Store, name: str | None) -> Path:
    """The name tells a sweep's runs apart."""
    return store.path / "runs" / f"{flow_run.get_id()}-{sha256(repr(name).encode()).hexdigest()[:12]}.flow"
