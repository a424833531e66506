from typing import Annotated

import typer

from truehit.cli._options import Config, DataDir, StoreUrl


def purge(
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="As sent in x-truehit-namespace.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that the requests named.")] = None,
    older_than: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 30m, 12h or 7d.")] = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="A hit's x-truehit-id.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove every entry.")] = False,
    data_dir: DataDir = None,
    store: StoreUrl = None,
    config: Config = None,
) -> None:
    """Remove the entries that match all the given filters.

    It also holds for a proxy that is running.

    Example: truehit purge --namespace docs-bot --older-than 1h
    """
    from truehit.proxy.settings import load_settings
    from truehit.workflows.purge import purge_entries

    if not everything and (namespace, model, older_than, id) == (None,) * 4:
        raise typer.BadParameter("give --namespace, --model, --older-than or --id, or --all to remove every entry")
    removed = purge_entries(load_settings(config, data_dir=data_dir, store=store), namespace, model, older_than, id)
    print(f"Removed {removed:,} {'entry' if removed == 1 else 'entries'}.")
