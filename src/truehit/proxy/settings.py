"""The proxy's options, from the command line, the environment and a TOML file, in that order of precedence."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from truehit.cache.settings import CacheSettings, Duration, Size, Url
from truehit.errors import InputError

ENVIRONMENT_PREFIX = "TRUEHIT_"
_CONFIG_VARIABLE = "TRUEHIT_CONFIG"
_LISTS = ("client_keys", "ignore_headers", "allowed_hosts")


class Settings(CacheSettings):
    upstream: Url | None = None
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 8787
    workers: Annotated[int, msgspec.Meta(ge=1, le=256)] = 1
    max_body_size: Size = Size.parse("64MB")
    upstream_timeout: Duration = Duration.parse("600s")
    """The longest silence from the upstream, or from a client that has stopped reading."""
    drain_timeout: Duration = Duration.parse("30s")
    ignore_headers: list[str] = []
    """Headers that change from call to call without changing the answer."""

    upstream_key: str | None = None
    """Sent upstream in place of the client's key."""
    client_keys: list[Annotated[str, msgspec.Meta(min_length=1)]] = []
    admin_token: Annotated[str, msgspec.Meta(min_length=16)] | None = None
    allowed_hosts: list[str] = []
    """Host names, besides loopback, under which the dashboard may be opened."""

    compact: Literal["off", "lossless", "noise"] = "off"
    warm_prefixes: bool = False
    warm_wait: Duration = Duration.parse("30s")

    log_format: Literal["text", "json"] = "text"
    log_requests: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.upstream_key and not (self.client_keys and self.upstream):
            raise InputError(
                "upstream_key needs upstream and client_keys, or anyone who reaches the port could spend it"
            )


def load_settings(config: Path | None = None, **given: Any) -> Settings:
    """`given` holds the command line's options; None stands for one that was not given."""
    options = _from_file(config or os.environ.get(_CONFIG_VARIABLE)) | _from_environment()
    options |= {name: value for name, value in given.items() if value is not None}
    return Settings.parse(options)


def _from_file(path: Path | str | None) -> dict[str, Any]:
    if not path:
        return {}
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path} as UTF-8 TOML: {error}") from None
    return {_known(name, f"{name!r} in {path}"): value for name, value in table.items()}


def _from_environment() -> dict[str, Any]:
    options: dict[str, Any] = {}
    for variable, value in os.environ.items():
        if variable.startswith(ENVIRONMENT_PREFIX) and variable != _CONFIG_VARIABLE and value:
            name = _known(variable.removeprefix(ENVIRONMENT_PREFIX), f"{variable} in the environment")
            options[name] = [item.strip() for item in value.split(",")] if name in _LISTS else value
    return options


def _known(spelling: str, where: str) -> str:
    name = spelling.lower().replace("-", "_")
    if name not in Settings.__struct_fields__:
        hint = "".join(
            f"; did you mean {close}?" for close in difflib.get_close_matches(name, Settings.__struct_fields__, 1)
        )
        raise InputError(f"unknown option {where}{hint}")
    return name
