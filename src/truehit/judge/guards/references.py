"""Follow-ups that lean on something said earlier."""

import re

_FOLLOW_UP = re.compile(r"\W*(?:and|what about|how about)\b", re.IGNORECASE)


def needs_context(text: str) -> str | None:
    return "dangling-reference" if _FOLLOW_UP.match(text) else None
