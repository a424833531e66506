from pathlib import Path
from typing import Annotated, Any

import typer

from truehit.cli._options import Config, DataDir, StoreUrl


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _flag(names: str, help: str) -> Any:
    return typer.Option(names, help=help, show_default=False)


def serve(
    upstream: Annotated[
        str | None, _option("URL", "The base URL that your client used before. Default: OpenAI and Anthropic.")
    ] = None,
    port: Annotated[int | None, _option("N", "Default: 8787.")] = None,
    host: Annotated[str | None, _option("ADDRESS", "Default: 127.0.0.1, this machine only.")] = None,
    data_dir: DataDir = None,
    store: StoreUrl = None,
    config: Config = None,
    workers: Annotated[int | None, _option("N", "Processes that share the store. Default: 1.")] = None,
    ttl: Annotated[str | None, _option("TIME", "How long an entry lives. Default: 24h.")] = None,
    max_size: Annotated[str | None, _option("SIZE", "The most that the cache may hold. Default: 1GB.")] = None,
    max_body_size: Annotated[str | None, _option("SIZE", "The largest request. Default: 64MB.")] = None,
    retention: Annotated[str | None, _option("TIME", "No stored text is kept for longer. Default: 30d.")] = None,
    share: Annotated[str | None, _option("user|key|everyone", "Who shares answers. Default: user.")] = None,
    cache_sampled: Annotated[
        bool | None, _flag("--cache-sampled", "Also cache requests with a temperature above 0 and no seed.")
    ] = None,
    semantic: Annotated[bool | None, _flag("--semantic/--exact-only", "Use the semantic tier. Default: on.")] = None,
    judge: Annotated[Path | None, _option("DIR", "A judge folder from `truehit train`.")] = None,
    threshold: Annotated[float | None, _option("P", "Replaces the judge's calibrated threshold.")] = None,
    models_dir: Annotated[Path | None, _option("DIR", "Where the models are kept.")] = None,
    embedder_url: Annotated[str | None, _option("URL", "An OpenAI-compatible embeddings base URL.")] = None,
    embedder_model: Annotated[str | None, _option("NAME", "Its model. Its key is TRUEHIT_EMBEDDER_KEY.")] = None,
    llm_judge: Annotated[str | None, _option("MODEL", "An LLM for unsure pairs and for the audit.")] = None,
    llm_judge_url: Annotated[str | None, _option("URL", "Its base URL. Its key is TRUEHIT_LLM_JUDGE_KEY.")] = None,
    shadow: Annotated[bool | None, _flag("--shadow", "Serve nothing; record what would have been served.")] = None,
    audit_rate: Annotated[float | None, _option("SHARE", "Check this share of semantic hits upstream.")] = None,
    max_wrong_rate: Annotated[float | None, _option("SHARE", "Tighten the threshold to stay within this.")] = None,
    compact: Annotated[str | None, _option("off|lossless|noise", "Compact tool output. Default: off.")] = None,
    warm_prefixes: Annotated[
        bool | None, _flag("--warm-prefixes", "Hold fanned-out requests until their shared prefix is cached.")
    ] = None,
    log_format: Annotated[str | None, _option("text|json", "Default: text.")] = None,
    log_requests: Annotated[bool | None, _flag("--log-requests", "Log a line for each request.")] = None,
) -> None:
    """Start the caching proxy.

    Each option can also be set as TRUEHIT_<NAME> in the environment, or in the --config file.

    Example: truehit serve --upstream https://api.deepseek.com --port 8787
    """
    options = dict(locals())

    from truehit.proxy.server import run
    from truehit.proxy.settings import load_settings

    run(load_settings(**options))
