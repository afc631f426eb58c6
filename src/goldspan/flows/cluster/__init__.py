"""run-experiment and score, sharded over Dask."""

from goldspan.flows.cluster.connection import on_dask

__all__ = ["on_dask"]
