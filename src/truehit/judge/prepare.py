"""Turns published weights and an optional adapter into a folder that `Network` runs. A program, started by `models`."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load_file

from truehit.errors import TruehitError
from truehit.judge.graph import Weights, cross_encoder_graph, embedder_graph
from truehit.judge.models import HubModel, base_files
from truehit.judge.tokens import MARKS


def merge(weights: Weights, adapter: Weights) -> None:
    """An adapter holds low-rank updates (`NAME.up` @ `NAME.down`) and tensors that replace the base's."""
    for name, tensor in adapter.items():
        target, _, part = name.rpartition(".")
        if part == "up":
            update = tensor.astype(np.float32) @ adapter[f"{target}.down"].astype(np.float32)
            weights[f"{target}.weight"] = weights[f"{target}.weight"] + update
        elif part != "down":
            weights[name] = tensor.astype(np.float32)


def write(source: Path, adapter: Path | None, folder: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    published = load_file(source / "model.safetensors")
    weights = {name.removeprefix("deberta."): tensor for name, tensor in published.items()}
    if config["model_type"] == "bert":
        graph = embedder_graph(weights, config)
    else:
        weights["marks"] = np.zeros((MARKS, config["hidden_size"]), np.float32)
        merge(weights, load_file(adapter) if adapter else {})
        graph = cross_encoder_graph(weights, config)
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    np.save(folder / "words.npy", weights["embeddings.word_embeddings.weight"].astype(np.float16))
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")


def prepare(model: HubModel, adapter: Path | None, folder: Path) -> None:
    """The folder appears whole or not at all, and of several processes that want it, one does the work."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        if folder.exists():
            return
        source = base_files(model, folder.parent)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".preparing-") as scratch:
            draft = Path(scratch) / folder.name
            draft.mkdir()
            write(source, adapter, draft)
            draft.rename(folder)


if __name__ == "__main__":
    repo, revision, destination, adapter_path = sys.argv[1:]
    try:
        prepare(HubModel(repo, revision), Path(adapter_path) if adapter_path else None, Path(destination))
    except (TruehitError, OSError, SafetensorError, ValueError, KeyError) as error:
        print(error if isinstance(error, TruehitError) else f"{repo} could not be prepared: {error}")
        sys.exit(1)
