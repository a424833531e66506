"""Right and wrong marks, and what they add up to."""

from time import time

from truehit.cache.keys import pair_key
from truehit.cache.records import Block, Decision, Purge
from truehit.cache.stores.columns import DECISION_COLUMNS, read_decision
from truehit.cache.stores.database import Transaction
from truehit.cache.stores.store import Store, announce

OPERATOR, CALLER = "operator", "caller"
"""Any other mark is an LLM's, and is signed `llm:MODEL`."""
_EVERY_TENANT = b""


def authority(labelled_by: str | None) -> int:
    """A label gives way only to one of the same authority or more."""
    return {None: 0, CALLER: 2, OPERATOR: 3}.get(labelled_by, 1)


async def mark(store: Store, hit_id: str, *, right: bool, tenant: bytes | None = None) -> bool:
    """Record a person's verdict, as the operator or as one tenant. False if they have no such hit."""
    if not (hit_id.isascii() and hit_id.isalnum()):
        return False
    # Asking first spares the writers a transaction for every id that is not the asker's.
    for table in ("decisions", "entries"):
        owners = await store.database.lookup(f"SELECT tenant FROM {table} WHERE id = ?", hit_id)
        if not owners or tenant not in (None, owners[0][0]):
            continue
        if table == "decisions":
            return await label_decision(store, hit_id, right=right, by=OPERATOR if tenant is None else CALLER)
        if not right:  # An exact hit has no pair to block: the answer itself is bad.
            await store.purge(Purge(time(), id=hit_id))
        return True
    return False


async def label_decision(store: Store, decision_id: str, *, right: bool, by: str) -> bool:
    def work(transaction: Transaction) -> bool:
        rows = transaction.execute(f"SELECT {DECISION_COLUMNS} FROM decisions WHERE id = ?", (decision_id,)).fetchall()
        decision = read_decision(rows[0]) if rows else None
        # A caller who could label a sample could move the reported rate, and the threshold of every tenant.
        if not decision or not decision.q_new or (by == CALLER and decision.kind != "served"):
            return False
        stands = authority(by) >= authority(decision.labelled_by)
        if stands:
            update = "UPDATE decisions SET label = ?, labelled_by = ? WHERE id = ?"
            transaction.execute(update, (right, by, decision_id))
        if not right and (stands or by == CALLER):
            _set_block(transaction, Block(_pair(decision, _EVERY_TENANT if by == OPERATOR else decision.tenant)))
        elif right and stands and decision.label is False:
            _take_back_blocks(transaction, decision, by)
        return True

    return await store.database.transact(work)


def _take_back_blocks(transaction: Transaction, decision: Decision, by: str) -> None:
    """A pair stays blocked for as long as another mark on it says wrong."""
    others = transaction.execute(
        "SELECT labelled_by FROM decisions WHERE key = ? AND entry_id = ? AND NOT label",
        (decision.key, decision.entry_id),
    ).fetchall()
    objectors = {labelled_by for (labelled_by,) in others}
    if by == OPERATOR and OPERATOR not in objectors:
        _set_block(transaction, Block(_pair(decision, _EVERY_TENANT), blocked=False))
    if not objectors - {OPERATOR}:
        _set_block(transaction, Block(_pair(decision, decision.tenant), blocked=False))


def _pair(decision: Decision, tenant: bytes) -> bytes:
    return pair_key(tenant, decision.q_new, decision.q_cached)


def _set_block(transaction: Transaction, block: Block) -> None:
    add, remove = "INSERT INTO blocks VALUES (?) ON CONFLICT DO NOTHING", "DELETE FROM blocks WHERE pair = ?"
    if transaction.execute(add if block.blocked else remove, (block.pair,)).rowcount:
        announce(transaction, block)


async def latest_judged_samples(store: Store, judge: str, count: int) -> list[tuple[float, bool]]:
    """The probability and label of audited pairs, served or held back by the budget, newest first."""
    rows = await store.database.scan(
        "SELECT probability, label FROM decisions WHERE label IS NOT NULL AND kind || '' IN ('sample', 'probe') "
        "AND judge = ? ORDER BY created DESC LIMIT ?",  # The `||` keeps the planner on the index of labels.
        judge,
        count,
    )
    return [(probability, bool(label)) for probability, label in rows]
