"""Words and sentences, for retrieval, the scores and the readers alike."""

from goldspan.text.sentences import sentence_spans
from goldspan.text.words import fold, terms

__all__ = ["fold", "sentence_spans", "terms"]
