"""What the parts of the scoring hand to one another."""

from typing import NamedTuple

from goldspan.schemas.records import Fields


class Mark(NamedTuple):
    """A score before it is tied to its item."""

    value: float | None
    details: Fields | None = None

    @classmethod
    def failed(cls, error: str) -> "Mark":
        return cls(None, {"error": error})


Marks = dict[str, Mark]


def overlap(right: int, given: int, wanted: int) -> dict[str, float]:
    """F1, precision and recall from counts. Giving nothing where nothing is wanted is perfect."""
    if not right:
        return dict.fromkeys(("f1", "precision", "recall"), float(given == wanted == 0))
    return {"f1": 2 * right / (given + wanted), "precision": right / given, "recall": right / wanted}
