"""Numbers and their units, however they are spelled."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_WORDS: dict[str, float] = (
    {word: value for value, word in enumerate(_CARDINALS.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | {word: value for value, word in enumerate(_ORDINALS.split(), 1)}
    | {"half": 0.5, "quarter": 0.25, "twice": 2, "double": 2, "triple": 3}
)
_LOOSE = {"one", "half", "quarter", "double", "triple", *_ORDINALS.split()}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1e3, "grand": 1e3, "k": 1e3, "million": 1e6, "billion": 1e9}
_MEASURES = {
    "time": "ms millisecond=0.001, s sec second=1, min minute=60, h hr hour=3600, day=86400, week wk=604800",
    "calendar": "month=1, year yr=12, decade=120",
    "mass": "mcg µg microgram=1e-6, mg milligram=0.001, g gram=1, kg kilo kilogram=1000, lb pound=453.6"
    ", oz ounce=28.35",
    "length": "mm millimeter millimetre=0.001, cm centimeter centimetre=0.01, meter metre=1"
    ", km kilometer kilometre=1000, inch inches=0.0254, ft foot feet=0.3048, yard=0.9144, mile=1609",
    "volume": "ml milliliter millilitre=1, l liter litre=1000, tsp teaspoon=4.93, tbsp tablespoon=14.79, cup=236.6"
    ", gallon=3785",
    "data": "kb kilobyte=1e3, mb megabyte=1e6, gb gigabyte=1e9, tb terabyte=1e12",
    "clock": "am=1, pm=2",
}
_UNITS = {
    name: (measure, float(size))
    for measure, units in _MEASURES.items()
    for names, size in (unit.split("=") for unit in units.split(", "))
    for name in names.split()
}
_ON_THE_HOUR = re.compile(r"\b(\d\d?):00\b")
_TOKEN = re.compile(r"(?<![\w)])-?\.?\d+(?:,\d{3})*(?:\.\d+)*|\d+(?:\.\d+)*|[^\W\d_]+|[^\w\s-]")


class Quantity(NamedTuple):
    value: float | str
    """Text for a version number, where 3.10 is not 3.1, and for a number too long for a float."""
    unit: tuple[str, float] | None
    loose: bool
    """Often no count at all: the one in Dubai, a second opinion."""

    def same_as(self, other: "Quantity") -> bool:
        if self.unit and other.unit and self.unit[0] == other.unit[0] != "clock":
            if isinstance(self.value, float) and isinstance(other.value, float):
                return round(self.value * self.unit[1], 9) == round(other.value * other.unit[1], 9)
        elif self.unit and other.unit and self.unit != other.unit:
            return False
        return self.value == other.value


def _value(token: str) -> float | str | None:
    if not token[-1].isdecimal():
        return float(_WORDS[token]) if token in _WORDS else None
    digits = token.replace(",", "")
    is_label = digits.count(".") > 1 or len(digits) > 15 or re.fullmatch(r"0\d\d+|\d\.[1-9]0", digits)
    return digits if is_label else float(digits)


def _twelve_hour(time: re.Match[str]) -> str:
    hour = int(time[1])
    return f"{hour - 12} pm" if 12 < hour < 24 else time[1]


def _quantities(text: str) -> list[Quantity]:
    found = []
    text = _ON_THE_HOUR.sub(_twelve_hour, text.lower()).replace("401k", "401")
    tokens = [*_TOKEN.findall(text), ""]
    at = 0
    while token := tokens[at]:
        value, at = _value(token), at + 1
        if value is None and (token in _SCALES and token != "k"):
            value = float(_SCALES[token])
        if value is None:
            continue
        while isinstance(value, float):
            if tokens[at] in _SCALES:
                value *= _SCALES[tokens[at]]
            elif token.isalpha() and value >= 20 and value % 10 == 0 and tokens[at] in _WORDS:
                value += _WORDS[tokens[at]]
            elif not (token == "half" and tokens[at] in ("a", "an")):
                break
            at += 1
        unit = _UNITS.get(tokens[at]) or _UNITS.get(tokens[at].removesuffix("s"))
        found.append(Quantity(value, unit, loose=token in _LOOSE and not (unit and token == "one")))
    return found


def _has_own(ours: Iterable[Quantity], theirs: Iterable[Quantity]) -> bool:
    return any(not (one.loose or any(one.same_as(other) for other in theirs)) for one in ours)


def numbers_conflict(first: str, second: str) -> bool:
    """Each text has a quantity that the other lacks. A number on one side only ("401k", "day one") is for the model."""
    ours, theirs = Counter(_quantities(first)), Counter(_quantities(second))
    ours, theirs = ours - theirs, theirs - ours
    return _has_own(ours, theirs) and _has_own(theirs, ours)
