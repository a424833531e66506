"""The verifier as the reward function of group-based RL, such as GRPO.

`verifier_reward` takes a batch in the form that TRL passes to its `reward_funcs`. To try it on one group:

    OPENAI_BASE_URL=http://localhost:8000/v1 python examples/verifier_reward.py
"""

import asyncio
from statistics import fmean
from typing import Any

import truehit

Text = str | list[dict[str, str]]


def as_text(text: Text) -> str:
    return text if isinstance(text, str) else "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in text)


async def verifier_reward(prompts: list[Text], completions: list[Text], **_: Any) -> list[float]:
    """Score each rollout against the others of its prompt. A failed call raises, so no step learns from a guess."""
    groups: dict[str, list[int]] = {}
    for row, prompt in enumerate(prompts):
        groups.setdefault(as_text(prompt), []).append(row)
    backend = truehit.Backend()  # Shared, so that its concurrency limit holds for the whole batch.
    rewards = [0.0] * len(prompts)

    async def score(problem: str, rows: list[int]) -> None:
        rollouts = [as_text(completions[row]) for row in rows]
        # Training needs every rollout's score. The default schedule would spend its calls on the leaders alone.
        result = await truehit.aselect(problem, rollouts, pivots=2, n_evaluations=2, client=backend, progress=False)
        for row, reward in zip(rows, result.scores, strict=True):
            rewards[row] = reward

    await asyncio.gather(*(score(problem, rows) for problem, rows in groups.items()))
    return rewards


if __name__ == "__main__":
    group: list[Text] = ["17 * 3 = 51", "17 * 3 = 41", "About fifty."]
    scores = asyncio.run(verifier_reward(["What is 17 * 3?"] * len(group), group))
    for rollout, score in zip(group, scores, strict=True):
        print(f"advantage {score - fmean(scores):+.3f}  {rollout}")
