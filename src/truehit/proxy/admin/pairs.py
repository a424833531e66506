"""Pairs of questions for the operator to read: those that the judge has seen, and any that are typed in."""

import asyncio
import re
from difflib import SequenceMatcher
from typing import Annotated, Any

import msgspec
from aiohttp import web

from truehit.cache.batching import Overloaded
from truehit.cache.records import Decision
from truehit.cache.stores import history
from truehit.proxy.admin.messages import Paged, page_reply, read_body, read_query, reply
from truehit.proxy.errors import Refusal
from truehit.proxy.handler import Proxy

_TOKEN = re.compile(r"\s*(?:\w+|\S)|\s+")
_PRIVATE_FIELDS = ("key", "entry_key", "tenant")
Question = Annotated[str, msgspec.Meta(pattern=r"\S", max_length=2_000)]


class Listing(Paged):
    view: history.View = "served"


class Pair(msgspec.Struct, forbid_unknown_fields=True):
    q_new: Question
    q_cached: Question


async def list_decisions(proxy: Proxy, request: web.Request) -> web.Response:
    asked = read_query(request, Listing)
    found = await history.decisions(proxy.engine.store, asked.view, asked.limit, asked.position)
    shown = await asyncio.to_thread(list, map(_shown, found))
    return page_reply(shown, (found[-1].created, found[-1].id) if len(found) == asked.limit else None)


def _shown(decision: Decision) -> dict[str, Any]:
    fields = {name: value for name, value in msgspec.structs.asdict(decision).items() if name not in _PRIVATE_FIELDS}
    return fields | {"diff": diff(decision.q_new, decision.q_cached)}


async def try_pair(proxy: Proxy, request: web.Request) -> web.Response:
    """What the local judge says of a pair at today's threshold. Nothing is stored, and no provider is asked."""
    pair, tier = await read_body(request, Pair), proxy.engine.semantic
    if not tier:
        why = "the models are not loaded yet" if proxy.settings.semantic else "the semantic tier is off"
        raise Refusal(503, "models-not-ready", why)
    models, texts = tier.models, (pair.q_new, pair.q_cached)
    try:
        new, cached = [await asyncio.shield(models.vector(text)) for text in texts]
        cosine = None if new is None or cached is None else min(float(new @ cached), 1.0)
        verdict = await models.verdict(*texts)
    except Overloaded:
        raise Refusal(503, "overloaded", "the judge is busy with live traffic; try again") from None
    retrieved = cosine is not None and cosine >= models.judge.retrieval_floor
    return reply(
        {
            "served": retrieved and verdict.probability > 0 and verdict.probability >= tier.threshold,
            "probability": verdict.probability,
            "reason": verdict.reason if retrieved or not verdict.probability else "below-retrieval-floor",
            "threshold": tier.threshold,
            "cosine": cosine,
            "diff": await asyncio.to_thread(diff, *texts),
        }
    )


def diff(new: str, cached: str) -> dict[str, list[tuple[str, bool]]]:
    """Each question in pieces, with whether the other question lacks the piece."""
    a, b = _TOKEN.findall(new), _TOKEN.findall(cached)
    plain_a, plain_b = ([token.strip().casefold() for token in side] for side in (a, b))
    steps = SequenceMatcher(None, plain_a, plain_b).get_opcodes()
    return {
        "q_new": [("".join(a[start:end]), step != "equal") for step, start, end, _, _ in steps if end > start],
        "q_cached": [("".join(b[start:end]), step != "equal") for step, _, _, start, end in steps if end > start],
    }
