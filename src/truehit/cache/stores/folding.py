"""Keeps the ledger small, and so quick to read: as rows age, they are summed over longer periods."""

from functools import partial

from truehit.cache.records import Account, Tally
from truehit.cache.stores.database import Database, Transaction

_HOUR, _DAY = 3600, 86400
_PERIOD_BY_AGE = {2 * _DAY: _HOUR, 35 * _DAY: _DAY}
_LABELS_AND_SUMS = {
    "ledger": (Account.__struct_fields__[1:], Tally.__struct_fields__),
    "latency": (("outcome", "bucket"), ("requests",)),
}


async def fold_ledger(database: Database, now: float) -> None:
    for age, seconds in _PERIOD_BY_AGE.items():
        before = int(now - age) // seconds * seconds
        unfolded = f"period < {before} AND period <> period / {seconds} * {seconds}"
        for table in _LABELS_AND_SUMS:
            if await database.scan(f"SELECT 1 FROM {table} WHERE {unfolded} LIMIT 1"):
                await database.transact(partial(_fold, table, unfolded, seconds))


def _fold(table: str, unfolded: str, seconds: int, transaction: Transaction) -> None:
    labels, sums = ", ".join(_LABELS_AND_SUMS[table][0]), _LABELS_AND_SUMS[table][1]
    transaction.execute(
        f"INSERT INTO {table} (period, {labels}, {', '.join(sums)}) "
        f"SELECT period / {seconds} * {seconds}, {labels}, {', '.join(f'SUM({name})' for name in sums)} "
        f"FROM {table} WHERE {unfolded} GROUP BY 1, {labels} {adding_to(table)}"
    )
    transaction.execute(f"DELETE FROM {table} WHERE {unfolded}")


def adding_to(table: str) -> str:
    """The clause with which an insert adds to the row that is there. A count stays NULL until one is known."""
    labels, sums = _LABELS_AND_SUMS[table]
    additions = (f"{n} = COALESCE({table}.{n} + excluded.{n}, {table}.{n}, excluded.{n})" for n in sums)
    return f"ON CONFLICT (period, {', '.join(labels)}) DO UPDATE SET {', '.join(additions)}"
