"""Follow-ups that lean on something said earlier, which the judge cannot see."""

import re

_LONGEST = 120  # Longer texts tend to bring their own context.
_OPENING = re.compile(
    r"(?:(?:ok|okay|so|but)\W+)?(?:and|what about|how about|same (?:for|thing|but)|yes|no,|now)(?!\w)"
)
_BACKWARD = re.compile(
    r"\b(?:the (?:former|latter|above)|(?:that|this|those|these|other|first|second|third|last|previous) ones?"
    r"|(?:you|i) (?:just )?(?:said|mentioned|suggested|described|listed|pasted|quoted|showed|gave (?:me|you))"
    r"|you just \w+|(?:your|the) (?:last|previous|earlier) (?:answer|reply|response|suggestion)"
    r"|(?:code|text|message) above|do the same|same as before|the same (?:approach|place)|over there"
    r"|option (?:one|two|three)"
    r"|^(?:tell me more|go on|continue|elaborate|why|why not)$|which (?:one )?of (?:those|them)|(?<!like )that$"
    r"|(?:under|in|from|of|with|about|on) (?:that|those) \w+$|of them$)\b"
)
# Words that can come before a pronoun without being what it stands for.
_NO_ANTECEDENT = (
    r"(?:what|what's|how|why|when|where|who|which|is|are|was|were|do|does|did|can|could|should|would|will|has|have|i"
    r"|you|we|me|to|of|for|about|with|much|many|long|old|often|far|big|please|more|tell|explain|make|fix|undo|use|get"
    r"|translate|summari[sz]e|rewrite|convert|install|cancel|change|take|say|shorten|simplify|return|delete|send|if)"
)
_PRONOUN = re.compile(
    rf"(?:{_NO_ANTECEDENT} )*(?:(?:he|she|him|his|her|them|their|that)\b"
    r"|(?:it|its|this|these|those)\b(?!.*\b(?:to|that|if|when|where|whether|or|for|in|with|and|than|true|vs)\b))"
)

_HINT = re.compile(
    r"\b(?:it|its|this|that|these|those|they|them|he|she|him|his|her|there|one|instead|then|again|same|other"
    r"|now|yet|still|next|last|current|recent|recently|upcoming|open|available|status|left)\b",
    re.IGNORECASE,
)


def needs_context(text: str) -> str | None:
    if len(text) > _LONGEST:
        return None
    text = text.replace("IT ", "tech ").lower().replace("’", "'").strip().rstrip("?.! ")
    if re.search(r"""[:"“`\n]|(?<!\w)'""", text):  # What is referred to is probably quoted.
        return None
    alone = not re.search(r"[,.;?] ", text)
    leans = _OPENING.match(text) or (alone and (_BACKWARD.search(text) or _PRONOUN.match(text)))
    return "dangling-reference" if leans else None


def may_not_last(text: str) -> bool:
    """Whether a short text has a word that often, but not always, points at an earlier turn or at the present."""
    return len(text) <= _LONGEST and bool(_HINT.search(text))
