"""Ranking scores, as trec_eval defines them."""

from collections.abc import Iterable, Sequence
from math import log2

from goldspan.metrics.measurement import Measurement, Measurements


def _dcg(gains: Iterable[tuple[int, int]], k: int) -> float:
    return sum(gain / log2(rank + 1) for rank, gain in gains if rank <= k)


def measure_ranking(hits: Sequence[Sequence[int]], grades: Sequence[int], cuts: Iterable[int]) -> Measurements:
    """`hits` lists, for each rank, the pieces of evidence first found there; `grades` has every piece's grade.

    Pieces that share a chunk all count as found. They need only the one rank, in the ideal order too.
    """
    found = [(rank, pieces) for rank, pieces in enumerate(hits, 1) if pieces]
    first = found[0][0] if found else None
    total = len(grades) or 1
    measured = {
        "top1": Measurement(float(first == 1), {"rank": first}),
        "mrr": Measurement(1 / first if first else 0.0),
        "map": Measurement(sum(len(pieces) * count / rank for count, (rank, pieces) in enumerate(found, 1)) / total),
    }
    for k in cuts:
        within = [len(pieces) for rank, pieces in found if rank <= k]
        measured[f"recall@{k}"] = Measurement(sum(within) / total, {"found": sum(within), "evidence": len(grades)})
        measured[f"precision@{k}"] = Measurement(len(within) / k)
        gains = [(rank, max(grades[piece] for piece in pieces)) for rank, pieces in found]
        seen = {piece for _, pieces in found for piece in pieces}
        ideal = [gain for _, gain in gains] + [grade for piece, grade in enumerate(grades) if piece not in seen]
        best = _dcg(enumerate(sorted(ideal, reverse=True), 1), k)
        measured[f"ndcg@{k}"] = Measurement(min(1.0, _dcg(gains, k) / best) if best else 0.0)
    return measured
