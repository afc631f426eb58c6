"""What each sentence of an answer claims, without its numbering, citations and framing."""

import re
from functools import cache

from goldspan.metrics.abstention import declines
from goldspan.metrics.passage import DIGIT, plain_words
from goldspan.text import sentence_spans, stems, terms

_LABEL = r"(?:passage|source|document|doc|chunk|context|excerpt|snippet|reference|quelle|dokument|abschnitt)s?"
_FLAGS = re.VERBOSE | re.IGNORECASE
_OPENING = re.compile(
    rf"""[\s>*\#•+-]*\(?(?:\d{{1,2}}|[a-z])[.)](?=\s+\S|\*)  # numbering
    | \W*{_LABEL}:\ *\S+(?:,\ \S+)*$
    | (?:sure\W+)?here(?:\ is|'s|\ are)\ .{{0,60}}\d+\ (?:words|sentences)[^:]{{0,20}}:
    | (?:根据[^，,]{{0,12}}[，,])?答案[是为]? | 根据[^，,]{{0,12}}[，,]""",
    _FLAGS,
)
_BRACKETED = re.compile(
    rf"""(?=[\[(【¹²³⁴-⁹])(?:
      \[(?:[\^\#]?\d{{1,3}}\^?(?:\ ?[-,–;]\ ?\d{{1,3}})*  # [1], [2, 3]
         | {_LABEL}[ :_\#-]*[^\]]{{0,80}} | [^\]\s]{{0,200}}[./\#_][^\]\s]+)\]  # [Source 1], [traces.md]
    | (?<=\])\([^)\s]*\)  # a link's address
    | (?<=\ )\(\d\)(?=[ .,]|$) | \({_LABEL}:[^)]{{0,120}}\) | \([^()\s]+\.(?:md|txt|pdf|html?|rst)\)
    | 【[^】]{{0,40}}】 | (?<=[a-z]{{3}}[.,])[¹²³⁴-⁹]+
    )""",
    _FLAGS,
)
_NUMBERED_SOURCE = re.compile(
    rf"\b(?:{_LABEL}|steps?)\ ?(?:\#|id\ )?\d{{1,2}}\b(?:(?:,\ |,?\ and\ |\ &\ |-)\d{{1,2}}\b)*", _FLAGS
)
# Words with which an answer talks about itself and its sources, and that no context need hold.
_FRAMING = """
according based given provided passage context document text source information article summary summarize question
answer mention state say said describe explain note suggest indicate discuss highlight report refer
following follow step include example instance additionally furthermore moreover however therefore thus hence overall
finally lastly next alternatively meanwhile specifically conclusion sure certainly yes yeah yep oh
okay ok please hope help let
know thank various several different way use may like well within year one first second third
laut gemäß kontext antwort ja nein jahr beträgt liegt befindet
según contexto respuesta sí selon contexte réponse oui
"""
# A pair of characters that holds one of these straddles two words.
_PARTICLES = frozenset("的是在了和有于为被由也都约它其のはがをにでとも")


@cache
def framing(language: str) -> frozenset[str]:
    return frozenset(terms(_FRAMING, language))


def _claimed(sentence: str) -> str:
    text = _BRACKETED.sub(" ", sentence[opening.end() :] if (opening := _OPENING.match(sentence)) else sentence)
    return (_NUMBERED_SOURCE.sub(" ", text) if DIGIT.search(text) else text).strip()


class Claim:
    """`sentence` is as the answer has it, `text` is what it claims, and `terms` leaves out the framing words."""

    __slots__ = ("sentence", "terms", "text", "words")

    def __init__(self, sentence: str, language: str) -> None:
        self.sentence = sentence
        self.text = _claimed(sentence)
        stem, free = stems(language), framing(language)
        self.words = plain_words(self.text, stem)
        if not self.text.isascii() and not _PARTICLES.isdisjoint(self.text):
            self.words = [word for word in self.words if _PARTICLES.isdisjoint(word)]
        self.terms = [term for term in map(stem.__getitem__, self.words) if term and term not in free]


def claims(answer: str, language: str) -> list[Claim]:
    sentences = (answer[start:end] for start, end in sentence_spans(answer))
    return [Claim(sentence, language) for sentence in sentences if not declines(sentence)]
