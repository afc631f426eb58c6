"""The openai client's model calls, through OpenInference's wrappers.

The instrumentor itself is a singleton, and stays free for the application to point at its own provider.
"""

import logging
from functools import cache, partial
from typing import Any

import openai
from opentelemetry import context

from goldspan.schemas.spans import SpanType
from goldspan.tracing import prices
from goldspan.tracing.sources.otel_api import StepTracer
from goldspan.tracing.sources.shared import around, find_host
from goldspan.tracing.step import SAME_SPAN_HEADER, Step, current_parent, current_span
from goldspan.tracing.usage import cached_of, tokens_of

_MODEL_CALLS: dict[str, SpanType] = {"completions": "llm", "responses": "llm", "embeddings": "embedding"}
_RAW = "X-Stainless-Raw-Response"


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
    around(openai.OpenAI, "request")(partial(_request, False))
    around(openai.AsyncOpenAI, "request")(partial(_request, True))


def _request(is_async: bool, original: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
    owner, parent_id = current_parent()
    kind = _MODEL_CALLS.get(str(args[1].url).rpartition("/")[2]) if len(args) > 1 else None
    if not (owner and kind) or context.get_value(context._SUPPRESS_INSTRUMENTATION_KEY):
        return original(client, *args, **kwargs)
    send = partial(_send, original, client)
    host = find_host(owner, parent_id, kind)
    if host and host.record.input and not kwargs.get("stream") and _RAW not in (args[1].headers or ()):
        # Only the usage is wanted, and the instrumentor would double the CPU that the call takes.
        step = Step(owner, parent_id, "openai", kind)
        step.host = host
        owner.hosted.append(step)
        return (_count_async if is_async else _count)(step, partial(send, *args, **kwargs))
    loaded = wrappers()
    return loaded[is_async](send, client, args, kwargs) if loaded else send(*args, **kwargs)


def _count(step: Step, call: Any) -> Any:
    with step:
        return _note_usage(step, call())


async def _count_async(step: Step, call: Any) -> Any:
    with step:
        return _note_usage(step, await call())


def _note_usage(step: Step, reply: Any) -> Any:
    fields = reply if isinstance(reply, dict) else getattr(reply, "__dict__", {})
    usage = fields.get("usage")
    read, written = tokens_of(usage)
    step.set_usage(model=fields.get("model"), input_tokens=read, output_tokens=written)
    step.set_attributes(cached_of(usage))
    return reply


def _send(original: Any, client: Any, cast_to: Any, options: Any, /, *args: Any, **kwargs: Any) -> Any:
    headers = options.headers or {}
    if "traceparent" in headers or "traceparent" in client._custom_headers:
        # A gateway that joins this trace gives its span the same id, so that the call is stored once.
        step = current_span()
        while step.host:
            step = step.host
        options.headers = {**headers, SAME_SPAN_HEADER: step.record.span_id}
    return original(client, cast_to, options, *args, **kwargs)
