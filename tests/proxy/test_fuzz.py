"""Mangled requests and replies must never crash the proxy's parsers, or yield an entry that cannot be replayed."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.provider import frames_for, reply_for, request_for
from truehit.cache.engine import Engine
from truehit.cache.request import Request, read_caller
from truehit.cache.settings import CacheSettings
from truehit.errors import InputError
from truehit.proxy.body import BodyReader
from truehit.proxy.errors import Refusal
from truehit.wire import PROTOCOLS
from truehit.wire.tap import StreamTap

FIELDS = ["n", "seed", "temperature", "include", "metadata", "user", "stream_options", "system", "tools", "store"]
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "index", "x"]), inner),
    max_leaves=4,
)
thorough = settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])


def mangled(data, value):
    """A copy with one value, at any depth, replaced."""
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 4)) == 4:
        return data.draw(junk)
    place = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[place] = mangled(data, value[place])
    return copy


@pytest.fixture
async def engine(tmp_path):
    async with Engine(CacheSettings.parse({"data_dir": tmp_path, "semantic": False})) as running:
        yield running


async def round_trip(engine, protocol, body, reply, complete=True):
    refreshing = Request(protocol, body, read_caller([("cache-control", "no-cache")]))
    engine.settle(await engine.lookup(refreshing), reply, complete=complete)
    lookup = await engine.lookup(Request(protocol, body, read_caller([])), coalesce=False)
    if lookup.hit:
        tap = StreamTap(protocol)
        tap.feed(protocol.stream(lookup.answer(), body))
        assert tap.size
        assert not protocol.flaw(lookup.answer())


@thorough
@given(st.data())
async def test_a_mangled_request_or_reply(engine, protocol, data):
    parts = [{"type": "text", "text": "Hi"}, {"type": "image", "source": {"type": "base64", "data": "AA"}}]
    body = request_for(protocol, parts, system="Be brief.")
    body = {**body, **data.draw(st.dictionaries(st.sampled_from(FIELDS), junk, max_size=1))}
    reply = reply_for(protocol, "Hello", reasoning="Hm", tool=data.draw(st.booleans()))
    exchange = mangled(data, [body, reply])
    if isinstance(exchange, list) and [type(each) for each in exchange] == [dict, dict]:
        await round_trip(engine, PROTOCOLS[protocol], *exchange)


@thorough
@given(st.data())
async def test_a_mangled_stream(engine, protocol, data):
    frames = frames_for(protocol, reply_for(protocol, "Hello", reasoning="Hm", tool=True))
    place = data.draw(st.integers(0, len(frames) - 2))
    event = mangled(data, json.loads(frames[place].partition(b"data: ")[2]))
    frames[place] = f"data: {json.dumps(event)}\n\n".encode()
    tap = StreamTap(PROTOCOLS[protocol])
    tap.feed(b"".join(frames))
    await round_trip(engine, PROTOCOLS[protocol], request_for(protocol, "Hi"), tap.reply, tap.complete)


@given(st.binary(max_size=40), st.sampled_from(["", "gzip", "zstd", "deflate", "br"]))
async def test_any_bytes_are_an_object_or_a_refusal(raw, encoding):
    with suppress(Refusal):
        assert isinstance(await BodyReader(1000).parse(raw, encoding), dict | None)


@given(st.sampled_from(["cache-control", "x-truehit-threshold", "authorization"]), st.text())
def test_any_header_is_read_or_named(name, value):
    with suppress(InputError):
        caller = read_caller([(name, f"max-age={value}"), (name, value)])
        assert 0 <= caller.threshold <= 1
        assert caller.max_age >= 0
