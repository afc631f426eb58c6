"""Keeping keys out of error messages, and so out of the store and the logs."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|SECRET|TOKEN|PASSWORD|AUTH|OTLP_(\w+_)?HEADERS", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")
# A shorter value, such as "true", would blank out ordinary words.
_SHORTEST = 8


def redact(text: str) -> str:
    """The text without credentials in URLs, or the value of any environment variable that is named like a key."""
    for name in list(os.environ):
        if _SECRET_NAME.search(name) and len(value := os.environ.get(name, "")) >= _SHORTEST:
            text = text.replace(value, "[redacted]")
    return _URL_CREDENTIALS.sub("[redacted]@", text)


def describe(error: BaseException) -> str:
    """An exception as one storable message."""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return redact(text).encode(errors="replace").decode()
