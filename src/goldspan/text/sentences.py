"""Where sentences begin and end."""

import re

_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end offset of each sentence."""
    cuts = [0, *(edge for match in _END.finditer(text) for edge in match.span()), len(text)]
    return [(start, end) for start, end in zip(cuts[::2], cuts[1::2], strict=True) if text[start:end].strip()]
