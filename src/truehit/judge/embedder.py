"""The local embedder, which finds candidates for the judge."""

from pathlib import Path
from typing import Self

import numpy as np

from truehit.judge.models import EMBEDDER, prepared_folder
from truehit.judge.network import Network
from truehit.judge.tokens import TEXT_WINDOW, is_readable


class LocalEmbedder:
    """Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self.id = folder.name
        """Changes whenever the vectors would."""
        self._network = Network(folder)

    @classmethod
    def load(cls, models_dir: Path | None = None) -> Self:
        return cls(prepared_folder(EMBEDDER, models_dir=models_dir))

    def embed(self, texts: list[str]) -> list[np.ndarray | None]:
        """A unit float32 vector for each text, or None for one that the model cannot read to its end."""
        encode = self._network.tokenizer.encode
        tokenised = ((index, encode(text).ids) for index, text in enumerate(texts) if is_readable(text))
        fitting = {index: ids for index, ids in tokenised if len(ids) <= TEXT_WINDOW}
        vectors = dict(zip(fitting, self._network.run(list(fitting.values())), strict=True))
        return [vectors.get(index) for index in range(len(texts))]
