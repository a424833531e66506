"""What `truehit dataset` does."""

from pathlib import Path

from semantic_cache import Record, load_records

from truehit.errors import InputError
from truehit.sync import run_sync
from truehit.workflows.dataset.build import Endpoint, build, pair_drafts
from truehit.workflows.dataset.check import validate
from truehit.workflows.dataset.train_split import train_drafts


def run_dataset(
    action: str, file: Path | None, output: Path | None, remote: Endpoint, models_dir: Path | None
) -> list[Record]:
    if (file is not None) != (action in ("pairs", "validate")):
        raise InputError(f"dataset {action} " + ("reads no FILE; name its output with -o" if file else "needs a FILE"))
    if (output is not None) == (action == "validate"):
        raise InputError(f"dataset {action} " + ("writes nothing; leave out -o" if output else "needs -o FILE"))
    if file and not output:
        return validate(file)
    assert output
    if bool(remote.url) != bool(remote.model):
        raise InputError("--embedder-url and --embedder-model go together: give both or neither")
    if file and file.resolve() == output.resolve():
        raise InputError(f"-o would overwrite the pairs in {file}; name another file")
    drafts = pair_drafts(file) if file else load_records() if action == "seed" else train_drafts()
    return run_sync(build(drafts, output, remote if remote.url else None, models_dir))
