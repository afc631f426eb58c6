"""Retrieval is an item's if that is certain, and is otherwise not reported."""

import asyncio
import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache

import pytest
from support.pipelines import evaluate, sql
from support.traces import run_items

import goldspan

QUESTIONS = list("abcdefgh")


@goldspan.observe(type="retrieval")
def search(query):
    return [{"doc": query.lower(), "text": "dense"}]


@goldspan.observe(type="retrieval")
def keywords(query):
    return [{"doc": "index", "text": "sparse"}]


def docs(items):
    assert [item.result.error for item in items] == [None] * len(items)
    outputs = [item.result.output for item in items]
    return [sorted(chunk.doc for chunk in output.retrieved) if output.retrieves else None for output in outputs]


@contextmanager
def worker(lazy):
    """A function that has a lasting thread search. A lazy thread is started by the first call, in its context."""
    jobs, starting = queue.Queue(), threading.Lock()

    def work():
        for query, reply in iter(jobs.get, None):
            reply.set_result(search(query))

    def ask(query):
        if lazy and starting.acquire(blocking=False):
            thread.start()
        jobs.put((query, reply := Future()))
        return reply.result()

    thread = threading.Thread(target=work, daemon=True)
    if not lazy:
        thread.start()
    yield ask
    jobs.put(None)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("rewrite", [str, str.upper])
def test_a_workers_retrieval_is_the_only_calls(lazy, rewrite):
    with worker(lazy) as ask:
        items = run_items(lambda q: ask(rewrite(q)) and "ok", QUESTIONS)
    assert docs(items) == [[q] for q in QUESTIONS]
    assert all(span.parent_id == item.spans[0].span_id for item in items for span in item.spans[1:])


@pytest.mark.parametrize("lazy", [False, True])
def test_a_workers_retrieval_joins_the_calls_own(lazy):
    with worker(lazy) as ask:
        assert docs(run_items(lambda q: keywords(q) and ask(q) and "ok", QUESTIONS)) == [
            [q, "index"] for q in QUESTIONS
        ]


def test_a_step_that_waits_for_a_worker_stands_for_it():
    with worker(False) as ask:
        outer = goldspan.observe(type="retrieval")(lambda q: ask(q) and [])
        assert docs(run_items(lambda q: outer(q) or "ok", ["a"])) == [[]]


def concurrently(call):
    together = threading.Barrier(len(QUESTIONS))

    def answer(question):
        together.wait(60)
        call(question)
        together.wait(60)
        return "ok"

    return docs(run_items(answer, QUESTIONS, concurrency=len(QUESTIONS)))


def test_among_concurrent_calls_the_query_tells_whose_it_is():
    with worker(False) as ask:
        assert concurrently(ask) == [[q] for q in QUESTIONS]


def test_retrieval_that_is_partly_seen_is_not_reported():
    with worker(False) as ask:
        assert concurrently(lambda q: keywords(q) and ask(q.upper())) == [None] * len(QUESTIONS)


def test_a_call_is_not_given_what_its_worker_did_for_others():
    with worker(True) as ask:
        found = concurrently(lambda q: keywords(q) and ask(q))
    assert all(names in (None, [q, "index"]) for q, names in zip(QUESTIONS, found, strict=True))


def test_a_search_that_hides_its_documents_leaves_the_rest_unreported():
    hidden = goldspan.observe(type="retrieval", capture_output=False)(lambda q: [{"doc": q, "text": "x"}])
    assert docs(run_items(lambda q: keywords(q) and hidden(q) and "ok", ["a"])) == [None]


def test_executors_keep_the_item_among_concurrent_calls():
    async def answer(question):
        loop = asyncio.get_running_loop()
        await asyncio.gather(*(loop.run_in_executor(place, search, question.upper()) for place in (None, pool)))
        return "ok"

    with ThreadPoolExecutor(2) as pool:
        pool.submit(int).result()
        assert docs(run_items(answer, QUESTIONS)) == [[q] for q in QUESTIONS]


cached_search = lru_cache(maxsize=8)(search)


class Index:
    @cache  # noqa: B019
    def context(self, query):
        return " ".join(chunk["text"] for chunk in search(query))


