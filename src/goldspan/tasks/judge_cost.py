"""Counting the judge's calls against the run's cap, over all of the run's attempts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from goldspan.runner.budget import RunBudget
from goldspan.schemas.spans import Span
from goldspan.store import runs, segments
from goldspan.tasks.job import Job


@contextmanager
def judge_budget(job: Job) -> Iterator[Callable[[Sequence[Span], bool], None]]:
    """A function that takes a batch's judge spans, and whether more are to come. It raises `RunStopped` at the cap.

    If the scoring stops, the spans are stored, since their verdicts are cached and will not be paid for again.
    """
    judge, run_id = job.scoring.judge, job.run.run_id
    budget = RunBudget(job.store, run_id, job.spec.run.max_cost if judge else None)
    made: dict[str, Span] = {}
    dearest = 0.0

    def add(span: Span) -> None:
        nonlocal dearest
        dearest = max(dearest, span.cost_usd or 0)
        if span.span_id not in made:
            span.trace_id, span.run_id, span.surface = runs.new_trace_id(run_id), run_id, "eval"
            made[span.span_id] = span
            budget.add([span])

    def add_batch(spans: Sequence[Span], more: bool) -> None:
        for span in spans:
            add(span)
        # A judge on Dask's workers cannot ask before each call.
        if spans and more and (job.spec.run.cluster or job.spec.run.workers):
            budget.check()

    def allowance() -> float:
        """How many calls the rest of the cap pays for. The first goes alone, since its price is not known."""
        budget.check()
        return budget.left / dearest if dearest else 1

    if judge:
        judge.after_call = add
        if job.spec.run.max_cost:
            judge.allowance = allowance
    try:
        yield add_batch
    except BaseException:
        with suppress(OSError):
            if made:
                segments.append(job.store, list(made.values()))
        raise
