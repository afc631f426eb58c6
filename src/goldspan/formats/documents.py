"""One file of a corpus as text."""

import re
from collections.abc import Callable
from pathlib import Path

from goldspan.formats.files import read_text

# A page may also open with a rule, so front matter is told by a first line that sets a key.
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n(?:(?:#.*)?\n)*?(?:[\w\"'.-]+[ \t]*[:=](?s:.*?)\n)?(?:\1|\.\.\.)[ \t]*(?:\n+|$)"
)


def _text(path: Path) -> str:
    return read_text(path)


def _markdown(path: Path) -> str:
    text = read_text(path)
    front = _FRONT_MATTER.match(text)
    return text[front.end() :] if front else text


# A reader gives the text, or the text of each page.
READERS: dict[str, Callable[[Path], str | list[str]]] = {
    ".md": _markdown,
    ".mdx": _markdown,
    ".markdown": _markdown,
    ".txt": _text,
    ".text": _text,
    ".rst": _text,
    ".adoc": _text,
}
