"""Stage 4: score the journal, seal it as Parquet, and pass the run through its gate."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime

from goldspan.metrics import Scored, Tally
from goldspan.schemas.runs import Failure
from goldspan.store import journal, runs
from goldspan.store.rows import CAUSE, result_of, span_row
from goldspan.store.sealing import measure, sealing
from goldspan.tasks.diagnose import diagnose
from goldspan.tasks.executor import Pairs
from goldspan.tasks.job import Job

_FAILURES_KEPT = 5


def score(job: Job) -> None:
    run, store = job.run, job.store
    if not run.finished_at:
        _score_journal(job)
        if job.diagnose:
            run.summary.diagnosis = diagnose(job)
        run.status = "invalid" if run.summary.items.too_many_failed(job.spec.run.max_failed) else "complete"
        run.finished_at = datetime.now(UTC)
        run.summary.gate = job.gate.judge(run)
        runs.save(store, run)
    store.journal(run.run_id).unlink(missing_ok=True)
    job.held.close()
    job.watcher.scored(run)


def _score_journal(job: Job) -> None:
    run, summary = job.run, job.run.summary
    tally = Tally(job.scoring, job.selected)
    errors: Counter[str] = Counter()
    examples: dict[str, str] = {}
    sources: set[str] = set()
    done, total = 0, len(job.selected) * job.spec.run.repeats
    with sealing(job.store, run.run_id) as write:
        for entries, pairs, scored in _scored(job):
            tally.add(pairs, scored)
            spans = [span for _, trace in entries for span in trace]
            for (row, _), (gold, result), item in zip(entries, pairs, scored, strict=True):
                row[CAUSE] = item.cause
                for span in item.spans:
                    span.surface, span.run_id, span.gold_id = "eval", run.run_id, gold.id
                    spans.append(span_row(span))
                if result.source_run:
                    sources.add(result.source_run)
                if result.status != "ok":
                    errors[error := result.error or result.status] += 1
                    examples.setdefault(error, gold.id)
            write([row for row, _ in entries], [score for item in scored for score in item.scores], spans)
            job.watcher.progress("scoring", done := done + len(entries), total)
        write([], tally.owed(), [])
    run.scorers = job.scoring.scorers
    summary.notes = list(job.goldset.notes)
    tally.fill(summary)
    summary.items.total, summary.items.failed, summary.items.ok = done, errors.total(), done - errors.total()
    summary.failures = [Failure(error=e, count=n, gold_id=examples[e]) for e, n in errors.most_common(_FAILURES_KEPT)]
    summary.latency, summary.usage = measure(job.store, run.run_id, sorted(sources))
    if job.parent:
        summary.latency_warning = summary.latency_warning or job.parent.summary.latency_warning


def _scored(job: Job) -> Iterator[tuple[list[journal.Entry], Pairs, list[Scored]]]:
    golds = {gold.id: gold for gold in job.selected}
    ahead: deque[tuple[list[journal.Entry], Pairs]] = deque()

    def batches() -> Iterator[Pairs]:
        for entries in journal.batches(job.store.journal(job.run.run_id)):
            pairs = [(golds[result.gold_id], result) for result in (result_of(row) for row, _ in entries)]
            ahead.append((entries, pairs))
            yield pairs

    for scored in job.executor.score(job, batches()):
        yield *ahead.popleft(), scored
