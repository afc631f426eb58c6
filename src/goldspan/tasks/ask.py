"""Putting one input through the pipeline. It makes a trace, and no score or dataset item."""

from functools import partial

from goldspan import formats
from goldspan.runner.call import Origin, Request
from goldspan.runner.pipelines import load_pipeline
from goldspan.runner.pool import Pool
from goldspan.schemas.records import Document, Fields, Gold, Result
from goldspan.schemas.spans import Span, Surface
from goldspan.schemas.spec import Spec
from goldspan.store import Store, reading, segments


class Asker:
    """Loads the spec's pipeline once, for any number of questions."""

    def __init__(self, spec: Spec, store: Store) -> None:
        self._spec, self._store = spec, store
        self._pipeline = load_pipeline(spec, [] if spec.pipeline else _documents(spec), store.cache)

    def ask(self, input: str | Fields, surface: Surface = "ask") -> tuple[Result, list[Span]]:
        """The result, and its trace as stored."""
        results = []
        save = partial(segments.append, self._store)

        def finish(result: Result, spans: list[Span]) -> None:
            save(spans)
            results.append(result)

        Pool(self._pipeline, self._spec.run, Origin(save, surface), finish).run([Request(Gold(id="", input=input))])
        trace_ids = [results[0].trace_id or ""]
        self._pipeline.settle(self._store, trace_ids)
        return results[0], reading.spans(self._store, "trace_id = ?", trace_ids, only=[])


def _documents(spec: Spec) -> list[Document]:
    if spec.golds:
        return formats.load_golds(spec.golds, corpus=spec.corpus, columns=spec.columns).documents
    return formats.load_golds([{"input": "?"}], corpus=spec.corpus).documents
