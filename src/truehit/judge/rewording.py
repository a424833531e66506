"""Plain rewordings: changes so slight that no model needs to see them."""

import re
import unicodedata

_LONGEST = 2000

# In text that holds code, a quotation or material to work on, every space, capital and full stop may be the point.
_LITERAL = re.compile(
    r"""[\n\t`"“”«»„:：=<>{}\[\]\\|_*^~]|\w\(|(?<!\w)['‘]|\s--?\w"""
    r"|\b(?:transl|tradu|übersetz|spell|gramma|punctuat|proofread|correct|rewrit|rephras|repeat|revers|echo|say\b"
    r"|count|characters|letters|words|length|capitali[sz]|(?:upper|lower|title) ?case|encod|decod|hash|regex|typo)"
    r"(?!r(?:y|ies)\b|y\b)",
    re.IGNORECASE,
)
_OPENERS = r"(?:what|how|why|when|where|who|which|is|are|do|does|can|could|should|please|tell|explain|i)\b"
_GREETING = re.compile(rf"(?:(?:hi|hello|hey)(?: there)?[,.!]? |quick question[,.] )+(?={_OPENERS})", re.IGNORECASE)
_PLEASE = re.compile(r"please,? (?=\S+ \S)", re.IGNORECASE)
_THANKS = re.compile(r"(?:[,.?!] (?:please|thanks|thank you)(?: in advance)?[.?!]*)$", re.IGNORECASE)
# "5!" is a factorial and "cd .." a path, so a closing mark goes only after a letter, or as "?" or "." after a number.
_CLOSING = re.compile(r"(?<=[^\W\d_]{2})(?: ?[?？]+|[.!。！])$|(?<=[\d)%])(?: ?[?？]+|\.)$")
_CONTRACTION = re.compile(r"\b(?:(?:what|where|who|how|when|there|that|it)'s|(?:do|does|did|is|are)n't|i'm)\b")
_EXPANSIONS = {"'s": " is", "n't": " not", "'m": " am"}
# Shorter capitalised words can be symbols, such as Mb and Co.
_FIRST_WORD = re.compile(r"[^\W\d_]{3,}\b(?![.\d])|(?:Is|Do|In|My|If|Am|An|It|To|On)\b")


def _lower_first_word(text: str) -> str:
    word = _FIRST_WORD.match(text)
    return text[0].lower() + text[1:] if word and word[0].istitle() else text


def plain_form(text: str) -> str:
    """Two texts with equal forms ask the same thing.

    The form drops greetings, spare spaces, the closing mark, the opening capital and common contractions. It keeps
    every other capital (Polish, US, MB), and leaves code and quoted material exactly as they are.
    """
    if len(text) > _LONGEST or "\n" in text.strip():
        return text.rstrip("\r\n")
    text = text.strip()
    if _LITERAL.search(text):
        return text
    text = " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split()).removeprefix("¿")
    for opening in (_GREETING, _PLEASE):
        if found := opening.match(text):
            text = text[found.end() :]
    text = _lower_first_word(_CLOSING.sub("", _THANKS.sub("", text)))
    text = re.sub(r"(?<=\b[a-z]{2} )I(?= [a-z])|(?<=\bcan )I\b|(?<=ould )I\b|^I(?=[ '])", "i", text)
    return _CONTRACTION.sub(lambda found: re.sub(r"'s|n't|'m", lambda end: _EXPANSIONS[end[0]], found[0]), text)
