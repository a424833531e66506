"""Differences between two texts that settle the matter without a model.

Each guard fires on a contradiction, not on a mere difference, so "won't start" can still meet "fails to start".
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from truehit.judge.guards.language import has_other_script, is_foreign
from truehit.judge.guards.quantities import numbers_conflict
from truehit.judge.guards.vocabulary import FILLERS, NEGATIONS, OPPOSITES, SYMMETRIC

_IDENTIFIER = re.compile(
    r"(?<![\w-])--?[A-Za-z][\w-]*|(?<![\w/])[~.]?/[\w./-]*\w|\b\w+_\w+|\b[a-z]{2,}[A-Z][a-z]\w*|\b\w{2,}(?:[.@]\w{2,})+"
    r"|\b(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z][A-Za-z\d]{3,}"
)
_OPERATOR = re.compile(r"[=!<>]=+|[-+*/^%&|<>#=~\\@$€£¥]+|(?<=\d)!|[\[\]{}]")
_ONE_WAY_OPERATION = re.compile(r"\b(\w+) ?([-/^%÷:]|\*\*|[<>]=?) ?(?=(\w+))")
_QUOTATION = re.compile(r"""`([^`]+)`|["“]([^"“”]+)["”]|(?<!\w)['‘](.+?)['’](?!\w)""")
_VERBATIM_TASK = re.compile(
    r"\b(?:translat|proofread|spell|gramma|punctuat|revers|encod|decod|hash|count |how many (?:words|letters|char))",
    re.I,
)


class _Text:
    def __init__(self, text: str) -> None:
        self.raw = text
        expanded = text.lower().replace("’", "'").replace("won't", "will not").replace("can't", "cannot")
        self.words: list[str] = re.findall(r"\w+(?:\.\d+)*", re.sub(r"n't\b|(?<=\bcan)not", " not", expanded))

    def without(self, other: "_Text") -> list[str]:
        return [word for word in (Counter(self.words) - Counter(other.words)).elements() if word not in FILLERS]


def _language(a: _Text, b: _Text) -> bool:
    differing = set(a.raw.split()) ^ set(b.raw.split())
    return (
        is_foreign(a.raw)
        or is_foreign(b.raw)
        or has_other_script("".join(a.without(b) + b.without(a)))
        or (a.words == b.words and has_other_script("".join(differing)))
    )


def _number(a: _Text, b: _Text) -> bool:
    return numbers_conflict(a.raw, b.raw)


def _identifier(a: _Text, b: _Text) -> bool:
    def has_own(text: str, other: str) -> bool:
        names = _IDENTIFIER.findall(text)
        theirs = _IDENTIFIER.findall(other)
        squeezed = re.sub(r"[\W_]", "", other.lower())
        return any(
            name not in theirs
            and (name[0] in "-/" or _like(name, theirs) or re.sub(r"[\W_]", "", name.lower()) not in squeezed)
            for name in names
        )

    return has_own(a.raw, b.raw) and has_own(b.raw, a.raw)


def _like(name: str, others: list[str]) -> bool:
    """Whether `name` is code, and one of `others` spells it in another way: user_id and userId."""
    letters = re.sub(r"[\W_]", "", name.lower())
    return "_" in name + "".join(others) and any(re.sub(r"[\W_]", "", other.lower()) == letters for other in others)


def _symbol(a: _Text, b: _Text) -> bool:
    """Differences that the model reads poorly or, as with indentation and most emoji, not at all."""

    def symbols(text: str) -> Counter[str]:
        pictures = () if text.isascii() else (c for c in text if unicodedata.category(c) in ("So", "No") and c != "°")
        return Counter(
            [*_OPERATOR.findall(re.sub(r"(?<=[^\W\d])[-/](?=\w)|(?<=\w)-(?=[^\W\d])| - ", " ", text)), *pictures]
        )

    ours, theirs = symbols(a.raw), symbols(b.raw)
    if a.words != b.words:
        close = len(a.without(b) + b.without(a)) <= 4
        return close and bool(ours - theirs and theirs - ours)
    indents = [re.findall(r"\n([ \t]*)\S", text.raw) for text in (a, b)]
    return ours != theirs or (indents[0] != indents[1] and any(indents[0] + indents[1]))


def _quotation(a: _Text, b: _Text) -> bool:
    """Quoted words, and the material of a task such as translating or proofreading, are meant to the letter."""
    verbatim = _VERBATIM_TASK.search(a.raw) and _VERBATIM_TASK.search(b.raw)

    def material(text: str) -> set[str]:
        quoted = ["".join(groups) for groups in _QUOTATION.findall(text)]
        if verbatim:
            return {part.strip(" .?!,") for part in quoted or re.split(r":\s", text, maxsplit=1)[1:]}
        return {part.lower().strip(" .?!,") for part in quoted if len(part.split()) <= 3}

    ours, theirs = material(a.raw), material(b.raw)
    return bool(ours - theirs and theirs - ours)


def _negation(a: _Text, b: _Text) -> bool:
    match sorted((a.without(b), b.without(a)), key=len):
        case [[], [word]]:
            return word in NEGATIONS and "or" not in a.words + b.words
        case [[one], [other]]:
            short, long = sorted((one, other), key=len)
            prefixed = len(short) > 3 and long.removesuffix(short) in ("un", "dis", "de", "non", "in", "il", "im", "ir")
            return prefixed or not OPPOSITES.isdisjoint((f"{one}/{other}", f"{other}/{one}"))
    return False


def _word_order(a: _Text, b: _Text) -> bool:
    ours, theirs = ([word for word in text.words if word not in FILLERS] for text in (a, b))
    mirrored = {(right, sign, left) for left, sign, right in _ONE_WAY_OPERATION.findall(b.raw) if left != right}
    if mirrored.intersection(_ONE_WAY_OPERATION.findall(a.raw)) - set(_ONE_WAY_OPERATION.findall(b.raw)):
        return True
    return _exchanged(ours, theirs) or _reversed_direction(ours, theirs)


def _exchanged(ours: list[str], theirs: list[str]) -> bool:
    """Whether the texts read "... X m Y ..." and "... Y m X ...", where m is no word such as "and" or "versus"."""
    if ours == theirs or sorted(ours) != sorted(theirs):
        return False
    changed = [index for index, (one, other) in enumerate(zip(ours, theirs, strict=True)) if one != other]
    ours, theirs = (words[changed[0] : changed[-1] + 1] for words in (ours, theirs))
    if any(ours[cut:] + ours[:cut] == theirs for cut in range(len(ours))):  # A phrase has moved, no more.
        return False
    return any(
        ours[-y:] + middle + ours[:x] == theirs and not SYMMETRIC.intersection(middle)
        for x in range(1, 4)
        for y in range(1, 4)
        if (middle := ours[x:-y])
    )


def _reversed_direction(ours: list[str], theirs: list[str]) -> bool:
    """Whether one text goes from X to Y and the other from Y to X, in whatever words."""

    def ends(words: list[str]) -> tuple[set[str], set[str]]:
        words = [word for word in words if word not in ("my", "our", "your")]
        sources = {word for before, word in pairwise(words) if before == "from"}
        sources = sources or {word for word, after in pairwise(words) if after in ("to", "into")}
        return sources, {word for before, word in pairwise(words) if before in ("to", "into")}

    (our_sources, our_targets), (their_sources, their_targets) = ends(ours), ends(theirs)
    return bool((our_sources - their_sources) & their_targets and (our_targets - their_targets) & their_sources)


GUARDS: dict[str, Callable[[_Text, _Text], bool]] = {
    "language": _language,
    "number": _number,
    "identifier": _identifier,
    "symbol": _symbol,
    "quotation": _quotation,
    "negation": _negation,
    "word-order": _word_order,
}


def conflict(new: str, cached: str) -> str | None:
    a, b = _Text(new), _Text(cached)
    return next((name for name, guard in GUARDS.items() if guard(a, b)), None)
