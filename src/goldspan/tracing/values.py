"""Any Python value as the text of a span."""

from typing import Any

import orjson
from pydantic import BaseModel
from pydantic_core import to_json

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY


def encode(value: Any) -> str | None:
    """Text as it is, and anything else as JSON. It never raises, since tracing must not fail the traced call."""
    if value is None:
        return None
    if isinstance(value, str):
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    try:
        return orjson.dumps(value, default=_plain, option=_OPTIONS).decode()
    except TypeError:
        return to_json(_placeholder(value)).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    if isinstance(value, set | frozenset | tuple):
        return list(value)
    return _placeholder(value)


def _placeholder(value: Any) -> str:
    # Not repr(): that of a client or a settings object can hold a key.
    return f"<{type(value).__name__}>"
