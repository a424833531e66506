from time import time

import pytest

from tests.support.proxy import Q
from truehit.cache.stores.folding import fold_ledger

pytestmark = pytest.mark.every_store


async def test_folding_keeps_every_figure_in_fewer_rows(start, clock):
    proxy = await start(semantic=False, ttl="9d", prices={"gpt-5": {"input": 1e6, "output": 1e6}})
    database = proxy.engine.store.database
    clock.advance(86400 - time() % 86400 + 10)
    await proxy.engine.shelf.catch_up()
    for _ in range(8):
        await proxy.ask(Q)
        before = await proxy.report()
        clock.advance(900)
    for days, periods in [(1, 8), (3, 2), (3, 2), (40, 1)]:
        await fold_ledger(database, time() + days * 86400)
        assert await proxy.report() == before
        for table in ("ledger", "latency"):
            assert await database.scan(f"SELECT COUNT(DISTINCT period) FROM {table}") == [(periods,)]
