"""An embedder behind any OpenAI-compatible embeddings endpoint."""

import base64
import hashlib
from collections.abc import Callable

import aiohttp
import msgspec
import numpy as np

from truehit.errors import TruehitError
from truehit.network import proxy_for
from truehit.usage import Usage, read_usage

MAX_TEXT_CHARACTERS = 8_000
_TIMEOUT = aiohttp.ClientTimeout(total=30)


class _Item(msgspec.Struct):
    index: int
    embedding: str | list[float]


class _Reply(msgspec.Struct):
    data: list[_Item]
    usage: dict[str, object] | None = None


class RemoteEmbedder:
    def __init__(
        self,
        url: str,
        model: str,
        api_key: str | None = None,
        *,
        dimensions: int | None = None,
        on_usage: Callable[[Usage], None] | None = None,
    ) -> None:
        """`url` is the base URL, such as https://api.fireworks.ai/inference/v1."""
        self._url = url.rstrip("/").removesuffix("/embeddings") + "/embeddings"
        self._options = {"model": model, **({"dimensions": dimensions} if dimensions else {})}
        self._headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        self._on_usage = on_usage
        self._length: int | None = None
        self._session: aiohttp.ClientSession | None = None
        self.id = f"{model}@{hashlib.sha256(f'{self._url} {dimensions}'.encode()).hexdigest()[:12]}"
        """Changes whenever the vectors might."""

    async def embed(self, texts: list[str]) -> list[np.ndarray | None]:
        """A unit float32 vector for each text, or None for one that is blank or too long."""
        wanted = [text for text in texts if text.strip() and len(text) <= MAX_TEXT_CHARACTERS]
        vectors = dict(zip(wanted, await self._request(wanted), strict=True)) if wanted else {}
        return [vectors.get(text) for text in texts]

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def _request(self, texts: list[str]) -> list[np.ndarray]:
        self._session = self._session or aiohttp.ClientSession(timeout=_TIMEOUT)
        request = {**self._options, "input": texts}
        try:
            # As a session default, the key would also go to an outgoing proxy, in its CONNECT request.
            post = self._session.post(self._url, json=request, headers=self._headers, proxy=proxy_for(self._url))
            async with post as response:
                # The body is left out of the message: it may quote the text or the key.
                if response.status != 200:
                    raise TruehitError(f"the embeddings endpoint answered {response.status} {response.reason}")
                reply = msgspec.json.decode(await response.read(), type=_Reply)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            raise TruehitError(f"the embeddings endpoint failed: {type(error).__name__} {error}") from error
        if self._on_usage:
            self._on_usage(read_usage({"usage": reply.usage}) or Usage())
        items = sorted(reply.data, key=lambda item: item.index)
        if [item.index for item in items] != list(range(len(texts))):
            raise TruehitError(f"the embeddings endpoint returned {len(items)} vectors for {len(texts)} texts")
        vectors = [_unit(item.embedding) for item in items]
        # One stored vector of another length would break every later search of its partition.
        lengths = sorted({len(vector) for vector in vectors} | {self._length or len(vectors[0])})
        if len(lengths) > 1:
            raise TruehitError(f"the embeddings endpoint returned vectors of {lengths[0]} and {lengths[-1]} dimensions")
        self._length = lengths[0]
        return vectors


def _unit(embedding: str | list[float]) -> np.ndarray:
    vector = (
        np.frombuffer(base64.b64decode(embedding), "<f4") if isinstance(embedding, str) else np.array(embedding, "f4")
    )
    length = np.linalg.norm(vector)
    if not 0 < length < np.inf:
        raise TruehitError("the embeddings endpoint returned an empty or non-finite vector")
    return np.asarray(vector / length)
