"""Any Python value as the text of a span, with keys left out."""

import json
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

import orjson
from pydantic import BaseModel

HIDDEN = "[redacted]"

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_SECRETS = (
    "key", "token", "secret", "password", "passwd", "authorization", "auth", "credential", "credentials", "cookie",
    "dsn",
)  # fmt: skip
_SECRET_NAME = re.compile(rf"(?:^|[\W_]|api|(?-i:(?<=[a-z])(?=[A-Z])))(?:{'|'.join(_SECRETS)})$", re.IGNORECASE)
# Each of these starts with a literal, which lets the search skip through a long text.
_SECRET_FIELD = re.compile('":(?:' + "|".join(f'(?<=(?i:{word})":)' for word in _SECRETS) + ")")
_URL_PASSWORD = re.compile(r'://[^/@\s:"]*:[^/@\s"]+@')


def encode(value: Any) -> str | None:
    """Text as it is, and anything else as JSON. It never raises, since tracing must not fail the traced call."""
    if value is None:
        return None
    if isinstance(value, str):
        return clean(value)
    try:
        return orjson.dumps(value, default=_plain, option=_OPTIONS).decode()
    except TypeError:
        pass
    try:
        # orjson refuses lone surrogates and integers over 64 bits.
        finite = json.loads(json.dumps(value, default=_plain, skipkeys=True), parse_constant=lambda name: None)
        return clean(json.dumps(finite, ensure_ascii=False, separators=(",", ":")))
    except Exception:
        return json.dumps(_placeholder(value))


def clean(text: str) -> str:
    """The text as it can be stored: a lone surrogate has no UTF-8."""
    return str.__str__(text) if text.isascii() else text.encode(errors="replace").decode()


def decode(value: Any) -> Any:
    """What a JSON text stands for; any other value as it is."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        try:
            return orjson.loads(value)
        except ValueError:
            pass
    return value


@lru_cache(maxsize=4096)
def is_secret(name: str, argument: bool = False) -> bool:
    """`key` and `token` on their own are secrets as arguments, and ordinary data elsewhere."""
    return bool(_SECRET_NAME.search(name)) and (argument or name not in ("key", "token"))


def conceal(value: Any, *, argument: bool = False) -> str | None:
    """As `encode`, without passwords in URLs and the values of fields that are named like keys."""
    text = encode(value)
    if text is None:
        return None
    if text.startswith(("{", "[")) and _SECRET_FIELD.search(text):
        try:
            text = encode(_hide(decode(text), argument)) or ""
        except RecursionError:
            return HIDDEN
    return _URL_PASSWORD.sub(f"://{HIDDEN}@", text)


def conceal_attributes(attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if isinstance(value, int | float) or value is None:
            continue
        if is_secret(str(name)):
            attributes[name] = HIDDEN
        else:
            attributes[name] = conceal(value) if isinstance(value, str) else decode(conceal(value))


def _hide(value: Any, argument: bool) -> Any:
    if isinstance(value, list):
        return [_hide(item, argument) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: HIDDEN if is_secret(name, argument) and isinstance(item, str | list | dict) else _hide(item, argument)
        for name, item in value.items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, warnings=False)
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | tuple | deque):
        return list(value)
    if isinstance(value, Decimal | PurePath | date | UUID):
        return str(value)
    return _placeholder(value)


def _placeholder(value: Any) -> str:
    # Not repr(): that of a client or a settings object can hold a key.
    return f"<{type(value).__name__}>"
