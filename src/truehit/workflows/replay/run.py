"""Replay files, naming each bad row, with a progress bar on a terminal."""

import asyncio
import gzip
import sys
import zlib
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from math import ceil
from pathlib import Path

import msgspec

from truehit.errors import InputError
from truehit.judge.progress import progress_bar
from truehit.proxy.settings import Settings
from truehit.workflows.replay.pipeline import Replay, Report, SemanticHit, replaying
from truehit.workflows.replay.traffic import Traffic, files_in, visible_files


def replay_files(path: Path, settings: Settings, traffic: Traffic, hits: Path | None = None) -> Report:
    if str(path) != "-" and not path.exists():
        raise InputError(f"{path} does not exist")
    files = files_in(path)
    if hits and hits.resolve() in map(Path.resolve, files):
        raise InputError(f"{hits} is among the files to replay. Write the hits somewhere else")
    if left_out := sorted(set(visible_files(path)) - set(files)):
        print(f"Files not read: {len(left_out):,}, such as {left_out[0]}. To replay one, name it.", file=sys.stderr)
    with ExitStack() as stack:
        listing = stack.enter_context(hits.open("wb")) if hits else None

        def on_hit(hit: SemanticHit) -> None:
            if listing:
                listing.write(msgspec.json.encode(hit) + b"\n")

        async def run() -> Report:
            async with replaying(settings, on_hit) as replay:
                await _send_all(replay, files, traffic)
                return replay.report

        report = asyncio.run(run())
    if not report.without_truehit.requests:
        raise InputError(f"{path} holds nothing to replay")
    return report


async def _send_all(replay: Replay, files: list[Path], traffic: Traffic) -> None:
    def skip(error: InputError) -> None:
        replay.report.bad_rows += 1
        print(f"Skipped {error}", file=sys.stderr)

    sizes = [file.stat().st_size if file.is_file() else 0 for file in files]
    with progress_bar("Replaying (KB)", ceil(sum(sizes) / 1000)) as show:
        for file, size, end in zip(files, sizes, accumulate(sizes), strict=True):
            lines = _lines(file) if size else 1
            for number, row in enumerate(traffic.rows(file, skip), 1):
                try:
                    for exchange in traffic.exchanges(row):
                        await replay.send(exchange)
                except InputError as error:
                    skip(error)
                except (RecursionError, UnicodeEncodeError, OverflowError) as error:
                    skip(row.error(f"no provider would accept this JSON ({error})"))
                done = end - size + size * min(number, lines) // lines
                show(ceil(done / 1000), f"{replay.report.without_truehit.requests:,} requests")


def _lines(file: Path) -> int:
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            return sum(chunk.count(b"\n") for chunk in iter(partial(stream.read, 2**20), b"")) or 1
    except (OSError, EOFError, zlib.error):
        return 1  # The reader will say what is wrong with it.
