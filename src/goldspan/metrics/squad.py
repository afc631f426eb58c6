"""Exact match and token overlap, as in SQuAD's evaluation (Rajpurkar et al. 2016, 2018)."""

import re
import string
import unicodedata
from collections import Counter

from goldspan.metrics.measurement import Measurement, Measurements, overlap
from goldspan.text import UNSPACED

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_CHARACTER = re.compile(f"([{UNSPACED}])")


def _tokens(text: str, by_character: bool) -> list[str]:
    if by_character:
        kept = (letter for letter in unicodedata.normalize("NFKC", text) if unicodedata.category(letter)[0] != "P")
        text = _CHARACTER.sub(r" \1 ", "".join(kept))
    return _ARTICLE.sub(" ", unicodedata.normalize("NFC", text).lower().translate(_NO_PUNCTUATION)).split()


def measure_tokens(answer: str, expected: list[str]) -> Measurements:
    """Against the best of the expected texts. With none expected, only an empty answer is right.

    In a script without spaces each character is a token, as in MLQA (Lewis et al. 2020).
    """
    by_character = any(not text.isascii() and _CHARACTER.search(text) for text in (answer, *expected))
    given = _tokens(answer, by_character)
    options = [tokens for text in expected if (tokens := _tokens(text, by_character))] or [[]]
    right, wanted = max(
        ((_shared(given, option), len(option)) for option in options),
        key=lambda counts: counts[0] / (len(given) + counts[1] or 1),
    )
    measured = {name: Measurement(value) for name, value in overlap(right, len(given), wanted).items()}
    measured["f1"] = Measurement(measured["f1"].value, {"tp": right, "fp": len(given) - right, "fn": wanted - right})
    measured["exact_match"] = Measurement(float(given in options))
    return measured


def _shared(given: list[str], wanted: list[str]) -> int:
    distinct = set(wanted)
    if len(distinct) == len(wanted):
        return len(distinct.intersection(given))
    return (Counter(given) & Counter(wanted)).total()
