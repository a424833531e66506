"""Marks on a hit, from the tenant that got it or from the operator."""

from typing import Any

import msgspec
from aiohttp import web

from truehit.cache.keys import tenant_of
from truehit.proxy.admin.messages import read_body, reply
from truehit.proxy.errors import Refusal
from truehit.proxy.handler import Proxy


class Mark(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    right: bool


class Feedback(Mark):
    """It names its end user as the request did, because the end user is part of the tenant."""

    user: Any = None
    safety_identifier: Any = None
    metadata: Any = None


async def mark_as_caller(proxy: Proxy, request: web.Request) -> web.Response:
    caller, feedback = proxy.caller_of(request), await read_body(request, Feedback)
    tenant = tenant_of(caller, msgspec.structs.asdict(feedback), proxy.engine.shelf.secret, proxy.settings.share)
    if not await proxy.engine.mark(feedback.id, right=feedback.right, tenant=tenant):
        # Another tenant's hit gets the same answer as none, so that ids cannot be probed.
        raise Refusal(
            404,
            "no-such-hit",
            "you have no hit with this id. Send its x-truehit-id, with the API key and the user, safety_identifier "
            "or metadata of the request that got it",
        )
    return reply(Mark(feedback.id, feedback.right))


async def mark_as_operator(proxy: Proxy, request: web.Request) -> web.Response:
    mark = await read_body(request, Mark)
    if not await proxy.engine.mark(mark.id, right=mark.right):
        raise Refusal(404, "no-such-hit", "no hit has this id. It may have expired or been purged")
    return reply(mark)
