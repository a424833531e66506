"""Carry one request, over our own HTTP session or through the caller's SDK client. Nothing here retries."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec

from truehit.network import proxy_for

if TYPE_CHECKING:
    import aiohttp

TIMEOUT_SECONDS = 900


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Send(Protocol):
    async def __call__(self, path: str, body: dict[str, Any] | None) -> Response:
        """POST the body, or GET without one. Raises ConnectionError when no response came."""


def open_session(url: str) -> "aiohttp.ClientSession":
    import aiohttp  # Slow to import, and a dry run or a look at criteria sends nothing.

    return aiohttp.ClientSession(
        proxy=proxy_for(url),
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS, sock_connect=30),
        read_bufsize=2**22,  # Replies with logprobs run to megabytes.
    )


@asynccontextmanager
async def over_http(base_url: str, headers: Mapping[str, str]) -> AsyncIterator[Send]:
    from aiohttp import ClientError

    async with open_session(base_url) as session:
        # Headers go with each request: aiohttp shows a session's own, key and all, to an outgoing proxy.
        request = partial(
            session.request, headers={**headers, "content-type": "application/json"}, allow_redirects=False
        )

        async def send(path: str, body: dict[str, Any] | None) -> Response:
            method, data = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
            try:
                async with request(method, f"{base_url}/{path}", data=data) as response:
                    return Response(response.status, response.headers, await response.read())
            except (ClientError, TimeoutError) as error:
                raise ConnectionError(str(error) or "it timed out") from error

        yield send


@asynccontextmanager
async def over_openai_client(client: Any, max_workers: int) -> AsyncIterator[Send]:
    import openai

    client = client.with_options(max_retries=0)

    def start(body: dict[str, Any] | None) -> Any:
        if body is None:
            return client.models.with_raw_response.list()
        # `extra_body` is merged over the named arguments, and skips the SDK's slow walk through them.
        return client.chat.completions.with_raw_response.create(model=body["model"], messages=[], extra_body=body)

    async with _threads(max_workers) as in_thread:

        async def send(path: str, body: dict[str, Any] | None) -> Response:
            try:
                raw = await (start(body) if isinstance(client, openai.AsyncOpenAI) else in_thread(partial(start, body)))
                response = raw.http_response
            except openai.APIStatusError as error:
                response = error.response
            except openai.APIConnectionError as error:
                raise ConnectionError(str(error)) from error
            return Response(response.status_code, response.headers, response.content)

        yield send


@asynccontextmanager
async def over_genai_client(client: Any, model: str, max_workers: int) -> AsyncIterator[Send]:
    from google.genai import errors

    def generate(body: dict[str, Any]) -> Response:
        config = {**body["generationConfig"], "systemInstruction": body.get("systemInstruction")}
        try:
            response = client.models.generate_content(model=model, contents=body["contents"], config=config)
        except errors.APIError as error:
            return Response(error.code, getattr(error.response, "headers", {}), msgspec.json.encode(error.details))
        except ValueError:
            raise
        except Exception as error:  # The SDK lets out the errors of whichever HTTP library it was given.
            raise ConnectionError(str(error)) from error
        return Response(200, {}, response.model_dump_json(by_alias=True, exclude_none=True).encode())

    async with _threads(max_workers) as in_thread:

        async def send(path: str, body: dict[str, Any] | None) -> Response:
            return await in_thread(partial(generate, body or {}))

        yield send


@asynccontextmanager
async def _threads(count: int) -> AsyncIterator[Callable[[Callable[[], Any]], Any]]:
    pool = ThreadPoolExecutor(count)
    try:
        yield partial(asyncio.get_running_loop().run_in_executor, pool)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
