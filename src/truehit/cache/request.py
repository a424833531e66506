"""A request to the cache: its body, who sent it, and what they ask of the cache."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import msgspec

from truehit.errors import InputError
from truehit.wire import Json, Protocol

MAX_NAMESPACE_LENGTH = 200

CREDENTIAL_HEADERS = frozenset({"authorization", "x-api-key", "api-key", "x-goog-api-key"})
_ACCOUNT = frozenset(
    {"openai-organization", "openai-project", "chatgpt-account-id", "anthropic-workspace-id"}
    | {"anthropic-user-profile-id", "cookie"}
)
# A header that is not known to be harmless goes into the key: gateways pick models and tenants by their own headers.
_HARMLESS = re.compile(
    r"""host | connection | keep-alive | te | expect | transfer-encoding | content-(length|type|encoding)
    | accept(-encoding|-language)? | user-agent | origin | (http-)?referer | x-title | originator | x-app
    | pragma | priority | date | dnt | via | forwarded | x-forwarded-(for|host|proto|port|server) | x-real-ip
    | proxy-.* | sec-.* | cf-(ray|connecting-ip|ipcountry|visitor) | cdn-loop | x-envoy-.* | x-request-start
    | traceparent | tracestate | baggage | b3 | x-b3-.* | sentry-trace | x-datadog-.* | x-cloud-trace-context | newrelic
    | .*(request|correlation|trace)[-_]?id | (x-)?idempotency-key
    | (x-)?(parent-)?(session|conversation|thread)[-_]?id | x-session-affinity
    | x-stainless-.* | x-codex-.* | x-claude-code-.* | x-opencode-.* | anthropic-dangerous-direct-browser-access""",
    re.VERBOSE,
)


class Caller(msgspec.Struct, gc=False):
    """What a request's headers tell the cache."""

    credentials: list[str] = []
    account: list[tuple[str, str]] = []
    behaviour: list[tuple[str, str]] = []
    namespace: str = ""
    exact_only: bool = False
    threshold: float = 0.0
    """It applies only where it is stricter than the operator's."""
    no_cache: bool = False
    no_store: bool = False
    max_age: float = float("inf")


class Request(msgspec.Struct, gc=False):
    protocol: Protocol
    body: Json
    caller: Caller
    target: str = ""
    """The upstream URL, query included."""


@lru_cache(maxsize=1024)
def _classify(header: str) -> tuple[Literal["credential", "account", "control", "harmless", "behaviour"], str]:
    name = header.lower()
    if name in CREDENTIAL_HEADERS:
        return "credential", name
    if name in _ACCOUNT:
        return "account", name
    if name == "cache-control" or name.startswith("x-truehit-"):
        return "control", name
    return "harmless" if _HARMLESS.fullmatch(name) else "behaviour", name


def read_caller(headers: Iterable[tuple[str, str]], ignored: frozenset[str] = frozenset()) -> Caller:
    caller = Caller()
    for header, value in headers:
        kind, name = _classify(header)
        if kind == "harmless":
            continue
        if not value.isascii():
            value = value.encode(errors="surrogateescape").decode(errors="backslashreplace")
        if kind == "credential":
            # SDK versions send one key in different headers, or in both.
            secret = value[7:] if value[:7].lower() == "bearer " else value
            if secret not in caller.credentials:
                caller.credentials.append(secret)
        elif kind == "control":
            _read_control(caller, name, value)
        elif name not in ignored:
            (caller.account if kind == "account" else caller.behaviour).append((name, value))
    caller.credentials.sort()
    caller.account.sort()
    caller.behaviour.sort()
    return caller


def _read_control(caller: Caller, name: str, value: str) -> None:
    match name:
        case "cache-control":
            for directive in value.lower().split(","):
                word, _, seconds = directive.strip().partition("=")
                caller.no_cache |= word == "no-cache"
                caller.no_store |= word == "no-store"
                if word == "max-age":
                    caller.max_age = _number("Cache-Control max-age", seconds.strip('"'), float("inf"))
        case "x-truehit-namespace":
            if len(value) > MAX_NAMESPACE_LENGTH:
                raise InputError(f"{name} is longer than {MAX_NAMESPACE_LENGTH} characters")
            caller.namespace = value
        case "x-truehit-exact-only":
            if value.lower() not in ("true", "false", "1", "0"):
                raise InputError(f"{name} must be true or false")
            caller.exact_only = value.lower() in ("true", "1")
        case "x-truehit-threshold":
            caller.threshold = _number(name, value, 1)
        case _:
            # A misspelt namespace header would otherwise share answers that were meant to stay apart.
            raise InputError(
                f"unknown header {name}; use x-truehit-namespace, x-truehit-exact-only or x-truehit-threshold"
            )


def _number(name: str, value: str, most: float) -> float:
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", value) or float(value) > most:
        raise InputError(f"{name} must be a number " + ("from 0 to 1" if most == 1 else "of seconds"))
    return float(value)
