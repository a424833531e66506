"""How text becomes model input. Training and serving share this, so they cannot drift apart."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

TEXT_WINDOW = 256
"""Tokens that the embedder reads."""
PAIR_WINDOW = 512
"""Tokens that the cross-encoder reads, for both texts together."""
MAX_CHARACTERS = 2000
"""Longer text is refused without being tokenised."""
MARKS = 7


class PairTokens(NamedTuple):
    ids: list[int]
    marks: list[int]
    """For each token, which text it is in and how well the other text matches it. 0 for separators."""


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()  # Published files ask for truncation, which would hide the end of a text.
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # A "[SEP]" that a user types is text.
    return tokenizer


def is_readable(text: str) -> bool:
    """Short enough to tokenise, and free of the lone surrogates that JSON allows and tokenisers reject."""
    return len(text) <= MAX_CHARACTERS and (text.isascii() or not any("\ud800" <= c <= "\udfff" for c in text))


def _folded(tokens: list[str], careless: bool) -> list[str]:
    """Tokens as they are compared. Where both writers use capitals, one inside a text counts: Windows, windows."""
    return [(token.lower() if careless or not at else token).lstrip("▁") for at, token in enumerate(tokens)]


def _matches(tokens: list[str], other: list[str]) -> list[int]:
    """0: absent from the other text; 1: present; 2: present after the same token."""
    present, pairs = set(other), set(zip(["", *other], other, strict=False))
    return [
        (token in present) + ((before, token) in pairs) for before, token in zip(["", *tokens], tokens, strict=False)
    ]


def both_directions(tokenizer: Tokenizer, first: str, second: str) -> tuple[PairTokens, PairTokens]:
    """The pair in each order, with the differing tokens marked, so that one changed word in a long text stands out."""
    start, end = tokenizer.encode("").ids
    encodings = [tokenizer.encode(text, add_special_tokens=False) for text in (first, second)]
    ids = [encoding.ids for encoding in encodings]
    careless = first.islower() or second.islower()
    folded = [_folded(encoding.tokens, careless) for encoding in encodings]
    matches = [_matches(*folded), _matches(*reversed(folded))]

    def joined(a: int, b: int) -> PairTokens:
        marks = [0, *(1 + match for match in matches[a]), 0, *(4 + match for match in matches[b]), 0]
        return PairTokens([start, *ids[a], end, *ids[b], end], marks)

    return joined(0, 1), joined(1, 0)


def position_rows(config: dict[str, Any]) -> np.ndarray:
    """The row of DeBERTa's position table for each distance from -PAIR_WINDOW to PAIR_WINDOW; far ones share rows."""
    buckets, exact = config["position_buckets"], config["position_buckets"] // 2
    distance = np.arange(-PAIR_WINDOW, PAIR_WINDOW + 1)
    reach = np.log(np.maximum(abs(distance), exact) / exact) / np.log((config["max_position_embeddings"] - 1) / exact)
    bucket = np.where(abs(distance) <= exact, distance, np.sign(distance) * (np.ceil(reach * (exact - 1)) + exact))
    return np.clip(bucket + buckets, 0, 2 * buckets - 1).astype(np.int64)
