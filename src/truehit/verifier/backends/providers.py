"""What differs between providers, and which of them the arguments and the environment select."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from dotenv import dotenv_values

from truehit.errors import InputError
from truehit.verifier.errors import MissingAPIKeyError


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str = ""
    key_variable: str = "OPENAI_API_KEY"
    default_model: str = ""
    model_pattern: str = "(?!)"
    """Recognises the provider behind a gateway."""
    top_logprobs: int = 20
    max_tokens: int = 4096
    max_workers: int = 50
    options: Mapping[str, Any] = field(default_factory=dict)
    """Sent with each request until the server refuses one by name."""
    takes_prefill: bool = False
    takes_cache_key: bool = False


COMPATIBLE = Provider("compatible", options={"chat_template_kwargs": {"enable_thinking": False}}, takes_prefill=True)
DEEPSEEK = Provider(
    "deepseek",
    "https://api.deepseek.com",
    "DEEPSEEK_API_KEY",
    "deepseek-flash",
    r"deepseek-[\w.-]+",
    max_tokens=65536,  # Thinking is on by default and shares this budget.
    max_workers=500,
)
GEMINI = Provider("gemini", "https://aiplatform.googleapis.com/v1beta1", "VERTEX_API_KEY", "gemini-2.5-flash")
OPENAI = Provider(
    "openai",
    "https://api.openai.com/v1",
    model_pattern=r"gpt-\d.*",
    options={"reasoning_effort": "none"},  # Logprobs come at no other effort.
    takes_cache_key=True,
)
FIREWORKS = Provider(
    "fireworks",
    "https://api.fireworks.ai/inference/v1",
    "FIREWORKS_API_KEY",
    model_pattern=r"accounts/[^/]+/(models|deployments)/.*",
    top_logprobs=5,
    takes_cache_key=True,
)
HOSTED = (DEEPSEEK, GEMINI, OPENAI, FIREWORKS)
PROVIDERS = {provider.name: provider for provider in HOSTED} | dict.fromkeys(
    ("compatible", "vllm", "sglang", "llama.cpp"), COMPATIBLE
)


def read_environment() -> dict[str, str]:
    """The process's variables over those of `./.env`, which are never exported."""
    try:
        saved = dotenv_values(".env", encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from error
    return {name: value.strip() for name, value in {**saved, **os.environ}.items() if value and value.strip()}


def provider_named(name: str) -> Provider:
    if name.lower() not in PROVIDERS:
        raise InputError(f"Unknown backend {name!r}. Choose from: {', '.join(PROVIDERS)}.")
    return PROVIDERS[name.lower()]


def recognise(base_url: str, model: str) -> Provider:
    """The provider that answers Chat Completions requests at this address."""
    chat = [provider for provider in HOSTED if provider is not GEMINI]
    by_host = (provider for provider in chat if _same_host(provider.base_url, base_url))
    by_model = (provider for provider in chat if re.fullmatch(provider.model_pattern, model))
    return next(by_host, None) or next(by_model, COMPATIBLE)


def locate(
    name: str | None, model: str, base_url: str | None, environment: Mapping[str, str], key: str | None = None
) -> tuple[Provider, str, str | None]:
    """The provider, its address and its key. A key goes only where it is meant to."""
    provider = provider_named(name) if name else None
    shared_url, key = environment.get("OPENAI_BASE_URL"), key or environment.get("VERIFIER_API_KEY")
    if provider in (None, COMPATIBLE, OPENAI):
        base_url = base_url or shared_url
    if provider is None:
        provider = recognise(base_url, model) if base_url else _hosted(model, key, environment)
    base_url = base_url or provider.base_url
    if not base_url:
        raise MissingAPIKeyError(f"The {name} backend needs an address: set OPENAI_BASE_URL or pass a base URL.")
    if not re.match(r"https?://[^/]", base_url):
        raise InputError(f"The verifier's base URL must start with http:// or https://, not {base_url!r}.")
    if (name and provider is not COMPATIBLE) or _same_host(provider.base_url, base_url):
        key = key or environment.get(provider.key_variable)
    if shared_url and _same_host(shared_url, base_url):
        key = key or environment.get("OPENAI_API_KEY")
    return provider, base_url.rstrip("/"), key


def tuned(provider: Provider, environment: Mapping[str, str]) -> Provider:
    """Apply the environment's limits and DeepSeek's reasoning effort."""
    provider = replace(
        provider,
        max_tokens=_count(environment, "VERIFIER_MAX_TOKENS", provider.max_tokens),
        top_logprobs=_count(environment, "VERIFIER_TOP_LOGPROBS", provider.top_logprobs),
    )
    if provider.name == "deepseek" and (effort := environment.get("DEEPSEEK_EFFORT", "").lower()):
        off = effort in ("off", "none", "disabled")
        options = {"thinking": {"type": "disabled"}} if off else {"reasoning_effort": effort}
        provider = replace(provider, options=options)
    return provider


def stands_in_for_gemini(environment: Mapping[str, str]) -> bool:
    """Whether the environment sets up another backend where Gemini's would be needed."""
    has_key = GEMINI.key_variable in environment or "VERIFIER_API_KEY" in environment
    return "OPENAI_BASE_URL" in environment or (DEEPSEEK.key_variable in environment and not has_key)


def _hosted(model: str, key: str | None, environment: Mapping[str, str]) -> Provider:
    """The model's owner, or else the first provider whose own key is set."""
    owner = GEMINI if model.startswith("gemini") else recognise("", model)
    if owner is not COMPATIBLE:
        return owner
    if key:
        raise MissingAPIKeyError("Nothing says which provider the verifier's key is for. Name a backend or a base URL.")
    for provider in HOSTED:
        if provider.key_variable in environment:
            return provider
    raise MissingAPIKeyError(
        "No verifier backend is set. Put OPENAI_BASE_URL (a server with logprobs), DEEPSEEK_API_KEY or VERTEX_API_KEY "
        "in the environment or in .env."
    )


def _count(environment: Mapping[str, str], name: str, default: int) -> int:
    value = environment.get(name, str(default))
    if not value.isdecimal() or not int(value):
        raise InputError(f"{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def _same_host(url: str, other: str) -> bool:
    return bool(url) and urlsplit(url)[:2] == urlsplit(other)[:2]
