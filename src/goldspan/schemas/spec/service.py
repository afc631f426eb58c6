"""`[service]`: how a pipeline behind a URL is called."""

import re
from typing import Any

from pydantic import Field, field_validator

from goldspan.schemas.spec.keys import body_without_keys, refuse
from goldspan.schemas.spec.section import Section

_VARIABLE = re.compile(r"(\w+ )?\$?[A-Za-z_]\w*")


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
        found: list[str] = []
        body_without_keys(body, found)
        refuse(found)
        return body

    @field_validator("headers")
    @classmethod
    def _no_values(cls, headers: dict[str, str]) -> dict[str, str]:
        for header, variable in headers.items():
            if not _VARIABLE.fullmatch(variable):
                raise ValueError(f"{header} must name an environment variable, and not hold the value")
        return headers
