"""The openai client's model calls, through OpenInference's wrappers.

The instrumentor itself is a singleton, and stays free for the application to point at its own provider.
"""

import logging
from functools import cache, partial
from typing import Any

import openai
from opentelemetry import context

from goldspan.tracing import prices
from goldspan.tracing.sources.otel_api import StepTracer
from goldspan.tracing.sources.shared import around
from goldspan.tracing.step import SAME_SPAN_HEADER, current_parent, current_span

_MODEL_CALLS = ("/completions", "/responses", "/embeddings")


@cache
def wrappers() -> tuple[Any, Any] | None:
    """Those of the sync and the async client. They are loaded on first use, which the built-in agent never makes."""
    try:
        from openinference.instrumentation import OITracer, TraceConfig
        from openinference.instrumentation.openai._request import _AsyncRequest, _Request

        config = TraceConfig(hide_embeddings_vectors=True)
        tracer = OITracer(StepTracer("openinference.instrumentation.openai"), config=config)
        prices.load()
        return _Request(tracer=tracer, openai=openai), _AsyncRequest(tracer=tracer, openai=openai)
    except Exception as error:
        logging.getLogger("goldspan").warning("Calls of openai %s are not recorded: %r", openai.__version__, error)
        return None


def attach() -> None:
    around(openai.OpenAI, "request")(partial(_request, 0))
    around(openai.AsyncOpenAI, "request")(partial(_request, 1))


def _request(which: int, original: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (
        len(args) < 2
        or not str(args[1].url).endswith(_MODEL_CALLS)
        or context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY)
        or current_parent()[0] is None
        or not (loaded := wrappers())
    ):
        return original(client, *args, **kwargs)
    return loaded[which](partial(_send, original, client), client, args, kwargs)


def _send(original: Any, client: Any, cast_to: Any, options: Any, /, *args: Any, **kwargs: Any) -> Any:
    headers = options.headers or {}
    if "traceparent" in headers or "traceparent" in client._custom_headers:
        # A gateway that joins this trace gives its span the same id, so that the call is stored once.
        step = current_span()
        while step.host:
            step = step.host
        options.headers = {**headers, SAME_SPAN_HEADER: step.record.span_id}
    return original(client, cast_to, options, *args, **kwargs)
