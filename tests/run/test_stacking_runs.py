import json
from pathlib import Path

from support.cli import goldspan, goldspan_json, write_jsonl
from support.pipelines import evaluate, golds, right, sql, write_module

LOGGING = """
    from pathlib import Path

    def answer(question):
        with open("calls", "a") as log:
            print(question, file=log)
        if Path("broken").exists() and question.endswith(("1", "2")):
            raise RuntimeError("down")
        return question.replace("question", "answer")

    def short(output, gold):
        return len(output.answer) < 20
"""


def calls():
    return Path("calls").read_text().splitlines()


def test_a_dataset_is_upserted_and_runs_are_stacked():
    rows = golds(4, notes="marker-in-scaffolding")
    first = evaluate(right, rows).summary["dataset"]
    reordered = evaluate(right, [row | {"notes": "other"} for row in reversed(rows)], limit=1).summary["dataset"]
    edited = evaluate(right, [rows[0], rows[1] | {"expected": "new"}, rows[2], *golds(6)[4:]]).summary["dataset"]
    assert (first["added"], reordered["unchanged"], reordered["version"]) == (4, 4, first["version"])
    assert [edited[key] for key in ("added", "changed", "removed", "unchanged")] == [2, 1, 1, 2]
    assert sql("select count(*) from golds group by dataset_version order by 1") == [(4,), (5,)]
    assert sql("select count(*) from results group by run_id order by run_id") == [(4,), (1,), (5,)]
    assert "marker" not in str(sql("from golds"))


def test_rescoring_calls_no_pipeline_and_leaves_the_parent_alone():
    rows = golds(4)
    write_jsonl("golds.jsonl", [rows[0] | {"expected": "a mistake"}, *rows[1:]])
    parent = goldspan_json("run", "--golds", "golds.jsonl", "--pipeline", write_module(LOGGING))
    write_jsonl("golds.jsonl", rows)
    child = goldspan_json("rescore", "latest", "--set", "score.use=[f1, app:short]")
    assert len(calls()) == 4
    assert (child["parent"], child["items"]["reused"], child["dataset"]["changed"]) == (parent["run"], 4, 1)
    assert {name: score["mean"] for name, score in child["scores"].items()} == {"f1": 1, "short": 1}
    assert goldspan_json("show", parent["run"])["scores"]["f1"]["mean"] == 0.75
    assert sql("select distinct run_id from spans") == [(parent["run"],)]


def test_rescoring_does_not_reuse_the_answer_to_another_question():
    evaluate(right, golds(2))
    write_jsonl("golds.jsonl", [golds(2)[0], golds(2)[1] | {"input": "reworded"}])
    child = goldspan_json("rescore", "--golds", "golds.jsonl", code=3)
    assert (child["items"]["ok"], child["items"]["failed"]) == (1, 1)


def test_retrying_calls_only_the_failed_items():
    write_jsonl("golds.jsonl", golds(6))
    Path("broken").touch()
    goldspan("run", "--golds", "golds.jsonl", "--pipeline", write_module(LOGGING), code=3)
    assert [m["gold_id"] for m in goldspan_json("show", "--cause", "pipeline_error")["misses"]] == ["q1", "q2"]
    Path("broken").unlink()
    refused = goldspan("run", "--retry-failed", "latest", "--pipeline", "builtins:str", code=2)
    assert "cannot be retried" in refused.stderr
    retried = goldspan_json("run", "--retry-failed", "latest")
    assert sorted(calls()[6:]) == ["question 1", "question 2"]
    assert retried["items"] == {"total": 6, "ok": 6, "failed": 0, "reused": 4}
    assert retried["latency"][0]["spans"] == 6
    assert [run["status"] for run in goldspan_json("runs")] == ["complete", "invalid"]


def test_outputs_made_elsewhere():
    write_jsonl("golds.jsonl", golds(4))
    Path("outputs.json").write_text(json.dumps({"q0": "answer 0", "q1": "answer 1", "q2": "no", "q9": "stray"}))
    summary = goldspan_json("run", "--golds", "golds.jsonl", "--outputs", "outputs.json", code=3)
    assert (summary["items"]["failed"], summary["scores"]["exact_match"]["mean"]) == (1, 0.5)
    assert any("no gold" in note and "q9" in note for note in summary["notes"])
