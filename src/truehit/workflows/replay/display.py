"""Show a replay's report in a terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from truehit.proxy.settings import Settings
from truehit.workflows.replay.billing import Bill
from truehit.workflows.replay.pipeline import Report
from truehit.workflows.stats import money

_STAGE_NAMES = {
    "compaction": "Saved: compaction",
    "exact": "Saved: exact hits",
    "semantic": "Saved: semantic hits",
    "prefix_cache": "Saved: prefix cache",
}
_QUOTED_CHARACTERS = 200


def print_report(report: Report, settings: Settings) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if hits := report.least_sure_hits:
        console.print(f"Semantic hits, least sure first (--hits FILE lists all {report.saved['semantic'].requests:,}):")
        for hit in hits:
            console.print(f"  {hit.probability:.3f}  asked   {hit.q_new[:_QUOTED_CHARACTERS]!r}")
            console.print(f"         served  {hit.q_cached[:_QUOTED_CHARACTERS]!r}")
    Console(width=200, markup=False).print(_table(report))  # Wide enough that no figure is ever folded or cut.
    before, after = report.without_truehit, report.with_truehit
    tokens, cost = before.tokens - after.tokens, before.cost - after.cost
    dollars = f" and ~{money(cost)} ({cost / before.cost:.1%})" if before.cost else ""
    console.print(
        f"truehit would save ~{tokens:,} tokens ({tokens / (before.tokens or 1):.1%}){dollars}.", style="bold"
    )
    for note in _notes(report, settings):
        console.print(note)


def _table(report: Report) -> Table:
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("Requests", "Input", "Of which\ncached", "Output", "Cost", "Share of\ncost"):
        table.add_column(title, justify="right")
    whole = report.without_truehit.cost

    def add(name: str, bill: Bill, *, modelled: bool) -> None:
        counts = "~" * bool(modelled or report.estimated_requests)
        cache = "~" * bool(counts or report.simulated_cache_requests)
        dollars = [f"{cache}{money(bill.cost)}", f"{bill.cost / whole:.1%}"] if whole else ["unknown", "-"]
        tokens = f"{counts}{bill.input_tokens:,}", f"{cache}{bill.cached_input_tokens:,}"
        table.add_row(name, f"{bill.requests:,}", *tokens, f"{counts}{bill.output_tokens:,}", *dollars)

    rewritten = bool(report.saved["compaction"].requests)
    add("Without truehit", report.without_truehit, modelled=False)
    for stage, name in _STAGE_NAMES.items():
        add(name, report.saved[stage], modelled=rewritten or stage == "prefix_cache")
    add("With truehit", report.with_truehit, modelled=rewritten or bool(report.saved["prefix_cache"].requests))
    return table


def _notes(report: Report, settings: Settings) -> Iterator[str]:
    before, after = report.without_truehit, report.with_truehit
    flags = f"--compact {settings.compact}" + " --warm-prefixes" * settings.warm_prefixes
    yield f"That is for: truehit serve {flags}" + " --exact-only" * (not settings.semantic)
    if before.cached_input_tokens or after.cached_input_tokens:
        shares = [bill.cached_input_tokens / (bill.input_tokens or 1) for bill in (before, after)]
        own = f", which saves ~{money(report.cost_with_no_prefix_cache - before.cost)}," if before.cost else ""
        yield f"The provider's cache serves {shares[0]:.1%} of input without truehit{own} and {shares[1]:.1%} with it."
    if report.reasons:
        yield f"Sent upstream: {', '.join(f'{reason} {count:,}' for reason, count in report.reasons.most_common())}."
    yield "~ marks estimates: compaction and changes to the prefix cache are modelled."
    assumed = {
        "had no token counts, so four bytes make a token": report.estimated_requests,
        "had no count of cached tokens, so the provider's cache is simulated": report.simulated_cache_requests,
        "had no reply, so --output-tokens stands in": report.unanswered_requests,
        "had no timestamp, so they expire nothing": report.untimed_requests,
    }
    yield from (f"  {count:,} requests {text}." for text, count in assumed.items() if count)
    if report.unpriced_models:
        models = ", ".join(sorted(report.unpriced_models))
        yield f"Costs leave out {models}: no price is known. Add one under [prices] in the --config file."
    if report.bad_rows:
        yield f"Bad rows skipped: {report.bad_rows:,}."
