import asyncio
import heapq
import random
import threading
import time

import pytest
from support.pipelines import evaluate, golds, sql

import goldspan
from goldspan.runner.queueing import Queueing
from goldspan.schemas.spans import Span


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
    summary = evaluate(pipeline, golds(32), concurrency=16).summary
    assert summary["latency_warning"] or retrieval_share(summary) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("slots", [1, 4])
def test_waiting_for_a_lock_or_a_small_pool_makes_the_split_unreliable(slots):
    pool = threading.Semaphore(slots)

    def retrieve(seconds):
        with pool:
            time.sleep(seconds)

    assert evaluate(threaded(retrieve), golds(48), concurrency=16).summary["latency_warning"]


def queued_step(durations, slots):
    """Sixteen workers, each of which searches in one of the slots and then generates for 50 ms."""
    queueing, workers, free = Queueing(), list(range(16)), [0] * slots
    for duration in durations:
        start = heapq.heappop(workers)
        heapq.heappush(free, found := max(start, heapq.heappop(free)) + int(duration * 1e6))
        heapq.heappush(workers, end := found + 50_000_000)
        root = Span("t", "r", None, "answer", "agent", start, end)
        queueing.add([root, Span("t", "s", "r", "search", "retrieval", start, found)])
    return queueing.queued_step(final=True)


@pytest.mark.parametrize("spread", [0, 0.2, 0.8])
def test_a_queue_is_told_from_durations_that_merely_vary(spread):
    runs = [[50 * draw.lognormvariate(0, spread) for _ in range(64)] for draw in map(random.Random, range(100))]
    assert sum(queued_step(run, slots=1) == "search" for run in runs) >= 95
    assert sum(queued_step(run, slots=4) == "search" for run in runs) >= 85
    assert sum(queued_step(run, slots=16) is not None for run in runs) <= 3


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

    evaluate(answer, golds(1), timeout=0.1, concurrency=2)
    release.set()
    done.wait()
    assert sql("select self_ms from spans where name = 'generate'") == [(None,)]
    assert sorted(sql("select span_type from latency_by_span_type")) == [("agent",), ("retrieval",)]
