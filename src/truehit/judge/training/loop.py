"""The training loop: it spends its steps on the pairs that the model still gets wrong, and can be resumed."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional

from truehit.judge.tokens import PAIR_WINDOW, PairTokens, both_directions
from truehit.judge.training.examples import Example, restyled
from truehit.judge.training.model import AdaptedModel

ROUND_STEPS = 8
"""Pairs are drawn for this many steps at once and sorted by length, so that little of a batch is padding."""
_BATCH = 16
_BATCHES_PER_STEP = 2
_SCORED_PER_LEARNT = 3  # Scoring a pair costs less than half as much as learning it, and most pairs teach little.
_LEAST_ERROR = 0.03  # Bounds the weight of an easy pair that is picked.
_SMOOTHING = 0.002  # Labels are not certain, and unbounded log-odds would rank poorly.
_COST_OF_A_FLEETING_PAIR = 4.0  # A doubtful follow-up should be refused: a wrong serve is worse than a miss.


class Drawn(NamedTuple):
    example: Example
    tokens: PairTokens
    weight: float = 1.0


def _thrift(example: Example) -> float:
    """A long pair costs as much as several short ones, so it is drawn less."""
    return min(1.0, 160 / (len(example.first) + len(example.second))) ** 0.75


def _cost(example: Example) -> float:
    return _COST_OF_A_FLEETING_PAIR if example.lasting is False else 1.0


def _batches(drawn: list[Drawn]) -> list[list[Drawn]]:
    return [drawn[start : start + _BATCH] for start in range(0, len(drawn), _BATCH)]


def priority_sample(errors: np.ndarray, size: int, rng: np.random.Generator) -> dict[int, float]:
    """Pick `size` indices, large errors first. The weights make the picked stand for all."""
    priorities = errors / (1 - rng.random(len(errors)))
    order = np.argsort(-priorities)
    cut = priorities[order[size]] if size < len(order) else 0.0
    return {int(index): max(1.0, float(cut / errors[index])) for index in sorted(order[:size])}


class Trainer:
    def __init__(
        self,
        model: AdaptedModel,
        tokenizer: Tokenizer,
        examples: list[Example],
        is_offered: Callable[[Example], bool],
        *,
        steps: int,
        learning_rate: float,
    ) -> None:
        """`is_offered` says whether retrieval would bring a pair to the judge. The others are skipped."""
        self.model, self.tokenizer, self.examples, self._is_offered = model, tokenizer, examples, is_offered
        self.steps, self.learning_rate = steps, learning_rate
        self.step = 0
        self._weights = np.array([example.weight * _thrift(example) for example in examples])
        self._draws = np.zeros(len(examples))
        low_rank = [tensor for name, tensor in model.tuned.items() if name.endswith((".up", ".down"))]
        direct = [tensor for name, tensor in model.tuned.items() if not name.endswith((".up", ".down"))]
        groups = [{"params": low_rank, "weight_decay": 0.05}, {"params": direct, "weight_decay": 0.0}]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def rounds(self) -> Iterator[float]:
        """Train to the last step, yielding the mean loss at each point where `save` may be called."""
        while self.step < self.steps:
            seed = self.step + len(self.examples)  # A run on more data draws other pairs.
            size = min(ROUND_STEPS, self.steps - self.step) * _BATCHES_PER_STEP * _BATCH
            batches = _batches(self._hardest(self._draw(seed, size * _SCORED_PER_LEARNT), seed, size))
            random.Random(seed).shuffle(batches)
            starts = range(0, len(batches), _BATCHES_PER_STEP)
            yield float(np.mean([self._learn(batches[start : start + _BATCHES_PER_STEP]) for start in starts]))

    def _draw(self, seed: int, size: int) -> list[Drawn]:
        """Pairs in order of length. One that was drawn before has less to teach."""
        chance = self._weights / (1 + self._draws) ** 2
        examples: list[Example] = []
        for index in np.random.default_rng(seed).choice(len(chance), 2 * size, p=chance / chance.sum()):
            if len(examples) < size:
                self._draws[index] += 1
                examples += filter(self._is_offered, [self.examples[index]])
        rng = random.Random(seed)
        drawn = [Drawn(each, rng.choice(both_directions(self.tokenizer, *restyled(each, rng)))) for each in examples]
        return sorted((each for each in drawn if len(each.tokens.ids) <= PAIR_WINDOW), key=lambda e: len(e.tokens.ids))

    def _hardest(self, drawn: list[Drawn], seed: int, size: int) -> list[Drawn]:
        with torch.no_grad():
            losses = torch.cat([self._losses(batch) for batch in _batches(drawn)]).cpu().numpy()
        picked = priority_sample(np.maximum(1 - np.exp(-losses), _LEAST_ERROR), size, np.random.default_rng([seed, 1]))
        return [drawn[index]._replace(weight=weight * size / len(drawn)) for index, weight in picked.items()]

    def _losses(self, batch: list[Drawn]) -> torch.Tensor:
        facts = [[example.safe, bool(example.lasting), example.lasting is not None] for example, _, _ in batch]
        columns = torch.tensor(facts, dtype=torch.float32, device=self.model.device).T
        log_odds = torch.stack(self.model.log_odds([each.tokens for each in batch]))
        targets = columns[:2].clamp(_SMOOTHING, 1 - _SMOOTHING)
        safe, lasting = functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none")
        return safe + columns[2] * lasting

    def _learn(self, batches: list[list[Drawn]]) -> float:
        total = 0.0
        for batch in batches:
            weights = torch.tensor([each.weight * _cost(each.example) for each in batch], device=self.model.device)
            loss = (weights * self._losses(batch)).mean() / len(batches)
            loss.backward()
            total += loss.item()

        self.step += 1
        warming, cooling = self.step / min(20, self.steps / 10), 2 * (self.steps - self.step + 1) / self.steps
        for group in self._optimizer.param_groups:
            group["lr"] = self.learning_rate * min(warming, 1, cooling)
        torch.nn.utils.clip_grad_norm_(list(self.model.tuned.values()), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def save(self, path: Path) -> None:
        state = {
            "step": self.step,
            "tuned": self.model.tuned,
            "optimizer": self._optimizer.state_dict(),
            "draws": torch.from_numpy(self._draws),
        }
        draft = path.with_suffix(".new")
        torch.save(state, draft)
        draft.replace(path)

    def restore(self, path: Path) -> None:
        state = torch.load(path, map_location="cpu", weights_only=True)
        self.step, self._draws = state["step"], state["draws"].numpy()
        self._optimizer.load_state_dict(state["optimizer"])
        for name, tensor in self.model.tuned.items():
            tensor.data.copy_(state["tuned"][name])
