"""What the sources share: patching a library, and starting a step for one of its spans."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from goldspan.schemas.spans import MODEL_CALL_TYPES
from goldspan.tracing.collecting import Trace
from goldspan.tracing.step import Step, current_parent

# Some libraries record a model call in a span that they never make current. This is the last one to have started.
_latest: ContextVar[str | None] = ContextVar("goldspan-latest", default=None)


def around(target: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a function or a method with the decorated one, which gets the original as its first argument."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(target, name)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(target, name, call)

    return replace


def taken_over(configured: Callable[[], object]) -> bool:
    """Whether a vendor's spans come to goldspan alone.

    Inside an item they always do, since the push would send them a second time. In an application they do unless
    the vendor has somewhere to send them.
    """
    owner, _ = current_parent()
    return owner is not None and (owner.surface != "live" or not configured())


def started(step: Step, scope: str) -> None:
    """Note a library's span. One from an openai instrumentor is given the step that already stands for the call."""
    assert step.owner
    if "instrumentation.openai" not in scope or "agents" in scope:
        _latest.set(step.record.span_id)
    elif (kind := step.span_type) in MODEL_CALL_TYPES:
        step.owner.automatic.add(step.record.span_id)
        step.host = find_host(step.owner, step.record.parent_id, kind)
        if step.host:
            step.owner.hosted.append(step)


def find_host(owner: Trace, parent_id: str | None, kind: str) -> Step | None:
    """The open step of this type that a model call under this parent is part of."""
    latest = owner.open.get(_latest.get())
    if latest and latest.record.parent_id == parent_id and latest.span_type == kind:
        return latest
    while step := owner.open.get(parent_id):
        if step.span_type == kind:
            return step
        parent_id = step.record.parent_id
    return None
