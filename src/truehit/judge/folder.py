"""A judge folder: `judge.json`, and `adapter.safetensors` unless the base model is used as published."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from truehit.errors import InputError
from truehit.judge.models import HubModel

DEFAULT_JUDGE = Path(__file__).with_name("default")
SETTINGS_FILE = "judge.json"
ADAPTER_FILE = "adapter.safetensors"


class JudgeSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    base: HubModel
    slope: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    offset: float = 0.0
    """The probability that a pair is safe is sigmoid(slope * the model's log-odds + offset)."""
    threshold: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    """The least probability that is served."""
    clear_approval: float | None = None
    """Log-odds from which the first direction settles a pair. Only a well-tuned model can do without the second."""
    lasting_floor: Annotated[float, msgspec.Meta(ge=1)] | None = None
    """A pair scores below 1 unless these are the log-odds that its answer needs no clock and no earlier turn."""
    retrieval_floor: Annotated[float, msgspec.Meta(ge=-1, le=1)]
    """The least cosine similarity of a candidate."""
    candidates: Annotated[int, msgspec.Meta(ge=1)]
    """How many of the nearest entries are judged."""


def read_settings(folder: Path) -> JudgeSettings:
    path = folder / SETTINGS_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=JudgeSettings)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a judge folder: it has no {SETTINGS_FILE}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from None


def write_settings(folder: Path, settings: JudgeSettings) -> None:
    draft = folder / f"{SETTINGS_FILE}.new"
    draft.write_bytes(msgspec.json.format(msgspec.json.encode(settings)) + b"\n")
    draft.replace(folder / SETTINGS_FILE)


def adapter_of(folder: Path) -> Path | None:
    return path if (path := folder / ADAPTER_FILE).exists() else None


def check_vacant(folder: Path) -> None:
    if (folder / SETTINGS_FILE).exists() or folder.is_file():
        raise InputError(f"{folder} is taken, and a judge is never overwritten. Choose another --out, or delete it")
