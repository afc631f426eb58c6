"""Comparing two snapshots, gold by gold, and reaching a verdict."""

from collections.abc import Iterator, Sequence

import numpy as np

from goldspan.compare import checks
from goldspan.compare.choice import main_score, spelled_out
from goldspan.compare.paired import Difference, Values, difference
from goldspan.compare.results import Check, Comparison, ScoreChange, Verdict
from goldspan.compare.snapshot import Snapshot, direction, shared
from goldspan.compare.spending import cost_change, latency_changes
from goldspan.schemas.errors import Exit
from goldspan.schemas.records import LOWER_IS_BETTER
from goldspan.schemas.spec.gate import GateSettings

# The gravest comes first.
_EXITS: dict[Verdict, Exit] = {
    "invalid": Exit.INVALID,
    "regression": Exit.REGRESSION,
    "inconclusive": Exit.INCONCLUSIVE,
    "pass": Exit.OK,
}
_FIRST_RUN = (
    "The store has no earlier run of this dataset to compare with, so the next run will be compared with this one. "
    "Where the store starts empty, as in CI, commit a file from `goldspan baseline`."
)


def compare(base: Snapshot | None, new: Snapshot, settings: GateSettings) -> Comparison:
    """With no base, only the failures and the thresholds are checked."""
    result = Comparison(new=new.side, margin=settings.margin, checks=[checks.items_check(new, "run")])
    if base:
        result.base = base.side
        result.checks.append(checks.items_check(base, "baseline"))
        result.latency, result.cost = latency_changes(base, new), cost_change(base.side, new.side)
        _Pairing(base, new, settings, result).fill()
    elif settings.baseline:
        result.checks.append(Check(name="baseline", verdict="inconclusive", message=_FIRST_RUN))
    result.checks += checks.threshold_checks(new, settings.thresholds)
    if new.invalid or (base and base.invalid):
        # An outage is no finding about quality.
        result.checks = [check for check in result.checks if check.name.startswith("items of ")]
        for change in result.scores.values():
            change.verdict, change.golds_needed = "invalid" if change.gated else None, None
    _conclude(result)
    return result


def _conclude(result: Comparison) -> None:
    result.verdict = next(verdict for verdict in _EXITS if any(check.verdict == verdict for check in result.checks))
    result.exit_code = int(Exit.BAD_INPUT if any(c.bad_input for c in result.checks) else _EXITS[result.verdict])
    if result.verdict == "inconclusive":
        needed = [change.golds_needed for change in result.scores.values() if change.verdict == "inconclusive"]
        result.golds_needed = max(filter(None, needed)) if needed and all(needed) else None
    told = [c for c in result.checks if c.verdict != "pass" or not c.name.startswith("items of ")] or result.checks
    told = sorted(told, key=lambda check: list(_EXITS).index(check.verdict))
    heading = f"Verdict: {result.verdict}" + (f", against {result.base.name}." if result.base else ".")
    result.message = "\n".join([heading, *(check.message for check in told), *result.notes])


