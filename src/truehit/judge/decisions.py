"""What the semantic tier does with one pair: retrieval first, then the judge."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from truehit.errors import InputError
from truehit.judge.cascade import Judge, Verdict
from truehit.judge.embedder import LocalEmbedder
from truehit.judge.pairs import Pair

_BATCH = 32


class Decision(NamedTuple):
    pair: Pair
    verdict: Verdict
    cosine: float | None
    """None if a text is too long to embed."""
    served: bool


def decide(pairs: Iterable[Pair], judge: Judge, embedder: LocalEmbedder) -> Iterator[Decision]:
    remaining = iter(pairs)
    while batch := list(islice(remaining, _BATCH)):
        texts = list({text for pair in batch for text in (pair.q_new, pair.q_cached)})
        vectors = dict(zip(texts, embedder.embed(texts), strict=True))
        ends = [(vectors[pair.q_new], vectors[pair.q_cached]) for pair in batch]
        cosines = [None if new is None or cached is None else float(new @ cached) for new, cached in ends]
        early = [_before_the_judge(pair, cosine, judge) for pair, cosine in zip(batch, cosines, strict=True)]
        retrieved = [(pair.q_new, pair.q_cached) for pair, verdict in zip(batch, early, strict=True) if not verdict]
        judged = iter(judge.judge(retrieved))
        for pair, cosine, refusal in zip(batch, cosines, early, strict=True):
            verdict = refusal or next(judged)
            yield Decision(pair, verdict, cosine, verdict.probability >= judge.threshold)


def decide_with(
    pairs: Iterable[Pair], judge_dir: Path | None, models_dir: Path | None, threshold: float | None = None
) -> tuple[Judge, Iterator[Decision]]:
    """Load the models and decide, at the judge's own threshold unless another is given."""
    if threshold is not None and not 0 < threshold <= 1:
        raise InputError(f"the threshold is a probability above 0 and at most 1, not {threshold:g}")
    judge = Judge.load(judge_dir, models_dir)
    judge.threshold = threshold or judge.threshold
    return judge, decide(pairs, judge, LocalEmbedder.load(models_dir))


def _before_the_judge(pair: Pair, cosine: float | None, judge: Judge) -> Verdict | None:
    if cosine is None:  # The exact tier needs no vector.
        return None if pair.q_new == pair.q_cached else Verdict(0.0, "too-long")
    return Verdict(0.0, "below-retrieval-floor") if cosine < judge.retrieval_floor else None
