"""The environment as a verifiers taskset.

The framework's defaults are a shell harness in a cloud sandbox. The env and harness here replace them with one chat
call from this process.
"""

from collections.abc import Iterator
from pathlib import Path

import aiohttp
import verifiers.v1 as vf

from semantic_cache.prompt import SYSTEM_PROMPT
from semantic_cache.records import Record, load_records
from semantic_cache.reward import RewardName, metrics_of, reward_of
from semantic_cache.verdict import parse_verdict


class SemanticCacheData(vf.TaskData):
    record: Record
    """For scoring only: the model is sent `system_prompt` and `prompt`."""
    reward: RewardName = "boundary"


class SemanticCacheTask(vf.Task[SemanticCacheData]):
    @vf.reward(weight=1.0)
    async def semantic_cache_reward(self, trace: vf.Trace) -> float:
        return reward_of(self.data.record, parse_verdict(trace.last_reply), self.data.reward)

    @vf.metric
    async def verdict_metrics(self, trace: vf.Trace) -> dict[str, float]:
        return metrics_of(self.data.record, parse_verdict(trace.last_reply))

    async def validate(self, runtime: vf.Runtime) -> bool:
        record, reward = self.data.record, self.data.reward
        return reward_of(record, parse_verdict(record.answer), reward) > reward_of(record, None, reward)


class SemanticCacheConfig(vf.TasksetConfig):
    num_records: int | None = None
    """How many records to take; all by default."""
    offset: int = 0
    """How many records to skip, after `cases` has been applied."""
    cases: list[str] | str | None = None
    """The cases to keep, as a list or separated by commas."""
    seed_path: Path | None = None
    """A file of records to use in place of the bundled seed."""
    split: str = "seed"
    """The bundled records to use: seed or train."""
    reward: RewardName = "boundary"
    """cost_weighted makes a wrong serve the worst outcome and always refusing a poor policy."""


class SemanticCacheTaskset(vf.Taskset[SemanticCacheTask, SemanticCacheConfig]):
    def load(self) -> Iterator[SemanticCacheTask]:
        config = self.config
        for record in load_records(config.num_records, config.offset, config.cases, config.seed_path, config.split):
            data = SemanticCacheData(
                id=record.id,
                name=record.id,
                system_prompt=SYSTEM_PROMPT,
                prompt=record.raw,
                record=record,
                reward=config.reward,
            )
            yield SemanticCacheTask(data, config.task)


class SemanticCacheHarness(vf.Harness[vf.HarnessConfig]):
    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace,
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        turns = zip(("system", "user"), self.resolve_text_prompt(data), strict=True)
        request = {"model": ctx.model, "messages": [{"role": role, "content": text} for role, text in turns if text]}
        async with aiohttp.request(
            "POST",
            f"{endpoint.rstrip('/')}/chat/completions",
            json=request,
            headers={"Authorization": f"Bearer {secret}"},
            timeout=aiohttp.ClientTimeout(),  # The framework owns the rollout's time limit.
        ) as response:
            body = await response.text()
        return (
            vf.ProgramResult(0, "", "") if response.ok else vf.ProgramResult(1, "", f"HTTP {response.status}: {body}")
        )


class SemanticCacheEnvConfig(vf.SingleAgentEnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig(), max_turns=1)


class SemanticCacheEnv(vf.Env[SemanticCacheEnvConfig]):
    async def run(self, task: vf.Task, agents: vf.Agents) -> None:
        await agents.agent.run(task)
