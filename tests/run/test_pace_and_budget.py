import time

import httpx
import pytest
from support.pipelines import evaluate, golds, right, sql

import goldspan


def test_requests_a_minute():
    starts = []
    evaluate(lambda q: starts.append(time.monotonic()) or "", settings={"run.requests_per_minute": 600})
    assert max(starts) - min(starts) >= 0.6


def test_one_429_holds_every_caller_back_and_fails_nothing():
    starts = []

    def call(question):
        starts.append(time.monotonic())
        if len(starts) == 1:
            request = httpx.Request("POST", "http://127.0.0.1/")
            httpx.Response(429, headers={"Retry-After": "1"}, request=request).raise_for_status()
        time.sleep(0.2)
        return right(question)

    assert evaluate(call, concurrency=2).summary["items"]["ok"] == 8
    assert sum(start - starts[0] < 1 for start in starts) <= 2


def spending(calls, model="gpt-4o-mini"):
    def call(question):
        calls.append(question)
        with goldspan.span("generate", type="llm") as step:
            step.set_usage(model=model, input_tokens=1_000_000, output_tokens=0)
        return right(question)

    return call


def test_the_cap_stops_the_run_and_a_higher_one_resumes_it():
    calls = []
    with pytest.raises(goldspan.GoldspanError, match=r"spent \$0.45"):
        evaluate(spending(calls), concurrency=1, settings={"run.max_cost": 0.4})
    assert sql("select status from runs") == [("interrupted",)]
    with pytest.raises(goldspan.GoldspanError, match=r"spent \$0.45"):
        evaluate(spending(calls), resume="latest")
    summary = evaluate(spending(calls), resume="latest", settings={"run.max_cost": 5}).summary
    assert calls == [gold["input"] for gold in golds(8)]
    assert summary["items"]["reused"] == 3
    assert summary["usage"]["cost_usd"] == pytest.approx(1.2)


def test_an_unknown_price_is_null_and_cannot_be_capped():
    assert evaluate(spending([], "my-own-model")).summary["usage"]["cost_usd"] is None
    assert sql("select distinct cost_usd from spans") == [(None,)]
    with pytest.raises(goldspan.GoldspanError, match="price of my-own-model is unknown"):
        evaluate(spending([], "my-own-model"), concurrency=1, settings={"run.max_cost": 1})
