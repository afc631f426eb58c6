"""Langfuse's `@observe` and observations. Its clients are lent a tracer, so they need no keys and export nothing."""

import logging
from typing import Any

from langfuse import Langfuse
from langfuse._client.span import LangfuseObservationWrapper

from goldspan.tracing.sources.otel_api import StepTracer
from goldspan.tracing.sources.shared import around, taken_over
from goldspan.tracing.step import Step, current_parent

_TRACER = StepTracer("langfuse-sdk")


def attach() -> None:
    def tracer(client: Any) -> Any:
        return _TRACER if taken_over(lambda: client._resources) else vars(client)["_otel_tracer"]

    def keep(client: Any, own: Any) -> None:
        vars(client)["_otel_tracer"] = own

    Langfuse._otel_tracer = property(tracer, keep)  # type: ignore[assignment]
    logging.getLogger("langfuse").addFilter(_still_true)

    @around(LangfuseObservationWrapper, "_process_media_and_apply_mask")
    def content(original: Any, wrapper: Any, *, data: Any = None, span: Any, field: str) -> Any:
        """Langfuse would upload media, and write out every attribute of an object such as a client."""
        if type(span) is not Step or data is None:
            return original(wrapper, data=data, span=span, field=field)
        data = wrapper._mask_attribute(data=data, field=field)
        if field == "input":
            span.set_input(_arguments(data))
        elif field == "output":
            span.set_output(data)
        else:
            span.set_attribute("metadata", data)
        return None


def _arguments(data: Any) -> Any:
    if isinstance(data, dict) and data.keys() == {"args", "kwargs"} and len(data["args"]) == 1 and not data["kwargs"]:
        return data["args"][0]
    return data


def _still_true(record: logging.LogRecord) -> bool:
    """With no keys, each decorated call warns that it is not traced."""
    return "client initialized without" not in str(record.msg) or current_parent()[0] is None
