import asyncio
import re
import socket
from pathlib import Path

import openai
import pytest
from aiohttp import web
from google import genai

from tests.verifier.provider import Provider, by_quality, certain, chat_reply
from truehit.errors import InputError
from truehit.verifier import (
    Backend,
    ContextLimitError,
    MissingAPIKeyError,
    NoLogprobsError,
    UnreadableScoreError,
    VerifierError,
    acompare,
    compare,
    format_usage,
)
from truehit.verifier.backends import backend as backend_module
from truehit.verifier.backends import transports
from truehit.verifier.backends.failures import asked_pause
from truehit.verifier.backends.providers import locate
from truehit.verifier.backends.transports import Response
from truehit.verifier.prefixes import RULES
from truehit.verifier.scorer import backend_for

EXPECTED = pytest.approx((0.9, 0.2))


def ask(**options):
    return compare("Task", "quality=0.9", "quality=0.2", **{"criteria": ["Is it right?"], **options})


def error(status, message, **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def at_first(server, *responses):
    waiting = iter(responses)
    server.answer = lambda request: next(waiting, by_quality(request))


def edited(server, edit):
    def answer(request):
        reply = chat_reply(by_quality(request), size=2048)
        edit(reply, reply["choices"][0])
        return web.json_response(reply)

    server.answer = answer


def test_passing_failures_are_retried_and_not_counted(server):
    at_first(server, error(503, "busy"), error(200, "upstream"), web.Response(text="<html>"))
    result = ask()
    assert (result, result.usage.calls, server.received) == (EXPECTED, 1, 4)


def test_retry_after_is_obeyed(server, monkeypatch):
    now, sleep = [0.0], asyncio.sleep

    async def skip_ahead(seconds):
        now[0] += seconds
        await sleep(0)

    monkeypatch.setattr(backend_module, "monotonic", lambda: now[0])
    monkeypatch.setattr(asyncio, "sleep", skip_ahead)
    at_first(server, error(429, "slow down", **{"Retry-After": "7"}))
    assert (ask(), now) == (EXPECTED, [7])


def test_retry_after_comes_in_three_forms():
    def pause(headers):
        return asked_pause(Response(429, headers, b""))

    assert pause({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert pause({"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}) > 1e9
    assert pause({"retry-after": "soon"}) is pause({}) is None


@pytest.mark.parametrize(
    ("status", "message", "headers", "kind", "said", "requests"),
    [
        (500, "broken", {}, VerifierError, "broken", 5),
        (429, "insufficient_quota", {}, VerifierError, "quota", 1),
        (429, "later", {"retry-after": "3600"}, VerifierError, "3600 s", 1),
        (401, "who?", {}, VerifierError, "API key", 1),
        (400, "This model's maximum context length is 8192 tokens", {}, ContextLimitError, "8192", 1),
        (400, "The prompt is longer than the maximum model length of 99", {}, ContextLimitError, "99", 1),
        (400, "logprobs are not supported with this model", {}, NoLogprobsError, "logprobs", 1),
        (403, "You may not request logprobs from this model", {}, NoLogprobsError, "logprobs", 1),
    ],
)
def test_a_lasting_failure_is_named(server, status, message, headers, kind, said, requests):
    server.answer = lambda _: error(status, message, **headers)
    with pytest.raises(kind, match=said):
        ask()
    assert server.received == requests


def test_an_unreachable_server_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(VerifierError, match="could not be reached"):
            ask(client=Backend(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", model="m"))


def test_a_server_without_logprobs_is_an_error(server):
    edited(server, lambda _, choice: choice.update(logprobs=None))
    with pytest.raises(NoLogprobsError):
        ask()


def test_a_server_that_drops_part_of_the_prompt_is_an_error(server):
    edited(server, lambda *_: None)
    with pytest.raises(ContextLimitError, match="read 2,048 tokens"):
        ask(ground_truth_note="many words " * 5000)


@pytest.mark.parametrize("list_name", ["content", "reasoning_content"])
def test_a_reasoning_parser_may_move_the_reply_out_of_content(server, list_name):
    def move(_, choice):
        choice["message"] = {"content": None, "reasoning_content": choice["message"]["content"]}
        choice["logprobs"] = {list_name: choice["logprobs"]["content"]}

    edited(server, move)
    assert ask() == EXPECTED


def test_an_unreported_count_is_unknown(server):
    edited(server, lambda reply, _: reply["usage"].pop("prompt_tokens_details"))
    counts = ask().usage.snapshot()
    assert counts["input_tokens"] == 2048
    assert counts["cached_input_tokens"] is counts["uncached_input_tokens"] is counts["cache_hit_rate"] is None
    edited(server, lambda reply, _: reply.pop("usage"))
    usage = ask().usage
    assert usage.snapshot()["input_tokens"] is usage.cost is None
    assert "unknown" in str(format_usage(usage))


def test_missing_tags_are_prefilled(server):
    def answer(request):
        if not request.body.get("continue_final_message"):
            return [certain("The first is better.")]
        return [
            (" A", {" A": 0.9, " T": 0.1}) if request.prompt.endswith("<score_A>") else (" T", {" A": 0.2, " T": 0.8})
        ]

    server.answer = answer
    result = ask()
    assert (result, result.usage.calls) == (EXPECTED, 3)
    said = "The first is better.\n<score_A> A </score_A>\n<score_B>"
    assert server.requests[-1].body["messages"][-1] == {"role": "assistant", "content": said}


@pytest.mark.parametrize("model", ["fake", "gpt-5.4"])
def test_without_prefill_the_model_is_asked_again_for_the_tags(server, model):
    def answer(request):
        if request.body.get("continue_final_message"):
            return error(400, "unknown field continue_final_message")
        return by_quality(request) if len(request.body["messages"]) == 3 else [certain("The first is better.")]

    server.answer = answer
    assert ask(model=model) == EXPECTED


def test_an_unreadable_score_is_an_error_and_is_not_cached(server):
    server.answer = lambda _: [certain("I"), certain(" cannot say.")]
    with pytest.raises(UnreadableScoreError, match="cannot say"):
        ask(cache="scores")
    server.answer = by_quality
    assert ask(cache="scores") == EXPECTED


def test_an_option_that_the_server_refuses_is_dropped(server):
    at_first(server, error(400, "Unrecognized request argument: chat_template_kwargs"))
    assert ask() == EXPECTED
    assert ["chat_template_kwargs" in request.body for request in server.requests] == [True, False]


def test_several_served_models_need_a_choice(server):
    server.models = ("small", "large")
    with pytest.raises(InputError, match="small, large"):
        ask()


def test_fireworks_is_asked_for_five_logprobs(server):
    ask(model="accounts/fireworks/models/any")
    assert server.requests[0].body["top_logprobs"] == 5


def test_deepseek_is_recognised_behind_a_gateway(server, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_EFFORT", "off")
    server.models = ("deepseek-flash",)
    ask()
    assert server.requests[0].body["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(
    ("model", "rules", "cold_calls"),
    [("gpt-5.6", "openai-breakpoints", 1), ("gpt-5.4", "openai", 1), ("deepseek-flash", "deepseek", 2)],
)
def test_each_provider_serves_the_shared_prefix(model, rules, cold_calls):
    with Provider(rules=RULES[rules], latency=0.02).serving() as server:
        client = Backend(model=model, base_url=server.url)
        compare("Task", "one " * 9000, "two " * 9000, criteria=list("abcde"), client=client)
    assert server.cached_tokens / server.input_tokens == pytest.approx(1 - cold_calls / 5, abs=0.02)
    body = server.requests[0].body
    assert ("prompt_cache_options" in body) == (model == "gpt-5.6")
    assert ("prompt_cache_key" in body) == ("max_completion_tokens" in body) == model.startswith("gpt")


@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_an_openai_client_is_used_as_it_was_set_up(server, kind):
    at_first(server, error(503, "busy"))
    assert ask(client=kind(api_key="mine", default_headers={"x-team": "blue"})) == EXPECTED
    assert (server.requests[1].headers["authorization"], server.requests[1].headers["x-team"]) == (
        "Bearer mine",
        "blue",
    )


def test_gemini_gets_the_request_that_its_own_sdk_sends(server):
    root = server.url.removesuffix("/v1")
    image = b"\x89PNG\xff\xfe\xfd"
    ours = ask(images=image, client=Backend("gemini", base_url=f"{root}/v1beta1", api_key="key"))
    theirs = ask(images=image, client=genai.Client(vertexai=True, api_key="key", http_options={"base_url": root}))
    assert ours == theirs == EXPECTED
    assert ours.usage.snapshot()["cached_input_tokens"] == 0
    mine, sdk = server.requests
    assert (mine.path, mine.headers["x-goog-api-key"]) == (sdk.path, sdk.headers["x-goog-api-key"])
    assert mine.body["contents"][0]["parts"][0] == sdk.body["contents"][0]["parts"][0]
    assert mine.body["generationConfig"].keys() == sdk.body["generationConfig"].keys()


def test_settings_come_from_dotenv_without_being_exported(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(MissingAPIKeyError, match="DEEPSEEK_API_KEY"):
        ask()
    Path(".env").write_text(f'\ufeffOPENAI_BASE_URL={server.url}/\r\nexport OPENAI_API_KEY="saved"\r\n')
    ask()
    assert server.requests[0].headers["authorization"] == "Bearer saved"


KEYS = {"OPENAI_API_KEY": "o", "DEEPSEEK_API_KEY": "d", "VERTEX_API_KEY": "v"}


@pytest.mark.parametrize(
    ("name", "model", "base_url", "shared_url", "provider", "key"),
    [
        (None, "", None, None, "deepseek", "d"),
        (None, "gemini-2.5-flash", None, None, "gemini", "v"),
        (None, "gpt-5.6", None, None, "openai", "o"),
        (None, "", None, "http://mine/v1", "compatible", "o"),
        (None, "", None, "https://api.deepseek.com/v1", "deepseek", "d"),
        (None, "deepseek-flash", "http://other/v1", "http://mine/v1", "deepseek", None),
        (None, "gpt-5.6", "http://other/v1", None, "openai", None),
        ("gemini", "", None, "http://mine/v1", "gemini", "v"),
        ("vllm", "", "http://other/v1", None, "compatible", None),
    ],
)
def test_a_key_goes_only_where_it_belongs(name, model, base_url, shared_url, provider, key):
    found = locate(name, model, base_url, KEYS | ({"OPENAI_BASE_URL": shared_url} if shared_url else {}))
    assert (found[0].name, found[2]) == (provider, key)


def test_a_given_key_is_not_sent_to_a_guessed_provider():
    with pytest.raises(MissingAPIKeyError, match="which provider"):
        locate(None, "o4-mini", None, KEYS, "mine")
    with pytest.raises(MissingAPIKeyError, match="which provider"):
        locate(None, "", None, KEYS | {"VERIFIER_API_KEY": "mine"})
    assert locate(None, "gpt-5.6", None, KEYS, "mine")[1:] == ("https://api.openai.com/v1", "mine")


async def test_an_outgoing_proxy_is_not_shown_the_key(server, monkeypatch):
    tunnels = []

    async def refuse(reader, writer):
        tunnels.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        monkeypatch.setattr(transports, "proxy_for", lambda _: f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        url = server.url.replace("http:", "https:")
        with pytest.raises(VerifierError, match="could not be reached"):
            await acompare("Task", "a", "b", client=Backend(model="m", base_url=url, api_key="secret", max_retries=0))
    assert tunnels
    assert not any(b"secret" in tunnel for tunnel in tunnels)


@pytest.mark.parametrize("models", [("fake",), ("fake", "gemini-2.5-flash")])
def test_llm_verifiers_default_model_gives_way_to_the_servers(server, caplog, models):
    server.models = models
    assert ask(model="gemini-2.5-flash") == EXPECTED
    assert server.requests[0].body["model"] == models[-1]
    assert ("uses fake" in caplog.text) == (len(models) == 1)


def test_llm_verifiers_default_model_gives_way_to_deepseek_without_a_vertex_key(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "d")
    assert backend_for(None, None, "gemini-2.5-flash", None).model == "deepseek-flash"
    assert backend_for(None, "gemini", "gemini-2.5-flash", None).model == "gemini-2.5-flash"
    monkeypatch.setenv("VERTEX_API_KEY", "v")
    assert backend_for(None, None, "gemini-2.5-flash", None).model == "gemini-2.5-flash"


def test_a_server_that_limits_its_logprobs_can_be_asked_for_fewer(server, monkeypatch):
    server.answer = lambda r: error(400, "top_logprobs must be <= 5") if r.body["top_logprobs"] > 5 else by_quality(r)
    with pytest.raises(NoLogprobsError, match="VERIFIER_TOP_LOGPROBS"):
        ask()
    monkeypatch.setenv("VERIFIER_TOP_LOGPROBS", "5")
    assert ask() == EXPECTED


def test_a_draft_in_the_reasoning_does_not_stand_in_for_the_answer(server):
    edited(server, lambda _, choice: choice.update(logprobs={"reasoning_content": choice["logprobs"]["content"]}))
    with pytest.raises(NoLogprobsError):
        ask()


@pytest.mark.parametrize("token", [r"(?s).", r"\S+", r"\s*\S+", r"<[^>]*>|[^<]+", r"[^>]*>", r".+"])
def test_a_minimal_server_may_split_the_reply_anywhere(server, token):
    text = "Fine.\n<score_A> A </score_A>\n<score_B>T</score_B>"
    logprobs = {"content": [{"token": piece, "logprob": -0.1} for piece in re.findall(token, text)]}
    choice = {"message": {"content": text}, "logprobs": logprobs, "finish_reason": "eos_token"}
    server.answer = lambda _: web.json_response({"choices": [choice]})
    result = ask()
    assert (result, result.usage.calls, result.usage.input_tokens) == ((1, 0), 1, None)
