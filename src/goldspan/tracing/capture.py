"""Bringing spans from the user's own instrumentation under the item that caused them."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def capturing() -> Iterator[None]:
    """Carry the current item into the user's threads while the pipeline is being called."""
    from opentelemetry.instrumentation.threading import ThreadingInstrumentor

    threads = ThreadingInstrumentor()
    if not threads.is_instrumented_by_opentelemetry:
        threads.instrument()
    yield
