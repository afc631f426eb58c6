"""Which scores decide."""

from collections.abc import Collection, Sequence

from goldspan.schemas.records import LOWER_IS_BETTER

_RANKING = ("recall@", "ndcg@", "mrr", "map", "top1", "precision@")


def main_score(names: Collection[str], wants_fields: bool, others: Sequence[Collection[str]] = ()) -> str | None:
    """The one score that says most about a run with these scores.

    Ranking scores are named for their cut-off, so one that the `others` have too is preferred.
    """
    for name in ("f1", "correct") if wants_fields else ("correct", "f1"):
        if name in names:
            return name
    ranking = [n for kind in _RANKING for n in names if n == kind or (kind.endswith("@") and n.startswith(kind))]
    ranking.sort(key=lambda name: not all(name in other for other in others))
    rest = sorted(names, key=lambda name: (name in LOWER_IS_BETTER, name != "exact_match"))
    return next(iter([*ranking, *rest]), None)


def spelled_out(wanted: Sequence[str], names: Collection[str]) -> list[str]:
    """The wanted scores, with `recall@k` and its like replaced by each cut-off that was measured."""
    found = []
    for name in wanted:
        found += [n for n in names if name.endswith("@k") and n.startswith(name[:-1])] or [name]
    return list(dict.fromkeys(found))
