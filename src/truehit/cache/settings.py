"""What an operator can set about the cache."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin, get_type_hints

import msgspec
import platformdirs

from truehit.errors import InputError
from truehit.usage import Price

SYNC_SECONDS = 0.1
"""How often a worker writes what it has, and hears of what others changed."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Url = Annotated[str, msgspec.Meta(pattern=r"^https?://[^/\s@]+(/\S*)?$")]


class _Quantity(float):
    """A positive number, given bare or with one of the class's units."""

    units: dict[str, float]
    example: str

    @classmethod
    def parse(cls, given: object) -> Self:
        found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", str(given).lower())
        if not found or found[2] not in cls.units or not float(found[1]):
            raise InputError(f"Expected a positive value such as {cls.example}, got {given!r}")
        return cls(float(found[1]) * cls.units[found[2]])


class Duration(_Quantity):
    units = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
    example = "500ms, 30s, 10m, 24h or 7d"


class Size(_Quantity):
    units = {"": 1, "b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "kib": 2**10, "mib": 2**20, "gib": 2**30}
    example = "500KB, 64MB or 2GB"


class CacheSettings(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    data_dir: Path = msgspec.field(default_factory=lambda: platformdirs.user_data_path("truehit"))
    store: Annotated[str, msgspec.Meta(pattern="^postgres(ql)?://")] | None = None
    """A PostgreSQL URL. Without one, the store is a SQLite file in `data_dir`."""
    ttl: Duration = Duration.parse("24h")
    max_size: Size = Size.parse("1GB")
    memory_size: Size = Size.parse("64MB")
    retention: Duration = Duration.parse("30d")
    """No question or answer is kept for longer."""
    share: Literal["user", "key", "everyone"] = "user"
    """Who may be served the answer to someone's request."""
    cache_sampled: bool = False
    """Also cache requests that set a temperature above 0 and no seed."""
    prices: dict[str, Price] = {}

    semantic: bool = True
    models_dir: Path | None = None
    judge: Path | None = None
    threshold: Share | None = None
    """Replaces the judge's calibrated threshold."""
    semantic_deadline: Duration = Duration.parse("1s")
    embedder_url: Url | None = None
    embedder_model: str | None = None
    embedder_key: str | None = None
    embedder_dimensions: Annotated[int, msgspec.Meta(gt=0)] | None = None

    llm_judge: str | None = None
    """A model that audits hits and gives a second opinion where the local judge is unsure."""
    llm_judge_url: Url | None = None
    llm_judge_key: str | None = None
    second_opinion: Literal["inline", "background", "off"] = "inline"
    llm_judge_deadline: Duration = Duration.parse("2s")

    shadow: bool = False
    audit_rate: Share = 0.0
    max_wrong_rate: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None

    def __post_init__(self) -> None:
        if bool(self.embedder_url) != bool(self.embedder_model):
            raise InputError("embedder_url and embedder_model go together: set both or neither")
        if self.max_wrong_rate and not (self.audit_rate or self.shadow):
            raise InputError("max_wrong_rate acts on audited hits, so it needs an audit_rate above 0")
        if self.judge and not self.judge.is_dir():
            raise InputError(f"judge: {self.judge} is not a folder")

    @property
    def lifetime(self) -> float:
        return min(self.ttl, self.retention)

    @classmethod
    def parse(cls, options: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(options, cls, strict=False, dec_hook=_convert)
        except msgspec.ValidationError as error:
            problem = str(error).replace("`$.", "`")
            kind = get_type_hints(cls).get(problem.rpartition(" - at ")[2].strip("`"))
            choices = f"; use one of {', '.join(get_args(kind))}" if get_origin(kind) is Literal else ""
            raise InputError(f"bad option: {problem}{choices}") from None


def _convert(kind: type, given: Any) -> Any:
    return kind.parse(given) if issubclass(kind, _Quantity) else Path(given).expanduser()
