"""Read a judge's verdict from its reply.

`equivalent` serves an answer, so it counts only in a few plain forms. Anything doubtful is unparseable.
"""

import re
from typing import Final, Literal

from semantic_cache.prompt import LABEL_PATTERN

Verdict = Literal["equivalent", "not_equivalent"]
EQUIVALENT: Final = "equivalent"
NOT_EQUIVALENT: Final = "not_equivalent"

_THINKING_END = re.compile(r"</think(?:ing)?>")
_THINKING_START = re.compile(r"<think(?:ing)?>")
_ECHOED_LINE = re.compile(rf"^[^\w\n]*{LABEL_PATTERN}[^\w\n:]*:.*$", re.IGNORECASE | re.MULTILINE)
_QUOTATION = re.compile(r'"[^"\n]*"|“[^“”\n]*”|`[^`\n]+`|(?<!\w)\'[^\'\n]*\'(?!\w)')
_TAG = re.compile(r"</?(?:answer|verdict|final_answer)>|\\boxed")
_MARKUP = re.compile(r"\\text|[*`\"“”'‘’{}\[\]$#>\\\u200b-\u200f\u2060\ufeff]|\b_+|(?<=[^\W_])_+\b")
_NEGATED = re.compile(
    r"\b(?:(?:not|non|never|arent|isnt)(?:[\s_\-‐-―]+(?:\w+ly|quite|at all)){0,3}[\s_\-‐-―]*|in|un)equivalent\b"
)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?;])\s|,(?= (?:verdict|answer):)")
_MENTION = re.compile(r"\b(?:not_)?equivalent\b")
_DOUBT = re.compile(r"\b(?:no|not|never|\w+nt(?<![eai]nt)|false|doubt|but|if|unless|only|except|or|maybe|almost)\b")

_STATED = re.compile(
    r"(?:- )?(?:(?:(?:so|therefore|thus),? )?(?:my |the )?(?P<final>final )?"
    r"(?:verdict|answer|decision|label|conclusion|result|judge?ment|classification|output)(?: is)? ?[:=-]? ?)?"
    r"(?P<verdict>(?:not_)?equivalent)(?:[.!,;]*|,? (?:because|since) .*|(?:[,:]| ?[(–—]| -)(?P<remark> ?\w+ .*))"
)
_CONCLUDED = re.compile(
    r"(?:^(?:yes,? )?|(?:^|, |: )(?:so|therefore|thus|hence),? )"
    r"(?:(?:they|these|both|it|(?:the|these|both) (?:two )?(?:queries|questions|requests)) ?(?:are|re|is|s) )?"
    r"(?:(?:semantically|therefore|indeed|clearly) )?equivalent[.!]*$"
)


def parse_verdict(reply: str | None) -> Verdict | None:
    """The final verdict after any reasoning, or None if the reply gives none, offers both, or was cut off thinking."""
    sentences = [sentence for sentence in _own_sentences(reply or "") if _MENTION.search(sentence)]
    if not sentences:
        return None
    stated = [(index, match) for index, sentence in enumerate(sentences) if (match := _STATED.fullmatch(sentence))]
    stated = [(index, match) for index, match in stated if match["final"]] or stated
    if not stated:
        return _read_conclusion(sentences[-1])
    if len({match["verdict"] for _, match in stated}) > 1:
        return None
    index, last = stated[-1]
    if len(set(_MENTION.findall(sentences[index]))) > 1:
        return None
    later = sentences[index + 1 :]
    if last["verdict"] == NOT_EQUIVALENT:
        return None if any(_read_conclusion(sentence) == EQUIVALENT for sentence in later) else NOT_EQUIVALENT
    afterthoughts = " ".join([last["remark"] or "", *later])
    return None if NOT_EQUIVALENT in afterthoughts or _DOUBT.search(afterthoughts) else EQUIVALENT


def _own_sentences(reply: str) -> list[str]:
    """The reply without thinking, markup or text quoted from the prompt, and with one spelling of each verdict."""
    text = _THINKING_END.split(reply.lower())[-1]
    if _THINKING_START.search(text):
        return []
    text = _QUOTATION.sub(_drop_quoted_verdict, _ECHOED_LINE.sub("", text))
    text = _NEGATED.sub(NOT_EQUIVALENT, _MARKUP.sub("", _TAG.sub("\n", text)))
    return [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text)]


def _drop_quoted_verdict(quotation: re.Match[str]) -> str:
    words = _NEGATED.sub(NOT_EQUIVALENT, quotation[0][1:-1])
    return "(quotation)" if EQUIVALENT in words and len(words.split()) > 1 else quotation[0]


def _read_conclusion(sentence: str) -> Verdict | None:
    mentions = set(_MENTION.findall(sentence))
    if mentions == {NOT_EQUIVALENT} and not sentence.endswith("?"):
        return NOT_EQUIVALENT
    return EQUIVALENT if mentions == {EQUIVALENT} and _CONCLUDED.search(sentence) else None
