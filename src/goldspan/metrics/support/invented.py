"""Numbers and names that stand neither in the context nor in the question."""

import re
from collections.abc import Sequence

from goldspan.metrics.lexicon import common_stems
from goldspan.metrics.numbers import MONTH_NAMES, MONTHS, NUMBER_WORDS, Number, find_numbers
from goldspan.metrics.passage import DIGIT, NUMERIC_DATE, SHORT_RANGE, Passage
from goldspan.metrics.support.claims import Claim, framing
from goldspan.text import UNSPACED, fold, stems, unaccent

_VAGUE = frozenset({"one", "first", "second", "third", "millions", "millionen", "millones"})
_COUNTS_ITSELF = re.compile(
    r"(?: \w+){0,2} (?:ways|steps|methods|options|passages|sources|documents|points|reasons|words|sentences)\b|.*:\W*$"
)
_WORD = re.compile(f"[^\\W\\d_{UNSPACED}]+")
_CAPITALISED = re.compile("[A-Z][A-Za-z]+")
_OPENS = re.compile(r"(?:^|[:\"“‘(|\n.!?]|\s[-–—'])[\W\d_]*$")
_HEADING = re.compile(r"\s*#.*|[^:.]{0,60}:|\W*\*\*.*?\*\*")
_INFLECTED = re.compile(r"(?:ly|ing|ed|ize|ise|ify|tion|ness|ment|ous|ive|able|ful)s?$")
_PEOPLES = re.compile(r"(?:ians?|ans?|ese|ish|ic|ia|[aeiosy])$")
_GERMAN_NOUN = re.compile(
    r"\b(?:(?!von|in|aus|namens|wurde)[a-zäöüß]*(?:e[mnrs]?|as)|ein|im|am|zu[mr]|vom|beim) $", re.I
)
_NOUN_ENDINGS = ("ung", "ungen", "heit", "keit", "schaft", "ion", "ionen", "tat", "nis")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{3,}}")


def invented_number(claim: Claim, sources: Sequence[Passage]) -> bool:
    spelled = not NUMBER_WORDS.isdisjoint(claim.words) or not claim.text.isascii()
    if not spelled and not DIGIT.search(claim.text):
        return False
    folded = fold(claim.text)
    for number in find_numbers(folded, spelled=spelled):
        written, after = folded[number.start : number.end], folded[number.end :]
        if written in _VAGUE and len(claim.words) > 1 and not _counted(after, sources):
            continue
        if written in ("00", "万", "亿") or (written.isalpha() and _COUNTS_ITSELF.match(after)):
            continue
        # Most numbers stand as they are in the context, which need not then be searched for all of its own.
        if written.isdigit() and any(f" {written} " in source.folded for source in sources):
            continue
        if not any(_states(source.numbers, number, folded) for source in sources):
            return True
    return False


def _counted(after: str, sources: Sequence[Passage]) -> bool:
    """Whether the context puts a number on the word that comes next. If not, "one" is as likely a pronoun."""
    noun = sources[0].stem[found[1]] if (found := re.match(r" (\w+)", after)) else ""
    pairs = (pair for source in sources if noun in source.term_set for pair in source.pairs)
    return any(right == noun and (left.isdigit() or left in NUMBER_WORDS) for left, right in pairs)


def _states(known: frozenset[str], number: Number, folded: str) -> bool:
    if not known.isdisjoint(number.values):
        return True
    written = folded[number.start : number.end]
    if date := next((d for d in NUMERIC_DATE.finditer(folded) if d.start() <= number.start < d.end()), None):
        months = {str(month) for month, name in enumerate(MONTH_NAMES, 1) if name in known}
        return all(part.lstrip("0") in known | months for part in date[0].split(date[1]))
    if short := SHORT_RANGE.fullmatch(folded, max(0, number.start - 5), number.end):
        return short[1] + short[2] in known
    # "3,4,5" is a list, and so may "3 400" be.
    return bool(number.parts) and not re.search(r"[^\d, ]", written) and known.issuperset(number.parts)


