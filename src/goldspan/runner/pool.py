"""Many calls at once. Workers make them; the caller's thread watches the deadlines, so no call can block those."""

import asyncio
import inspect
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import Context
from functools import partial

from goldspan.runner.call import Call, Origin, Request
from goldspan.runner.contention import Contention
from goldspan.runner.loop import abandon_loop, shared_loop, spawn, wait_for
from goldspan.runner.pace import Pace
from goldspan.runner.pipelines import Pipeline
from goldspan.schemas.errors import GoldspanError
from goldspan.schemas.records import Output, Result
from goldspan.schemas.secrets import describe
from goldspan.schemas.spans import Span
from goldspan.schemas.spec.run import RunSettings
from goldspan.tracing import capture

_TICK = 0.02
_RETRIES_ON_429 = 4
_STUCK_SECONDS = 1.0


class Pool:
    """Calls the pipeline for each request, and hands each result to `finish`, one at a time.

    If `finish` raises, no call starts after that; those in flight are still handed over, and then `run` raises.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        settings: RunSettings,
        origin: Origin,
        finish: Callable[[Result, list[Span]], None],
    ) -> None:
        self._pipeline, self._settings, self._origin, self._finish = pipeline, settings, origin, finish
        self._is_async = self._uses_loop = pipeline.is_async
        self._pace = Pace(settings.requests_per_minute)
        self._waiting: deque[Request] = deque()
        self._calls: set[Call] = set()
        self._lock = threading.RLock()
        self._idle = threading.Event()
        self._stop: BaseException | None = None
        self._workers: set[asyncio.Task[None]] = set()

    def run(self, requests: Iterable[Request], tick: Callable[[], None] = lambda: None) -> str | None:
        """Returns why the latency split is unreliable, if it is."""
        self._waiting.extend(requests)
        if not self._waiting:
            return None
        self._pipeline.expect([request.gold.input for request in self._waiting])
        capture.install()
        self._contention, self._watched = Contention(), time.monotonic()
        try:
            self._hire(min(self._settings.concurrency, len(self._waiting)))
            while not self._idle.wait(_TICK):
                self._watch()
                self._origin.distorted(self._contention.warning(self._uses_loop))
                tick()
        finally:
            self._abort(None)
        if self._stop:
            raise self._stop
        return self._contention.warning(self._uses_loop)

    def _hire(self, count: int) -> None:
        def start() -> None:
            self._workers.update(asyncio.create_task(self._work_async()) for _ in range(count))

        if self._is_async:
            shared_loop().call_soon_threadsafe(start, context=Context())
        else:
            for _ in range(count):
                spawn(self._work)

    def _work(self) -> None:
        while self._waiting:
            if pause := self._pace.wait():
                time.sleep(pause)
            elif call := self._start():
                outcome: Output | BaseException
                try:
                    with call.root:
                        value = self._pipeline.call(call.input)
                        if inspect.isawaitable(value):
                            self._uses_loop = True
                            value = wait_for(value)
                        outcome = call.accept(value)
                except BaseException as error:
                    outcome = error
                if not self._end(call, outcome):
                    return

    async def _work_async(self) -> None:
        while self._waiting:
            if pause := self._pace.wait():
                await asyncio.sleep(pause)
            elif call := self._start():
                call.task = asyncio.current_task()
                outcome: Output | BaseException
                try:
                    with call.root:
                        outcome = call.accept(await self._pipeline.call(call.input))
                except BaseException as error:
                    outcome = error
                if not self._end(call, outcome):
                    return
                await asyncio.sleep(0)

    def _start(self) -> Call | None:
        with self._lock:
            if not self._waiting:
                return None
            call = Call(self._waiting.popleft(), self._pipeline.name, self._origin, self._settings.timeout)
            self._calls.add(call)
            return call

    def _end(self, call: Call, outcome: Output | BaseException) -> bool:
        """False if the call had been given up, and another worker hired in its place."""
        with self._lock:
            if call not in self._calls:
                return False
            request = call.request
            if isinstance(outcome, Output):
                self._record(call, lambda: call.succeeded(outcome))
            elif isinstance(outcome, GoldspanError | KeyboardInterrupt):
                self._abort(outcome)
            elif self._may_retry(request) and self._pace.pause_for(outcome, request.attempt):
                self._calls.remove(call)
                self._waiting.appendleft(Request(request.gold, request.repeat, request.attempt + 1))
            else:
                self._record(call, lambda: call.failed("error", describe(outcome)))
            return True

    def _may_retry(self, request: Request) -> bool:
        # The built-in agent's own calls have backed off already.
        return not self._stop and request.attempt < _RETRIES_ON_429 and self._pipeline.generate is None

    def _record(self, call: Call, outcome: Callable[[], tuple[Result, list[Span]]]) -> None:
        try:
            result, spans = outcome()
            self._contention.count(result.duration_ms or 0)
            self._finish(result, spans)
        except Exception as error:
            self._stop = self._stop or error
            self._waiting.clear()
        self._calls.remove(call)
        if not self._calls and not self._waiting:
            self._idle.set()

    def _watch(self) -> None:
        timeout, now = self._settings.timeout, time.monotonic()
        elapsed, self._watched = now - self._watched, now
        self._contention.overslept(elapsed - _TICK)
        blocked = self._contention.ping(shared_loop()) if self._uses_loop else 0.0
        running = asyncio.current_task(shared_loop()) if blocked else None
        with self._lock:
            if running and (culprit := next((call for call in self._calls if call.task is running), None)):
                # Time in which one call blocks the loop does not count against the others.
                for call in self._calls - {culprit}:
                    call.deadline += elapsed
            expired = [call for call in self._calls if call.deadline < now]
            for call in expired:
                self._record(call, partial(call.failed, "timeout", f"timed out after {timeout:g} s"))
                _cancel(call)
            if expired and self._is_async and blocked > min(timeout / 2, _STUCK_SECONDS):
                self._replace_loop()
            elif expired:
                self._hire(len(expired))

    def _replace_loop(self) -> None:
        """Start the calls that were stuck behind a blocking one again, on a new loop."""
        if not self._stop:
            self._waiting.extendleft(call.request for call in self._calls)
        self._drop_calls()
        abandon_loop()
        self._contention.answer()
        self._hire(min(self._settings.concurrency, len(self._waiting)))

    def _abort(self, error: BaseException | None) -> None:
        with self._lock:
            self._stop = self._stop or error
            self._waiting.clear()
            self._drop_calls()

    def _drop_calls(self) -> None:
        while self._calls:
            _cancel(self._calls.pop())
        if not self._waiting:
            self._idle.set()


def _cancel(call: Call) -> None:
    if call.task:
        call.task.get_loop().call_soon_threadsafe(call.task.cancel)
