import asyncio
import threading
import time

import pytest
from support.pipelines import evaluate, golds, sql

import goldspan


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def threaded(retrieve):
    def answer(question):
        with goldspan.span("search", type="retrieval"):
            retrieve(0.05)
        with goldspan.span("generate", type="llm"):
            time.sleep(0.05)
        return ""

    return answer


def looped(blocking):
    async def answer(question):
        with goldspan.span("search", type="retrieval"):
            time.sleep(0.05) if blocking else await asyncio.sleep(0.05)
        with goldspan.span("generate", type="llm"):
            await asyncio.sleep(0.05)
        return ""

    return answer


def retrieval_share(summary):
    return next(row["share"] for row in summary["latency"] if row["span_type"] == "retrieval")


@pytest.mark.parametrize("pipeline", [threaded(time.sleep), threaded(compute), looped(False), looped(True)])
def test_an_even_split_is_shown_as_even_or_called_unreliable(pipeline):
    summary = evaluate(pipeline, golds(32)).summary
    assert summary["latency_warning"] or retrieval_share(summary) == pytest.approx(0.5, abs=0.1)


def test_blocking_the_loop_is_named_with_its_remedy():
    assert "asyncio.to_thread" in evaluate(looped(True), golds(16)).summary["latency_warning"]


def test_one_call_at_a_time_is_never_unreliable():
    assert evaluate(looped(True), golds(4), concurrency=1).summary["latency_warning"] is None


def test_a_plain_function_that_returns_a_coroutine_is_watched_too():
    answer = looped(True)
    assert "asyncio.to_thread" in evaluate(lambda q: answer(q), golds(16)).summary["latency_warning"]


def test_a_resumed_run_remembers_that_its_split_is_unreliable():
    answer, stop = looped(True), {"question 31"}

    async def stopping(question):
        reply = await answer(question)
        if question in stop:
            raise KeyboardInterrupt
        return reply

    with pytest.raises(KeyboardInterrupt):
        evaluate(stopping, golds(32))
    stop.clear()
    assert evaluate(stopping, golds(32), resume="latest", concurrency=1).summary["latency_warning"]


def test_what_a_call_does_after_its_timeout_is_kept_but_not_in_the_split():
    release, done = threading.Event(), threading.Event()

    def answer(question):
        with goldspan.span("search", type="retrieval"):
            release.wait()
        with goldspan.span("generate", type="llm"):
            time.sleep(0.05)
        done.set()

    evaluate(answer, golds(1), timeout=0.1)
    release.set()
    done.wait()
    assert sql("select self_ms from spans where name = 'generate'") == [(None,)]
    assert sorted(sql("select span_type from latency_by_span_type")) == [("agent",), ("retrieval",)]
