import json
import threading
from functools import partial

import pytest
from support.openai_server import OpenAIServer
from support.pipelines import evaluate, golds, right, sql

from goldspan.schemas.errors import RunStopped

JUDGED = {"score.judge": "openai:gpt-4o-mini", "score.use": ["correct"]}


@pytest.fixture
def server(monkeypatch):
    with OpenAIServer(reply=json.dumps({"reason": "Same.", "correct": True}), models=["gpt-4o-mini"]) as running:
        yield running.use(monkeypatch)


def test_the_judges_cost_is_in_the_summary_and_under_the_cap_across_a_resume(server):
    whole = evaluate(right, settings=JUDGED, store="uncapped").summary["judge_usage"]
    assert whole["cost_usd"] > 0 and whole["input_tokens"] > 0
    server.requests.clear()
    with pytest.raises(RunStopped, match="max_cost"):
        evaluate(right, settings=JUDGED | {"run.max_cost": whole["cost_usd"] * 0.3})
    assert len(server.chats) == 3
    with pytest.raises(RunStopped, match="max_cost"):
        evaluate(right, resume="latest")
    assert len(server.chats) == 3
    finished = evaluate(right, resume="latest", settings={"run.max_cost": 1})
    assert (len(server.chats), finished.summary["judge_usage"]) == (8, pytest.approx(whole))


@pytest.mark.parametrize("concurrency", [None, 4])
def test_a_stuck_sync_scorer_times_out_and_the_rest_are_scored(concurrency):
    def stuck(output, gold):
        return threading.Event().wait(None if gold.id == "q1" else 0) or 1

    run = evaluate(right, golds(3), scorers=[stuck], timeout=1, concurrency=concurrency)
    assert run.summary["scores"]["stuck"]["n"] == 2
    assert "timed out" in sql("select details from scores where value is null")[0][0]


def test_a_sync_scorer_runs_at_the_set_concurrency():
    together = threading.Barrier(3)

    def meets(output, gold):
        return together.wait(60) >= 0

    assert evaluate(right, golds(3), scorers=[meets], concurrency=3).summary["scores"]["meets"]["n"] == 3


def test_a_scorers_version_follows_its_code_and_its_direction_is_recorded():
    def longer_than(limit, output, gold):
        return len(output.answer) > limit

    def recorded(scorer):
        return evaluate(right, golds(1), scorers=[scorer]).summary["scorers"]["longer_than"]

    five, again, nine = (recorded(partial(longer_than, limit)) for limit in (5, 5, 9))
    assert five == again != nine
    named = partial(longer_than, 5)
    named.version, named.lower_is_better = "3", True
    assert recorded(named) == {"version": "3", "lower_is_better": True, "judge": None}
