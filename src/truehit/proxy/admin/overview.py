"""The dashboard's figures: the report, its timeline, and what this worker is set to do."""

from time import time
from typing import Annotated, Any, Literal

import msgspec
from aiohttp import web

from truehit.cache.engine import Engine
from truehit.cache.ledger import PERIOD_SECONDS
from truehit.cache.report import ledger_lines, report_of, timeline_of
from truehit.proxy.admin.messages import read_query, reply
from truehit.proxy.handler import Proxy

_STEP_AND_STEPS = {"1h": (PERIOD_SECONDS, 12), "24h": (3600, 24), "7d": (6 * 3600, 28), "30d": (86400, 30)}


class Range(msgspec.Struct, forbid_unknown_fields=True):
    range: Literal["1h", "24h", "7d", "30d"] = "24h"
    utc_offset: Annotated[int, msgspec.Meta(ge=-900, le=900, multiple_of=5)] = 0
    """In minutes. Steps start on the viewer's hours and midnights."""


async def overview(proxy: Proxy, request: web.Request) -> web.Response:
    asked, engine = read_query(request, Range), proxy.engine
    (step, steps), offset = _STEP_AND_STEPS[asked.range], asked.utc_offset * 60
    latest = (int(time()) + offset) // step * step - offset
    starts = range(latest - (steps - 1) * step, latest + 1, step)
    lines = await ledger_lines(engine.store, engine.settings.prices, starts[0], step)
    report = await report_of(lines, engine.store, starts[0])
    return reply({"report": report, "step": step, "timeline": timeline_of(lines, starts), "state": _state(engine)})


def _state(engine: Engine) -> dict[str, Any]:
    settings, tier = engine.settings, engine.semantic
    return {
        "shadow": settings.shadow,
        "semantic": settings.semantic,
        "audit_rate": settings.audit_rate,
        "llm_judge": settings.llm_judge,
        "max_wrong_rate": settings.max_wrong_rate,
        "threshold": tier and tier.threshold,
        "base_threshold": tier and tier.base_threshold,
        "faults": engine.faults.active,
    }
