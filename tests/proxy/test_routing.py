import pytest
from yarl import URL

from truehit.proxy.errors import Refusal
from truehit.proxy.routing import ANTHROPIC, OPENAI, Router, cached_protocol

VERSION = {"anthropic-version": "2023-06-01"}


@pytest.mark.parametrize(
    ("upstream", "path", "headers", "expected"),
    [
        ("http://h", "/v1/chat/completions", {}, "http://h/v1/chat/completions"),
        ("http://h/v1/", "/v1/chat/completions", {}, "http://h/v1/chat/completions"),
        ("http://h/v1", "/chat/completions", {}, "http://h/v1/chat/completions"),
        ("http://h/inference/v1", "/v1/embeddings", {}, "http://h/inference/v1/embeddings"),
        ("http://h/anthropic", "/v1/messages", VERSION, "http://h/anthropic/v1/messages"),
        ("http://h/v1beta/openai/", "/v1/chat/completions", {}, "http://h/v1beta/openai/chat/completions"),
        ("http://h/v1/team/anthropic", "/v1/messages", VERSION, "http://h/v1/team/anthropic/v1/messages"),
        ("http://h/openai/v1?api-version=1", "/v1/responses", {}, "http://h/openai/v1/responses?api-version=1"),
        ("http://h/backend-api/codex", "/responses", {}, "http://h/backend-api/codex/responses"),
        ("http://h", "//other/v1/models", {}, "http://h//other/v1/models"),
    ],
)
def test_the_upstream_is_the_base_url_that_the_client_used(upstream, path, headers, expected):
    assert Router(upstream).target(URL.build(path=path), headers, [])[1] == expected


@pytest.mark.parametrize(
    ("path", "headers", "key", "expected"),
    [
        ("/v1/chat/completions", {}, "sk-1", OPENAI),
        ("/v1/messages/count_tokens", {}, "sk-ant-1", ANTHROPIC),
        ("/v1/models", VERSION, "token", ANTHROPIC),
        ("/v1/models", {"user-agent": "OpenAI/Python 3"}, "sk-1", OPENAI),
        ("/v1/files", {}, "sk-proj-1", OPENAI),
    ],
)
def test_without_an_upstream_each_path_goes_to_its_provider(path, headers, key, expected):
    assert Router(None).target(URL(path), headers, [key]) == (expected, expected + path)


@pytest.mark.parametrize(
    ("path", "headers", "key"),
    [
        ("/v1/models", {}, "token"),
        ("/v1/models", {"user-agent": "OpenAI/Python 3"}, "sk-ant-1"),
        ("/v1/chat/completions", {}, "sk-ant-1"),
        ("/v1/chat/completions", VERSION, "token"),
        ("/v1/messages", VERSION, "sk-proj-1"),
        ("/favicon.ico", {}, ""),
    ],
)
def test_a_key_is_not_sent_to_a_provider_that_may_be_the_wrong_one(path, headers, key):
    with pytest.raises(Refusal, match="--upstream"):
        Router(None).target(URL(path), headers, [key])


@pytest.mark.parametrize("path", ["/v1/../admin", "/v1/%2e%2e/admin", "/v1/..%2fadmin"])
def test_a_path_cannot_climb_out_of_the_upstreams_base(path):
    with pytest.raises(Refusal, match="segment"):
        Router("http://h/base").target(URL(path, encoded=True), {}, [])


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/openai/deployments/d/chat/completions", "chat"),
        ("/openai/v1/responses", "responses"),
        ("/messages", "messages"),
    ],
)
def test_other_spellings_of_the_three_paths_are_cached(path, name):
    assert cached_protocol("POST", URL(path)).name == name
    assert not cached_protocol("GET", URL(path))
