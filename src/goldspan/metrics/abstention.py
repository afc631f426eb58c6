"""Answers that decline to answer."""

import re

from goldspan.schemas.records import Fields
from goldspan.text import fold, sentence_spans

_SOURCE = r"(?:context|passages?|documents?|documentation|texts?|sources?|excerpts?|information|knowledge base)"
_OURS = r"(?:(?:provided|given|retrieved|supplied|available|above)\ )"
_TOLD = r"(?:provided|given|mentioned|specified|stated|found|available|included|covered|addressed|present)"
_DECLINES = re.compile(
    rf"""\b(?:
      (?:i|we)\ (?:\w+ly\ )?(?:do\ not|don't|dont)\ (?:\w+ly\ )?
        (?:know|have\ (?:\w+\ ){{0,3}}(?:information|answer|context|details|data|knowledge))
    | (?:i\ am|i'm)\ (?:not\ sure|not\ certain|unsure) | i\ have\ no\ (?:idea|information|answer)
    | (?:^|i\ |i'm\ |i\ am\ |we\ |[,.]\ )(?:can\ ?not|can't|could\ not|couldn't|did\ not|didn't|(?:was\ )?unable\ to
        |(?:was\ )?not\ able\ to|wasn't\ able\ to)\ (?:\w+ly\ )?(?:answer|find|determine|tell|say|provide|help|locate)
    | (?:can\ ?not|can't)\ be\ answered | (?:is|'s)\ (?:not\ possible|impossible)\ to\ (?:answer|determine|say|tell)
    | (?:^|(?:answer|it|this|that)\ )(?:can\ ?not|can't|could\ not)\ be\ (?:determined|found)
    | (?:^|the\ |these\ |this\ |{_OURS}){_SOURCE}\ (?:\w+\ ){{0,2}}(?:do|does|did)(?:\ not|n't)\ (?:\w+ly\ )?
        (?:say|contain|mention|provide|specify|state|include|give|cover|answer|address|have|offer|discuss)
    | none\ of\ the\ (?:\w+\ )?{_SOURCE}
    | (?:not|n't)\ (?:\w+ly\ )?(?:{_TOLD}\ )?(?:in|by|within)\ (?:the|these|this)\ {_OURS}?{_SOURCE}
    | (?:information|answer)\ (?:is|was)(?:\ not|n't)\ {_TOLD}
    | (?:^|there\ is\ |there's\ |there\ )(?:no|not\ enough|isn't\ enough|insufficient)\ (?:\w+\ )?
        (?:information|mention|context)
    | no\ (?:relevant\ )?(?:answer|documents?|results?)\ (?:\w+\ )?(?:found|available)
    | ich\ weiss\ (?:es\ |das\ )?(?:leider\ )?nicht | weiss\ ich\ (?:leider\ )?nicht | nicht\ beantworte[nt]
    | keine\ (?:informationen|angaben?)
    | je\ ne\ (?:le\ )?sais\ pas | no\ lo\ sé | no\ sé | non\ lo\ so | não\ sei | ik\ weet\ het\ niet | не\ знаю
    )\b
    | 不知道 | 无法回答 | 無法回答 | 无法确定 | 没有相关信息 | わかりません | 分かりません | 모르겠""",
    re.VERBOSE,
)
# Most answers hold none of these, and are spared the long pattern.
_CUE = re.compile(
    r"n(?:ot?\b|one\b|on lo|'t|icht|iet|ão)|dont|unable|unsure|insuff|imposs|kein|sais pas|[не不无無没ま모]"
)
_WHOLE = re.compile(
    r"\W*(?:n/a|idk|no[ _-]?answer|unanswerable|not (?:answerable|found|stated|specified|mentioned|available|sure)"
    r"|(?:don't|do not) know|keine antwort)\W*"
)
_CARRIES_ON = re.compile(
    r"(?:\bbut|\bhowever|\balthough|\bthough|\baber|\bmais|\bpero|\bmaybe|\bprobably|\bperhaps|但是?|;)[ ,]*"
)
_CLAUSE = re.compile(r"[,.;:，]|\b(?:but|although|though|and)\b")
_PREAMBLE = re.compile(
    r"\W*(?:$|based (?:\w+ )?on|according to|as an? |given |from the|after |however|therefore|so\b"
    r"|hmm|answer|leider|根据)"
)
_COURTESY = re.compile(
    r"\W*(?:(?:i'm |i am )?(?:so |very )?sorry|i apologi[sz]e|unfortunately|please|(?:could|can) you|if you|let me know"
    r"|you (?:may|might|could|can) (?:want to |wish to )?(?:try|check|consult|ask|contact|refer)|feel free|try "
    rf"|(?:it|they|the {_OURS}?{_SOURCE}(?: \w+)?) (?:only |mainly )?(?:mention|discuss|cover|describe|talk|focus)"
    r"(?!\w* that)|is there anything|抱歉|对不起)"
)
_LONGEST_REFUSAL = 500
_TITLE = re.compile(r"[\"“][^\"”]*[\"”] ?\w|\w ?[\"“]|\b(?:Don['’]t|Not|Can['’]t) (?:Know|Help|Tell|Say|Find|Sure) \w")


def declines(sentence: str) -> bool:
    """Whether a sentence only says that the answer is not known."""
    folded = fold(sentence)
    if not _CUE.search(folded) or not (found := _DECLINES.search(folded)):
        return False
    # A song called "I Don't Know Why" is an answer, and so is "I'm not sure, but it was 1901".
    if (title := _TITLE.search(sentence)) and title.start() <= found.end() - 2:
        return False
    if not all(
        _PREAMBLE.match(part) or _COURTESY.match(part) for part in _CLAUSE.split(folded[: found.start() + 1])[:-1]
    ):
        return False
    more = _CARRIES_ON.search(folded, found.end())
    return not more or bool(_COURTESY.match(folded, more.end()))


def abstains(answer: str | Fields) -> bool:
    """Whether an answer is empty, or says no more than that it does not know."""
    if not isinstance(answer, str):
        return all(value in (None, "", [], {}) for value in answer.values())
    if len(answer.strip()) > _LONGEST_REFUSAL:
        return False
    folded = fold(answer)
    if not folded or _WHOLE.fullmatch(folded):
        return True
    if not _CUE.search(folded):
        return False
    declined = False
    for start, end in sentence_spans(answer):
        if declines(answer[start:end]):
            declined = True
        elif not _COURTESY.match(fold(answer[start:end])):
            return False
    return declined
