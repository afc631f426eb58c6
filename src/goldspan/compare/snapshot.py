"""A run reduced to what a comparison needs: one value for each gold and score."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from goldspan.compare.paired import Groups, Values
from goldspan.compare.results import Side
from goldspan.schemas.records import LOWER_IS_BETTER
from goldspan.schemas.runs import Latency, Run
from goldspan.store import Store
from goldspan.store.database import query

Flags = NDArray[np.bool_]

# Both sides are rounded alike, so that a run equals its own baseline file.
_DECIMALS = 6

_GOLDS = """
    select gold_id, digest, md5(coalesce(list_any_value(evidence ->> '$[*].doc'), input))[:10], failures,
        starts_with(expected, '{')
    from (select gold_id, count(*) filter (status != 'ok') as failures from results group by all)
    join (from golds where dataset = ? and dataset_version = ?) using (gold_id)
    order by gold_id"""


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
        return self.side.items.too_many_failed(self.max_failed)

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
    summary, dataset = run.summary, run.dataset
    _, golds = query(store, _GOLDS, [dataset.name, dataset.version], only=[run.run_id])
    ids, digests, documents, failures, expects_fields = map(list, zip(*golds, strict=True))
    values, errors = _by_gold(store, run, ids, np.array(failures, float))
    return Snapshot(
        side=Side(
            name=run.name,
            run=run.run_id,
            dataset=dataset.name,
            version=dataset.version,
            items=summary.items,
            usage=summary.usage,
        ),
        ids=ids,
        digests=digests,
        documents=documents,
        values=values,
        errors=errors,
        failed=np.array(failures, bool),
        wants_fields=expects_fields.count(True) > expects_fields.count(False),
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


def _by_gold(store: Store, run: Run, ids: list[str], failures: Values) -> tuple[dict[str, Values], dict[str, Flags]]:
    table = pq.ParquetFile(store.parquet("scores", run.run_id)).read(["gold_id", "name", "value"])
    # A scorer that failed on every item is in no summary.
    names = list(dict.fromkeys([*run.summary.scores, *sorted(table["name"].unique().to_pylist())]))
    rows, places = (
        pc.index_in(table[column], pa.array(keys, pa.string())).to_numpy()
        for column, keys in (("name", names), ("gold_id", ids))
    )
    stored, values, errors = table["value"].to_numpy(), {}, {}
    for row, name in enumerate(names):
        place, value = places[rows == row], stored[rows == row]
        # Where higher is better, a failed call already has its zero.
        unstored = failures * worst(name)
        total = np.bincount(place, np.nan_to_num(value, nan=worst(name)), len(ids)) + unstored
        repeats = np.bincount(place, minlength=len(ids)) + unstored
        values[name] = (total / np.where(repeats, repeats, np.nan)).round(_DECIMALS)
        errors[name] = np.bincount(place, np.isnan(value), len(ids)) > 0
    return values, errors
