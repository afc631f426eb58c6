"""The scores, the cause of each miss, and their means over a run."""

from goldspan.metrics.assertions import abstains
from goldspan.metrics.causes import CAUSES
from goldspan.metrics.evidence import doc_names, evidence_ranges
from goldspan.metrics.intervals import estimate
from goldspan.metrics.scorers import explain, remarks
from goldspan.metrics.scoring import Scored, Scoring
from goldspan.metrics.tally import Tally

__all__ = [
    "CAUSES",
    "Scored",
    "Scoring",
    "Tally",
    "abstains",
    "doc_names",
    "estimate",
    "evidence_ranges",
    "explain",
    "remarks",
]
