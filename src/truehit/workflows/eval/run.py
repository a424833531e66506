"""What `truehit eval` does."""

import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import msgspec
from semantic_cache import Record, RecordError, load_records, metrics_of, reward_of
from semantic_cache.reward import RewardName

from truehit.errors import InputError
from truehit.sync import run_sync
from truehit.usage import Price
from truehit.verifier.backends import Backend
from truehit.workflows.eval.rollouts import RULES, Rollout, ask_local_judge, ask_model, ask_rule, with_sampling
from truehit.workflows.eval.scores import JudgeReport, report_on

BASELINES = (*RULES, "local")


@dataclass(frozen=True, kw_only=True)
class EvalOptions:
    num_records: int | None = None
    offset: int = 0
    cases: str | None = None
    seed_path: Path | None = None
    split: str = "seed"
    reward: RewardName = "boundary"
    rollouts: int = 1
    baselines: str = ",".join(BASELINES)
    judge_dir: Path | None = None
    models_dir: Path | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_var: str | None = None
    concurrency: int = 16
    temperature: float = 1.0
    max_tokens: int | None = None
    price: tuple[float, float] | None = None
    save: Path | None = None


class EvalReport(msgspec.Struct, frozen=True):
    records: int
    rollouts_per_record: int
    reward: RewardName
    judges: dict[str, JudgeReport]
    version: int = 1


def evaluate(options: EvalOptions) -> EvalReport:
    """Whatever can be wrong with the options comes to light before a model is paid."""
    try:
        records = load_records(options.num_records, options.offset, options.cases, options.seed_path, options.split)
    except RecordError as error:
        raise InputError(str(error)) from None
    baselines, backend = _baselines(options), _backend(options)
    price = Price(*options.price) if options.price else None
    if options.save and options.seed_path and options.save.resolve() == options.seed_path.resolve():
        raise InputError(f"--save would overwrite the records in {options.save}; name another file")
    judges = {}
    with options.save.open("wb") if options.save else nullcontext() as saved:
        for name, rollouts in _ask_all(records, baselines, backend, options):
            judges[name] = report_on(rollouts, options.reward, options.rollouts, options.model or "", price)
            if saved:
                saved.writelines(_line(name, rollout, options.reward) for rollout in rollouts)
    return EvalReport(len(records), options.rollouts, options.reward, judges)


def _baselines(options: EvalOptions) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in options.baselines.split(",") if name.strip()))
    if unknown := [name for name in names if name not in BASELINES]:
        raise InputError(f"unknown baseline {unknown[0]!r}; choose from {', '.join(BASELINES)}")
    if not names and not options.model:
        raise InputError("there is nothing to score: name a baseline or a model")
    return names


def _backend(options: EvalOptions) -> Backend | None:
    if not options.model:
        if options.base_url:
            raise InputError("--base-url needs a model: add -m MODEL")
        return None
    key = os.environ.get(options.api_key_var) if options.api_key_var else None
    if options.api_key_var and not key:
        # The value stays out of the message, in case it is the key itself.
        raise InputError("--api-key-var takes the name of an environment variable that is set")
    backend = Backend(model=options.model, base_url=options.base_url, api_key=key, max_workers=options.concurrency)
    return with_sampling(backend, options.temperature, options.max_tokens)


def _ask_all(
    records: list[Record], baselines: list[str], backend: Backend | None, options: EvalOptions
) -> Iterator[tuple[str, list[Rollout]]]:
    for name in baselines:
        once = (
            ask_rule(name, records)
            if name in RULES
            else ask_local_judge(records, options.judge_dir, options.models_dir)
        )
        yield name, once * options.rollouts  # They never vary, but their counts should compare with a model's.
    if backend:
        name = f"model {backend.model}" if backend.model in BASELINES else backend.model
        yield name, run_sync(ask_model(backend, records * options.rollouts))


def _line(judge: str, rollout: Rollout, reward: RewardName) -> bytes:
    record, verdict = rollout.record, rollout.verdict
    fields: dict[str, object] = {"judge": judge, "id": record.id, "case": record.case}
    if rollout.error:
        fields |= {"error": rollout.error}
    else:
        fields |= {"reply": rollout.reply, "verdict": verdict, "reward": reward_of(record, verdict, reward)}
        fields |= metrics_of(record, verdict)
    return msgspec.json.encode(fields) + b"\n"
