"""What the keyless checks know of English."""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import Literal

from goldspan.text import terms


@cache
def common_stems() -> frozenset[str]:
    """Stems that are usually written in lower case. They tell a name from a word that only opens a sentence."""
    return frozenset(files(__package__).joinpath("common.txt").read_text("utf-8").split())


@cache
def grouped_stems(kind: Literal["related", "contrasts"]) -> dict[str, set[str]]:
    """For a stem, those of its irregular forms and everyday synonyms, or those that exclude it: other colours, say."""
    groups = defaultdict(set)
    for line in files(__package__).joinpath(f"{kind}.txt").read_text("utf-8").splitlines():
        for stem in (group := terms(line)):
            groups[stem].update(group)
    return dict(groups)
