"""Which models are used, and where their prepared copies live."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import platformdirs

from truehit.errors import TruehitError

GRAPH_FORMAT = 2
"""Raise it with any change to the prepared files or to what they compute: it renames their folders and vector ids."""


class HubModel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    repo: str
    revision: str

    @property
    def name(self) -> str:
        return self.repo.rpartition("/")[2]


EMBEDDER = HubModel("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
BASE_FILES = ("config.json", "tokenizer.json", "model.safetensors")


class ModelUnavailable(TruehitError):
    """A model could be neither found in the models folder nor downloaded."""


def models_folder(chosen: Path | None = None) -> Path:
    return Path(chosen or os.environ.get("TRUEHIT_MODELS_DIR") or platformdirs.user_cache_path("truehit") / "models")


def base_files(model: HubModel, models_dir: Path | None = None) -> Path:
    """The folder with a model's published files: the user's own copy in the models folder, or else the hub's."""
    own = models_folder(models_dir) / model.name
    if (own / "model.safetensors").exists():
        return own

    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(model.repo, name, revision=model.revision) for name in BASE_FILES]
    except Exception as error:  # The hub client lets several HTTP libraries' errors through.
        cause = str(error).strip().partition("\n")[0]
        raise ModelUnavailable(
            f"{model.repo} could not be downloaded ({cause}). To work offline, put its {', '.join(BASE_FILES)} in {own}"
        ) from error
    return Path(paths[0]).parent


def prepared_folder(model: HubModel, adapter: Path | None = None, models_dir: Path | None = None) -> Path:
    """The folder with the model ready to run, made on first use. Its name changes whenever its outputs would."""
    digest = hashlib.sha256(f"{GRAPH_FORMAT} {model.repo} {model.revision}".encode())
    if adapter:
        digest.update(adapter.read_bytes())
    folder = models_folder(models_dir).resolve() / f"{model.name}-{digest.hexdigest()[:12]}"
    if not folder.exists():
        # In a child process, whose memory goes back to the system and whose work never holds this one's GIL.
        command = [sys.executable, "-P", "-m", "truehit.judge.prepare", model.repo, model.revision, str(folder)]
        child = subprocess.run([*command, str(adapter or "")], stdout=subprocess.PIPE, text=True)
        if child.returncode:
            cause = child.stdout.strip() or f"preparing {model.repo} ended with status {child.returncode}"
            raise ModelUnavailable(cause)
    return folder
