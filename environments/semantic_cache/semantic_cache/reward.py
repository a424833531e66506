"""The reward and the metrics of one rollout."""

from typing import Literal, get_args

from semantic_cache.records import Record
from semantic_cache.verdict import EQUIVALENT, Verdict

RewardName = Literal["boundary", "cost_weighted"]
REWARDS: tuple[RewardName, ...] = get_args(RewardName)
REWARD = "semantic_cache_reward"
METRICS = ("safety_metric", "accuracy_metric", "boundary_metric", "cosine_metric", "label_metric")
PASS_THRESHOLD = 0.5

# One seed record in five is safe, so at this cost always refusing earns exactly 0 there.
MISS_COST = 4.0
WRONG_SERVE_COST = 20.0


def check_reward(reward: str) -> RewardName:
    if reward not in REWARDS:
        raise ValueError(f"unknown reward {reward!r}; choose from {', '.join(REWARDS)}")
    return reward


def is_wrong_serve(record: Record, verdict: Verdict | None) -> bool:
    return verdict == EQUIVALENT and not record.label


def reward_of(record: Record, verdict: Verdict | None, reward: RewardName = "boundary") -> float:
    """`verdict` is None for an unparseable reply."""
    correct = verdict == record.answer
    if check_reward(reward) == "boundary":
        return (1.0 if record.boundary else 0.5) if correct else 0.0
    if correct:
        return 1.0
    return -WRONG_SERVE_COST if is_wrong_serve(record, verdict) else -MISS_COST


def metrics_of(record: Record, verdict: Verdict | None) -> dict[str, float]:
    correct = verdict == record.answer
    values = (not is_wrong_serve(record, verdict), correct, correct and record.boundary, record.cosine, record.label)
    return dict(zip(METRICS, map(float, values), strict=True))
