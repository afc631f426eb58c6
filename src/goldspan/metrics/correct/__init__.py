"""Would a person accept the answer? It must hold what the expected text adds to the question, and not deny it."""

import re

from goldspan.metrics.abstention import abstains
from goldspan.metrics.correct.content import holds
from goldspan.metrics.correct.statement import Statement
from goldspan.metrics.passage import NEGATIONS
from goldspan.text import fold, words

__all__ = ["is_correct"]

_CLAUSE = re.compile(r"[;:!?()，。；\n]|[.,](?!\d)| - |\b(?:but|and|which|who|while|because|although|sondern|aber)\b")
_DENIAL = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bno longer|\bnicht|\bkeine?n?|\bpas)\b(?! only| just| until| nur)"
    r"|不是|并非|没有|不在"
)
_DENIED_NEXT = re.compile(r"(?:\bnot|n't|\bnever|\bnicht|不是) ?(?:the |an? )?$")
_ASIDE = re.compile(r"\b(?:rather than|instead of|other than)\b")
_QUOTED = re.compile(r'"[^"]*"')
_POLAR = re.compile(
    r"\W*(?:(yes|true|correct|ja|oui|si|是的?)|no|false|incorrect|nein|non|不是|否)(?:$|[,!，。]|\.(?! ?\d))"
)


def is_correct(answer: str, expected: list[str], question: str, language: str) -> bool:
    if fold(answer).rstrip(".") in (fold(text).rstrip(".") for text in expected if text.strip()):
        return True
    if abstains(answer):
        return False
    given, asked = Statement.of_answer(answer, question, language), Statement(question, language)
    # Of "Paris or Rome?", one word is an answer. The whole question is not.
    repeats = not any(map(given.stem.__getitem__, given.word_set - asked.word_set))
    echoes = repeats and len(given.term_set) >= 0.8 * len(asked.term_set) and len(given.words) > len(asked.words) / 2
    for text in expected:
        gold = Statement(text, language)
        if polar := _POLAR.match(gold.folded):
            if _says_yes(given, asked) == bool(polar[1]):
                return True
        elif not echoes and holds(given, gold, asked) and not _denies(given, gold, asked):
            return True
    return False


def _says_yes(given: Statement, asked: Statement) -> bool | None:
    """Without a yes or a no, an answer says yes by stating what was asked, and no by denying it."""
    if polar := _POLAR.match(given.folded) or re.match(r"(?:(yes)|no)\b", given.folded):
        return bool(polar[1])
    if given.words == asked.words or given.folded.endswith("?"):
        return None
    if last := re.search(r"\banswer(?: is|:) (?:(yes)|no)\b", given.folded):
        return bool(last[1])
    if not NEGATIONS.isdisjoint(words(re.split(r"[.;] ", given.folded)[0])):
        return False
    return True if len(given.term_set & asked.term_set) >= 0.75 * len(asked.term_set) or not given.terms else None


def _denies(given: Statement, gold: Statement, asked: Statement) -> bool:
    """Whether each clause that has the expected text negates it, or none does where the expected text is negative."""
    if _DENIAL.search(gold.folded):
        return not gold.text.istitle() and NEGATIONS.isdisjoint(given.word_set) and not _DENIAL.search(given.folded)
    if not (_DENIAL.search(given.folded) or _ASIDE.search(given.folded)):
        return False
    # Asked what something is not, an answer may say what it is not.
    if _DENIAL.search(asked.folded) and not given.term_set.isdisjoint(asked.term_set):
        return False
    *leads, _ = given.folded.split(gold.folded or "\n")
    if leads and all(_DENIED_NEXT.search(lead) for lead in leads):
        return True
    wanted = (gold.term_set - asked.term_set) or gold.term_set
    # A negation inside a quoted title denies nothing.
    unquoted = _QUOTED.sub(lambda title: _DENIAL.sub("", title[0]), given.folded)
    verdicts = []
    for clause in _CLAUSE.split(unquoted):
        head = _ASIDE.split(clause)[0]
        for part, denied in ((head, bool(_DENIAL.search(head))), (clause[len(head) :], True)):
            piece = Statement(part, given.language)
            if not wanted.isdisjoint(piece.term_set) or not gold.values.isdisjoint(piece.values):
                verdicts.append(denied)
    return bool(verdicts) and all(verdicts)
