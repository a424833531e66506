"""Read a list of messages, which has much the same shape in all three protocols."""

from typing import Any

from truehit.wire.protocol import Json, Reading, without

_CACHE_MARKS = frozenset({"cache_control", "prompt_cache_breakpoint"})
_LINKS = ("image_url", "video_url", "audio_url", "file_url")
_MAY_POINT_OUTSIDE = frozenset({*_LINKS, "file_id", "file", "source", "audio"})
_TEXT_TYPES = ("text", "input_text")
_OPENING_TURNS, _CLOSING_TURNS = 4, 3


class Turns:
    """Messages with their provider-cache marks removed and the closing question taken out."""

    def __init__(self, turns: Any) -> None:
        self.points_outside = False
        """Some content is given by a link or an id, so it can change while the request stays the same."""
        self.context = self.unmarked(turns)
        messages = [turn for turn in self.context if type(turn) is dict] if type(turns) is list else []
        said = (texts(turn) for turn in reversed(messages) if turn.get("role") == "user")
        self.latest_user_text = next(filter(None, said), [])
        self.question = self._take_question() if messages and messages[-1] is self.context[-1] else None
        # A user sets a standing task at the start of a conversation, or just before the question.
        setting = (*messages[:_OPENING_TURNS], *messages[_OPENING_TURNS:][-_CLOSING_TURNS:])
        self.earlier_user_text = [text for turn in setting if turn.get("role") == "user" for text in texts(turn)]
        self.instructions = [
            text for turn in messages if turn.get("role") in ("system", "developer") for text in texts(turn)
        ]

    def reading(self, context: Json, uncacheable: str | None, *, provider_keeps_reply: bool) -> Reading:
        return Reading(
            context,
            self.question,
            self.latest_user_text,
            self.earlier_user_text,
            self.instructions,
            uncacheable or ("outside-content" if self.points_outside else None),
            provider_keeps_reply,
        )

    def unmarked(self, parts: Any) -> Any:
        """Copy only what changes. Tool arguments and schemas are not entered: a mark's name there is the user's."""
        return (
            [self._unmarked(part) if type(part) is dict else part for part in parts] if type(parts) is list else parts
        )

    def _unmarked(self, part: Json) -> Json:
        if not _CACHE_MARKS.isdisjoint(part):
            part = without(part, _CACHE_MARKS)
        if not _MAY_POINT_OUTSIDE.isdisjoint(part) and _points_outside(part):
            self.points_outside = True
        for name in ("content", "output"):
            if type(part.get(name)) is list:
                part = {**part, name: self.unmarked(part[name])}
        return part

    def _take_question(self) -> str | None:
        last = self.context[-1]
        content = last.get("content")
        if last.get("role") != "user":
            return None
        if type(content) is str:
            self.context[-1] = {**last, "content": ""}
            return content
        if type(content) is not list or any(type(part) is not dict or "tool_use_id" in part for part in content):
            return None
        for position in reversed(range(len(content))):
            if _is_text(part := content[position]):
                content[position] = {**part, "text": ""}
                return part["text"]
        return None


def texts(turn: Json) -> list[str]:
    content = turn.get("content")
    if type(content) is list:
        return [part["text"] for part in content if _is_text(part)]
    return [content] if type(content) is str else []


def _is_text(part: Any) -> bool:
    return type(part) is dict and part.get("type") in _TEXT_TYPES and type(part.get("text")) is str


def _points_outside(part: Json) -> bool:
    for name in _LINKS:
        link = part.get(name)
        url = link.get("url") if type(link) is dict else link
        if type(url) is str and not url.startswith("data:"):
            return True
    holders = (part, part.get("file"), part.get("source"))
    if any(type(holder) is dict and (holder.get("file_id") or holder.get("url")) for holder in holders):
        return True
    return type(audio := part.get("audio")) is dict and "id" in audio
