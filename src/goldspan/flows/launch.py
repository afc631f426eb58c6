"""Running a job directly, or as a Prefect flow run."""

from goldspan.flows.stages import run_stages
from goldspan.tasks.job import Job


def launch(job: Job, *, prefect: bool | None = None) -> None:
    run_stages(job)
