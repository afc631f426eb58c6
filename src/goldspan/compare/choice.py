"""Which scores decide."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goldspan.compare.snapshot import Snapshot

_RANKING = ("recall@", "ndcg@", "mrr", "map", "top1", "precision@")


def main_score(
    names: Collection[str],
    wants_fields: bool,
    others: Sequence[Collection[str]] = (),
    lower_is_better: Collection[str] = (),
) -> str | None:
    """The one score that says most about a run with these scores.

    Ranking scores are named for their cut-off, so one that the `others` have too is preferred.
    """
    for name in ("f1", "correct") if wants_fields else ("correct", "f1"):
        if name in names:
            return name
    ranking = sorted(_ranking(names), key=lambda name: not all(name in other for other in others))
    rest = sorted(names, key=lambda name: (name in lower_is_better, name != "exact_match"))
    return next(iter([*ranking, *rest]), None)


def deciding(base: Snapshot, others: Collection[str], wanted: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """The gated scores and the watched ones. `others` are the new run's scores, and `wanted` is `gate.scores`."""
    if wanted:
        return spelled_out(wanted, base.values), []
    lower = base.lower_is_better
    gated = [main_score(base.values, base.wants_fields, [others], lower) or "correct"]
    # In a set where few golds expect an answer, `correct` says nothing about the rest.
    if (rest := ~base.has(gated[0])).mean() > 0.5:
        names = [name for name in base.values if name not in lower and base.has(name)[rest].mean() > 0.5]
        gated += filter(None, [main_score(names, base.wants_fields, [others])])
    return gated, [name for name in lower if name not in gated]


def needs_retrieval(name: str) -> bool:
    """Whether this is a built-in score that an item lacks when its retrieval was not seen."""
    return name == "hallucination_rate" or bool(_ranking([name]))


def spelled_out(wanted: Sequence[str], names: Collection[str]) -> list[str]:
    """The wanted scores, with `recall@k` and its like replaced by each cut-off that was measured."""
    found = []
    for name in wanted:
        found += [n for n in names if name.endswith("@k") and n.startswith(name[:-1])] or [name]
    return list(dict.fromkeys(found))


def _ranking(names: Collection[str]) -> list[str]:
    return [n for kind in _RANKING for n in names if n == kind or (kind.endswith("@") and n.startswith(kind))]
