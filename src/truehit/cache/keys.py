"""Which requests count as the same."""

import hashlib
import re
from typing import Any

import msgspec

from truehit.cache.request import Caller, Request
from truehit.wire import Json, Reading

KEY_BYTES = 20

_canonical = msgspec.json.Encoder(order="sorted").encode
# Claude Code puts a session id into metadata.user_id, as a JSON field or, in older versions, as a suffix.
_SESSION = re.compile(r'"session_id"\s*:\s*"[^"]*"|(?<=_session_)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$')


class Keys(msgspec.Struct, frozen=True, gc=False):
    tenant: bytes
    partition: bytes
    """Everything but the question. Only entries of one partition can stand in for each other."""
    exact: bytes


def digest(*parts: Any) -> bytes:
    return hashlib.sha256(_canonical(parts)).digest()[:KEY_BYTES]


def tenant_of(caller: Caller, body: Json, secret: bytes, share: str) -> bytes:
    """A keyed hash, so that the store holds nothing from which a credential could be looked up."""
    identity: list[Any] = []
    if share != "everyone":
        identity += caller.credentials, caller.account
    if share == "user":
        metadata = body.get("metadata")
        user_id = metadata.get("user_id") if type(metadata) is dict else None
        identity += (
            body.get("user"),
            body.get("safety_identifier"),
            _SESSION.sub("", user_id) if type(user_id) is str else user_id,
        )
    return hashlib.blake2b(_canonical(identity), key=secret, digest_size=KEY_BYTES).digest()


def keys_of(request: Request, reading: Reading, secret: bytes, share: str) -> Keys:
    caller = request.caller
    tenant = tenant_of(caller, request.body, secret, share)
    partition = digest(
        tenant,
        request.protocol.name,
        request.target,
        caller.namespace,
        caller.behaviour,
        reading.provider_keeps_reply,
        reading.context,
    )
    return Keys(tenant, partition, digest(partition, reading.question))


def pair_key(tenant: bytes, one: str, other: str) -> bytes:
    """Names two questions of a tenant, in either order and any case. Stored marks depend on this staying as it is."""
    return digest(tenant, sorted(re.findall(r"\w+", text.casefold()) for text in (one, other)))
