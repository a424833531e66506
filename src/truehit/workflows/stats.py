"""Show the ledger in a terminal."""

import asyncio
from time import time

import msgspec

from truehit.cache.report import NOT_STORED, Amount, Report, WrongServes, build_report
from truehit.cache.settings import CacheSettings, Duration
from truehit.cache.stores import existing_store

_STAGE_NAMES = {
    "exact": "Saved: exact hits",
    "semantic": "Saved: semantic hits",
    "compaction": "Saved: compaction",
    "judge": "Spent: LLM judge",
    "audit": "Spent: audit",
    "embedding": "Spent: embeddings",
    "shadow-exact": "Shadow: exact hits",
    "shadow-semantic": "Shadow: semantic hits",
}
_REASON_TITLES = {"miss": "Misses", "bypass": "Bypasses", NOT_STORED: "Replies not stored"}


def print_stats(settings: CacheSettings, since: str | None, *, as_json: bool) -> None:
    async def read() -> Report:
        async with existing_store(settings) as store:
            return await build_report(store, settings.prices, time() - Duration.parse(since) if since else 0)

    report = asyncio.run(read())
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(report).decode()))
    else:
        print_report(report)


def print_report(report: Report) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False)
    counts = report.requests
    if not counts["total"] and not report.spent.requests:
        console.print("No requests yet.")
        return
    console.print(
        f"{counts['total']:,} requests: {counts['exact']:,} exact, {counts['semantic']:,} semantic, "
        f"{counts['miss']:,} miss, {counts['bypass']:,} bypass. Hit rate {report.hit_rate or 0:.1%}."
    )
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Calls", "Input", "Cached\ninput", "Cache\nwrite", "Output", "Reasoning", "Cost"):
        table.add_column(title, justify="right")
    table.add_row("Spent: provider", *_cells(report.spent))
    for stage, name in _STAGE_NAMES.items():
        if report.stages[stage].requests or stage in ("exact", "semantic"):
            table.add_row(name, *_cells(report.stages[stage]))
    Console(width=200, markup=False).print(table)  # Wide enough that no figure is ever folded or cut.
    console.print(f"Net saved: {report.net_saved.tokens:,} tokens, cost {money(report.net_saved.cost)}.", style="bold")
    for line in _notes(report):
        console.print(line)


def _cells(amount: Amount) -> list[str]:
    mark = "~" if amount.estimated_requests else ""
    tokens = msgspec.structs.astuple(amount)[1:6]
    cost = money(amount.cost) + ("+" if amount.cost and amount.unpriced_requests else "")
    return [f"{amount.requests:,}", *("-" if count is None else f"{mark}{count:,}" for count in tokens), cost]


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"{'-' * (dollars < 0)}${abs(dollars):,.{2 if abs(dollars) >= 1 or not dollars else 4}f}"


def _notes(report: Report) -> list[str]:
    notes = []
    if report.prefix_cache_hit_rate is not None:
        notes.append(f"The provider's prefix cache served {report.prefix_cache_hit_rate:.1%} of the input sent.")
    for title, audit in (("Wrong serves", report.audit), ("Wrong serves in shadow mode", report.shadow_audit)):
        if audit.judged or audit.waiting:
            notes.append(f"{title}: {_audit_text(audit)}")
    if report.marked_wrong:
        notes.append(f"Hits marked wrong: {report.marked_wrong:,}.")
    for outcome, title in _REASON_TITLES.items():
        if reasons := report.reasons[outcome]:
            notes.append(f"{title}: {', '.join(f'{reason} {count:,}' for reason, count in reasons.items())}.")
    notes.append(f"Stored: {report.entries:,} entries, {report.stored_bytes / 2**20:,.1f} MB.")
    if any(amount.estimated_requests for amount in report.stages.values()):
        notes.append("~ includes estimates, for replies without token counts and for compaction.")
    if unpriced := [model or "(no model)" for model in report.unpriced_models]:
        notes.append(f"No price is known for {', '.join(unpriced)}. Add one under [prices] in the --config file.")
    return notes


def _audit_text(audit: WrongServes) -> str:
    waiting = f" {audit.waiting:,} samples wait for review." if audit.waiting else ""
    if not audit.interval:
        return f"none judged yet.{waiting}"
    low, high = audit.interval
    judges = ", ".join(f"{name} ({count:,})" for name, count in audit.judged_by.items())
    return (
        f"{audit.wrong:,} of {audit.judged:,} random samples, {audit.rate:.2%} "
        f"(95% interval {low:.2%} to {high:.2%}), judged by {judges}.{waiting}"
    )
