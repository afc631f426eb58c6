"""Stage 3: get an output for every gold, and journal each as it arrives."""

from goldspan.runner.budget import RunBudget
from goldspan.runner.call import Request
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import Result
from goldspan.schemas.spans import Span
from goldspan.store import journal
from goldspan.tasks.code_changes import following_code
from goldspan.tasks.job import Job
from goldspan.tasks.lineage import reusable
from goldspan.tasks.score_ahead import scoring_ahead


def run_experiment(job: Job) -> None:
    run = job.run
    if run.finished_at:
        return
    pending = {(g.id, repeat): Request(g, repeat) for repeat in range(job.spec.run.repeats) for g in job.selected}
    total, budget = len(pending), RunBudget(job.store, run.run_id, job.spec.run.max_cost)
    path = job.store.journal(run.run_id)
    for batch in journal.batches(path):
        for (_, gold_id, repeat, *_), _ in batch:
            if not pending.pop((gold_id, repeat), None):
                raise BadInput(f"Run {run.run_id} cannot be resumed: --limit now selects other golds than it did.")
    run.summary.items.reused = total - len(pending)

    trace_ids: list[str] = []
    with journal.appending(path) as append:

        def finish(result: Result, spans: list[Span]) -> None:
            append(journal.line(run.run_id, result, spans, pending[result.gold_id, result.repeat].gold))
            del pending[result.gold_id, result.repeat]
            budget.add(spans)
            if spans:
                trace_ids.append(spans[0].trace_id)
            if pending and job.pipeline:
                budget.check()

        for result in reusable(job, job.parent) if job.parent else ():
            if (result.gold_id, result.repeat) in pending:
                finish(result, [])
                run.summary.items.reused += 1
        if job.pipeline and pending:
            budget.check()
            with following_code(job) as look_at_code, scoring_ahead(job) as score_ahead:

                def tick() -> None:
                    job.watcher.progress("running", total - len(pending), total)
                    budget.refresh()
                    look_at_code()
                    score_ahead()

                job.note_distortion(job.executor.call(job, list(pending.values()), finish, tick, budget))
            job.pipeline.settle(job.store, trace_ids)
        for gold_id, repeat in list(pending):
            finish(_given(job, gold_id, repeat), [])


def _given(job: Job, gold_id: str, repeat: int) -> Result:
    if job.outputs and (output := job.outputs.get(gold_id)):
        return Result(gold_id, repeat, output=output)
    reason = "the gold is new, or its input has changed" if job.parent else "the outputs file has none for this gold"
    return Result(gold_id, repeat, "missing", error=f"no output: {reason}")
