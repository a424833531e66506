"""The training loop: it spends its steps on the pairs that the model still gets wrong, and can be resumed."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn import functional

from truehit.judge.tokens import PAIR_WINDOW, PairTokens, both_directions
from truehit.judge.training.examples import Example, restyled
from truehit.judge.training.model import AdaptedModel

ROUND_STEPS = 16
"""Pairs are drawn for this many steps at once and sorted by length, so that little of a batch is padding."""
_BATCH = 16
_BATCHES_PER_STEP = 2
_EASIEST = 0.1  # A mastered pair keeps this share of its chance to be drawn.
_SMOOTHING = 0.002  # Labels are not certain, and unbounded log-odds would rank poorly.

Batch = list[tuple[int, PairTokens]]


def _thrift(example: Example) -> float:
    """A long pair costs as much as several short ones, so it is drawn less."""
    return min(1.0, 160 / (len(example.first) + len(example.second))) ** 0.75


def _loss(log_odds: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    targets = labels.clamp(_SMOOTHING, 1 - _SMOOTHING)
    return functional.binary_cross_entropy_with_logits(log_odds, targets, reduction="none")


class Trainer:
    def __init__(
        self, model: AdaptedModel, tokenizer: Tokenizer, examples: list[Example], *, steps: int, learning_rate: float
    ) -> None:
        self.model, self.tokenizer, self.examples = model, tokenizer, examples
        self.steps, self.learning_rate = steps, learning_rate
        self.step = 0
        self._weights = np.array([example.weight * _thrift(example) for example in examples])
        self._difficulty = np.ones(len(examples))
        self._draws = np.zeros(len(examples))
        low_rank = [tensor for name, tensor in model.tuned.items() if name.endswith((".up", ".down"))]
        direct = [tensor for name, tensor in model.tuned.items() if not name.endswith((".up", ".down"))]
        groups = [{"params": low_rank, "weight_decay": 0.05}, {"params": direct, "weight_decay": 0.0}]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def rounds(self) -> Iterator[float]:
        """Train to the last step, yielding the mean loss at each point where `save` may be called."""
        while self.step < self.steps:
            torch.manual_seed(seed := self.step + len(self.examples))  # A run on more data draws other pairs.
            batches = self._draw(seed, min(ROUND_STEPS, self.steps - self.step))
            starts = range(0, len(batches), _BATCHES_PER_STEP)
            yield float(np.mean([self._learn(batches[start : start + _BATCHES_PER_STEP]) for start in starts]))

    def _draw(self, seed: int, steps: int) -> list[Batch]:
        # Dividing by the draws keeps a wrong label, which stays difficult for ever, from being drawn again and again.
        chance = self._weights * self._difficulty / (1 + self._draws)
        size = steps * _BATCHES_PER_STEP * _BATCH
        indices = np.random.default_rng(seed).choice(len(chance), size, p=chance / chance.sum())
        rng = random.Random(seed)
        drawn = [
            (int(i), rng.choice(both_directions(self.tokenizer, *restyled(self.examples[i], rng)))) for i in indices
        ]
        drawn = sorted((item for item in drawn if len(item[1].ids) <= PAIR_WINDOW), key=lambda item: len(item[1].ids))
        batches = [drawn[start : start + _BATCH] for start in range(0, len(drawn), _BATCH)]
        rng.shuffle(batches)
        return batches

    def _learn(self, batches: list[Batch]) -> float:
        total = 0.0
        for batch in batches:
            indices = [index for index, _ in batch]
            examples = [self.examples[index] for index in indices]
            facts = [[example.safe, bool(example.lasting), example.lasting is not None] for example in examples]
            labels, lasting, known = torch.tensor(facts, dtype=torch.float32, device=self.model.device).T
            log_odds, lasting_log_odds = self.model.log_odds([tokens for _, tokens in batch])
            loss = (_loss(log_odds, labels) + known * _loss(lasting_log_odds, lasting)).mean() / len(batches)
            loss.backward()
            total += loss.item()
            error = (log_odds.detach().sigmoid() - labels).abs().cpu().numpy()
            self._difficulty[indices] = np.clip(4 * error, _EASIEST, 1.5)
            self._draws[indices] += 1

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
            "difficulty": torch.from_numpy(self._difficulty),
            "draws": torch.from_numpy(self._draws),
        }
        draft = path.with_suffix(".new")
        torch.save(state, draft)
        draft.replace(path)

    def restore(self, path: Path) -> None:
        state = torch.load(path, map_location="cpu", weights_only=True)
        self.step, self._difficulty, self._draws = state["step"], state["difficulty"].numpy(), state["draws"].numpy()
        self._optimizer.load_state_dict(state["optimizer"])
        for name, tensor in self.model.tuned.items():
            tensor.data.copy_(state["tuned"][name])
