import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import openai
import pytest

import truehit
from tests.support.provider import reply_for, request_for
from tests.support.proxy import NEAR_MISS, PARAPHRASE, Q


@pytest.fixture
def cache(tmp_path):
    with truehit.Cache(tmp_path, semantic=False) as opened:
        yield opened


def test_put_get_mark_and_reopen(tmp_path):
    with truehit.Cache(tmp_path, semantic_deadline=30) as cache:
        assert cache.get(Q) is None
        assert cache.put(Q, "Open Settings.")
        hit = cache.get(PARAPHRASE)
        assert (hit.text, hit.source) == ("Open Settings.", "semantic")
        assert cache.get(NEAR_MISS) is cache.get(Q, tenant="bo") is cache.get(Q, namespace="x") is None
        assert not cache.mark(hit.id, right=False, tenant="bo")
        assert cache.mark(hit.id, right=False)
        assert cache.get(PARAPHRASE) is None
    with truehit.Cache(tmp_path, semantic=False) as cache:
        assert cache.get(Q).source == "exact"
        assert cache.stats().requests["exact"] == 1
        assert (cache.purge(), cache.get(Q)) == (1, None)


def test_what_is_unsafe_is_not_stored(cache):
    assert not cache.put("Generate a random password", "hunter2")
    assert not cache.put(request_for("chat", Q), reply_for("chat", "It is", stop="length"))


def test_threads_share_one_call_and_a_failure_frees_them(cache):
    calls = []

    def slow(question):
        calls.append(question)
        sleep(0.1)
        return "Open Settings."

    with pytest.raises(ZeroDivisionError):
        cache.get_or_call(Q, lambda _: 1 / 0)
    with ThreadPoolExecutor(8) as pool:
        texts = {answer.text for answer in pool.map(lambda _: cache.get_or_call(Q, slow), range(8))}
    assert (texts, calls) == ({"Open Settings."}, [Q])


async def test_an_sdk_call_is_cached_from_async_code(cache, provider):
    async with openai.AsyncOpenAI(base_url=provider.url + "/v1", api_key="k") as client:
        request = request_for("responses", Q)
        answers = await asyncio.gather(*(cache.aget_or_call(request, client.responses.create) for _ in range(5)))
    assert sorted(answer.source for answer in answers) == ["exact"] * 4 + ["miss"]
    assert {answer.text for answer in answers} == {"Answer 1"}
    assert cache.get(request).reply["usage"]["input_tokens"] == 100


async def test_a_cancelled_call_leaves_no_twin_waiting(cache):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(cache.aget_or_call(Q, lambda _: asyncio.Event().wait()), 0.05)
    assert (await asyncio.wait_for(cache.aget_or_call(Q, lambda _: asyncio.sleep(0, "Hi")), 10)).text == "Hi"


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda cache: cache.get(Q, namspace="x"), "unknown option namspace"),
        (lambda cache: cache.get({"stream": True}), "use the proxy"),
        (lambda cache: cache.put(Q, None), "expected a text"),
        (lambda cache: cache.close() or cache.get(Q), "closed"),
        (lambda _: truehit.Cache(tll=5), "tll"),
    ],
)
def test_misuse_is_named(cache, use, message):
    with pytest.raises(truehit.TruehitError, match=message):
        use(cache)


def test_importing_truehit_and_its_help_load_nothing_heavy():
    heavy = {"numpy", "onnxruntime", "aiohttp", "openai", "torch", "msgspec", "rich"}
    program = "import sys, truehit.cli; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "Thread(target=lambda: main_thread().join() or cache.get('Hi').text).start()",
        "get_context('fork').Process().start()",
    ],
    ids=["alone", "a thread outlives it", "a child inherits it"],
)
def test_a_program_that_never_closes_its_cache_loses_nothing(tmp_path, ending):
    program = f"""
from multiprocessing import get_context
from threading import Thread, main_thread
import truehit
cache = truehit.Cache({str(tmp_path)!r}, semantic=False)
cache.put("Hi", "Hello")
{ending}
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True)
    assert "Traceback" not in ran.stderr
    with truehit.Cache(tmp_path, semantic=False) as cache:
        assert cache.get("Hi").text == "Hello"
