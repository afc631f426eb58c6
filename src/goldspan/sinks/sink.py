"""What a backend's module provides. Whatever it leaves out, that backend lacks."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from goldspan.sinks.backends import Backend
from goldspan.sinks.ledger import Ledger
from goldspan.sinks.link import LOADING_GRACE, Link
from goldspan.sinks.payload import Experiment, Item, Trace
from goldspan.sinks.pending import TRACES

T = TypeVar("T")

_importing = threading.Lock()


@dataclass(frozen=True)
class Seen:
    """A span as a backend gives it back."""

    name: str
    id: str
    parent: str | None
    type: str
    output: Any = None
    tokens: int | None = None
    cost: float | None = None


class Sink:
    """One attempt at one push. Its methods are called in the order in which they stand here.

    Any of them can be cut short and called again by a later attempt, and must then make no duplicate.
    """

    schemes: tuple[str, ...] = ("http", "https")
    # The most that one call of `send_spans` is given. A single trace can exceed the last two.
    traces_per_batch, spans_per_batch, size_per_batch = 100, 2000, 1_500_000
    items_per_batch = 500
    experiment: Experiment | None = None

    def __init__(self, link: Link, ledger: Ledger, project: str) -> None:
        self.link, self.ledger, self.backend = link, ledger, link.backend
        self.project = link.backend.project or project

    @staticmethod
    def configure(env: Mapping[str, str]) -> Backend:
        """Read the environment, with no SDK and no network. Raises Incomplete."""
        raise NotImplementedError

    @staticmethod
    def sdk_types() -> Iterable[str] | None:
        """The span types that the backend's own SDK lists. Raises ImportError where that is not installed."""
        return None

    def open(self) -> None:
        """Make sure of the server, and of the project."""

    def open_dataset(self, name: str) -> dict[str, str] | None:
        """The digest of each live item that is a gold, by gold id; None if the backend has no datasets."""
        return None

    def put_items(self, items: list[Item]) -> None:
        """Add or replace."""

    def remove_items(self, gold_ids: list[str]) -> None:
        """Archive, or else delete."""

    def put_retired(self, items: list[Item]) -> None:
        """Golds of an outdated run that the dataset has since lost, for a backend that can hold them archived."""

    def begin(self, experiment: Experiment) -> bool:
        """Find or create the run. True means that it is new, and so holds nothing that was sent before."""
        return False

    def held(self, traces: list[Trace]) -> set[str]:
        """The ids of those spans that are there already, for a backend on which sending them again would do harm."""
        return set()

    def send_spans(self, traces: list[Trace]) -> None:
        """Each trace's unsent spans."""
        raise NotImplementedError

    def send_scores(self, traces: list[Trace]) -> None:
        """Link each trace to its item, and attach its scores."""

    def finish(self, experiment: Experiment, last_ns: int) -> str | None:
        """Attach the means, and return the run's page. `last_ns` is when its last trace began."""
        return None

    def read(self, trace: Trace) -> list[Seen] | None:
        """The trace as the backend holds it so far; None if it cannot be read back."""
        return None

    def record(self, traces: Iterable[Trace]) -> None:
        """Write how far these traces have got to the ledger."""
        scope = self.experiment.run.run_id if self.experiment else TRACES
        self.ledger.record(scope, {trace.id: trace.delivery for trace in traces})

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Load one SDK at a time: two can catch each other's imports half done."""
        self.link.progress(LOADING_GRACE)
        with _importing:
            self.link.progress(LOADING_GRACE)
            yield
        self.link.progress()


def batches(things: Iterable[T], most: int, *limits: tuple[Callable[[T], int], int]) -> Iterator[list[T]]:
    """Lists of at most `most` things, within each limit of (measure, total) unless one thing alone exceeds it."""
    batch: list[T] = []
    totals = [0] * len(limits)
    for thing in things:
        sizes = [measure(thing) for measure, _ in limits]
        totals = [total + size for total, size in zip(totals, sizes, strict=True)]
        if batch and (len(batch) == most or any(t > limit for t, (_, limit) in zip(totals, limits, strict=True))):
            yield batch
            batch, totals = [], sizes
        batch.append(thing)
    if batch:
        yield batch


def present(**fields: Any) -> dict[str, Any]:
    """The fields that have a value, for servers that refuse a null."""
    return {name: value for name, value in fields.items() if value is not None}
