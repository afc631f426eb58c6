"""Whatever a pipeline returned, as an output."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from goldspan.schemas.records import Gold, Output
from goldspan.tracing.documents import as_chunks
from goldspan.tracing.values import encode

_SHAPES = "a str, a goldspan.Output, or a dict with `answer` and `retrieved`"


class MalformedOutput(ValueError):
    """The message names the field."""


def as_output(value: Any, gold: Gold) -> Output:
    """A dict with no `answer` key is the extracted fields themselves, unless the gold expects a text."""
    if isinstance(value, Output):
        return value
    if isinstance(value, str):
        return Output(answer=encode(value))
    if isinstance(value, BaseModel):
        value = value.model_dump(mode="json") if "answer" not in type(value).model_fields else dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    if not isinstance(value, Mapping):
        raise MalformedOutput(f"answer: the pipeline returned {type(value).__name__}; return {_SHAPES}")
    fields = gold.expected if isinstance(gold.expected, dict) else {}
    if "answer" in fields and not isinstance(value.get("answer"), Mapping):
        value = {"answer": dict(value)}
    elif "answer" not in value and not ("retrieved" in value and (len(value) == 1 or not gold.answers)):
        if gold.answers:
            raise MalformedOutput(f"answer: missing from the pipeline's result, which has {list(value)}")
        value = {"answer": dict(value)}
    # A key that is there with no value abstains, whereas no key means that the pipeline only retrieves.
    given = {"answer": "" if value["answer"] is None else value["answer"]} if "answer" in value else {}
    try:
        for key in ("retrieved", "deeper"):
            if value.get(key) is not None:
                chunks = as_chunks(value[key])
                given[key] = value[key] if chunks is None else chunks
        return Output.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where = "answer" if fault["loc"][:1] == ("answer",) else ".".join(map(str, fault["loc"]))
        raise MalformedOutput(f"{where}: {fault['msg']}, not {type(fault['input']).__name__}") from None


def storable(output: Output) -> Output:
    """The output as it will be stored: dates and decimals as JSON, and no half of a surrogate pair."""
    if isinstance(output.answer, str) and not output.answer.isascii():
        return output.model_copy(update={"answer": encode(output.answer)})
    if isinstance(output.answer, dict):
        return output.model_copy(update={"answer": orjson.loads(output.model_dump_json(include={"answer"}))["answer"]})
    return output
