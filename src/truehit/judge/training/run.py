"""One training run, from data files to a calibrated judge folder."""

import hashlib
import shutil
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import torch

from truehit.errors import InputError
from truehit.judge.calibration import Calibration, calibrate, check_enough, distinct
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.folder import ADAPTER_FILE, adapter_of, check_vacant, read_settings, write_settings
from truehit.judge.models import base_files
from truehit.judge.pairs import read_pairs
from truehit.judge.progress import progress_bar
from truehit.judge.tokens import load_tokenizer
from truehit.judge.training.examples import Example, mixture, within_reach
from truehit.judge.training.groups import offered_pairs, read_groups
from truehit.judge.training.loop import Trainer
from truehit.judge.training.model import AdaptedModel

_RANK = 32
_SECONDS_BETWEEN_CHECKPOINTS = 30


def train_judge(
    out: Path,
    *,
    start: Path,
    from_base: bool = False,
    pair_files: Sequence[Path] = (),
    open_sets: Sequence[Path] = (),
    calibration_file: Path | None = None,
    steps: int,
    learning_rate: float,
    max_wrong_rate: float,
    device: str | None = None,
    models_dir: Path | None = None,
) -> Calibration:
    """Go on from the judge in `start`, or with `from_base` from its base model. A repeated call resumes."""
    check_vacant(out)
    settings = read_settings(start)
    device = _usable_device(device)
    held_out = distinct(
        list(read_pairs(calibration_file, labelled=True) if calibration_file else offered_pairs("calibration"))
    )
    check_enough(held_out, max_wrong_rate)
    own = [pair for path in pair_files for pair in read_pairs(path, labelled=True)]
    if shared := {(p.q_new, p.q_cached) for p in own} & {(p.q_new, p.q_cached) for p in held_out}:
        raise InputError(f"{len(shared):,} training pairs are calibration pairs too, which would loosen the threshold")
    embedder = LocalEmbedder.load(models_dir)
    examples = mixture(read_groups("train"), own, open_sets, embedder)

    adapter = None if from_base else adapter_of(start)
    base = base_files(settings.base, models_dir)
    torch.manual_seed(0)
    model = AdaptedModel(base, rank=_RANK, device=device, adapter=adapter)
    is_offered = partial(within_reach, embedder, settings.retrieval_floor)
    trainer = Trainer(model, load_tokenizer(base), examples, is_offered, steps=steps, learning_rate=learning_rate)
    work = out / "unfinished"
    work.mkdir(parents=True, exist_ok=True)
    _train(
        trainer, _checkpoint(work, examples, [settings.base, steps, learning_rate, adapter and adapter.read_bytes()])
    )

    model.save_adapter(work / ADAPTER_FILE)
    if from_base:
        settings.clear_approval = settings.lasting_floor = None
    write_settings(work, msgspec.structs.replace(settings, slope=1.0, offset=0.0, threshold=1.0))
    calibration = calibrate(work, held_out, max_wrong_rate, out=out, models_dir=models_dir)
    shutil.rmtree(work)
    return calibration


def _usable_device(device: str | None) -> str:
    device = device or str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {device} cannot be used: {str(error).splitlines()[0]}") from None
    return device


def _checkpoint(work: Path, examples: list[Example], options: list[object]) -> Path:
    """Named after the data and options, so that a run never resumes from another's state."""
    path = work / f"{hashlib.sha256(msgspec.msgpack.encode([examples, options])).hexdigest()[:12]}.pt"
    if any(other != path for other in work.glob("*.pt")):
        raise InputError(f"{work} holds a run with other data or options. Repeat those to resume it, or delete it")
    return path


def _train(trainer: Trainer, checkpoint: Path) -> None:
    if checkpoint.exists():
        trainer.restore(checkpoint)
    saved = time.monotonic()
    title = f"Resuming at step {trainer.step}" if trainer.step else f"Training on {len(trainer.examples):,} pairs"
    with progress_bar(title, trainer.steps) as show:
        for loss in trainer.rounds():
            show(trainer.step, f"loss {loss:.3f}")
            if trainer.step == trainer.steps or time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                trainer.save(checkpoint)
                saved = time.monotonic()
