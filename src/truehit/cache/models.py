"""The embedder and the judge, as the event loop sees them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from cachetools import LRUCache

from truehit.cache.batching import Batcher, in_daemon_thread
from truehit.cache.keys import digest
from truehit.cache.ledger import Ledger
from truehit.cache.settings import CacheSettings

if TYPE_CHECKING:
    import numpy as np

    from truehit.judge.cascade import Judge, Verdict
    from truehit.judge.embedder import LocalEmbedder
    from truehit.judge.remote_embedder import RemoteEmbedder

_REMEMBERED_VERDICTS = 50_000
_REMEMBERED_VECTORS = 256


class Models:
    def __init__(self, embedder: "LocalEmbedder | RemoteEmbedder", judge: "Judge") -> None:
        self.embedder, self.judge = embedder, judge
        # One thread each, so that a slow verdict holds up no embedding.
        self._threads = [ThreadPoolExecutor(1, f"truehit-{name}") for name in ("embedder", "judge")]
        self._embedding: Batcher[str, np.ndarray | None] = Batcher(self._embed, size=16, max_waiting=64)
        # The judge's cost is all arithmetic, so a large batch would gain nothing and delay its first pair.
        self._judging: Batcher[tuple[str, str], Verdict] = Batcher(self._judge, size=2, max_waiting=64)
        self._vectors: LRUCache[str, asyncio.Future[np.ndarray | None]] = LRUCache(_REMEMBERED_VECTORS)
        self._verdicts: LRUCache[bytes, Verdict] = LRUCache(_REMEMBERED_VERDICTS)

    @property
    def idle(self) -> bool:
        return self._embedding.idle and self._judging.idle

    def vector(self, text: str) -> "asyncio.Future[np.ndarray | None]":
        """Shared between callers, so await it behind a shield."""
        future = self._vectors.get(text)
        if future is None or (future.done() and future.exception()):
            future = self._vectors[text] = self._embedding.submit(text)
            future.add_done_callback(lambda done: done.exception())  # Nobody may be left to read a failure.
        return future

    async def embedded(self, text: str, timeout: float) -> None:
        """Wait for a vector that was asked for, whatever comes of it."""
        if future := self._vectors.get(text):
            await asyncio.wait([future], timeout=timeout)

    async def verdict(self, new: str, cached: str) -> "Verdict":
        pair = digest(new, cached)
        if pair not in self._verdicts:
            self._verdicts[pair] = await self._judging.submit((new, cached))
        return self._verdicts[pair]

    async def aclose(self) -> None:
        self._embedding.close()
        self._judging.close()
        for thread in self._threads:
            thread.shutdown(wait=False, cancel_futures=True)
        if hasattr(self.embedder, "aclose"):
            await self.embedder.aclose()

    async def _embed(self, texts: list[str]) -> "list[np.ndarray | None]":
        if hasattr(self.embedder, "aclose"):
            return await self.embedder.embed(texts)  # type: ignore[misc]
        return await asyncio.get_running_loop().run_in_executor(self._threads[0], self.embedder.embed, texts)

    async def _judge(self, pairs: list[tuple[str, str]]) -> "list[Verdict]":
        return await asyncio.get_running_loop().run_in_executor(self._threads[1], self.judge.judge, pairs)


ModelLoader = Callable[[CacheSettings, Ledger], "tuple[LocalEmbedder | RemoteEmbedder, Judge]"]


def load_from_settings(settings: CacheSettings, ledger: Ledger) -> "tuple[LocalEmbedder | RemoteEmbedder, Judge]":
    from truehit.judge.cascade import Judge
    from truehit.judge.embedder import LocalEmbedder

    judge = Judge.load(settings.judge, settings.models_dir)
    if not (settings.embedder_url and (model := settings.embedder_model)):
        return LocalEmbedder.load(settings.models_dir), judge

    from truehit.judge.remote_embedder import RemoteEmbedder

    embedder = RemoteEmbedder(
        settings.embedder_url,
        model,
        settings.embedder_key,
        dimensions=settings.embedder_dimensions,
        on_usage=lambda usage: ledger.record(model, "embedding", "", usage),
    )
    return embedder, judge


async def load_models(loader: ModelLoader, settings: CacheSettings, ledger: Ledger) -> Models:
    return Models(*await in_daemon_thread(lambda: loader(settings, ledger)))
