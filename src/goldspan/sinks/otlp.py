"""Stored spans as OTLP, with OpenInference attributes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import unquote

import orjson
from google.protobuf.message import DecodeError
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from goldspan.schemas.spans import Span
from goldspan.schemas.vocabulary import to_backend
from goldspan.sinks.link import Link, PushError
from goldspan.sinks.payload import Trace, documents, structured

Attributes = dict[str, Any]
Describe = Callable[[Trace, Span], Attributes]

_SCOPE = InstrumentationScope("goldspan")
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


def common(trace: Trace, span: Span) -> Attributes:
    """What every backend is told of a span. A value of None is left out."""
    attributes = {key: value for key, value in span.attributes.items() if key != "events"} | {
        "openinference.span.kind": to_backend("openinference", span.span_type),
        "goldspan.span_type": span.span_type,
        "goldspan.surface": span.surface,
        "input.value": span.input,
        "output.value": span.output,
        "llm.model_name": span.model,
        "embedding.model_name": span.model if span.span_type == "embedding" else None,
        "llm.token_count.prompt": span.input_tokens,
        "llm.token_count.completion": span.output_tokens,
        "llm.token_count.total": total_tokens(span),
        "llm.cost.total": span.cost_usd,
    }
    if span is trace.root:
        attributes |= {f"goldspan.{key}": value for key, value in trace.labels.items()} | {"tag.tags": (trace.tag,)}
    return attributes


def openinference(trace: Trace, span: Span) -> Attributes:
    """The common attributes, with media types, and with the documents in OpenInference's flat form."""
    attributes = common(trace, span)
    for side, text in (("input", span.input), ("output", span.output)):
        if isinstance(structured(text), dict | list):
            attributes[f"{side}.mime_type"] = "application/json"
    prefix = "retrieval.documents" if span.span_type == "retrieval" else "reranker.output_documents"
    for position, chunk in enumerate(documents(span) or ()):
        for theirs, ours in (("id", "doc"), ("content", "text"), ("score", "score")):
            attributes[f"{prefix}.{position}.document.{theirs}"] = chunk.get(ours)
    return attributes


def total_tokens(span: Span) -> int | None:
    known = [tokens for tokens in (span.input_tokens, span.output_tokens) if tokens is not None]
    return sum(known) if known else None


def pairs(text: str) -> dict[str, str]:
    """OpenTelemetry's `key=value,key=value`. Its own parser would log a malformed header, key and all."""
    found = (part.partition("=") for part in text.split(","))
    return {key.strip(): unquote(value.strip()) for key, equals, value in found if equals}


def encode(
    traces: Iterable[Trace], describe: Describe, resource: Mapping[str, str] | None = None
) -> ExportTraceServiceRequest:
    """The traces' unsent spans."""
    origin = Resource({"service.name": "goldspan"} if resource is None else resource)
    return encode_spans([_readable(span, describe(trace, span), origin) for trace in traces for span in trace.unsent])


def post(
    link: Link,
    path: str,
    request: ExportTraceServiceRequest,
    headers: Mapping[str, str] | None = None,
    once: bool = False,
) -> None:
    headers = {"Content-Type": "application/x-protobuf", **(headers or {})}
    response = link.post(path, content=request.SerializeToString(), headers=headers, extensions={"once": once})
    try:
        if response.content.startswith(b"{"):
            partial = orjson.loads(response.content).get("partialSuccess") or {}
            rejected, why = int(partial.get("rejectedSpans", 0)), partial.get("errorMessage")
        else:
            outcome = ExportTraceServiceResponse.FromString(response.content).partial_success
            rejected, why = outcome.rejected_spans, outcome.error_message
    except (DecodeError, ValueError):
        raise link.garbled(response) from None
    if rejected:
        raise PushError(f"{rejected} spans were rejected: {why}", in_flight=True)


def _readable(span: Span, attributes: Attributes, resource: Resource) -> ReadableSpan:
    def context(span_id: str) -> SpanContext:
        return SpanContext(int(span.trace_id, 16), int(span_id, 16), False, _SAMPLED)

    stored = span.attributes.get("events")
    events = [
        Event(event["name"], _plain(event.get("attributes") or {}), event["time_ns"])
        for event in (stored if isinstance(stored, list) else ())
        if isinstance(event, dict) and {"name", "time_ns"} <= event.keys()
    ]
    return ReadableSpan(
        name=span.name,
        context=context(span.span_id),
        parent=context(span.parent_id) if span.parent_id else None,
        resource=resource,
        attributes=_plain(attributes),
        events=events,
        status=Status(StatusCode.ERROR, span.error) if span.status == "error" else Status(StatusCode.OK),
        start_time=span.start_ns,
        end_time=span.end_ns,
        instrumentation_scope=_SCOPE,
    )


def _plain(attributes: Attributes) -> Attributes:
    """A tuple goes as an array. Lists, objects and integers past 64 bits go as JSON, which every server can hold."""

    def fits(value: Any) -> bool:
        return isinstance(value, str | float | tuple) or (isinstance(value, int) and abs(value) < 2**63)

    return {k: v if fits(v) else orjson.dumps(v).decode() for k, v in attributes.items() if v is not None}
