"""What a scorer gives for one item."""

from collections.abc import Sequence
from typing import NamedTuple

from goldspan.schemas.records import Fields
from goldspan.schemas.spans import Span


class Measurement(NamedTuple):
    """A score's value and details, before it is tied to its item. `spans` are the model calls that it took."""

    value: float | None
    details: Fields | None = None
    spans: Sequence[Span] = ()

    @classmethod
    def failed(cls, error: str) -> "Measurement":
        return cls(None, {"error": error})


Measurements = dict[str, Measurement]


def overlap(right: int, given: int, wanted: int) -> dict[str, float]:
    """F1, precision and recall from counts. Giving nothing where nothing is wanted is perfect."""
    if not right:
        return dict.fromkeys(("f1", "precision", "recall"), float(given == wanted == 0))
    return {"f1": 2 * right / (given + wanted), "precision": right / given, "recall": right / wanted}
