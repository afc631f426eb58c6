"""BM25 over the chunks' words."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import bm25s  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from goldspan.rag.shelf import Shelved, fingerprint
from goldspan.text import terms


class LexicalIndex:
    def __init__(self, texts: Sequence[str], language: str, cache: Path) -> None:
        self._language, self._size = language, len(texts)

        def build(folder: Path) -> None:
            index = bm25s.BM25()
            with np.errstate(invalid="ignore"):  # a corpus of stop words has a mean length of 0
                index.index([terms(text, language) for text in texts], create_empty_token=False, show_progress=False)
            index.save(folder, show_progress=False)

        # A sample of the terms is in the key, so that a new stemmer or stop list makes a new index.
        sample = (" ".join(terms(text, language)) for text in texts[:20])
        key = fingerprint([bm25s.__version__, version("goldspan"), language, *sample, *texts])
        self.shelved = Shelved(cache / "bm25", key, build)
        self._index = bm25s.BM25.load(self.shelved.path, show_progress=False)

    def scores(self, question: str) -> NDArray[np.float64]:
        """A score for every chunk; 0 where it shares no word with the question."""
        ids = self._index.get_tokens_ids(terms(question, self._language))
        return np.asarray(self._index.get_scores_from_ids(ids), np.float64) if ids else np.zeros(self._size)
