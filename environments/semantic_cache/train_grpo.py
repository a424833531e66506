"""Train a small model on the environment with TRL's GRPO, on a CPU, and report its reward on the held-out seed.

    pip install trl==1.21.0 peft==0.22.0
    python environments/semantic_cache/train_grpo.py --output judge-135m

A model this small never writes a verdict unprompted, so every rollout would earn 0 and teach it nothing. A short
supervised warm-up teaches the format alone: its verdicts alternate, whatever the label.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from semantic_cache import EQUIVALENT, NOT_EQUIVALENT, Record, Verdict, load_records, parse_verdict, reward_of
from semantic_cache.reward import REWARDS, is_wrong_serve
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

COMPLETION_TOKENS = 5
LONGEST_PROMPT = 240  # Characters. A batch is padded to its longest prompt.
TRAINED_LAYERS = 8  # The backward pass stops below them.
ROLLOUTS_PER_PROMPT = 4
ROLLOUTS_PER_STEP = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, required=True, help="folder for the trained model and results.json")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--reward", choices=REWARDS, default="boundary")
    parser.add_argument("--warm-up", type=int, default=48, help="examples that teach the format")
    parser.add_argument("--steps", type=int, default=16, help=f"GRPO steps of {ROLLOUTS_PER_STEP} rollouts")
    parser.add_argument("--held-out", type=int, default=100, help="seed records to evaluate on")
    options = parser.parse_args()

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model, padding_side="left")
    model = with_adapter(AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32))
    train = [record for record in load_records(split="train") if len(record.raw) <= LONGEST_PROMPT]
    held_out = sorted(load_records(options.held_out), key=lambda record: len(record.raw))
    results = {}

    def report(name: str, verdicts: list[Verdict | None]) -> None:
        results[name] = summarise(held_out, verdicts, options.reward)
        print(f"{name}: {results[name]} after {time.process_time():.0f} s of CPU", flush=True)

    report("perfect", [record.answer for record in held_out])
    report("always refuse", [NOT_EQUIVALENT] * len(held_out))
    report("untrained", sample_verdicts(model, tokenizer, held_out))
    teach_format(model, tokenizer, train[: options.warm_up], options.output)
    report("before GRPO", sample_verdicts(model, tokenizer, held_out))
    run_grpo(model, tokenizer, train[options.warm_up :], options)
    report("after GRPO", sample_verdicts(model, tokenizer, held_out))

    model.merge_and_unload().save_pretrained(options.output)
    tokenizer.save_pretrained(options.output)
    (options.output / "results.json").write_text(json.dumps(results, indent=2))


def with_adapter(model: Any) -> Any:
    layers = list(range(model.config.num_hidden_layers))[-TRAINED_LAYERS:]
    projections = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]
    lora = LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, target_modules=projections, layers_to_transform=layers)
    return get_peft_model(model, lora)


def cpu_settings(output: Path) -> dict[str, Any]:
    return {
        "output_dir": str(output),
        "use_cpu": True,
        "bf16": False,
        "gradient_checkpointing": False,
        "save_strategy": "no",
        "use_cache": True,
        "report_to": "none",
        "disable_tqdm": True,
        "logging_steps": 2,
    }


def teach_format(model: Any, tokenizer: Any, records: list[Record], output: Path) -> None:
    replies = [[{"role": "assistant", "content": verdict}] for verdict in (EQUIVALENT, NOT_EQUIVALENT)]
    rows = [{"prompt": record.messages, "completion": replies[index % 2]} for index, record in enumerate(records)]
    config = SFTConfig(
        per_device_train_batch_size=2,
        train_sampling_strategy="sequential",  # One of each verdict a step, so that neither is favoured.
        num_train_epochs=1,
        learning_rate=1e-3,
        **cpu_settings(output),
    )
    SFTTrainer(model, args=config, train_dataset=Dataset.from_list(rows), processing_class=tokenizer).train()


def run_grpo(model: Any, tokenizer: Any, records: list[Record], options: argparse.Namespace) -> None:
    def semantic_cache_reward(completions: list[Any], row: list[int], **_: Any) -> list[float | None]:
        verdicts = [parse_verdict(completion[0]["content"]) for completion in completions]
        return [reward_of(records[at], verdict, options.reward) for at, verdict in zip(row, verdicts, strict=True)]

    config = GRPOConfig(
        max_steps=options.steps,
        num_generations=ROLLOUTS_PER_PROMPT,
        per_device_train_batch_size=ROLLOUTS_PER_STEP,
        max_completion_length=COMPLETION_TOKENS,
        learning_rate=5e-4,
        generation_kwargs={"use_cache": True},
        scale_rewards="none",  # Scaling by each group's spread would erase the rewards' sizes.
        **cpu_settings(options.output),
    )
    rows = Dataset.from_list([{"prompt": record.messages, "row": row} for row, record in enumerate(records)])
    GRPOTrainer(model, semantic_cache_reward, args=config, train_dataset=rows, processing_class=tokenizer).train()


def sample_verdicts(model: Any, tokenizer: Any, records: list[Record]) -> list[Verdict | None]:
    """One rollout a record, sampled as in training."""
    set_seed(0)
    model.eval()
    replies = []
    for start in range(0, len(records), ROLLOUTS_PER_STEP):
        chats = [record.messages for record in records[start : start + ROLLOUTS_PER_STEP]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=COMPLETION_TOKENS, do_sample=True, top_k=0, use_cache=True)
        replies += tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return [parse_verdict(reply) for reply in replies]


def summarise(records: list[Record], verdicts: list[Verdict | None], reward: Any) -> dict[str, Any]:
    rewards = [reward_of(record, verdict, reward) for record, verdict in zip(records, verdicts, strict=True)]
    return {
        "reward": round(fmean(rewards), 4),
        "standard_error": round(stdev(rewards) / len(rewards) ** 0.5, 4),
        "wrong_serves": sum(map(is_wrong_serve, records, verdicts)),
        "verdicts": dict(Counter(verdict or "unparseable" for verdict in verdicts)),
    }


if __name__ == "__main__":
    main()
