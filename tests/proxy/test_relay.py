"""What passes through must pass unchanged, at once, and honestly."""

import asyncio
import gzip
import json
import logging

import aiohttp
import pytest
from aiohttp import web

from tests.support.provider import PATHS, reply_for, request_for
from tests.support.proxy import Q, until
from truehit.proxy.body import zstd
from truehit.proxy.server import listen, url_of

CHAT = PATHS["chat"]


async def test_the_clients_bytes_and_headers_go_upstream_untouched(proxy, provider):
    body = b'{ "model":"claude", "z": 1.50, "messages": [{"role": "user", "content": "\\u0048i"}] }'
    headers = {"anthropic-beta": "a,b", "x-codex-turn-state": "t", "x-truehit-namespace": "docs"}
    await proxy.send("/v1/messages?beta=true", body, headers=headers)
    (call,) = provider.calls
    assert (call.target, call.body) == ("/v1/messages?beta=true", body)
    assert (call.headers["anthropic-beta"], call.headers["x-codex-turn-state"]) == ("a,b", "t")
    assert call.headers["authorization"] == "Bearer sk-test-key-a"
    assert "x-truehit-namespace" not in call.headers


async def test_a_hit_replays_none_of_the_upstreams_headers(proxy):
    miss, hit = await proxy.ask(Q), await proxy.ask(Q)
    assert miss.headers["x-codex-turn-state"] == "one-turn"
    assert not {"x-codex-turn-state", "x-request-id"} & {name.lower() for name in hit.headers}


async def test_a_stream_is_not_buffered(proxy, provider, protocol):
    provider.script.append({"gate": (gate := asyncio.Event())})
    request = request_for(protocol, Q, stream=True)
    async with proxy.session.post(proxy.url + PATHS[protocol], json=request) as response:
        assert b"data: " in await response.content.readany()
        gate.set()
        assert b"Answer" in await response.read()


async def test_a_broken_stream_breaks_for_the_client_too(proxy, provider, protocol):
    provider.script.append({"frames": lambda frames: frames[:3], "reset": True})
    with pytest.raises(aiohttp.ClientPayloadError):
        await proxy.ask(Q, protocol, stream=True)
    assert (await proxy.ask(Q, protocol, stream=True)).cache == "miss"


async def test_an_error_event_keeps_a_stream_from_being_stored(proxy, provider, protocol):
    error = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    provider.script.append({"frames": lambda frames: [*frames[:2], error, *frames[2:]]})
    assert error in (await proxy.ask(Q, protocol, stream=True)).body
    assert (await proxy.ask(Q, protocol)).cache == "miss"


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_alone_ends_the_upstream_call(proxy, provider, stream):
    provider.script.append({"gate": asyncio.Event()})
    client = asyncio.create_task(proxy.ask(Q, stream=stream))
    await until(lambda: provider.calls)
    client.cancel()
    await until(lambda: provider.abandoned and not proxy.engine.flights)
    assert (await proxy.ask(Q)).cache == "miss"


async def test_a_hung_call_does_not_capture_the_retries(proxy, provider):
    provider.script.append({"gate": asyncio.Event()})
    leader = asyncio.create_task(proxy.ask(Q))
    await until(lambda: provider.calls)
    (flight,) = proxy.engine.flights.values()
    twin = asyncio.create_task(proxy.ask(Q))
    await until(lambda: flight.followers)
    leader.cancel()
    await until(lambda: flight.deserted)
    assert b"Answer 2" in (await proxy.ask(Q)).body
    twin.cancel()
    await until(lambda: provider.abandoned)


async def test_a_browser_can_read_a_hit_only_with_a_key(proxy):
    origin = {"origin": "https://app.example"}
    await proxy.ask(Q)
    assert (await proxy.ask(Q, headers=origin)).headers["access-control-allow-origin"] == origin["origin"]
    for _ in range(2):
        async with proxy.session.post(proxy.url + CHAT, json=request_for("chat", Q), headers=origin) as keyless:
            assert "access-control-allow-origin" not in keyless.headers


async def test_twins_of_a_failed_call_ask_for_themselves(proxy, provider):
    provider.script.append({"gate": (gate := asyncio.Event()), "stop": "length"})
    replies = asyncio.gather(*(proxy.ask(Q) for _ in range(3)))
    await until(lambda: any(flight.followers == 2 for flight in proxy.engine.flights.values()))
    gate.set()
    assert sorted(reply.json["choices"][0]["finish_reason"] for reply in await replies) == ["length", "stop", "stop"]


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
async def test_a_compressed_request_is_cached_and_forwarded_as_sent(proxy, provider, encoding, compress):
    async def answer(_):
        return web.json_response(reply_for("responses", "Hello"))

    provider.script.append(answer)
    body = compress(json.dumps(request_for("responses", Q)).encode())
    await proxy.send(PATHS["responses"], body, headers={"content-encoding": encoding})
    assert (provider.calls[0].body, provider.calls[0].headers["content-encoding"]) == (body, encoding)
    assert (await proxy.ask(Q, "responses")).cache == "exact"


