"""Where the two heavy stages do their work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from goldspan.runner.call import Origin, Request
from goldspan.runner.pool import Pool
from goldspan.schemas.records import Gold, Result
from goldspan.schemas.spans import Span
from goldspan.store import segments

if TYPE_CHECKING:
    from goldspan.metrics import Scored
    from goldspan.tasks.job import Job

Pairs = list[tuple[Gold, Result]]


class Executor:
    """This one works in the job's own process."""

    def call(
        self, job: Job, requests: list[Request], finish: Callable[[Result, list[Span]], None], tick: Callable[[], None]
    ) -> str | None:
        """Hand each request's result to `finish`, one at a time. Returns why the latency split is unreliable."""
        assert job.pipeline
        origin = Origin(partial(segments.append, job.store), "eval", job.run.run_id, job.note_distortion)
        return Pool(job.pipeline, job.spec.run, origin, finish).run(requests, tick)

    def score(self, job: Job, batches: Iterable[Pairs]) -> Iterator[list[Scored]]:
        """Each batch's scores, in order. It may read a few batches ahead."""
        return map(job.scoring.score, batches)
