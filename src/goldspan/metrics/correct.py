"""Would a person accept the answer?"""

from goldspan.text import terms


def is_correct(answer: str, expected: list[str], question: str, language: str) -> bool:
    given = set(terms(answer, language))
    return any(given.issuperset(terms(text, language)) for text in expected)
