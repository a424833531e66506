"""The stored text, as the dashboard and the export read it. Lists run from new to old, a page at a time."""

from collections.abc import AsyncIterator
from typing import Literal

from truehit.cache.records import Decision, Entry
from truehit.cache.stores.columns import DECISION_COLUMNS, ENTRY_COLUMNS, placeholders, read_decision, read_entry
from truehit.cache.stores.store import Store

Position = tuple[float, str]
"""The time and id of the last row that was read."""
START: Position = (1e18, "")
View = Literal["served", "refused", "review", "audited", "labelled"]

SEARCH_REACH = 100_000
"""How many entries one search reads before it hands back what it has."""
_STEP = 2_000
_PAGE = "created <= ? AND (created < ? OR id < ?) ORDER BY created DESC, id DESC LIMIT ?"
_VIEWS: dict[View, str] = {
    "served": "kind = 'served'",
    "refused": "kind = 'refused'",
    "review": "kind IN ('sample', 'probe') AND label IS NULL",
    "audited": "kind || '' IN ('sample', 'probe') AND label IS NOT NULL",
    "labelled": "label IS NOT NULL",
}


def _after(position: Position) -> tuple[float, float, str]:
    return position[0], *position


async def decisions(store: Store, view: View, count: int, after: Position = START) -> list[Decision]:
    """A judged sample outlives a purge, but its text does not, so it is left out here."""
    rows = await store.database.scan(
        f"SELECT {DECISION_COLUMNS} FROM decisions WHERE {_VIEWS[view]} AND LENGTH(q_new) > 0 AND {_PAGE}",
        *_after(after),
        count,
    )
    return [read_decision(row) for row in rows]


async def labelled_decisions(store: Store) -> AsyncIterator[Decision]:
    position = START
    while page := await decisions(store, "labelled", _STEP, position):
        for decision in page:
            yield decision
        position = page[-1].created, page[-1].id


async def find_entries(
    store: Store, search: str, count: int, after: Position = START
) -> tuple[list[Entry], Position | None]:
    """The entry with this hit id, or those whose question, model or namespace holds every word; and where to go on."""
    scan = store.database.scan
    words = search.casefold().split()
    if len(words) == 1 and words[0].isalnum() and words[0].isascii():
        served = await scan("SELECT entry_id FROM decisions WHERE id = ?", words[0])
        if found := await _entries(store, [served[0][0] if served else words[0]]):
            return found, None
    ids: list[str] = []
    step = _STEP if words else count
    # The match is made here, because neither database folds the case of all scripts in stored bytes.
    for _ in range(SEARCH_REACH // step):
        rows = await scan(
            f"SELECT created, id, model, namespace, question FROM entries WHERE {_PAGE}", *_after(after), step
        )
        for created, entry_id, model, namespace, question in rows:
            after, text = (created, entry_id), f"{model} {namespace} {(question or b'').decode()}".casefold()
            if all(word in text for word in words):
                ids.append(entry_id)
                if len(ids) == count:
                    return await _entries(store, ids), after
        if len(rows) < step:
            return await _entries(store, ids), None
    return await _entries(store, ids), after


async def _entries(store: Store, ids: list[str]) -> list[Entry]:
    select = (
        f"SELECT {ENTRY_COLUMNS} FROM entries WHERE id IN ({placeholders(len(ids))}) ORDER BY created DESC, id DESC"
    )
    return [read_entry(row) for row in await store.database.scan(select, *ids)] if ids else []


async def models_by_first_use(store: Store, count: int) -> list[str]:
    rows = await store.database.scan(
        "SELECT model FROM ledger GROUP BY model ORDER BY MIN(period), model LIMIT ?", count
    )
    return [model for (model,) in rows]
