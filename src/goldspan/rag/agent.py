"""The built-in agent: retrieve, then generate."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from goldspan.rag.blocks import Blocks
from goldspan.rag.generators import open_generator
from goldspan.schemas.records import Chunk, Document, Fields, Output, as_text
from goldspan.schemas.spec import Spec
from goldspan.text import terms
from goldspan.tracing import current_span, span

if TYPE_CHECKING:
    from goldspan.rag.retriever import Found
    from goldspan.rag.vector_cache import Progress


class Agent:
    """Builds its index under `cache`, or reopens it. `progress(done, total)` is called while chunks are embedded.

    With `share_questions`, as in a sweep, the questions' vectors are cached too. Their spans then repeat the time
    and tokens of the first embedding, so that the runs stay comparable.
    """

    def __init__(
        self,
        spec: Spec,
        documents: Sequence[Document],
        *,
        cache: Path,
        share_questions: bool = False,
        progress: "Progress | None" = None,
    ) -> None:
        from goldspan.rag.retriever import Retriever

        # An unknown language is refused here, and not after the corpus has been embedded.
        terms("", spec.retrieval.language)
        self._top_k = spec.retrieval.top_k
        self._generate = open_generator(spec)
        retriever = Retriever(spec, documents, cache, share_questions, progress)
        self._embedder, self._blocks = retriever.embedder, Blocks(retriever.search, spec.run.timeout)
        self.notes = retriever.notes

    def expect(self, questions: Iterable[str | Fields]) -> None:
        """Name the inputs that are about to be asked, in order, so that they are searched in blocks."""
        self._blocks.expect(map(as_text, questions))

    async def answer(self, question: str | Fields) -> Output:
        """Call this inside the item's root span."""
        text = as_text(question)
        found = await self._blocks.get(text)
        retrieved, deeper = found.chunks[: self._top_k], found.chunks[self._top_k :]
        self._record_search(text, found, retrieved)
        return Output(answer=await self._generate(text, retrieved), retrieved=retrieved, deeper=deeper)

    async def generate(self, question: str | Fields, chunks: Sequence[Chunk]) -> str:
        """The generation step alone. An empty answer abstains."""
        return await self._generate(as_text(question), chunks)

    def _record_search(self, question: str, found: "Found", retrieved: list[Chunk]) -> None:
        """The item's trace starts over: its part of the block's time takes the place of its wait for the block."""
        embedding, now = found.embedding, time.time_ns()
        start = now - found.search_ns - (embedding.ns if embedding else 0)
        current_span().start_ns = start
        with span("search_docs", type="retrieval", input=question, start_ns=start) as search:
            if embedding and self._embedder:
                with span("embed_question", type="embedding", input=question, start_ns=start) as step:
                    cost = 0.0 if self._embedder.free else None
                    step.set_usage(model=self._embedder.name, input_tokens=embedding.tokens, cost_usd=cost)
                    step.end(start + embedding.ns)
            search.set_output(retrieved)