class _Pairing:
    """Fills a comparison with all that comes from pairing the golds."""

    def __init__(self, base: Snapshot, new: Snapshot, settings: GateSettings, result: Comparison) -> None:
        self._base, self._new, self._settings, self._result = base, new, settings, result
        self._before, self._after = shared([base, new])
        self._groups = new.groups[self._after]
        self._gains: dict[str, Values] = {}
        self._tests: dict[str, Difference] = {}

    def fill(self) -> None:
        base, new, result = self._base, self._new, self._result
        result.compared = len(self._after)
        result.left_out = len({*base.ids, *new.ids}) - result.compared
        if not result.compared:
            message = (
                f"The runs have no unchanged gold in common ({base.side.dataset} @ {base.side.version} and "
                f"{new.side.dataset} @ {new.side.version}). Run the baseline again on today's golds."
            )
            result.checks.append(Check(name="golds", verdict="invalid", message=message, bad_input=True))
            return
        for name in base.values:
            if name in new.values or name in LOWER_IS_BETTER:
                self._measure(name)
        if self._settings.scores:
            gated, watched = spelled_out(self._settings.scores, base.values), []
        else:
            gated = [main_score(base.values, base.wants_fields, [new.values]) or "correct"]
            watched = [name for name in result.scores if name in LOWER_IS_BETTER and name not in gated]
        judged = self._judge(gated, watched)
        self._list_golds(judged)
        result.notes += self._notes(judged)

    def _measure(self, name: str) -> None:
        before, after = self._base.values[name][self._before], self._new.column(name)[self._after]
        # The worst value in place of the baseline's scorer errors would flatter the new run.
        paired = ~(np.isnan(before) | np.isnan(after) | self._base.errors[name][self._before])
        if not paired.any():
            return
        sign = direction(name)
        self._gains[name] = gains = np.where(paired, sign * (after - before), 0)
        self._tests[name] = test = difference(gains[paired], self._groups[paired])
        low, high = sorted((sign * test.low, sign * test.high))
        self._result.scores[name] = ScoreChange(
            base=before[paired].mean(),
            new=after[paired].mean(),
            difference=(after - before)[paired].mean(),
            low=low,
            high=high,
            n=test.n,
            groups=test.groups,
            p_value=test.p_value,
            worse=int((gains < 0).sum()),
            better=int((gains > 0).sum()),
            lower_is_better=sign < 0,
        )

    def _judge(self, gated: Sequence[str], watched: Sequence[str]) -> list[str]:
        """Add a check for each score, and return those that could be tested."""
        result, margin, judged = self._result, self._settings.margin, []
        for name in (*gated, *watched):
            if fault := self._fault(name, name in watched):
                result.checks.append(fault)
            else:
                judged.append(name)
        harmed = {name: result.scores[name].worse > 0 for name in judged}
        for name, found in checks.verdicts({name: self._tests[name] for name in judged}, harmed, margin).items():
            change = result.scores[name]
            change.gated = True
            change.verdict, change.golds_needed = (
                ("pass", None) if name in watched and found[0] != "regression" else found
            )
            result.checks.append(checks.score_check(name, change, margin, name in watched))
        return judged

    def _fault(self, name: str, watched: bool) -> Check | None:
        for run, role in ((self._base, "baseline"), (self._new, "run")):
            if (fault := checks.unusable(name, run, role, "gate.scores")) and not (watched and fault.bad_input):
                return fault
        if name not in self._result.scores:
            message = f"No gold has {name} in both runs. Set gate.scores, or run the baseline again."
            return Check(name=name, verdict="invalid", message=message, bad_input=True)
        return None

    def _list_golds(self, judged: Sequence[str]) -> None:
        gains = np.zeros(len(self._after))
        for name in judged:
            gains = np.where(gains != 0, gains, self._gains[name])
        for place in np.argsort(-np.abs(gains), kind="stable")[: np.count_nonzero(gains)]:
            (self._result.worse if gains[place] < 0 else self._result.better).append(self._new.ids[self._after[place]])

    def _notes(self, judged: Sequence[str]) -> Iterator[str]:
        base, new, result = self._base, self._new, self._result
        if result.left_out:
            both = len(set(base.ids) & set(new.ids))
            reasons = {
                "changed": both - result.compared,
                "only in the baseline": len(base.ids) - both,
                "only in this run": len(new.ids) - both,
            }
            counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
            yield f"Compared {result.compared:,} golds and left out {result.left_out:,}: {counts}."
        for name in base.values:
            had, has = (run.column(name)[places] >= 0 for run, places in ((base, self._before), (new, self._after)))
            watched = name in judged or (name in LOWER_IS_BETTER and not self._settings.scores)
            if watched and (lost := int((had & ~has).sum())):
                yield f"{name} is not compared on {lost:,} golds that have it only in the baseline."
        for name in judged:
            if errors := int(new.errors[name][self._after].sum()):
                yield f"{name} could not be computed for {errors:,} golds, which count as the worst."
        if base.judge != new.judge:
            yield f"The runs were judged differently: by {base.judge or 'no model'}, then by {new.judge or 'no model'}."
        if result.worse and any(self._tests[name].few_groups for name in judged):
            yield "Most of the golds come from a few documents, so the verdict may not carry over to other documents."
