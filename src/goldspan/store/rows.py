"""Records as table rows, in the order of their table's columns, and back."""

from collections.abc import Sequence
from typing import Any

import orjson

from goldspan.schemas.chunks import CHUNKS, encode_chunks
from goldspan.schemas.records import Output, Result, Score, as_text
from goldspan.schemas.spans import Span
from goldspan.schemas.tables import COLUMNS
from goldspan.schemas.values import encode

Row = Sequence[Any]

CAUSE = list(COLUMNS["results"]).index("cause")
_ATTRIBUTES = list(COLUMNS["spans"]).index("attributes")


def result_row(run_id: str, r: Result) -> Row:
    answer = r.output.answer if r.output else None
    retrieved = encode_chunks(r.output.retrieved) if r.output and r.output.retrieves else None
    deeper = encode_chunks(r.output.deeper) if r.output and r.output.deeper else None
    return (
        run_id, r.gold_id, r.repeat, r.status, None if answer is None else as_text(answer), r.error, r.cause,
        r.trace_id, r.duration_ms, r.source_run, retrieved, deeper, isinstance(answer, dict),
    )  # fmt: skip


def result_of(row: Row) -> Result:
    _, gold_id, repeat, status, answer, error, cause, trace_id, duration_ms, source, retrieved, deeper, is_json = row
    output = None
    if status == "ok":
        output = Output(
            answer=orjson.loads(answer) if is_json else answer,
            deeper=CHUNKS.validate_json(deeper) if deeper else [],
            **({} if retrieved is None else {"retrieved": CHUNKS.validate_json(retrieved)}),
        )
    return Result(gold_id, repeat, status, output, error, trace_id, source, duration_ms, cause)


def score_row(run_id: str, s: Score) -> Row:
    return run_id, s.gold_id, s.repeat, s.name, s.value, encode(s.details) if s.details else None


def score_of(row: Row) -> Score:
    _, gold_id, repeat, name, value, details = row
    return Score(gold_id, repeat, name, value, details and orjson.loads(details))


def span_row(s: Span) -> Row:
    return (
        s.trace_id, s.span_id, s.parent_id, s.name, s.span_type, s.start_ns, s.end_ns, s.status, s.error, s.model,
        s.input_tokens, s.output_tokens, s.cost_usd, s.input, s.output, encode(s.attributes) if s.attributes else "{}",
        s.surface, s.run_id, s.gold_id, None,
    )  # fmt: skip


def span_of(row: Row) -> Span:
    values = list(row)
    values[_ATTRIBUTES] = orjson.loads(values[_ATTRIBUTES])
    return Span(*values)
