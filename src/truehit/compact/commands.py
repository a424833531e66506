"""Tell from a tool call's arguments that its output may be a file, a search or a diff."""

import re
from functools import lru_cache

_SEARCHES = r"[efz]?grep|rg|ag|ack|awk|diff|show|nl|less|more|bat|xargs|Select-String"
_READERS = r"[zx]{0,2}cat|tac|head|tail|sed(?!\s++-i)|cut|sort|strings|jq|Get-Content"
_SHOWS_TEXT = re.compile(
    rf"""\b(?:{_SEARCHES})[\s"']"""
    # After a pipe, a reader shows the output of the program before it. Before > or <<, it writes.
    rf"""|\b(?<![^|]\|)(?<![^|]\| )(?<!-)(?:{_READERS})(?:["'],|\s++(?!>|<<))"""
    r"""|"\w{0,20}(?:[pP]ath|[fF]ile|pattern|query)\w{0,20}"\s*+:"""
    r"|--color-words|--word-diff"
)


@lru_cache(maxsize=1)  # One result can hold thousands of strings.
def shows_text(command: str) -> bool:
    return bool(_SHOWS_TEXT.search(as_typed(command)))


def as_typed(command: str) -> str:
    """In JSON, the letter of an escaped line break would join the word after it."""
    return command.replace("\\n", "\n").replace("\\t", "\t")