@pytest.mark.parametrize("concurrency", [None, 4])
@pytest.mark.parametrize("holder", ["module", "class"])
def test_a_cache_hit_shows_what_the_miss_retrieved(holder, concurrency):
    index, before = Index(), cached_search
    cached_search.cache_clear()

    def answer(question):
        keywords(question)
        return (cached_search if holder == "module" else index.context)(question[0]) and "ok"

    questions = [letter + digit for digit in "123" for letter in "ab"]
    for _ in range(2):
        assert docs(run_items(answer, questions, concurrency=concurrency)) == [[q[0], "index"] for q in questions]
    assert cached_search is before


def test_an_entry_from_before_the_run_leaves_the_retrieval_unreported():
    lookup = lru_cache(search)
    lookup("b")
    assert docs(run_items(lambda q: keywords(q) and lookup(q) and "ok", ["a", "b"])) == [["a", "index"], None]
    assert lookup.cache_info()[:2] == (1, 2)


@pytest.mark.parametrize("direct", [True, False])
def test_a_cache_that_was_warmed_is_noticed_before_its_first_miss(direct):
    lookup = lru_cache(search if direct else lambda q: search(q))
    lookup("a")
    assert docs(run_items(lambda q: keywords(q) and lookup(q) and "ok", ["a", "b"])) == [None, ["b", "index"]]


def test_a_warm_cache_that_does_not_retrieve_hides_nothing():
    settings = lru_cache(lambda: "ok")
    settings()
    assert docs(run_items(lambda q: search(q) and settings(), ["a"])) == [["a"]]


def scored(pipeline, **settings):
    rows = [{"id": q, "input": q, "expected": "dense", "evidence": [{"doc": q}]} for q in QUESTIONS]
    summary = evaluate(pipeline, rows, settings=settings, scorers=["top1", "hallucination_rate"]).summary
    return {name: score["mean"] for name, score in summary["scores"].items()}, " ".join(summary["notes"])


@pytest.mark.parametrize("other", [keywords, goldspan.observe(type="tool")(lambda q: "sparse")])
def test_a_repeat_that_lacks_a_step_is_left_out_with_its_context(other):
    kept = {}

    def answer(question):
        kept[question] = kept.get(question) or search(question)
        return other(question) and "dense"

    scores, notes = scored(answer, **{"run.repeats": 3})
    assert scores == {"top1": 1, "hallucination_rate": 0}
    assert "No retrieval was seen for 16 of 24" in notes


def test_a_router_keeps_its_scores_and_gets_a_note_unless_it_returns_its_retrieval():
    def route(question):
        return (search(question) if question < "c" else []) + keywords(question)

    scores, notes = scored(lambda q: route(q) and "dense", **{"run.repeats": 2})
    assert scores["top1"] == 0.25
    assert "search (12 of 16)" in notes and "return `retrieved`" in notes
    assert scored(lambda q: {"answer": "dense", "retrieved": route(q)}) == (scores, "")


def test_calls_that_share_a_task_which_one_of_them_started_are_left_out():
    jobs, together, tasks = asyncio.Queue(), asyncio.Barrier(len(QUESTIONS)), []

    async def work():
        while True:
            query, reply = await jobs.get()
            reply.set_result(search(query.upper()))

    async def answer(question):
        if not tasks:
            tasks.append(asyncio.create_task(work()))
        await together.wait()
        jobs.put_nowait((question, reply := asyncio.get_running_loop().create_future()))
        await reply
        await together.wait()
        return keywords(question) and "dense"

    assert scored(answer, **{"run.concurrency": len(QUESTIONS)})[0] == {}
    tasks[0].get_loop().call_soon_threadsafe(tasks[0].cancel)


def test_calls_that_share_a_thread_which_one_of_them_started_are_left_out():
    together = threading.Barrier(len(QUESTIONS))

    def answer(question):
        together.wait(60)
        ask(question.upper())
        together.wait(60)
        return keywords(question) and "dense"

    with worker(True) as ask:
        assert scored(answer, **{"run.concurrency": len(QUESTIONS)})[0] == {}
    assert sql("select count(retrieved) from results") == [(0,)]


def test_a_calls_own_task_may_search_several_times():
    async def searches(question):
        return search(question.upper()), search("INDEX")

    async def answer(question):
        return await asyncio.create_task(searches(question)) and "dense"

    assert scored(answer, **{"run.concurrency": 4}) == ({"top1": 1, "hallucination_rate": 0}, "")
