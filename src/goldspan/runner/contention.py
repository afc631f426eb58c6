"""Whether concurrent calls held each other up, which makes spans absorb time that is not theirs."""

import asyncio
from time import monotonic, process_time

_REMEDY = "or measure with --set run.concurrency=1."


class Contention:
    """Pings the event loop, and weighs its lag, or the threads' use of the interpreter, against the calls' length."""

    def __init__(self) -> None:
        self._start, self._cpu = monotonic(), process_time()
        self._sent: float | None = None
        self._squared_lag = 0.0
        self._overslept = 0.0
        self._calls = 0
        self._call_seconds = 0.0

    def ping(self, loop: asyncio.AbstractEventLoop) -> float:
        """For how long the loop has left the last ping unanswered."""
        if (sent := self._sent) is not None:
            return monotonic() - sent
        self._sent = monotonic()
        loop.call_soon_threadsafe(self.answer)
        return 0.0

    def answer(self) -> None:
        sent, self._sent = self._sent, None
        if sent is not None:
            self._squared_lag += (monotonic() - sent) ** 2

    def overslept(self, seconds: float) -> None:
        """The watching thread woke this much later than it asked to."""
        self._overslept += seconds

    def count(self, duration_ms: float) -> None:
        self._calls += 1
        self._call_seconds += duration_ms / 1000

    def warning(self, is_async: bool) -> str | None:
        now = monotonic()
        elapsed, unanswered = now - self._start, now - (self._sent or now)
        # Calls that never overlapped cannot have delayed each other.
        if self._call_seconds < 1.2 * elapsed:
            return None
        # A long stall is met by more calls than a short one, so each lag is weighted by its own length.
        lag, call = (self._squared_lag + unanswered**2) / elapsed, self._call_seconds / self._calls
        if is_async and lag > 0.1 * call:
            return (
                f"The event loop ran {lag * 1000:,.0f} ms late, so steps that await absorbed other items' blocking "
                f"work. Move blocking calls into asyncio.to_thread, {_REMEDY}"
            )
        # On a busy machine the process gets less of a core, and its threads' queue shows in the watcher's lateness.
        busy = (process_time() - self._cpu) / elapsed
        if busy > 0.7 or (busy > 0.2 and self._overslept > 0.3 * elapsed):
            return (
                "Concurrent calls competed for the CPU, which stretches the steps that compute. "
                f"Lower the concurrency, {_REMEDY}"
            )
        return None
