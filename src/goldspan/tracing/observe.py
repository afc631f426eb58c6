"""The decorator that records each call of a function as a span."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from goldspan.schemas.spans import SpanType
from goldspan.tracing.step import Step, check_type, current_parent

F = TypeVar("F", bound=Callable[..., Any])


def observe(*, type: SpanType = "chain", name: str | None = None) -> Callable[[F], F]:
    """Record the function's input, output and exceptions as a span of this type."""
    check_type(type)

    def decorate(function: F) -> F:
        label = name or function.__name__

        def start(args: tuple[Any, ...]) -> Step:
            step = Step(*current_parent(), label, type)
            step.set_input(args[0] if len(args) == 1 else args)
            return step

        def call(*args: Any, **kwargs: Any) -> Any:
            with start(args) as step:
                step.set_output(value := function(*args, **kwargs))
                return value

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            with start(args) as step:
                step.set_output(value := await function(*args, **kwargs))
                return value

        return cast(F, functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call))

    return decorate
