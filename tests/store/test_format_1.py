"""format-1/ was written by goldspan 0.1.0, and must open in every later version. Never regenerate it."""

import shutil
from pathlib import Path

import duckdb
import pytest
from support.cli import goldspan, goldspan_json
from support.pipelines import evaluate, golds, right, sql

VIEWS = {"runs": 3, "golds": 4, "results": 10, "scores": 40, "spans": 13, "latency_by_span_type": 6}


@pytest.fixture(autouse=True)
def old_store(isolated):
    shutil.copytree(Path(__file__).with_name("format-1"), ".goldspan")


def test_every_row_is_there():
    assert {view: sql(f"select count(*) from {view}")[0][0] for view in VIEWS} == VIEWS
    assert sql("select name, status from runs order by started_at") == [
        ("first", "complete"),
        ("rescored", "complete"),
        ("stopped", "interrupted"),
    ]
    with duckdb.connect(".goldspan/goldspan.duckdb") as db:
        assert db.execute("select count(*) from scores").fetchall() == [(40,)]


def test_its_runs_can_be_shown_compared_and_reported():
    assert goldspan_json("show", "first")["scores"]["f1"]["mean"] == 1
    assert goldspan_json("compare", "first", "rescored")["verdict"] == "pass"
    goldspan("report", "first", "--out", "report.html")
    assert "question 3" in Path("report.html").read_text()


def test_its_interrupted_run_resumes():
    run = evaluate(right, golds(4, evidence=[{"doc": "a.md"}]), resume="stopped")
    assert run.summary["items"] == {"total": 4, "ok": 4, "failed": 0, "reused": 2}
