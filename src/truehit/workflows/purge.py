"""Remove entries from a store that proxies may be using."""

import asyncio

from truehit.cache.records import Purge
from truehit.cache.settings import SYNC_SECONDS, CacheSettings
from truehit.cache.stores import existing_store


def purge_entries(
    settings: CacheSettings, namespace: str | None, model: str | None, older_than: str | None, id: str | None
) -> int:
    async def run() -> int:
        async with existing_store(settings) as store:
            removed = await store.purge(Purge.now(namespace, model, older_than, id))
        await asyncio.sleep(2 * SYNC_SECONDS)  # Return only once the running workers have heard of it.
        return removed

    return asyncio.run(run())
