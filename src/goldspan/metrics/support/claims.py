"""What each sentence of an answer claims, without its numbering, citations and framing."""

import re
from functools import cache

from goldspan.metrics.abstention import declines
from goldspan.metrics.passage import plain_words
from goldspan.text import sentence_spans, stems, terms

_LABEL = r"(?:passage|source|document|doc|chunk|context|excerpt|snippet|reference|quelle|dokument|abschnitt)s?"
_NOT_A_CLAIM = re.compile(
    rf"""^[\s>*#•+-]*(?:\(?(?:\d{{1,2}}|[a-z])[.)](?=\s+\S|\*)|step\ \d+\b)
    | \[(?:[\^#]?\d{{1,3}}\^?(?:\ ?[-,–;]\ ?\d{{1,3}})*|{_LABEL}[ :_#-]*[^\]]{{0,80}}|[^\]\s]*[./#_][^\]\s]+)\](?:\([^)\s]*\))?
    | ^根据[^，,]{{0,12}}[，,] | 【[^】]{{0,40}}】 | (?<=\])\([^)\s]*\) | (?<=\ )\(\d\)(?=[ .,]|$) | (?<=[a-z]{{3}}[.,])[¹²³⁴-⁹]+
    | \({_LABEL}:[^)]{{0,120}}\) | ^\W*{_LABEL}:\ *\S+(?:,\ \S+)*$ | \([^()\s]+\.(?:md|txt|pdf|html?|rst)\)
    | ^(?:sure\W+)?here(?:\ is|'s|\ are)\ .{{0,60}}\d+\ (?:words|sentences)[^:]{{0,20}}:
    | \b(?:{_LABEL}|steps?)\ ?(?:\#|id\ )?\d{{1,2}}\b(?:(?:,\ |,?\ and\ |\ &\ |-)\d{{1,2}}\b)*""",
    re.VERBOSE | re.IGNORECASE,
)
# Words with which an answer talks about itself and its sources, and that no context need hold.
_FRAMING = """
according based given provided passage context document text source information article summary summarize question
answer mention state say said describe explain note suggest indicate discuss highlight report refer
following follow step include example instance additionally furthermore moreover however therefore thus hence overall
finally lastly next alternatively meanwhile specifically conclusion sure certainly yes yeah yep oh okay ok please hope help let
know thank various several different way use may like well within year one first second third
laut gemäß kontext antwort ja nein jahr beträgt liegt befindet según contexto respuesta sí selon contexte réponse oui
"""
# A pair of characters that holds one of these straddles two words.
_PARTICLES = frozenset("的是在了和有于为被由也都约它其のはがをにでとも")


@cache
def framing(language: str) -> frozenset[str]:
    return frozenset(terms(_FRAMING, language))


class Claim:
    """`sentence` is as the answer has it, `text` is what it claims, and `terms` leaves out the framing words."""

    __slots__ = ("sentence", "terms", "text", "words")

    def __init__(self, sentence: str, language: str) -> None:
        self.sentence = sentence
        self.text = _NOT_A_CLAIM.sub(" ", sentence).strip()
        stem, free = stems(language), framing(language)
        self.words = plain_words(self.text, stem)
        if not self.text.isascii():
            self.words = [word for word in self.words if _PARTICLES.isdisjoint(word)]
        self.terms = [term for term in map(stem.__getitem__, self.words) if term and term not in free]


def claims(answer: str, language: str) -> list[Claim]:
    sentences = (answer[start:end] for start, end in sentence_spans(answer))
    return [Claim(sentence, language) for sentence in sentences if not declines(sentence)]
