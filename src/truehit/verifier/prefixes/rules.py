"""When each provider can serve the start of a prompt from its cache."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class PrefixRules:
    min_tokens: int = 64
    """Shorter prefixes are never cached."""
    block_tokens: int = 64
    """A cached prefix is a whole number of these, unless it ends at a breakpoint."""
    calls_to_warm: int = 1
    """How many requests must go on from a prefix in different ways before it is stored."""
    settle_seconds: float = 0.0
    """How long after a reply the provider needs to build the entry."""
    lifetime_seconds: float = 300.0
    breakpoints: bool = False
    """Entries are written only where the request marks them."""


RULES = {
    "blocks": PrefixRules(),  # vLLM, SGLang, llama.cpp, Fireworks
    "openai": PrefixRules(min_tokens=1024, block_tokens=128),
    "openai-breakpoints": PrefixRules(min_tokens=1024, lifetime_seconds=1800, breakpoints=True),
    "anthropic": PrefixRules(min_tokens=1024, breakpoints=True),
    "gemini": PrefixRules(min_tokens=2048),
    "deepseek": PrefixRules(calls_to_warm=2, settle_seconds=3.0, lifetime_seconds=3600),
}


def rules_for(base_url: str, model: str) -> PrefixRules:
    """The rules of a model at an address. Behind a gateway, only the model's name tells whose they are."""
    # "deepseek-ai/..." is an open model on someone else's server.
    if urlsplit(base_url).hostname == "api.deepseek.com" or re.fullmatch(r"deepseek-[\w.-]+", model):
        return RULES["deepseek"]
    if model.startswith("claude"):
        return RULES["anthropic"]
    if model.startswith("gemini"):
        return RULES["gemini"]
    if gpt := re.match(r"gpt-(\d+)(?:\.(\d+))?", model):
        return RULES["openai-breakpoints" if (int(gpt[1]), int(gpt[2] or 0)) >= (5, 6) else "openai"]
    return RULES["blocks"]
