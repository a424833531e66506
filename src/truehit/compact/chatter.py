"""Fold runs of lines that say only that an install, a download, a test or a build step went well."""

import re
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from truehit.compact.commands import as_typed, shows_text


class _Chatter(NamedTuple):
    name: str
    command: re.Pattern[str]
    line: re.Pattern[str]


def _chatter(name: str, programs: str, *lines: str) -> _Chatter:
    # In tests/out and pip.log the word names a file, not a program.
    command = re.compile(rf"\b(?:{programs})\b(?!/|[\w.-]{{0,60}}\.(?:log|txt|out)\b)")
    return _Chatter(name, command, re.compile("|".join(lines)))


_SIZE = r"[\d.,]+ ?[kKMG]?i?B"
_PATH = r"[\w.][\w./\\-]*+"  # Without the prefix that grep or diff puts before a line.
_KINDS = (
    _chatter(
        "package install",
        r"pip3?|uv|poetry|apt(?:-get)?|dpkg|apk|cargo|go|opam",
        r" *(?:Collecting|Downloading|Using cached) \S+(?: \([^()]+\))?",
        r"Requirement already satisfied: \S+ in \S+ \(from \S+\) \(\S+\)",
        r" *(?:Installing build dependencies|Getting requirements to build \w+|Preparing metadata \(\S+\)"
        r"|Building wheel for \S+ \(\S+\))(?:: started|: finished with status 'done'| \.\.\. done)",
        r" *(?:Created wheel for \S+ filename=\S+ size=\d+ sha256=\w+|Stored in directory: \S+)",
        r"(?:Get|Hit):\d+ \w+://.*",
        r"Selecting previously unselected package \S+",
        r"Preparing to unpack \S+ \.\.\.",
        r"(?:Unpacking|Setting up|Processing triggers for) \S+ \(\S+\)(?: over \(\S+\))? \.\.\.",
        r"\(Reading database \.\.\. .*",
        r"update-alternatives: using \S+ to provide \S+ \(\S+\) in auto mode",
        r"\(\d+/\d+\) Installing \S+ \(\S+\)",
        r" +Downloaded \S+(?: v\S+)?|go: downloading \S+ v\S+|-> (?:retrieved|installed) \S+(?: +\(\S+\))?",
    ),
    _chatter(
        "download progress",
        r"pip3?|wget|curl|git|docker|hf|huggingface-cli|mvn",
        r" *\d+K[ .,]{50,}\d+% +[\d.]+[KMG]? ?[=\w.]*",
        rf" *[━╸╺]+ [\d.]+/{_SIZE} .*",
        r"(?:remote: )?(?:(?:Counting|Compressing|Receiving) objects|Resolving deltas|Updating files): +\d+% .*",
        r" *(?:[\d.]+[kMG]? +){8}(?:[-\d]+:[-\d]+:[-\d]+ +){3}[\d.]+[kMG]?",
        r"[0-9a-f]{12}: (?:Pulling fs layer|Waiting|Verifying Checksum|Download complete|Pull complete)",
        r"(?:\[INFO\] )?Download(?:ing|ed) from [\w.-]+: \w+://.*",
    ),
    _chatter(
        "passing test",
        r"pytest|unittest|tox|nox|tests?|check|ctest|jest|vitest|mocha",
        rf"{_PATH}::[^\s\[]+(?:\[.*\])? PASSED(?: +\[ *\d+%\])?|PASSED \S+::\S+",
        rf"(?:{_PATH}(?<=\.py) )?\.+ +\[ *\d+%\]",
        r"test\w* \([\w.]+\) \.\.\. ok|test \S+ \.\.\. ok",
        r"=== RUN +\S+| *--- PASS: \S+ \(\S+\)",
        r" +[✓✔] \S.*| *PASS +\S+\.[jt]sx?(?: \(.*\))?",
        r" *\d+/\d+ Test +#\d+: \S+ \.* +Passed +[\d.]+ sec| \.\.\. testing '\S+'.* => passed",
    ),
    _chatter(
        "build step",
        r"make|cmake|ninja|cargo|configure",
        r" *(?:CC|CXX|CPP|AS|AR|LD|CCLD|CXXLD|GEN|HOSTCC|RANLIB|COQC|OCAMLC|OCAMLOPT|OCAMLDOC)(?: +\[M\])? +\S+",
        r"\[ *(?:\d+%|\d+/\d+)\] (?:Building \w+ object|Built target|Linking \w+ [a-z ]+) \S+",
        r" +(?:Compiling|Checking) \S+ v\d\S*(?: \(\S+\))?",
        r"checking .*\.\.\. (?:\(cached\) )?yes",
        r"-- (?:Installing|Up-to-date): \S+",
    ),
)
_TROUBLE = re.compile(r"(?i)\b(?:errors?|warn(?:ings?)?|fail\w*|fatal|denied|panic\w*|cannot|unable|exit|deprecated)\b")
_LONGEST_LINE = 400
_MIN_RUN = 3


def fold_chatter(lines: list[str], command: str | None) -> list[str]:
    """A kind of chatter is folded only if `command` could have printed it, or if the command is not known."""
    kinds = _KINDS if command is None else _kinds_printed_by(command)
    if not kinds or any("@@ -" in line for line in lines):
        return lines
    folded: list[str] = []
    for name, group in groupby(lines, lambda line: _kind_of(line, kinds)):
        run = list(group)
        # The last line stays: it says how far the work had got.
        marker = f"[omitted {len(run) - 1} {name} lines]"
        pays = name and len(run) >= _MIN_RUN and sum(map(len, run[:-1])) > 2 * len(marker)
        folded += [marker, run[-1]] if pays else run
    return folded


@lru_cache(maxsize=1)  # One result can hold thousands of strings.
def _kinds_printed_by(command: str) -> tuple[_Chatter, ...]:
    typed = as_typed(command)
    return () if shows_text(command) else tuple(kind for kind in _KINDS if kind.command.search(typed))


def _kind_of(line: str, kinds: tuple[_Chatter, ...]) -> str | None:
    redraws = [redraw.rstrip() for redraw in line.split("\r") if redraw.strip()]
    if not redraws or max(map(len, redraws)) > _LONGEST_LINE:
        return None
    for kind in kinds:
        if all(map(kind.line.fullmatch, redraws)):
            return None if _TROUBLE.search(line) else kind.name
    return None
