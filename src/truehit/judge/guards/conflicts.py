"""Differences between two texts that settle the matter without a model."""

import re


def conflict(new: str, cached: str) -> str | None:
    if sorted(re.findall(r"\d+", new)) != sorted(re.findall(r"\d+", cached)):
        return "number"
    first, second = (re.findall(r"\w+", text.lower()) for text in (new, cached))
    return "word-order" if first != second and sorted(first) == sorted(second) else None
