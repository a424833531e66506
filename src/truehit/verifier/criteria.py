"""What trajectories are graded on: given in code, built in, or written in a Markdown file."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from truehit.errors import InputError
from truehit.verifier.files import read_text

Criteria = str | os.PathLike[str] | Mapping[str, str] | Sequence[str | Mapping[str, str]]

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "rubrics").glob("*.md"))}
_COMMENT_OR_CODE = re.compile(r"(^```.*?^```|`[^`\n]+`)|<!--.*?-->", re.DOTALL | re.MULTILINE)
_TIGHT_HEADING = re.compile(r"^(#{2,3})\xa0?(?=\w)", re.MULTILINE)  # "###Name" is meant as a heading.
_NAME_AND_ID = re.compile(r"(.*?)\s*(?:\{#([^}]+)\})?", re.DOTALL)


class Criterion(NamedTuple):
    id: str
    name: str
    description: str


class Rubric(NamedTuple):
    note: str
    """Shown with every comparison."""
    criteria: list[Criterion]


def load_criteria(criteria: Criteria, note: str | None = None) -> Rubric:
    """`note` replaces a file's ground-truth note."""
    if isinstance(criteria, str | os.PathLike):
        path = BUILT_IN.get(str(criteria)) or Path(criteria).expanduser()
        if not os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises on a name that is too long
            raise InputError(f"criteria {str(criteria)[:80]!r} is neither a file nor one of: {', '.join(BUILT_IN)}.")
        source, (own_note, found) = str(path), _parse(read_text(path), str(path))
    elif isinstance(criteria, Mapping):
        source, own_note, found = "criteria", "", [Criterion("", *pair) for pair in criteria.items()]
    elif isinstance(criteria, Sequence):
        source, own_note, found = "criteria", "", [_listed(item) for item in criteria]
    else:
        raise InputError(f"criteria must be a dict, a list, a built-in name or a path, not {type(criteria).__name__}.")
    return Rubric(own_note if note is None else note, _checked(found, source))


def _listed(item: object) -> Criterion:
    if isinstance(item, str):
        return Criterion("", item, item)
    if not isinstance(item, Mapping):
        raise InputError(f"Each of the criteria must be a string or a dict, not {type(item).__name__}.")
    description = item.get("description", "")
    return Criterion(item.get("id", ""), item.get("name") or item.get("id") or description, description)


def _parse(markdown: str, source: str) -> tuple[str, list[Criterion]]:
    from markdown_it import MarkdownIt

    markdown = _COMMENT_OR_CODE.sub(r"\1", markdown)
    lines = markdown.split("\n")
    # A rule under a paragraph must not turn the paragraph into a heading.
    tokens = MarkdownIt().disable(["lheading", "html_block"]).parse(_TIGHT_HEADING.sub(r"\1 ", markdown))
    headings = [
        (token.tag, tokens[index + 1].content, token.map[0])
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.tag <= "h3" and token.map and not token.level
    ]
    section, note, criteria = "", [], []
    for (level, title, start), end in zip(headings, [*(line for *_, line in headings[1:]), len(lines)], strict=False):
        body = "\n".join(lines[start + 1 : end]).strip()
        if level != "h3":
            section = _slug(title)
        if section.startswith("ground_truth"):
            note += [title, body] if level == "h3" else [body]
        elif section == "criteria" and level == "h3":
            name, pinned = _NAME_AND_ID.fullmatch(title).groups("")  # type: ignore[union-attr]
            criteria.append(Criterion(pinned, name, body))
    if not criteria:
        raise InputError(f'{source} has no criteria. Write "## Criteria", then "### Name" and a description for each.')
    return "\n\n".join(note).strip(), criteria


def _checked(criteria: list[Criterion], source: str) -> list[Criterion]:
    if not criteria:
        raise InputError(f"{source} is empty.")
    seen: Counter[str] = Counter()
    checked = []
    for pinned, name, description in criteria:
        if not isinstance(description, str) or not description.strip():
            raise InputError(f"{source}: {name!r} needs a description.")
        slug = pinned or _slug(str(name))[:40] or "criterion"
        seen[slug] += 1
        if pinned and seen[slug] > 1:
            raise InputError(f"{source}: the id {pinned!r} is used twice.")
        checked.append(Criterion(slug if seen[slug] == 1 else f"{slug}_{seen[slug]}", str(name), description))
    return checked


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "_", text.lower()).strip("_")
