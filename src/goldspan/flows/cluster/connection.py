"""Reaching the cluster that the spec names, or starting a local one."""

import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from goldspan.flows.cluster.executor import DaskExecutor
from goldspan.schemas.errors import BadInput
from goldspan.schemas.secrets import describe
from goldspan.schemas.spec.run import RunSettings

_CONNECT_SECONDS = 15
_ANY_LOOPBACK_PORT = "127.0.0.1:0"
_CONFIG = {
    # A pipeline may start processes of its own.
    "distributed.worker.daemon": False,
    # Each worker is sent the corpus once, on purpose.
    "distributed.admin.large-graph-warning-threshold": "1TB",
}


@contextmanager
def on_dask(settings: RunSettings) -> Iterator[DaskExecutor]:
    if settings.cluster and settings.workers:
        raise BadInput("Set run.cluster or run.workers, not both.")
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise BadInput('Each worker imports your script. Put the call of evaluate under `if __name__ == "__main__":`.')
    try:
        import dask.config
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError as error:
        raise BadInput(
            f"run.{'cluster' if settings.cluster else 'workers'} needs Dask ({error}). "
            "Install it, or the extra goldspan[dask]: pip install prefect-dask."
        ) from None
    runner = DaskTaskRunner(**_options(settings), client_kwargs={"timeout": _CONNECT_SECONDS})
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_CONFIG))
        stack.enter_context(_silenced("distributed", "distributed.client", "prefect.task_runner", "prefect_dask"))
        stack.enter_context(runner)
        try:
            client = runner.client
        except Exception as error:
            what = f"reach the Dask scheduler at {settings.cluster}" if settings.cluster else "start the local workers"
            raise BadInput(f"Cannot {what}: {describe(error)}") from None
        yield DaskExecutor(client)


def _options(settings: RunSettings) -> dict[str, Any]:
    if settings.cluster:
        return {"address": settings.cluster}
    local = {
        "n_workers": settings.workers,
        "threads_per_worker": 1,
        # Dask would divide the memory evenly, and kill a worker whose model needs more than its part.
        "memory_limit": None,
        "host": "127.0.0.1",
        "dashboard_address": _ANY_LOOPBACK_PORT,
        "worker_dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
        # Ctrl-C reaches the whole process group, and each worker would print a traceback.
        "preload": ["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
        "silence_logs": logging.CRITICAL,
    }
    return {"cluster_kwargs": local}


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """What goes wrong on the cluster is reported in a line, where these would log a traceback."""
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
