"""Where evidence stands in the corpus, and which of it is no longer there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from goldspan.formats.sources import Sources
from goldspan.formats.table import clip, count, some
from goldspan.schemas.records import Document, Evidence, Gold, GoldSet
from goldspan.text import fold


def locate(golds: list[Gold], documents: list[Document]) -> Iterator[tuple[Gold, list[str | None]]]:
    """Each gold with the document that holds each piece of its evidence, or None for a piece that is missing."""
    texts = {document.name: document.text for document in documents}
    sources = Sources(texts)
    folded = cache(lambda name: fold(texts[name]))
    loose = {piece.quote for gold in golds for piece in gold.evidence if piece.quote and not piece.doc}
    anchors = {quote: _anchors(fold(quote)) for quote in loose}
    holders: dict[str, dict[str, None]] = defaultdict(dict)
    if wanted := {word for words in anchors.values() for word in words}:
        for name in texts:
            for word in wanted.intersection(folded(name).split()):
                holders[word][name] = None

    @cache
    def find(doc: str | None, quote: str | None) -> str | None:
        names: Iterable[str] = texts
        if doc:
            names = sources.matching(doc)
        elif quote and anchors[quote]:
            rarest, *others = sorted((holders[word] for word in anchors[quote]), key=len)
            names = [name for name in rarest if all(name in other for other in others)]
        for name in names:
            if not quote or quote in texts[name]:
                return name
        needle = fold(quote or "")
        return next((name for name in names if needle in folded(name)), None)

    for gold in golds:
        yield gold, [find(piece.doc, piece.quote) for piece in gold.evidence]


def check_evidence(goldset: GoldSet) -> None:
    """Fill in `lost`, and note the evidence that the corpus lacks."""
    missing: list[tuple[str, Evidence]] = []
    for gold, found in locate(goldset.golds, goldset.documents):
        if None in found:
            missing += [(gold.id, piece) for piece, name in zip(gold.evidence, found, strict=True) if name is None]
            if not any(found):
                goldset.lost.add(gold.id)
    if missing:
        examples = some([f"{id} ({clip(piece.quote or piece.doc or '', 40)!r})" for id, piece in missing], 3)
        goldset.notes.append(
            f"Missing from the corpus: {count(len(missing), 'piece')} of evidence, leaving "
            f"{count(len(goldset.lost), 'gold')} with none: {examples}. `goldspan golds check` lists them."
        )


def _anchors(quote: str) -> list[str]:
    """Words that any document holding the quote holds too: its longest, less the two that it may cut through."""
    return sorted(set(quote.split()[1:-1]), key=len)[-6:]
