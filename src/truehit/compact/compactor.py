"""Compact whole requests, remembering recent conversations so that one more turn is cheap."""

import threading
from collections.abc import Hashable, Iterator
from functools import partial
from typing import get_args

from cachetools import LRUCache

from truehit.compact.conversation import Conversation, Level, compact_lines, without_controls
from truehit.compact.envelope import lines_of, rewrite_lines
from truehit.compact.items import Item, Place, find_items, provider_may_drop_results, with_texts
from truehit.compact.references import Seen, resolve
from truehit.errors import InputError
from truehit.wire import Json, Protocol


class Compactor:
    """Safe to share between threads. `memory` bounds what is remembered, in bytes, and never alters a result."""

    def __init__(self, level: Level, *, memory: int = 128 * 2**20) -> None:
        if level not in get_args(Level):
            raise InputError(f"The compaction level must be lossless or noise, not {level!r}")
        self.level = level
        self._recent: LRUCache[Hashable, Conversation] = LRUCache(memory, lambda conversation: conversation.size)
        self._lock = threading.Lock()

    def compact(self, protocol: Protocol, body: Json) -> tuple[Json, int]:
        """The new body, which is `body` itself if nothing changed, and the bytes of tool output removed."""
        linked = not provider_may_drop_results(body)
        changes: list[tuple[Place, str]] = []
        removed = 0
        for items, places in _stretches(protocol, body):
            key = (linked, *items[:2])
            conversation = self._take(key) or Conversation(self.level, linked=linked)
            conversation.follow(items)
            for step, homes in zip(conversation.steps, places, strict=True):
                if homes and step.texts != step.item.texts:
                    changes += zip(homes, step.texts, strict=True)
                    removed += step.removed
            self._keep(key, conversation)
        return (with_texts(body, changes), max(removed, 0)) if changes else (body, 0)

    def _take(self, key: Hashable) -> Conversation | None:
        with self._lock:
            return self._recent.pop(key, None)

    def _keep(self, key: Hashable, conversation: Conversation) -> None:
        with self._lock:
            if conversation.size <= self._recent.maxsize:
                self._recent[key] = conversation


def compact_text(text: str, level: Level, command: str | None = None) -> str:
    """Compact one tool's output. Without the `command` that printed it, every kind of known chatter is folded."""
    seen = Seen()
    seen.begin("result")
    return rewrite_lines(
        without_controls(text, command or ""),
        lambda lines: compact_lines(lines, seen, level, command)[0],
        respell=level == "noise",
    )


def expand(protocol: Protocol, body: Json) -> Json:
    """A compacted body with each reference replaced by the lines that it stands for."""
    changes: list[tuple[Place, str]] = []
    shown: dict[str, list[list[str]]] = {"call": [], "result": [], "summary": []}
    for item, places in find_items(protocol, body):
        shown[item.kind].append([line for text in item.texts for line in lines_of(text)])
        for place, text in zip(places, item.texts, strict=False):
            changes.append((place, rewrite_lines(text, partial(resolve, shown=shown))))
    return with_texts(body, changes)


def _stretches(protocol: Protocol, body: Json) -> Iterator[tuple[list[Item], list[list[Place]]]]:
    """The runs of calls and results between summaries."""
    items: list[Item] = []
    places: list[list[Place]] = []
    for item, homes in find_items(protocol, body):
        if item.kind != "summary":
            items.append(item)
            places.append(homes)
        elif items:
            yield items, places
            items, places = [], []
    if items:
        yield items, places
