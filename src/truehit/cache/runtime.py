"""The cache's parts, and the background work that keeps them going."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import TYPE_CHECKING, Self

from truehit.cache import budget
from truehit.cache.audit import Auditor
from truehit.cache.faults import Faults, log
from truehit.cache.ledger import Ledger
from truehit.cache.lookup import Flight
from truehit.cache.models import ModelLoader, load_from_settings, load_models
from truehit.cache.records import Purge
from truehit.cache.second_opinion import SecondOpinion
from truehit.cache.semantic import SemanticTier
from truehit.cache.settings import SYNC_SECONDS, CacheSettings
from truehit.cache.shelf import Shelf
from truehit.cache.stores import StoreError, labels, store_for

if TYPE_CHECKING:
    from truehit.judge.llm import LlmJudge

STORE_READS, STORE_WRITES, MODELS = "Reading the store", "Writing to the store", "Loading the models"
PASSING_THROUGH = "requests pass through until it recovers"
_CHORE_SECONDS = 1
_MODEL_RETRY_SECONDS = 120


class Runtime:
    """Use it as an async context manager, within one event loop."""

    def __init__(self, settings: CacheSettings, *, model_loader: ModelLoader = load_from_settings) -> None:
        self.settings = settings
        self.faults = Faults()
        self.ledger = Ledger(settings.prices)
        self.store = store_for(settings)
        self.shelf = Shelf(self.store, settings)
        self.flights: dict[bytes, Flight] = {}
        self.semantic: SemanticTier | None = None
        """None until the models are loaded."""
        self.models_tried = asyncio.Event()
        """Set once the models have loaded, failed to load, or are not wanted."""
        self._model_loader = model_loader
        self._llm = _llm_judge(settings)
        self._second_opinion = None
        if self._llm and settings.second_opinion != "off":
            self._second_opinion = SecondOpinion(self._llm, settings, self.ledger, self.faults)
        self.auditor = Auditor(self.shelf, settings, self.ledger, self.faults, self._llm)
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()

    @property
    def store_is_readable(self) -> bool:
        """While it is not, memory must not answer either: a purge or a mark could be missed."""
        return STORE_READS not in self.faults.active

    @property
    def ready(self) -> bool:
        return self.semantic is not None or not self.settings.semantic

    async def __aenter__(self) -> Self:
        try:
            await self.shelf.catch_up()
        except (StoreError, PermissionError, NotADirectoryError, FileExistsError):
            raise
        except Exception as error:
            self.faults.report(STORE_READS, error, PASSING_THROUGH)
        self._loading = asyncio.create_task(self._load_models())
        self._tasks = [
            asyncio.create_task(self._repeat(*job))
            for job in (
                (self.shelf.catch_up, SYNC_SECONDS, STORE_READS, PASSING_THROUGH),
                (self._write, SYNC_SECONDS, STORE_WRITES, "new entries and counts wait in memory"),
                (self._trim, SYNC_SECONDS, "Trimming the store", "it may outgrow its limits"),
                (self._keep_to_budget, _CHORE_SECONDS, "Reading the audit", "the threshold stays as it is"),
            )
        ]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._loading.cancel()
        await self.auditor.aclose()
        # The jobs are asked to stop rather than cancelled: a ledger write cut short would be written twice.
        self._closing.set()
        await asyncio.wait([self._loading, *self._tasks])
        if self._second_opinion:
            self._second_opinion.close()
        if self._llm:
            await self._llm.aclose()
        if self.semantic:
            await self.semantic.models.aclose()
        try:
            await self.flush()
        except Exception as error:
            log.warning("The last entries and counts could not be written: %s", error)
        await self.store.database.close()

    async def flush(self) -> None:
        await self.ledger.sum_up()
        if self.store_is_readable:
            await self.shelf.save()
            await self.ledger.save(self.store)

    async def purge(self, purge: Purge) -> int:
        await self.shelf.save()
        removed = await self.store.purge(purge)
        await self.shelf.catch_up()
        return removed

    async def mark(self, hit_id: str, *, right: bool, tenant: bytes | None = None) -> bool:
        """Mark a hit as the operator, or as the tenant that got it. False if there is no such hit."""
        await self.shelf.save()
        found = await labels.mark(self.store, hit_id, right=right, tenant=tenant)
        if not found:
            await asyncio.sleep(5 * SYNC_SECONDS)  # The worker that served it may not have written it yet.
            found = await labels.mark(self.store, hit_id, right=right, tenant=tenant)
        await self.shelf.catch_up()
        return found

    async def _repeat(self, job: Callable[[], Awaitable[None]], seconds: float, part: str, consequence: str) -> None:
        closing = asyncio.ensure_future(self._closing.wait())
        while not (await asyncio.wait([closing], timeout=seconds))[0]:
            with self.faults.reported(part, consequence):
                await job()

    async def _write(self) -> None:
        if self.ledger.is_due:
            await self.flush()
        elif self.store_is_readable:
            await self.shelf.save()

    async def _trim(self) -> None:
        if self.store_is_readable:
            await self.shelf.trim_if_due()

    async def _keep_to_budget(self) -> None:
        bound, tier = self.settings.max_wrong_rate, self.semantic
        if bound and tier and self.store_is_readable:
            samples = await labels.latest_judged_samples(self.store, tier.version, budget.window_for(bound))
            threshold = await asyncio.to_thread(budget.threshold_within, bound, samples, tier.base_threshold)
            if threshold != tier.threshold:
                log.info("The audit moved the threshold from %.4f to %.4f", tier.threshold, threshold)
                tier.threshold = threshold

    async def _load_models(self) -> None:
        while not self.ready:
            try:
                models = await load_models(self._model_loader, self.settings, self.ledger)
            except Exception as error:
                self.faults.report(MODELS, error, "only exact hits are served until a later try succeeds")
                self.models_tried.set()
                await asyncio.sleep(_MODEL_RETRY_SECONDS)
            else:
                self.faults.clear(MODELS)
                self.semantic = SemanticTier(models, self.shelf, self.settings, self.faults, self._second_opinion)
                log.info("The models are loaded: semantic hits are on")
        with self.faults.reported("Reading the audit", "the threshold stays as it is"):
            await self._keep_to_budget()
        self.models_tried.set()
        await asyncio.to_thread(import_module, "genai_prices")  # Or the first counts would wait for it.
        while self.semantic:
            more = False
            with self.faults.reported("Indexing older entries", "they get exact hits only for now"):
                more = self.store_is_readable and await self.semantic.backfill()
            await asyncio.sleep(0 if more else _CHORE_SECONDS)


def _llm_judge(settings: CacheSettings) -> "LlmJudge | None":
    if not settings.llm_judge:
        return None
    from truehit.judge.llm import LlmJudge

    return LlmJudge(settings.llm_judge, settings.llm_judge_url, settings.llm_judge_key)
