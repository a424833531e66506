from pathlib import Path
from typing import Annotated, Literal

import typer

from truehit.cli._options import Config


def replay(
    traffic: Annotated[
        Path,
        typer.Argument(metavar="FILE_OR_DIR", help="Request logs, a list of prompts or agent trajectories."),
    ],
    compact: Annotated[Literal["off", "lossless", "noise"], typer.Option(help="Compact tool output.")] = "lossless",
    warm_prefixes: Annotated[bool, typer.Option(help="Add cache breakpoints where the client set none.")] = True,
    semantic: Annotated[
        bool | None, typer.Option("--semantic/--exact-only", help="Use the semantic tier. Default: on.")
    ] = None,
    cache_sampled: Annotated[
        bool | None, typer.Option("--cache-sampled", help="Also cache requests with a temperature above 0.")
    ] = None,
    share: Annotated[
        str | None, typer.Option(metavar="user|everyone", help="Who shares answers. Default: user.")
    ] = None,
    ttl: Annotated[str | None, typer.Option(metavar="TIME", help="How long an entry lives. Default: 24h.")] = None,
    judge: Annotated[Path | None, typer.Option(metavar="DIR", help="A judge folder from `truehit train`.")] = None,
    threshold: Annotated[float | None, typer.Option(metavar="P", help="Replaces the calibrated threshold.")] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help="The model of rows that name none.")] = "gpt-5",
    output_tokens: Annotated[
        int, typer.Option(metavar="N", min=1, max=200_000, help="The length of a reply that the file lacks.")
    ] = 200,
    hits: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every semantic hit here, as JSONL.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    config: Config = None,
) -> None:
    """Work out what truehit would save on recorded traffic. It needs no key and calls no provider.

    Example: truehit replay requests.jsonl --hits hits.jsonl
    """
    import msgspec

    from truehit.proxy.settings import load_settings
    from truehit.workflows.replay.display import print_report
    from truehit.workflows.replay.run import replay_files
    from truehit.workflows.replay.traffic import Traffic

    settings = load_settings(
        config,
        compact=compact,
        warm_prefixes=warm_prefixes,
        semantic=semantic,
        cache_sampled=cache_sampled,
        share=share,
        ttl=ttl,
        judge=judge,
        threshold=threshold,
    )
    report = replay_files(traffic, settings, Traffic(model, output_tokens), hits)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(report).decode()))
    else:
        print_report(report, settings)
