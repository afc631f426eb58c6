"""Bringing spans from the user's own instrumentation under the item that caused them.

A library is patched only once something has imported it. Outside a trace its spans are left alone.
"""

import logging
import os
import sys
import threading
from functools import partial
from importlib import import_module
from typing import Any

_SOURCES = {
    "threading": "threads:attach",
    "concurrent.futures.thread": "threads:attach_executor",
    "multiprocessing.pool": "threads:attach_pool",
    "opentelemetry.trace": "otel_api:attach",
    "opentelemetry.sdk.trace": "otel_sdk:attach",
    "openai": "openai_client:attach",
    "langfuse": "langfuse_sdk:attach",
    "mlflow": "mlflow_sdk:attach",
    "opik": "opik_sdk:attach",
}
_NO_ANALYTICS = {"OPIK_SENTRY_ENABLE": "false", "OPIK_ANALYTICS_ENABLE": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}

_first = threading.Lock()


def install() -> None:
    """Watch for the libraries, once in a process. The patches stay, since a call's threads can outlive it."""
    if _first.acquire(blocking=False):
        from wrapt import register_post_import_hook  # type: ignore[import-untyped, unused-ignore]

        for module, source in _SOURCES.items():
            register_post_import_hook(partial(_attach, source), module)


def before_import() -> None:
    """Call this before importing a pipeline: the vendors' SDKs read these switches as they load."""
    for name, value in _NO_ANALYTICS.items():
        os.environ.setdefault(name, value)


def before_calls() -> None:
    """Load now what the user's first call would otherwise load inside its spans."""
    install()
    if source := sys.modules.get("goldspan.tracing.sources.openai_client"):
        source.wrappers()


def _attach(source: str, library: Any) -> None:
    module, _, function = source.partition(":")
    try:
        getattr(import_module(f"goldspan.tracing.sources.{module}"), function)()
    except Exception as error:
        # Another version of the library must not stop the user's import.
        logging.getLogger("goldspan").warning("Spans of %s are not captured: %r", library.__name__, error)