def invented_name(claim: Claim, sources: Sequence[Passage], language: str) -> bool:
    text, stem = claim.text, stems(language)
    if not text.isascii() and _new_characters(text, sources):
        return True
    if text.islower():
        return False
    english = stem is stems("en")
    german = not english and stem is stems("de")
    heading = _HEADING.match(text)
    for found in (_CAPITALISED if text.isascii() else _WORD).finditer(text):
        written = found[0]
        if written.islower() or len(written) < 2 or written.lower() == written:
            continue
        word = unaccent(fold(written))
        term = stem[word] if stem[written.casefold()] else ""
        is_month = word == "may" and found.start() > 3 and not (heading and found.end() <= heading.end())
        if not term or (term in framing(language) and not is_month) or word in NUMBER_WORDS:
            continue
        if _known(word, term, sources) or (german and any(_ends_compound(word, source) for source in sources)):
            continue
        before, after = text[: found.start()], text[found.end() :]
        if _abbreviates(written, before, after, sources):
            continue
        if _OPENS.search(before[-12:] if len(before) > 12 and _WORD.search(before[-12:]) else before) or (
            heading and found.end() <= heading.end()
        ):
            # A capital says nothing here, so the word itself must.
            if english and term not in common_stems() and not (len(word) > 7 and _INFLECTED.search(word)):
                return True
            if not english and not after.startswith(",") and _rest_is_known(claim, term, sources):
                return True
        elif not (german and _GERMAN_NOUN.search(before[-30:])) or (
            len(claim.terms) > 3 and not word.endswith(_NOUN_ENDINGS) and _rest_is_known(claim, term, sources)
        ):
            return True
    return False


def _known(word: str, term: str, sources: Sequence[Passage]) -> bool:
    if any(term in source.term_set for source in sources):
        return True
    if word in MONTHS:
        return any(MONTH_NAMES[MONTHS[word] - 1] in source.numbers for source in sources)
    # "Italy" supports "Italian", and scraped text runs its words together.
    root = _PEOPLES.sub("", word)
    for source in sources:
        if len(root) > 3 and root in source.folded:
            if (len(word) > 7 and word in source.folded) or word.capitalize() in re.findall("[A-Z][a-z]+", source.text):
                return True
            if any(other.startswith(root) and _PEOPLES.sub("", other) in (root, word) for other in source.word_set):
                return True
    return False


def _ends_compound(word: str, source: Passage) -> bool:
    return len(word) > 3 and word in source.folded and any(other.endswith(word) for other in source.word_set)


def _abbreviates(written: str, before: str, after: str, sources: Sequence[Passage]) -> bool:
    """Whether the word is the initials of a name in the context, or part of a name whose initials are there."""
    if written.removesuffix("s").isupper():
        return any(written.removesuffix("s").lower() in source.initials for source in sources)
    left = re.search(r"(?:[A-Z]\w+ (?:of )?)*$", before[-60:])
    right = re.match(r"(?: (?:of )?[A-Z]\w+)*", after)
    name = f"{left[0] if left else ''}{written}{right[0] if right else ''}".removeprefix("The ")
    initials = [word[0] for word in name.split() if word != "of"]
    spellings = "".join(initials), ".".join(initials) + "."
    return len(initials) > 1 and any(
        re.search(rf"(?<![\w.]){re.escape(short)}(?!\w)", source.text) for source in sources for short in spellings
    )


def _rest_is_known(claim: Claim, term: str, sources: Sequence[Passage]) -> bool:
    return all(other == term or any(other in source.term_set for source in sources) for other in claim.terms)


def _new_characters(text: str, sources: Sequence[Passage]) -> bool:
    """Without capitals, three characters in a row that the context never uses are taken for a name."""
    for run in _UNSPACED_RUN.findall(text):
        new = "".join("x" if all(letter not in source.text for source in sources) else " " for letter in run)
        if "xxx" in new:
            return True
    return False
