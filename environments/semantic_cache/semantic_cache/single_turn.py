"""The environment as a `SingleTurnEnv`, for verifiers 0.3.1."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from semantic_cache.records import Record, load_records
from semantic_cache.reward import METRICS, PASS_THRESHOLD, REWARD, check_reward, metrics_of, reward_of
from semantic_cache.verdict import parse_verdict


def load_environment(
    num_records: int | None = None,
    offset: int = 0,
    cases: str | Iterable[str] | None = None,
    seed_path: str | Path | None = None,
    split: str = "seed",
    reward: str = "boundary",
) -> Any:
    reward_name = check_reward(reward)
    records = load_records(num_records, offset, cases, seed_path, split)

    import verifiers as vf

    if not hasattr(vf, "SingleTurnEnv"):
        raise ImportError("load_environment needs verifiers 0.3.1. On 0.4.0, run the taskset: vf-eval semantic-cache")

    from datasets import Dataset

    def scorer(name: str) -> Callable[..., float]:
        def score(completion: Any, info: dict[str, Any], parser: Any, **_: Any) -> float:
            record, verdict = Record(**info), parse_verdict(parser.parse_answer(completion))
            return reward_of(record, verdict, reward_name) if name == REWARD else metrics_of(record, verdict)[name]

        score.__name__ = name  # The rubric reports each function under its name.
        return score

    rows = [{"prompt": record.messages, "answer": record.answer, "info": asdict(record)} for record in records]
    dataset = Dataset.from_list(rows)
    rubric = vf.Rubric(funcs=[scorer(name) for name in (REWARD, *METRICS)], weights=[1.0] + [0.0] * len(METRICS))
    return vf.SingleTurnEnv(dataset=dataset, eval_dataset=dataset, rubric=rubric, pass_threshold=PASS_THRESHOLD)
