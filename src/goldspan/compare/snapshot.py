"""A run reduced to what a comparison needs: one value for each gold and score."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from goldspan.compare.paired import Groups, Values
from goldspan.compare.results import Side
from goldspan.schemas.records import LOWER_IS_BETTER
from goldspan.schemas.runs import Latency, Run
from goldspan.store import Store
from goldspan.store.database import connect

Flags = NDArray[np.bool_]

# Both sides are rounded alike, so that a run equals its own baseline file.
_DECIMALS = 6

_GOLDS = """
    create temp table measured as
    select row_number() over (order by gold_id) - 1 as place, gold_id, digest, failures,
        md5(coalesce(list_any_value(evidence ->> '$[*].doc'), input))[:10] as document,
        starts_with(expected, '{') as wants_fields
    from (select gold_id, count(*) filter (status != 'ok') as failures from results group by all)
    join (from golds where dataset = ? and dataset_version = ?) using (gold_id)"""
_VALUES = """
    select place, count(*) as repeats, count(*) - count(value) as errors, coalesce(sum(value), 0) as total
    from scores join measured using (gold_id) where name = ? group by all"""


@dataclass(kw_only=True)
class Snapshot:
    """Each array has one entry for each of `ids`.

    `values` are means over repeats, in which a failed call or a failed scorer counts as the worst value; NaN means
    that the score does not apply. `errors` marks the golds on which the scorer failed.
    """

    side: Side
    ids: list[str]
    digests: list[str]
    documents: list[str]
    values: dict[str, Values]
    errors: dict[str, Flags]
    failed: Flags
    wants_fields: bool
    max_failed: float
    judge: str | None
    latency: list[Latency] = field(default_factory=list)
    latency_warning: str | None = None

    @property
    def groups(self) -> Groups:
        return np.unique(self.documents, return_inverse=True)[1]

    @property
    def invalid(self) -> bool:
        return self.side.items.failed > self.max_failed * self.side.items.total

    def column(self, name: str) -> Values:
        """A score's values. A score that the run lacks still counts against the golds that failed."""
        return self.values[name] if name in self.values else np.where(self.failed, worst(name), np.nan)

    def mean(self, name: str) -> float:
        return float(np.nanmean(self.values[name]))


def direction(name: str) -> int:
    return -1 if name in LOWER_IS_BETTER else 1


def worst(name: str) -> float:
    return float(name in LOWER_IS_BETTER)


def take(store: Store, run: Run) -> Snapshot:
    """The snapshot of a run whose files are sealed."""
    values, errors = {}, {}
    with connect(store, only=[run.run_id], needed_by="golds results scores") as db:
        db.execute(_GOLDS, [run.dataset.name, run.dataset.version])
        golds = db.execute("from measured order by place").fetchnumpy()
        [(wants_fields,)] = db.execute("select coalesce(avg(wants_fields::int) > 0.5, false) from measured").fetchall()
        failures = np.asarray(golds["failures"], float)
        # A scorer that failed on every item is in no summary.
        stored = [name for (name,) in db.execute("select distinct name from scores order by name").fetchall()]
        for name in dict.fromkeys([*run.summary.scores, *stored]):
            rows = db.execute(_VALUES, [name]).fetchnumpy()
            repeats, broken, total = (
                np.bincount(rows["place"], rows[key], len(failures)) for key in ("repeats", "errors", "total")
            )
            if name in LOWER_IS_BETTER:
                repeats, total = repeats + failures, total + failures + broken
            values[name] = (total / np.where(repeats, repeats, np.nan)).round(_DECIMALS)
            errors[name] = broken > 0
    summary, dataset = run.summary, run.dataset
    return Snapshot(
        side=Side(
            name=run.name,
            run=run.run_id,
            dataset=dataset.name,
            version=dataset.version,
            items=summary.items,
            usage=summary.usage,
        ),
        ids=golds["gold_id"].tolist(),
        digests=golds["digest"].tolist(),
        documents=golds["document"].tolist(),
        values=values,
        errors=errors,
        failed=failures > 0,
        wants_fields=wants_fields,
        max_failed=run.spec.run.max_failed,
        judge=run.spec.score.judge,
        latency=summary.latency,
        latency_warning=summary.latency_warning,
    )


def shared(snapshots: Sequence[Snapshot]) -> list[Groups]:
    """The golds that all the runs measured, unchanged, as their places in each."""
    places = [{gold: place for place, gold in enumerate(zip(s.ids, s.digests, strict=True))} for s in snapshots]
    common = sorted(set(places[0]).intersection(*places[1:]))
    return [np.array([found[gold] for gold in common], np.intp) for found in places]
