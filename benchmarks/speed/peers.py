"""The peers, each in a virtualenv of its own."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.servers import KEY, Server, running

LITELLM = "litellm[proxy]==1.108.22"


def environment(folder: Path, *requirements: str) -> Path:
    """A virtualenv that holds the requirements and nothing else, made on first use."""
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "uv", "venv", "-q", "--python", sys.executable, folder], check=True)
        install = ["pip", "install", "-q", "--compile-bytecode", "--python", folder, *requirements]
        subprocess.run([sys.executable, "-m", "uv", *install], check=True)
    return folder


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*")) / 1e6


@contextmanager
def litellm(peers: Path, upstream: str) -> Iterator[Server]:
    """One worker with the memory cache, as its docs set it up."""
    routes = {"gpt-5": ("openai", f"{upstream}/v1"), "claude-sonnet-4-5": ("anthropic", upstream)}
    config = {
        "model_list": [
            {"model_name": model, "litellm_params": {"model": f"{provider}/{model}", "api_base": base, "api_key": "k"}}
            for model, (provider, base) in routes.items()
        ],
        "litellm_settings": {"cache": True, "cache_params": {"type": "local"}, "telemetry": False},
    }
    program = environment(peers / "litellm", LITELLM) / "bin" / "litellm"
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(config, file)
        file.flush()
        command = [program, "--config", file.name, "--host", "127.0.0.1", "--telemetry", "False"]
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
        with running(command, "/health/liveliness", LITELLM_LOG="ERROR", LITELLM_MASTER_KEY=KEY, **offline) as server:
            yield server
