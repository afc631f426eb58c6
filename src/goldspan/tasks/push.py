"""Stage 5: copy the stored run to each backend. Nothing that happens here changes a score or an exit code."""

from goldspan.sinks import push_run
from goldspan.tasks.job import Job


def push(job: Job) -> None:
    job.pushed = push_run(job.store, job.run, job.backends, job.spec.push)
