"""Search and purge of the cached answers."""

from typing import Annotated, Any

import msgspec
from aiohttp import web

from truehit.cache.records import Entry, Purge
from truehit.cache.semantic import MAX_QUOTED_ANSWER_CHARACTERS
from truehit.cache.stores import history
from truehit.errors import InputError
from truehit.proxy.admin.messages import Paged, page_reply, read_body, read_query, reply
from truehit.proxy.errors import Refusal
from truehit.proxy.handler import Proxy
from truehit.wire import PROTOCOLS

Name = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")]


class Search(Paged):
    search: Annotated[str, msgspec.Meta(max_length=500)] = ""


class Filters(msgspec.Struct, forbid_unknown_fields=True):
    namespace: Name | None = None
    model: Name | None = None
    older_than: str | float | None = None
    id: Name | None = None
    all: bool = False


async def list_entries(proxy: Proxy, request: web.Request) -> web.Response:
    asked = read_query(request, Search)
    found, end = await history.find_entries(proxy.engine.store, asked.search, asked.limit, asked.position)
    return page_reply([_shown(entry) for entry in found], end)


def _shown(entry: Entry) -> dict[str, Any]:
    names = ("id", "question", "model", "namespace", "protocol", "created", "size")
    answer = PROTOCOLS[entry.protocol].text_if_readable(msgspec.json.decode(entry.reply))
    return {name: getattr(entry, name) for name in names} | {"answer": answer[:MAX_QUOTED_ANSWER_CHARACTERS]}


async def purge(proxy: Proxy, request: web.Request) -> web.Response:
    given = await read_body(request, Filters)
    if given == Filters():
        raise Refusal(400, "no-filter", 'give namespace, model, older_than or id, or "all": true to remove every entry')
    try:
        chosen = Purge.now(given.namespace, given.model, given.older_than, given.id)
    except InputError as error:
        raise Refusal(400, "bad-filter", f"older_than: {error}") from None
    return reply({"removed": await proxy.engine.purge(chosen)})
