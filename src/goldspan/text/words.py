"""Text as comparable words."""

import unicodedata


def fold(text: str) -> str:
    """Text without its differences in case and white space."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def terms(text: str, language: str = "en") -> list[str]:
    """The words that carry meaning."""
    return fold(text).split()
