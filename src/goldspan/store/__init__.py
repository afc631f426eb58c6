"""The local record: datasets, runs, results, scores and spans, as files that any number of processes share."""

from goldspan.store.layout import Store

__all__ = ["Store"]
