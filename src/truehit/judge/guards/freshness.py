"""Requests that no stored answer can satisfy: about the present moment, or for something random or new."""

import re

_NOW = re.compile(r"\b(?:right now|today|tonight|latest|what time is it|weather in|current (?:price|time|weather))\b")
_RANDOM = re.compile(
    r"^(?:please )?(?:generate|give me|pick|roll|flip)\b.{0,30}\b(?:random|password|uuid|dice|die|coin)"
)


def wants_fresh_answer(text: str) -> str | None:
    text = text[-400:].lower()
    return "present-moment" if _NOW.search(text) else "random-or-new" if _RANDOM.search(text) else None
