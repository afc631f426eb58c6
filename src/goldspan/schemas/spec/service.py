"""`[service]`: how a pipeline behind a URL is called."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from goldspan.schemas.spec.section import Section
from goldspan.schemas.values import is_secret

_VARIABLE = re.compile(r"(\w+ )?\$?[A-Za-z_]\w*")


def refuse_keys(fields: Mapping[str, Any]) -> None:
    """The spec is stored with each run, so it may only name the variables that hold keys."""
    for name, value in fields.items():
        if isinstance(value, Mapping):
            refuse_keys(value)
        elif isinstance(value, str) and not value.startswith("$") and is_secret(name, True):
            raise ValueError(f"{name} would be stored with the run; put it in a variable, and write $ITS_NAME")


class ServiceSettings(Section):
    input: str = Field(
        "input", description="The request's field for the input, such as `query.text`. Empty: the input is the body."
    )
    body: dict[str, Any] = Field({}, description="Further fields of every request. Write a key as `$MY_KEY`.")
    answer: str = Field(
        "answer",
        description="The response's field for the answer, such as `choices.0.message.content`. Empty: the whole body.",
    )
    retrieved: str = Field("retrieved", description="The response's field for the list of retrieved documents.")
    doc: str | None = Field(None, description="A retrieved document's field for its name, if not a usual one.")
    text: str | None = Field(None, description="A retrieved document's field for its text, if not a usual one.")
    headers: dict[str, str] = Field(
        {}, description="Header names, each with the environment variable that holds it: `MY_KEY` or `Bearer MY_KEY`."
    )
    wait: float = Field(
        7, ge=0, description="The most seconds to wait for the service's spans, while `goldspan serve` is running."
    )

    @field_validator("body")
    @classmethod
    def _no_keys(cls, body: dict[str, Any]) -> dict[str, Any]:
        refuse_keys(body)
        return body

    @field_validator("headers")
    @classmethod
    def _no_values(cls, headers: dict[str, str]) -> dict[str, str]:
        for header, variable in headers.items():
            if not _VARIABLE.fullmatch(variable):
                raise ValueError(f"{header} must name an environment variable, and not hold the value")
        return headers
