"""The stored tables: their columns, and the pandera checks that rows pass before they are stored."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, get_args

if TYPE_CHECKING:
    import pyarrow as pa

TableName = Literal["golds", "results", "scores", "spans"]

_TEXT, _INT, _FLOAT, _BOOL = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN"

COLUMNS: dict[TableName, dict[str, str]] = {
    "golds": {
        "dataset": _TEXT, "dataset_version": _TEXT, "gold_id": _TEXT, "input": _TEXT, "expected": _TEXT,
        "tags": "VARCHAR[]", "answerable": _BOOL, "evidence": _TEXT, "input_is_json": _BOOL, "digest": _TEXT,
    },
    "results": {
        "run_id": _TEXT, "gold_id": _TEXT, "repeat": _INT, "status": _TEXT, "answer": _TEXT, "error": _TEXT,
        "cause": _TEXT, "trace_id": _TEXT, "duration_ms": _FLOAT, "source_run": _TEXT, "retrieved": _TEXT,
        "deeper": _TEXT, "answer_is_json": _BOOL, "tool_results": _TEXT,
    },
    "scores": {"run_id": _TEXT, "gold_id": _TEXT, "repeat": _INT, "name": _TEXT, "value": _FLOAT, "details": _TEXT},
    "spans": {
        "trace_id": _TEXT, "span_id": _TEXT, "parent_id": _TEXT, "name": _TEXT, "span_type": _TEXT,
        "start_ns": _INT, "end_ns": _INT, "status": _TEXT, "error": _TEXT, "model": _TEXT, "input_tokens": _INT,
        "output_tokens": _INT, "cost_usd": _FLOAT, "input": _TEXT, "output": _TEXT, "attributes": _TEXT,
        "surface": _TEXT, "run_id": _TEXT, "gold_id": _TEXT, "self_ms": _FLOAT,
    },
}  # fmt: skip


def build(name: TableName, rows: Iterable[Sequence[Any]]) -> pa.Table:
    """A table from rows whose values are in the order of its columns."""
    import pyarrow as pa

    schema = _arrow_schema(name)
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.table([pa.array(c, f.type) for c, f in zip(columns, schema, strict=True)], schema=schema)


def check(name: TableName, table: pa.Table) -> None:
    """Raise pandera's `SchemaErrors`, listing every fault, unless the table is sound."""
    schema = _schemas()[name]
    schema.validate(table.select(list(schema.columns)), lazy=True)


@cache
def _arrow_schema(name: TableName) -> pa.Schema:
    import pyarrow as pa

    types = {_TEXT: pa.string(), _INT: pa.int64(), _FLOAT: pa.float64(), _BOOL: pa.bool_()}
    types["VARCHAR[]"] = pa.list_(pa.string())
    return pa.schema({column: types[kind] for column, kind in COLUMNS[name].items()})


@cache
def _schemas() -> dict[TableName, Any]:
    from pandera.pyarrow import Check, Column, DataFrameSchema

    from goldspan.schemas.records import Status
    from goldspan.schemas.spans import SPAN_TYPES, Surface

    item = {"gold_id": Column(str), "repeat": Column(int)}
    return {
        "golds": DataFrameSchema({"gold_id": Column(str, unique=True), "input": Column(str)}),
        "results": DataFrameSchema(
            {**item, "status": Column(str, Check.isin(get_args(Status)))}, unique=["gold_id", "repeat"]
        ),
        "scores": DataFrameSchema(
            {**item, "name": Column(str), "value": Column(float, Check.in_range(0, 1), nullable=True)},
            unique=["gold_id", "repeat", "name"],
        ),
        "spans": DataFrameSchema(
            {
                "trace_id": Column(str),
                "span_id": Column(str),
                "span_type": Column(str, Check.isin(SPAN_TYPES)),
                "surface": Column(str, Check.isin(get_args(Surface))),
                "self_ms": Column(float, Check.ge(0), nullable=True),
            }
        ),
    }
