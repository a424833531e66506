"""Runs a prepared model on ONNX Runtime."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from truehit.judge.tokens import load_tokenizer

_BATCH_TOKENS = 512  # The runtime keeps the memory of its largest batch, and larger ones are no faster.


class Network:
    def __init__(self, folder: Path, *, threads: int = 1) -> None:
        self.tokenizer = load_tokenizer(folder)
        # Mapped, so only the words that occur take up memory.
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_mem_pattern = False  # It would keep a plan for every input length.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")  # No busy waiting between runs.
        self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])

    def run(self, ids: Sequence[list[int]], marks: Sequence[list[int]] = ()) -> list[np.ndarray]:
        """One output for each token sequence. Sequences of equal length share a run, so none is ever padded."""
        by_length = defaultdict(list)
        for index, sequence in enumerate(ids):
            by_length[len(sequence)].append(index)
        outputs: dict[int, np.ndarray] = {}
        for length, indices in by_length.items():
            size = max(1, _BATCH_TOKENS // length)
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                inputs = {"words": self._words[[ids[index] for index in batch]].astype(np.float32)}
                if marks:
                    inputs["marks"] = np.array([marks[index] for index in batch], np.int64)
                outputs.update(zip(batch, self._session.run(None, inputs)[0], strict=True))
        return [outputs[index] for index in range(len(ids))]
