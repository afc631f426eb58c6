"""Turning a finished run's rows into its Parquet files, and measuring them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from goldspan.schemas import tables
from goldspan.schemas.records import Score
from goldspan.schemas.runs import Latency, Usage
from goldspan.schemas.spans import WITHOUT_USAGE
from goldspan.store.database import in_memory, query
from goldspan.store.files import table_writer
from goldspan.store.layout import Store
from goldspan.store.rows import Row, padded, score_rows
from goldspan.store.views import PIPELINE_SPAN, billed, split, with_self_ms

_TIMING = ["trace_id", "span_id", "parent_id", "start_ns", "end_ns", "self_ms"]
# A chat model's call with no usage, such as a stream's, neither on its span nor on the one around or inside it.
_NO_USAGE = """(
    span_type = 'llm' and status = 'ok' and model != 'extractive' and input_tokens is null and output_tokens is null
    and span_id not in (select coalesce(parent_id, '') from own where span_type = 'llm' and input_tokens > 0)
    and parent_id not in (select span_id from own where span_type = 'llm' and input_tokens > 0))"""


@contextmanager
def sealing(store: Store, run_id: str) -> Iterator[Callable[[list[Row], list[Score], list[Row]], None]]:
    """A function that takes batches of results, scores and whole traces. The files appear when the block ends."""
    for folder in ("results", "scores", "spans"):
        for draft in (store.path / folder).glob(f"{run_id}.*.tmp"):
            draft.unlink()
    # The results appear last: the views take that file to mean that the journal is done with.
    with (
        table_writer(store.parquet("results", run_id), "results") as write_results,
        table_writer(store.parquet("scores", run_id), "scores") as write_scores,
        table_writer(store.parquet("spans", run_id), "spans", _timed) as write_spans,
    ):

        def write(results: list[Row], scores: list[Score], spans: list[Row]) -> None:
            write_results(tables.build("results", map(padded, results)))
            write_scores(tables.build("scores", score_rows(run_id, scores)))
            write_spans(tables.build("spans", spans))

        yield write


def _timed(spans: pa.Table) -> pa.Table:
    with in_memory() as db:
        db.execute("set threads = 1")
        db.register("batch", spans.select(_TIMING).append_column("position", [np.arange(len(spans))]))
        self_ms = db.sql(f"select self_ms from ({with_self_ms('batch')}) order by position").to_arrow_table()
    return spans.drop_columns("self_ms").append_column("self_ms", self_ms["self_ms"])


def measure(store: Store, run_id: str, sources: list[str]) -> tuple[list[Latency], Usage, int]:
    """The latency split and the usage of a sealed run's traces, and how many of their model calls reported none.

    The `sources` are the runs that made the traces.
    """
    own = """(
        select *, 1 as whole from spans
        where run_id = $1 or trace_id in (select trace_id from results where run_id = $1))"""
    usage = f"""
        select coalesce(sum(input_tokens), 0) as input_tokens, coalesce(sum(output_tokens), 0) as output_tokens,
            if(bool_or(cost_usd is null and (input_tokens + coalesce(output_tokens, 0) > 0 or {_NO_USAGE})),
                null, sum(cost_usd)) as cost_usd,
            coalesce(sum(coalesce(hosted, {_NO_USAGE}::int)), 0)::bigint as without_usage
        from ({billed("own")}) where {PIPELINE_SPAN}"""
    sql = f"""
        with own as materialized (
            select whole, trace_id, span_id, parent_id, span_type, self_ms, duration_ms,
                input_tokens, output_tokens, cost_usd, model, status,
                if(span_type = 'llm', try_cast(attributes ->> '$."{WITHOUT_USAGE}"' as int), null) as hosted
            from {own})
        select (select list(s order by self_ms desc) from ({split("own", "whole")}) s), (select u from ({usage}) u)"""
    _, [(latency, used)] = query(store, sql, [run_id], only=[run_id, *sources], journals=False)
    without_usage = used.pop("without_usage")
    return [Latency(**row | {"share": row["share"] or 0}) for row in latency or ()], Usage(**used), without_usage


def judge_usage(store: Store, run_id: str) -> Usage:
    """What the judge's calls for a sealed run used."""
    sql = """
        select coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
            if(bool_or(cost_usd is null and output is not null), null, coalesce(sum(cost_usd), 0))
        from spans where run_id = ? and span_type = 'evaluator' and parent_id is null"""
    _, [(read, written, cost)] = query(store, sql, [run_id], only=[run_id], journals=False)
    return Usage(input_tokens=read, output_tokens=written, cost_usd=cost)
