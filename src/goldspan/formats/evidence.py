"""Where evidence stands in the corpus, and which of it is no longer there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from goldspan.formats.table import clip, count, some
from goldspan.schemas.records import Document, Evidence, Gold, GoldSet
from goldspan.text import DocNames, bare


def locate(golds: list[Gold], documents: list[Document]) -> Iterator[tuple[Gold, list[str | None]]]:
    """Each gold with the document that holds each piece of its evidence, or None for a piece that is missing."""
    texts = {document.name: document.text for document in documents}
    known = DocNames(frozenset(texts))
    folded = cache(lambda name: bare(texts[name]))
    loose = {piece.quote for gold in golds for piece in gold.evidence if piece.quote and not piece.doc}
    anchors = {quote: _anchors(bare(quote)) for quote in loose}
    holders: dict[str, dict[str, None]] = defaultdict(dict)
    if wanted := {word for words in anchors.values() for word in words}:
        for name in texts:
            for word in wanted.intersection(folded(name).split()):
                holders[word][name] = None

    @cache
    def find(doc: str | None, quote: str | None) -> str | None:
        names: Iterable[str] = texts
        if doc:
            names = known.candidates(doc)
        elif quote and anchors[quote]:
            rarest, *others = sorted((holders[word] for word in anchors[quote]), key=len)
            names = [name for name in rarest if all(name in other for other in others)]
        for name in names:
            if not quote or quote in texts[name]:
                return name
        needle = bare(quote or "")
        return next((name for name in names if needle in folded(name)), None)

    for gold in golds:
        yield gold, [find(piece.doc, piece.quote) for piece in gold.evidence]


def check_evidence(goldset: GoldSet) -> None:
    """Fill in `lost`, mend offsets that the corpus has moved from under, and note the evidence that it lacks."""
    texts = {document.name: document.text for document in goldset.documents}
    missing: list[tuple[str, Evidence]] = []
    moved = []
    for gold, found in locate(goldset.golds, goldset.documents):
        for piece, name in zip(gold.evidence, found, strict=True):
            if name is None:
                missing.append((gold.id, piece))
            elif piece.start is not None and piece.quote and not texts[name].startswith(piece.quote, piece.start):
                piece.start = nearest(texts[name], piece.quote, piece.start)
                moved.append(gold.id)
        if found and not any(found):
            goldset.lost.add(gold.id)
    if moved:
        goldset.notes.append(f"Not at its offset, and mended: {count(len(moved), 'piece')} of evidence: {some(moved)}.")
    if missing:
        examples = some([f"{id} ({clip(piece.quote or piece.doc or '', 40)!r})" for id, piece in missing], 3)
        goldset.notes.append(
            f"Missing from the corpus: {count(len(missing), 'piece')} of evidence, leaving "
            f"{count(len(goldset.lost), 'gold')} with none: {examples}. `goldspan golds check` lists them."
        )


def nearest(text: str, quote: str, start: int) -> int | None:
    """Where the quote stands, closest to where it was said to."""
    start = max(start, 0)
    places = [at for at in (text.find(quote, start), text.rfind(quote, 0, start + len(quote))) if at >= 0]
    return min(places, key=lambda at: abs(at - start), default=None)


def _anchors(quote: str) -> list[str]:
    """Words that any document holding the quote holds too: its longest, less the two that it may cut through."""
    return sorted(set(quote.split()[1:-1]), key=len)[-6:]
