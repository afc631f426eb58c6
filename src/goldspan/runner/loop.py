"""The event loop on which async pipelines run.

It has a thread of its own, so a caller may be inside a notebook's loop, and a call that blocks for ever can be
left behind. It lasts from run to run, because async clients stay bound to the loop on which they first ran.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from functools import cache
from typing import Any


def spawn(target: Callable[[], object]) -> None:
    """Start a thread that cannot keep the process alive, and that inherits nobody's current span."""
    Context().run(threading.Thread(target=target, name="goldspan", daemon=True).start)


class _DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`: the default pool would queue calls inside their spans, and be joined at exit."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=work, name="goldspan", daemon=True).start()
        return future


@cache
def shared_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonExecutor())
    spawn(loop.run_forever)
    return loop


def abandon_loop() -> None:
    """Leave a blocked loop behind. Should it wake, it stops."""
    loop = shared_loop()
    loop.call_soon_threadsafe(loop.stop)
    shared_loop.cache_clear()


def wait_for(awaitable: Any) -> Any:
    """Await something on the shared loop, from another thread."""

    async def wait() -> Any:
        return await awaitable

    return asyncio.run_coroutine_threadsafe(wait(), shared_loop()).result()
