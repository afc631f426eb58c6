"""Which scores a run asks for, and which of them apply to a gold."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from goldspan.metrics.custom import UserScorer
from goldspan.schemas.errors import BadInput
from goldspan.schemas.records import HEADLINE_SCORES, Gold
from goldspan.schemas.spec import Spec

Scorers = Sequence[str | Callable[..., Any]]

OVERLAP = ("f1", "precision", "recall", "exact_match")
_PLAIN = (*HEADLINE_SCORES, "correct", "exact_match", "mrr", "map")
_AT_K = ("recall", "precision", "ndcg")
_CUT = re.compile(rf"({'|'.join(_AT_K)})@(k|[1-9]\d{{0,8}})")
_CUSTOMARY_CUT = 10


def _at(cuts: Sequence[int]) -> list[str]:
    return [f"{family}@{k}" for k in cuts for family in _AT_K]


class Selection:
    """`names` are the built-in scores, in the order shown. `cuts` are the values of k that they or the user name."""

    def __init__(self, spec: Spec, scorers: Scorers | None) -> None:
        top_k = spec.retrieval.top_k
        cuts = sorted(set(spec.score.k or ([top_k, _CUSTOMARY_CUT] if top_k >= _CUSTOMARY_CUT else [top_k])))
        use = spec.score.use if scorers is None else scorers
        self.names: list[str] = []
        self.users: list[UserScorer] = []
        if use is None:
            self.names = [*_PLAIN, *_at(cuts)]
        elif not use:
            raise BadInput("score.use is empty. Name at least one score, or leave it out to get all that apply.")
        for scorer in use or ():
            if isinstance(scorer, str) and ":" not in scorer:
                self.names += _built_in(scorer, cuts)
            else:
                self.users.append(UserScorer(scorer, spec.root))
        everything = [*self.names, *(user.name for user in self.users)]
        if twice := next((name for name in everything if everything.count(name) > 1), None):
            raise BadInput(f"score.use: two scores are named {twice!r}. Drop one, or rename its function.")

        self.cuts = sorted({int(name.partition("@")[2]) for name in self.names if "@" in name})
        self.chosen_cuts = [k for k in self.cuts if spec.score.k or k not in cuts]
        # How deep someone else's retriever goes is unknown, and results on qrels are quoted at 10.
        open_ended = use is None and not spec.score.k and not spec.builtin and _CUSTOMARY_CUT not in cuts
        self._document_cuts = [*self.cuts, _CUSTOMARY_CUT] if open_ended else self.cuts
        self.names += _at(self._document_cuts[len(self.cuts) :])
        self.ranks = any(name in ("top1", "mrr", "map") or "@" in name for name in self.names)

    def check_names(self, key: str, names: Iterable[str]) -> None:
        """Refuse a setting that names a score which no run could have."""
        for name in set(names).difference(user.name for user in self.users):
            _built_in(name, self.cuts, key)

    def cuts_for(self, gold: Gold) -> list[int]:
        return self.cuts if any(piece.quote for piece in gold.evidence) else self._document_cuts

    def about_answer(self, gold: Gold) -> list[str]:
        """The higher-is-better scores that a gold gives to an answer."""
        if not gold.answerable or gold.answers:
            return [name for name in (*OVERLAP, "correct") if name in self.names]
        if isinstance(gold.expected, dict):
            return [name for name in (*OVERLAP, "correct", "top1") if name in self.names]
        return []

    def about_retrieval(self, gold: Gold) -> list[str]:
        """The scores that a gold gives to what was retrieved."""
        if not gold.evidence:
            return []
        taken = self.about_answer(gold)
        return [n for n in ("top1", "mrr", "map", *_at(self.cuts_for(gold))) if n in self.names and n not in taken]


def _built_in(name: str, cuts: Sequence[int], key: str = "score.use") -> list[str]:
    if name in _PLAIN:
        return [name]
    if cut := _CUT.fullmatch(name):
        return [f"{cut[1]}@{k}" for k in cuts] if cut[2] == "k" else [name]
    known = [*_PLAIN, *(f"{family}@k" for family in _AT_K)]
    near = get_close_matches(name.lower(), [*known, *_at([*cuts, _CUSTOMARY_CUT])], n=1, cutoff=0.5)
    hint = f"Did you mean {near[0]!r}? " if near else ""
    raise BadInput(f"{key}: no score is named {name!r}. {hint}Use {', '.join(known)}, or module:function.")
