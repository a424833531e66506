"""Where a request goes. The caller picks the path, never the host."""

import re
from collections.abc import Mapping

from yarl import URL

from truehit.proxy.errors import Refusal
from truehit.wire import PROTOCOLS, Protocol

OPENAI, ANTHROPIC = "https://api.openai.com", "https://api.anthropic.com"

_CACHED_PATHS = {protocol.path: protocol for protocol in PROTOCOLS.values()}
_OPENAI_ONLY = frozenset(
    {"chat", "responses", "completions", "embeddings", "images", "audio", "videos", "moderations", "conversations"}
    | {"batches", "uploads", "fine_tuning", "vector_stores", "assistants", "threads", "realtime", "evals", "containers"}
)
_ANTHROPIC_ONLY = frozenset({"messages", "complete"})
_API_NAMES = _OPENAI_ONLY | _ANTHROPIC_ONLY | {"models", "files"}
# Such a base URL already names its API version, as Gemini's /v1beta/openai and Azure's /openai/deployments/x do.
_VERSIONED = re.compile(r"/v\d\w*(/|$)|/deployments/")
_AZURE_PREFIX = re.compile(r"^/openai(/deployments/[^/]+|/v1)?")
_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)")
_OPENAI_CLIENT = re.compile(r"openai|codex", re.IGNORECASE)
_OPENAI_KEYS = ("sk-proj-", "sk-svcacct-", "sk-admin-")


def _api_path(url: URL) -> str:
    """The request's path, with `/v1` added where the client's base URL left it out."""
    path = url.raw_path
    if path in _CACHED_PATHS:
        return path
    if not path.startswith("/") or _DOT_SEGMENT.search(url.path):
        raise Refusal(400, "bad-path", "the path must start with / and hold no . or .. segment")
    return f"/v1{path}" if path.split("/")[1] in _API_NAMES else path


def cached_protocol(method: str, url: URL) -> Protocol | None:
    if method != "POST":
        return None
    return _CACHED_PATHS.get(url.raw_path) or _CACHED_PATHS.get(_AZURE_PREFIX.sub("/v1", _api_path(url)))


class Router:
    def __init__(self, upstream: str | None) -> None:
        base = URL(upstream or OPENAI)
        self._fixed = upstream is not None
        self._root = str(base.with_query(None).with_fragment(None)).rstrip("/").removesuffix("/v1")
        self._query = base.raw_query_string
        self._own_path = "" if base.path.rstrip("/").endswith("/v1") else base.path.rstrip("/")
        self._versioned = bool(_VERSIONED.search(self._own_path))

    def target(self, url: URL, headers: Mapping[str, str], credentials: list[str]) -> tuple[str, str]:
        """The upstream's root, and the whole URL to call."""
        path = _api_path(url)
        if self._own_path:
            path = url.raw_path  # Such an upstream may have no /v1 at all, so the client's spelling stands.
        root = self._root if self._fixed else _default_provider(path, headers, credentials)
        if self._versioned and path.startswith("/v1/") and "anthropic-version" not in headers:
            path = path.removeprefix("/v1")
        query = "&".join(filter(None, (self._query, url.raw_query_string)))
        return root, f"{root}{path}?{query}" if query else root + path


def _default_provider(path: str, headers: Mapping[str, str], credentials: list[str]) -> str:
    name = path.removeprefix("/v1").partition("/")[2].partition("/")[0]
    anthropic_key = any(key.startswith("sk-ant-") for key in credentials)
    openai_key = any(key.startswith(_OPENAI_KEYS) for key in credentials)
    anthropic_client = "anthropic-version" in headers
    for_anthropic = name in _ANTHROPIC_ONLY or (anthropic_client and name not in _OPENAI_ONLY)
    for_openai = name in _OPENAI_ONLY or openai_key or _OPENAI_CLIENT.search(headers.get("user-agent", ""))
    if for_anthropic and not openai_key:
        return ANTHROPIC
    if for_openai and not (for_anthropic or anthropic_key or anthropic_client or "x-api-key" in headers):
        return OPENAI
    raise Refusal(
        400,
        "ambiguous-provider",
        "cannot tell whether this request is for OpenAI or Anthropic, and a key must not reach the wrong one. "
        "Start truehit with --upstream, or send anthropic-version for Anthropic",
    )
