"""One request's way through the cache."""

import asyncio
from time import perf_counter, time
from typing import Any, Literal

import msgspec

from truehit.cache.keys import Keys
from truehit.cache.records import Decision, Entry
from truehit.cache.request import Request
from truehit.wire import Json, Reading

MAX_MODEL_NAME_LENGTH = 200


class Flight:
    """An upstream call that identical requests can wait for."""

    def __init__(self) -> None:
        self.landed = asyncio.Event()
        self.followers = 0
        self.deserted: asyncio.Task[Any] | None = None
        """The call, once its own client has left. It may be hanging, so a retry must not join it."""

    def end_if_unwanted(self) -> None:
        if self.deserted and not self.followers and not self.landed.is_set():
            self.deserted.cancel()


class Hit(msgspec.Struct, gc=False):
    entry: Entry
    decision: Decision | None = None
    """None for an exact hit."""

    @property
    def tier(self) -> Literal["exact", "semantic"]:
        return "semantic" if self.decision else "exact"

    @property
    def id(self) -> str:
        return (self.decision or self.entry).id

    @property
    def age(self) -> float:
        return max(time() - self.entry.created, 0)


class Lookup(msgspec.Struct):
    """A hit, or else a miss or a bypass, which the caller must `settle` after asking the provider."""

    request: Request
    reading: Reading
    reason: str = ""
    keys: Keys | None = None
    """None when both tiers are bypassed."""
    hit: Hit | None = None
    unserved: Hit | None = None
    """A hit that shadow mode or the wrong-serve budget held back."""
    shadowed: bool = False
    """It was shadow mode that held it back."""
    probability: float | None = None
    """The judge's, for the pair that was served or that came closest."""
    flight: Flight | None = None
    started: float = msgspec.field(default_factory=perf_counter)

    @property
    def outcome(self) -> Literal["exact", "semantic", "miss", "bypass"]:
        return self.hit.tier if self.hit else "miss" if self.keys else "bypass"

    @property
    def model(self) -> str:
        return model_of(self.request.body)

    def answer(self) -> Json:
        """The hit's reply, made out to this request."""
        assert self.hit
        reply = msgspec.json.decode(self.hit.entry.reply)
        self.request.protocol.adapt(reply, self.request.body, keep_id=self.reading.provider_keeps_reply)
        return reply


def model_of(body: Json) -> str:
    model = body.get("model")
    return model[:MAX_MODEL_NAME_LENGTH] if type(model) is str and model.isprintable() else ""
