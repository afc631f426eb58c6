"""Scores and a cause for each result of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from goldspan.metrics.abstention import abstains
from goldspan.metrics.causes import Retrieval, blame
from goldspan.metrics.correct import is_correct
from goldspan.metrics.evidence import Matcher
from goldspan.metrics.fields import as_fields, field_marks, leaves
from goldspan.metrics.judge import Case, Judge
from goldspan.metrics.marks import Mark, Marks
from goldspan.metrics.ranking import ranking_marks
from goldspan.metrics.selection import OVERLAP, Scorers, Selection
from goldspan.metrics.squad import token_marks
from goldspan.metrics.support import unsupported_sentences
from goldspan.schemas.records import Fields, Gold, Output, Result, Score, as_text
from goldspan.schemas.runs import ScorerInfo
from goldspan.schemas.spans import Span
from goldspan.schemas.spec import Spec
from goldspan.text import DocNames, stems


@dataclass(slots=True)
class Scored:
    """`spans` are the judge's. `matched` says whether any chunk held evidence, where that was looked for."""

    scores: list[Score]
    cause: str | None = None
    spans: list[Span] = field(default_factory=list)
    matched: bool | None = None


@dataclass(slots=True)
class _Item:
    gold: Gold
    output: Output
    repeat: int
    scored: Scored
    marks: Marks = field(default_factory=dict)
    abstained: bool | None = None
    retrieval: Retrieval | None = None


class Scoring:
    """`scorers` replaces `score.use`. `lost` are the golds whose evidence is not in the corpus, `cache` is a folder
    for the judge's verdicts, and `docs` comes from `doc_names`."""

    def __init__(
        self,
        spec: Spec,
        scorers: Scorers | None = None,
        lost: frozenset[str] = frozenset(),
        cache: Path | None = None,
        docs: frozenset[str] = frozenset(),
    ) -> None:
        self.spec = spec
        self.selection = Selection(spec, scorers)
        self._lost = lost
        self._docs = DocNames(docs)
        self._language = spec.retrieval.language
        stems(self._language)  # an unknown language is refused before the run, not after it
        self._wanted = frozenset(self.selection.names)
        self._overlaps = not self._wanted.isdisjoint(OVERLAP)
        self._compares = self._overlaps or "correct" in self._wanted
        self._supports = "hallucination_rate" in self._wanted
        self._judge = Judge(spec.score.judge, spec.run, cache) if spec.score.judge else None

    @property
    def scorers(self) -> dict[str, ScorerInfo]:
        """The version and the direction of each score that may be given."""
        names = [*self.selection.names, *(user.name for user in self.selection.users)]
        return {name: ScorerInfo.unversioned(name, self.spec.score.judge) for name in names}

    def score(self, pairs: Sequence[tuple[Gold, Result]]) -> list[Scored]:
        """One entry for each pair. A failed result gets its cause here, and its zeros from `Tally.owed`."""
        batch, items = [], []
        for gold, result in pairs:
            batch.append(Scored([]))
            if result.status == "ok" and result.output is not None:
                items.append(_Item(gold, result.output, result.repeat, batch[-1]))
            else:
                batch[-1].cause = "pipeline_error"
        if self._wanted:
            self._built_in(items)
        for user in self.selection.users:
            marks = user.marks([(item.gold, item.output) for item in items], self.spec.run)
            for item, mark in zip(items, marks, strict=True):
                if mark:
                    item.scored.scores.append(Score(item.gold.id, item.repeat, user.name, *mark))
        return batch

    def _built_in(self, items: list[_Item]) -> None:
        cases: list[tuple[_Item, Case]] = []
        for item in items:
            if item.gold.evidence and item.output.retrieves:
                self._retrieval(item)
            if item.output.answer is not None:
                cases += [(item, case) for case in self._answer(item, item.output.answer)]
        if self._judge and cases:
            for (item, case), (mark, span) in zip(cases, self._judge.rule([case for _, case in cases]), strict=True):
                item.marks[case.score] = mark
                item.scored.spans += span
        for item in items:
            marks, right, support = item.marks, item.marks.get("correct"), item.marks.get("hallucination_rate")
            item.scored.scores = [
                Score(item.gold.id, item.repeat, name, *marks[name]) for name in self.selection.names if name in marks
            ]
            if right and right.value is None:
                continue
            item.scored.cause = blame(
                item.gold,
                retrieval=item.retrieval or ("not_in_corpus" if item.gold.id in self._lost else None),
                abstained=item.abstained,
                right=bool(right.value) if right else None,
                unsupported=bool(support and support.value),
            )

    def _retrieval(self, item: _Item) -> None:
        gold, output = item.gold, item.output
        matcher = Matcher(gold, self._docs)
        hits = matcher.hits(output.retrieved)
        if self.selection.ranks:
            item.marks |= ranking_marks(hits, [piece.grade for piece in matcher.pieces], self.selection.cuts_for(gold))
        if not matcher.pieces:
            return
        item.scored.matched = any(hits)
        # Unless told otherwise, a generator is taken to have read all that was retrieved.
        cuts = self.spec.score.k or (self.selection.cuts_for(gold) if output.answer is None else None)
        within = hits[: max(cuts)] if cuts else hits
        needed = set(matcher.docs)
        # An answer may need each of its documents, unless they could never fit. A search needs any one.
        enough = len(needed) if output.answer is not None and len(needed) <= max(len(within), 2) else 1

        def suffices(ranks: list[list[int]]) -> bool:
            return len({matcher.docs[piece] for pieces in ranks for piece in pieces}) >= enough

        if suffices(within):
            item.retrieval = "found"
        elif suffices(matcher.hits([*output.retrieved, *output.deeper]) if output.deeper else hits):
            item.retrieval = "below_cut"
        else:
            item.retrieval = "not_in_corpus" if gold.id in self._lost else "not_retrieved"

    def _answer(self, item: _Item, answer: str | Fields) -> list[Case]:
        """Mark the answer, and return what is left for the judge."""
        gold, output = item.gold, item.output
        wants_fields = gold.answerable and isinstance(gold.expected, dict)
        if not (self._compares or self._supports or (wants_fields and "top1" in self._wanted)):
            return []
        item.abstained = abstains(answer)
        context = [chunk.text for chunk in output.retrieved if chunk.text]
        if wants_fields or (not isinstance(answer, str) and not gold.answers):
            item.marks |= field_marks(gold, as_fields(answer), context if self._supports else None)
            if not gold.answerable:
                item.marks |= dict.fromkeys((*OVERLAP, "correct"), Mark(float(item.abstained)))
            return []

        text = answer if isinstance(answer, str) else "\n\n".join(map(str, leaves(answer)))
        question, cases = as_text(gold.input), []
        if self._compares and not gold.answerable:
            item.marks |= dict.fromkeys((*OVERLAP, "correct"), Mark(float(item.abstained)))
        elif self._compares and (expected := gold.answers):
            if self._overlaps:
                item.marks |= token_marks(text, expected)
            if self._judge and "correct" in self._wanted and not item.abstained:
                cases.append(Case("correct", question, text, expected))
            else:
                right = is_correct(text, expected, question, self._language)
                item.marks["correct"] = Mark(float(right))
        # Names without text are no context, whereas a search that found nothing supports nothing.
        if self._supports and (context or (output.retrieves and not output.retrieved)):
            if self._judge and not item.abstained:
                cases.append(Case("hallucination_rate", question, text, context))
            else:
                found = [] if item.abstained else unsupported_sentences(text, context, question, self._language)
                item.marks["hallucination_rate"] = Mark(float(bool(found)), {"unsupported": found})
        return cases
