"""Tells refusals, courtesies and error messages from what an answer asserts, with no model and no language setting."""

from goldspan.metrics.phrases.errors import is_error_message
from goldspan.metrics.phrases.reading import Reading, read_sentence, refuses

__all__ = ["Reading", "is_error_message", "read_sentence", "refuses"]
