"""Reading a request to one of our own paths, and answering it."""

from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web

from truehit.cache.stores.history import START, Position
from truehit.proxy.body import BodyReader
from truehit.proxy.errors import Refusal

MAX_BODY_BYTES = 64 * 2**10
Shape = TypeVar("Shape", bound=msgspec.Struct)


class Paged(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[int, msgspec.Meta(ge=1, le=200)] = 20
    after: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,12}\.[0-9]+-[0-9a-f]+$")] | None = None
    """The `next` of the page before."""

    @property
    def position(self) -> Position:
        created, _, row_id = (self.after or "").partition("-")
        return (float(created), row_id) if self.after else START


async def read_body(request: web.Request, shape: type[Shape]) -> Shape:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refusal(413, "too-large", f"the body is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    try:
        return msgspec.json.decode(await BodyReader(MAX_BODY_BYTES).read(request), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(400, "bad-json", f"the body is not as expected: {error}") from None


def read_query(request: web.Request, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(dict(request.query), shape, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Refusal(400, "bad-query", f"the query is not as expected: {error}") from None


def reply(body: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), content_type="application/json")


def page_reply(items: list[Any], end: Position | None) -> web.Response:
    return reply({"items": items, "next": end and f"{end[0]!r}-{end[1]}"})
