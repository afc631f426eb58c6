"""Which sentences of an answer the context does not support."""

from goldspan.text import sentence_spans, terms


def unsupported_sentences(answer: str, context: list[str], question: str, language: str) -> list[str]:
    known = {term for text in context for term in terms(text, language)}
    sentences = [answer[start:end] for start, end in sentence_spans(answer)]
    return [s for s in sentences if 2 * len(set(terms(s, language)) - known) > len(terms(s, language))]
