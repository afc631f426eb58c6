"""What answers the questions: the built-in agent, or the user's function or service."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from goldspan.runner.imports import load_callable
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import Chunk, Document, Fields
from goldspan.schemas.spec import Spec
from goldspan.store import Store
from goldspan.tracing import capture


@dataclass
class Pipeline:
    """`expect` is told the inputs before the first call. Only the built-in agent can `generate` from given chunks.

    `settle` is given the trace ids after the last call, and waits for spans that another process is yet to send.
    """

    name: str
    call: Callable[[Any], Any]
    expect: Callable[[list[str | Fields]], object] = lambda inputs: None
    generate: Callable[[str | Fields, list[Chunk]], Any] | None = None
    notes: list[str] = field(default_factory=list)
    settle: Callable[[Store, list[str]], None] = lambda store, trace_ids: None

    @property
    def is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.call) or inspect.iscoroutinefunction(type(self.call).__call__)


def from_function(function: Callable[[Any], Any]) -> Pipeline:
    name = getattr(function, "__name__", type(function).__name__)
    try:
        inspect.signature(function).bind("input")
    except TypeError as error:
        raise BadInput(f"The pipeline {name} must take the input as its one argument: {error}.") from None
    except ValueError:
        pass  # Some built-in callables have no signature.
    capture.before_import()
    capture.before_calls()
    return Pipeline(name, function)


def load_pipeline(
    spec: Spec,
    documents: Sequence[Document],
    cache: Path,
    *,
    share_questions: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Pipeline:
    """Import the spec's pipeline, or build the agent's index."""
    if spec.pipeline and "://" in spec.pipeline:
        from goldspan.runner.service import Service

        service = Service(spec.pipeline, spec.service)
        return Pipeline(service.name, service.answer, settle=service.settle)
    if spec.pipeline:
        capture.before_import()
        return from_function(load_callable(spec.pipeline, spec.root))
    if not documents:
        raise BadInput("Nothing can answer these golds. Give --corpus for the built-in agent, --pipeline or --outputs.")
    from goldspan.rag import Agent

    agent = Agent(spec, list(documents), cache=cache, share_questions=share_questions, progress=progress)
    return Pipeline("rag-agent", agent.answer, agent.expect, agent.generate, agent.notes)
