"""The documents that a name stands for."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from posixpath import splitext

from goldspan.formats.names import key

_FILE = re.compile(
    r"\w+://\S+|[^\n,;|]*\.(?:md|mdx|markdown|txt|rst|pdf|html?|docx?|pptx?|xlsx?|csv|jsonl?|ya?ml|py)", re.I
)
_PLACE = re.compile(r"(?<=\w)(?:#.*|[\s,:(–-]+(?:pp?|pages?|p[aá]g(?:ina)?|s|seite|section|§)\b\.?\s*\d.*)$", re.I)


class Sources:
    """The names in a corpus; with None, there is no corpus to ask."""

    def __init__(self, names: Iterable[str] | None) -> None:
        self._known = names is not None
        self._names = set(names or ())

    def matching(self, name: str) -> list[str]:
        """The documents whose path ends with this one, or with whose path this one ends."""
        if name in self._names:
            return [name]
        suffixes = _suffixes(name)
        return self._by_suffix.get(suffixes[0]) or [suffix for suffix in suffixes if suffix in self._names][:1]

    def is_name(self, text: str) -> bool:
        return bool(_FILE.fullmatch(text))

    def named(self, cell: str, *, sure: bool) -> list[str]:
        """The documents in a cell typed by hand. With no corpus, what looks like a file counts, or all if `sure`."""
        parts = [part.strip() for part in re.split(r"[,;|\n]", cell)]
        if not self._known:
            files = [name for name in (_PLACE.sub("", part) for part in parts) if self.is_name(name)]
            return files or ([cell] if sure and key(cell) not in ("", "none", "na", "nan", "null") else [])
        return self._one(cell) or [name for part in parts for name in self._one(part)]

    def _one(self, typed: str) -> list[str]:
        for name in filter(None, (typed, _PLACE.sub("", typed))):
            if len(self.matching(name)) == 1:
                return [name]
            # "Return policy" for return_policy.pdf: the corpus's spelling is the one that retrieval will report.
            last = _suffixes(name)[-1]
            found = self._by_stem.get(key(last)) or self._by_stem.get(
                key(splitext(last)[0]) if self.is_name(last) else ""
            )
            if found and len(found) == 1:
                return list(found)
        return []

    @cached_property
    def _by_suffix(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in sorted(self._names):
            for suffix in _suffixes(name):
                found[suffix].append(name)
        return dict(found)

    @cached_property
    def _by_stem(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for name in self._names:
            last = _suffixes(name)[-1]
            for form in filter(None, (key(last), key(splitext(last)[0]))):
                found[form].add(name)
        return dict(found)


def _suffixes(name: str) -> list[str]:
    parts = name.replace("\\", "/").removeprefix("./").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
