from typing import Annotated

import typer

from truehit.cli._options import Config, DataDir, StoreUrl


def stats(
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only the latest stretch, such as 24h.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data_dir: DataDir = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Print the bill and the savings.

    Example: truehit stats --since 7d
    """
    from truehit.proxy.settings import load_settings
    from truehit.workflows.stats import print_stats

    print_stats(load_settings(config, data_dir=data_dir, store=store), since, as_json=as_json)
