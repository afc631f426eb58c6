"""Words and sentences, for retrieval, the scores and the readers alike."""

from goldspan.text.languages import stems
from goldspan.text.sentences import sentence_spans
from goldspan.text.words import UNSPACED, fold, terms, unaccent, words

__all__ = ["UNSPACED", "fold", "sentence_spans", "stems", "terms", "unaccent", "words"]
