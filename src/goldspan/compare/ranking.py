"""Ranking the runs of a sweep, and telling real differences from noise."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from goldspan.compare.checks import unusable
from goldspan.compare.choice import main_score, spelled_out
from goldspan.compare.paired import ALPHA, Groups, Values, difference, holm
from goldspan.compare.results import Contrast, Ranking, Standing
from goldspan.compare.snapshot import Snapshot, shared, take
from goldspan.compare.spending import item_ms, item_usd
from goldspan.schemas.records import LOWER_IS_BETTER
from goldspan.schemas.runs import Run
from goldspan.store import Store


def rank_runs(store: Store, runs: Sequence[Run], settings: Sequence[Mapping[str, str]]) -> Ranking:
    """`settings` holds, for each run, its value of each key that was varied."""
    snapshots = [take(store, run) for run in runs]
    score = _score([snapshot for snapshot in snapshots if not snapshot.invalid], runs[0].spec.gate.scores)
    result = Ranking(score=score)
    standings = [_standing(*cell, score) for cell in zip(runs, snapshots, settings, strict=True)]
    ranked = [(standing, run) for standing, run in zip(standings, snapshots, strict=True) if not standing.problem]
    if score and ranked:
        _rank(result, ranked, score)
    result.runs = sorted(standings, key=lambda s: (s.rank is None, s.rank, s.latency_ms or 0))
    result.notes += [
        f"{standing.label} is not ranked: {standing.problem}" for standing in standings if standing.problem
    ]
    if warning := next((run.latency_warning for run in snapshots if run.latency_warning), None):
        result.notes.append(f"The latencies are unreliable. {warning}")
    return result


def _score(runs: Sequence[Snapshot], gated: Sequence[str] | None) -> str | None:
    if not runs:
        return None
    # One setting may cost a run a score, and the runs that keep it can still be ranked.
    names = max((run.values for run in runs), key=len)
    if gated:
        return spelled_out(gated, names)[0]
    return main_score(names, runs[0].wants_fields, [run.values for run in runs])


def _standing(run: Run, snapshot: Snapshot, settings: Mapping[str, str], score: str | None) -> Standing:
    items, problem = run.summary.items, None
    if snapshot.invalid:
        problem = f"{items.failed:,} of {items.total:,} items failed."
    elif not score:
        problem = "no score applies."
    elif fault := unusable(score, snapshot, "run", "gate.scores"):
        problem = fault.message
    times = item_ms(snapshot)
    return Standing(
        label=" ".join(f"{key}={value}" for key, value in settings.items()) or run.name,
        settings=dict(settings),
        run=run.run_id,
        status=run.status,
        problem=problem,
        scores=run.summary.scores,
        latency_ms=sum(times.values()) if times else None,
        cost_usd=item_usd(snapshot.side),
    )


def _rank(result: Ranking, ranked: Sequence[tuple[Standing, Snapshot]], score: str) -> None:
    standings, runs = [standing for standing, _ in ranked], [run for _, run in ranked]
    places = shared(runs)
    values = np.array([run.values[score][place] for run, place in zip(runs, places, strict=True)])
    complete = ~np.isnan(values).any(axis=0)
    result.compared = int(complete.sum())
    if not result.compared:
        result.notes.append(f"No gold has {score} in all the runs, so they cannot be ranked.")
        return
    if left_out := max(int((run.values[score] >= 0).sum()) for run in runs) - result.compared:
        result.notes.append(f"Ranked on the {result.compared:,} golds that all the runs scored, without {left_out:,}.")
    sign = -1 if score in LOWER_IS_BETTER else 1
    gains, groups = sign * values[:, complete], runs[0].groups[places[0]][complete]
    for standing, row in zip(standings, gains, strict=True):
        standing.mean = round(abs(float(row.mean())), 9)
    qualities = [-sign * (s.mean or 0) for s in standings]
    times, costs = [s.latency_ms for s in standings], [s.cost_usd for s in standings]
    for standing, *ranks in zip(standings, _ranks(qualities), _ranks(times), _ranks(costs), strict=True):
        standing.rank, standing.latency_rank, standing.cost_rank = ranks

    labelled = [(standing.label, row) for standing, row in zip(standings, gains, strict=True)]
    result.differences = [_contrast(one, other, groups, sign) for one, other in combinations(labelled, 2)]
    result.effects = [_contrast(one, other, groups, sign) for one, other in _marginals(standings, gains)]
    # The best run is picked after the fact, so every pair counts as a comparison.
    family = [*result.differences, *result.effects]
    for contrast, p_value in zip(family, holm([contrast.p_value for contrast in family]), strict=True):
        contrast.p_value, contrast.real = p_value, p_value < ALPHA
    result.best = min(standings, key=lambda s: (s.rank, s.latency_ms or 0)).label
    beaten = {contrast.worse for contrast in result.differences if contrast.real and contrast.better == result.best}
    for standing in standings:
        standing.worse_than_best = standing.label in beaten


def _ranks(values: Sequence[float | None]) -> list[int | None]:
    """1 for the least, with ties sharing a rank."""
    known = [value for value in values if value is not None]
    return [None if value is None else 1 + sum(other < value for other in known) for value in values]


def _marginals(standings: Sequence[Standing], gains: Values) -> Iterator[tuple[tuple[str, Values], tuple[str, Values]]]:
    """Each two values of one key, averaged over the settings of the other keys under which both were run."""
    keys = list(standings[0].settings)
    for key in keys if len(keys) > 1 else ():
        rows: dict[str, dict[tuple[str, ...], Values]] = {}
        for standing, row in zip(standings, gains, strict=True):
            others = tuple(value for other, value in standing.settings.items() if other != key)
            rows.setdefault(standing.settings[key], {})[others] = row
        for pair in combinations(rows, 2):
            if both := sorted(rows[pair[0]].keys() & rows[pair[1]].keys()):
                one, other = ((f"{key}={v}", np.mean([rows[v][o] for o in both], axis=0)) for v in pair)
                yield one, other


def _contrast(one: tuple[str, Values], other: tuple[str, Values], groups: Groups, sign: int) -> Contrast:
    (better, above), (worse, below) = sorted((one, other), key=lambda side: -side[1].mean())
    gain = difference(above - below, groups)
    low, high = sorted((sign * gain.low, sign * gain.high))
    return Contrast(better=better, worse=worse, difference=sign * gain.mean, low=low, high=high, p_value=gain.p_value)
