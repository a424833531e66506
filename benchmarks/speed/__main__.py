"""Measures truehit beside its peers, and writes the tables of docs/speed.md. It needs Linux, wrk and uv.

python -m benchmarks.speed [SECTION ...]
"""

from pathlib import Path
from typing import Annotated

import platformdirs
import typer

from benchmarks.judge import crowded
from benchmarks.speed import commands, library, proxy, verifier
from benchmarks.speed.table import publish

SECTIONS = {
    measure.__name__: measure
    for measure in (
        proxy.throughput,
        proxy.shedding,
        proxy.first_token,
        proxy.exact_hits,
        crowded.semantic_hits,
        library.repeated_paraphrase,
        library.python_api,
        commands.install,
        commands.file_commands,
        commands.other_commands,
        verifier.verifier,
        verifier.verifier_commands,
    )
}
PEERS = platformdirs.user_cache_path("truehit") / "peers"


def main(
    sections: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(SECTIONS)}. Default: all.")] = None,
    peers: Annotated[Path, typer.Option(help="Where the peers' virtualenvs are kept.")] = PEERS,
) -> None:
    for name in sections or SECTIONS:
        publish(name, SECTIONS[name](peers))


typer.run(main)
