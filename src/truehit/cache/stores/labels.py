"""Right and wrong marks, and what they add up to."""

from time import time

from truehit.cache.keys import pair_key
from truehit.cache.records import Block, Purge
from truehit.cache.stores.columns import DECISION_COLUMNS, read_decision
from truehit.cache.stores.database import Transaction
from truehit.cache.stores.store import Store, announce

OPERATOR, CALLER = "operator", "caller"


async def mark(store: Store, hit_id: str, *, right: bool, tenant: bytes | None = None) -> bool:
    """Record a person's verdict, as the operator or as one tenant. False if they have no such hit."""
    if await label_decision(store, hit_id, right=right, by=OPERATOR if tenant is None else CALLER, tenant=tenant):
        return True
    owners = await store.database.lookup("SELECT tenant FROM entries WHERE id = ?", hit_id)
    if not owners or tenant not in (None, owners[0][0]):
        return False
    if not right:
        await store.purge(Purge(time(), id=hit_id))  # An exact hit has no pair to block: the answer itself is bad.
    return True


async def label_decision(store: Store, decision_id: str, *, right: bool, by: str, tenant: bytes | None = None) -> bool:
    def work(transaction: Transaction) -> bool:
        rows = transaction.execute(f"SELECT {DECISION_COLUMNS} FROM decisions WHERE id = ?", (decision_id,)).fetchall()
        decision = read_decision(rows[0]) if rows else None
        if not decision or (tenant is not None and (tenant != decision.tenant or decision.kind != "served")):
            return False
        if decision.labelled_by == OPERATOR and by != OPERATOR and (right or not decision.label):
            return True
        # The operator's mark holds for every tenant; any other holds for the tenant that got the hit.
        own, everyone = (pair_key(owner, decision.q_new, decision.q_cached) for owner in (decision.tenant, b""))
        if not right:
            _set_block(transaction, Block(everyone if by == OPERATOR else own))
        elif decision.label is False:
            for pair in (own, everyone) if by == OPERATOR else (own,):
                _set_block(transaction, Block(pair, blocked=False))
        transaction.execute("UPDATE decisions SET label = ?, labelled_by = ? WHERE id = ?", (right, by, decision_id))
        return True

    return await store.database.transact(work)


def _set_block(transaction: Transaction, block: Block) -> None:
    add, remove = "INSERT INTO blocks VALUES (?) ON CONFLICT DO NOTHING", "DELETE FROM blocks WHERE pair = ?"
    transaction.execute(add if block.blocked else remove, (block.pair,))
    announce(transaction, block)


async def latest_judged_samples(store: Store, judge: str, count: int) -> list[tuple[float, bool]]:
    """The probability and label of audited pairs, served or held back by the budget."""
    rows = await store.database.scan(
        "SELECT probability, label FROM decisions WHERE label IS NOT NULL AND kind IN ('sample', 'probe') "
        "AND judge = ? ORDER BY created DESC LIMIT ?",
        judge,
        count,
    )
    return [(probability, bool(label)) for probability, label in rows]
