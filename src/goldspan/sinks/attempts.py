"""Working on several backends side by side, and walking away from any that stalls."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from itertools import count
from typing import Generic, TypeVar

from filelock import Timeout

from goldspan.schemas.errors import GoldspanError
from goldspan.schemas.secrets import redact
from goldspan.sinks.backends import Backend, sink_of
from goldspan.sinks.ledger import Ledger
from goldspan.sinks.link import THREAD, Link, PushError, Unsure
from goldspan.sinks.sink import Sink
from goldspan.store import Store
from goldspan.store.files import is_full

R = TypeVar("R")

_TICK = 0.05
# Time for a thread that was given up to leave DuckDB, which can abort the process if it is in there at exit.
_UNWIND = 0.5


class Attempt(Generic[R]):
    """One piece of work on one backend, in a thread of its own. It ends with a `result` or a `reason`."""

    def __init__(self, backend: Backend, store: Store | None, project: str, work: Callable[[Sink], R]) -> None:
        self.backend, self._store, self._project, self._work = backend, store, project, work
        self.result: R | None = None
        self.reason: str | None = "interrupted"
        self._held = ExitStack()
        self._link: Link | None = None
        self._thread = threading.Thread(target=self._run, name=THREAD, daemon=True)

    def start(self, deadline: float) -> None:
        try:
            self._sink, self._link = sink_of(self.backend.name), Link(self.backend, deadline)
            self._thread.start()
        except Exception as error:
            self.reason = self._explain(error)

    def going(self) -> bool:
        """Wait a moment, and abandon the work if it is past its deadline."""
        if not (self._link and self._thread.is_alive()) or self._link.abandoned.is_set():
            return False
        self._thread.join(_TICK)
        if self._thread.is_alive() and self._link.seconds_left <= 0:
            self.reason = self._link.stalled()
            self._link.abandoned.set()
        return True

    def stop(self) -> None:
        if self._link:
            self._link.abandoned.set()

    def release(self, patience: float) -> None:
        if self._thread.is_alive():
            self._thread.join(patience)
        self._held.close()

    def _run(self) -> None:
        assert self._link
        try:
            with self._held, closing(self._link) as link:
                ledger = self._open_ledger(link)
                for tries in count():
                    try:
                        self.result, self.reason = self._work(self._sink(link, ledger, self._project)), None
                        return
                    except Unsure as doubt:
                        link.back_off(min(tries, 3), str(doubt))
        except Exception as error:
            if not self._link.abandoned.is_set():
                self.reason = self._explain(error)

    def _open_ledger(self, link: Link) -> Ledger:
        if self._store is None:
            return self._held.enter_context(closing(Ledger()))
        lock = self._store.lock(f"push-{self.backend.destination}")
        while not lock.is_locked:
            with suppress(Timeout):
                self._held.enter_context(lock.acquire(blocking=False))
                break
            link.pause(0.1, "another push to it is under way")
        link.trouble = "no answer"
        path = self._store.path / "pushes" / f"{self.backend.destination}.sqlite"
        return self._held.enter_context(closing(Ledger(path)))

    def _explain(self, error: Exception) -> str:
        plain = isinstance(error, PushError | GoldspanError | sqlite3.OperationalError) or is_full(error)
        text = str(error) if plain else f"unexpected reply or fault ({error!r})"
        return " ".join(redact(text).split())[:400].encode(errors="replace").decode()


def side_by_side(attempts: list[tuple[Attempt[R], float]]) -> None:
    """Run each attempt under its deadline. It returns when all have ended or been abandoned."""
    try:
        for attempt, deadline in attempts:
            attempt.start(deadline)
        while [attempt for attempt, _ in attempts if attempt.going()]:
            pass
    finally:
        for attempt, _ in attempts:
            attempt.stop()
        for attempt, _ in attempts:
            attempt.release(_UNWIND / len(attempts))