async def test_a_compressed_reply_is_read_and_stored(proxy, provider):
    async def answer(_):
        body = gzip.compress(b"\n\n" + json.dumps(reply_for("chat", "Hello " * 50_000)).encode())
        return web.Response(body=body, content_type="application/json", headers={"content-encoding": "gzip"})

    provider.script.append(answer)
    miss, hit = await proxy.ask(Q), await proxy.ask(Q)
    assert (hit.cache, hit.json["choices"]) == ("exact", miss.json["choices"])


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "/v1/models?limit=1000"), ("POST", "/v1/messages/count_tokens"), ("POST", "/v1/responses/compact")],
)
async def test_other_paths_pass_through(proxy, provider, method, path):
    replies = [await proxy.send(path, method=method) for _ in range(2)]
    assert [(reply.cache, reply.json["path"]) for reply in replies] == [("bypass", path)] * 2
    assert [call.method for call in provider.calls] == [method] * 2


async def test_a_redirect_is_relayed_and_not_followed(proxy, provider):
    async def redirect(_):
        return web.Response(status=307, headers={"location": "/elsewhere"})

    provider.script.append(redirect)
    async with proxy.session.get(proxy.url + "/v1/models", allow_redirects=False) as response:
        assert (response.status, len(provider.calls)) == (307, 1)


async def test_a_websocket_gets_the_status_on_which_codex_falls_back(proxy):
    upgrade = {"connection": "upgrade", "upgrade": "websocket"}
    assert (await proxy.send("/v1/responses", method="GET", headers=upgrade)).status == 426


@pytest.mark.parametrize("text", ["a cut emoji \ud83d and more", "a cut emoji \ud83d"], ids=["inside", "last"])
async def test_half_a_surrogate_pair_is_left_to_the_upstream(proxy, text):
    reply = await proxy.ask(text)
    assert (reply.status, reply.cache, reply.reason) == (200, "bypass", "unreadable")


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b'{"model": ', {}, 400, "not a valid JSON object"),
        (b"", {}, 400, "not a valid JSON object"),
        (b"[1]", {}, 400, "Expected `object`"),
        (b'{"a": "\xff"}', {}, 400, "UTF-8"),
        (b'{"a":' + b"[" * 100_000 + b"]" * 100_000 + b"}", {}, 400, "nested too deeply"),
        (b" " * 2**21, {}, 413, "1,048,576 bytes"),
        (gzip.compress(b" " * 2**26), {"content-encoding": "gzip"}, 413, "1,048,576 bytes"),
        (zstd.compress(b" " * 2**26), {"content-encoding": "zstd"}, 413, "1,048,576 bytes"),
        (b"{}", {"content-encoding": "gzip"}, 400, "not valid gzip"),
        (b"{}", {"x-truehit-namspace": "a"}, 400, "unknown header x-truehit-namspace"),
        (b"{}", {"cache-control": "max-age=soon"}, 400, "max-age"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_gets_an_error_in_the_protocols_shape(start, provider, body, headers, status, cause):
    proxy = await start(max_body_size="1MB")
    for protocol in ("chat", "messages"):
        reply = await proxy.send(PATHS[protocol], body, headers=headers)
        assert (reply.status, reply.cache) == (status, "bypass")
        assert cause in reply.json["error"]["message"]
        assert (reply.json.get("type") == "error") == (protocol == "messages")
    assert not provider.calls


async def test_an_unreachable_upstream_is_a_502(start):
    with listen("127.0.0.1", 0) as closed:
        nowhere = url_of(closed)
    reply = await (await start(upstream=f"{nowhere}/v1?key=hidden")).ask(Q)
    assert (reply.status, reply.reason) == (502, "upstream-unreachable")
    assert nowhere in reply.json["error"]["message"]
    assert b"hidden" not in reply.body


async def test_a_silent_upstream_is_a_504(start, provider):
    provider.script.append({"gate": asyncio.Event()})
    assert (await (await start(upstream_timeout="100ms")).ask(Q)).status == 504


async def test_no_credential_reaches_the_disk_or_the_log(start, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "truehit")
    proxy = await start(log_requests=True)
    for _ in range(2):
        await proxy.send(CHAT + "?key=topsecret1", request_for("chat", Q), key="topsecret2")
    await proxy.stop()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert b"Answer 1" in stored
    assert "200 exact" in caplog.text
    assert b"topsecret" not in stored + caplog.text.encode()
    assert Q not in caplog.text


async def test_a_held_key_replaces_a_client_key_and_is_spent_for_no_one_else(start, provider):
    proxy = await start(upstream_key="real-key", client_keys=["team-a", "team-b"])
    assert (await proxy.ask(Q, key="guess")).status == 401
    assert (await proxy.send("/v1/models", method="GET", key="")).status == 401
    assert not provider.calls
    assert [(await proxy.ask(Q, key=key)).cache for key in ("team-a", "team-b")] == ["miss", "miss"]
    assert {call.headers["authorization"] for call in provider.calls} == {"Bearer real-key"}
