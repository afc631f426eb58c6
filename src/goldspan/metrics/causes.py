"""The one step to blame for a miss."""

from typing import Literal

CAUSES = {
    "pipeline_error": "pipeline error",
    "not_in_corpus": "evidence not in the corpus",
    "not_retrieved": "evidence not retrieved",
    "below_cut": "evidence ranked below the cut",
    "wrong_answer": "wrong answer",
    "unsupported": "answer not supported by the context",
    "wrongly_abstained": "wrongly abstained",
    "should_have_abstained": "should have abstained",
}

Retrieval = Literal["found", "below_cut", "not_retrieved", "not_in_corpus"]


def blame(
    *, answerable: bool, retrieval: Retrieval | None, abstained: bool | None, right: bool | None, unsupported: bool
) -> str | None:
    """The earliest step that went wrong, or None if the item is no miss. An argument is None where it is unknown."""
    if not answerable:
        return "should_have_abstained" if abstained is False else None
    if right:
        return "unsupported" if unsupported else None
    if retrieval not in (None, "found"):
        return retrieval
    if abstained:
        return "wrongly_abstained"
    if unsupported and (right is None or retrieval is None):
        return "unsupported"
    return "wrong_answer" if right is False else None
