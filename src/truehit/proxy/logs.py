"""Logs, as text or as JSON lines. They hold no prompt, answer, query string or credential."""

import logging
from datetime import UTC, datetime

import msgspec
from aiohttp import web
from aiohttp.abc import AbstractAccessLogger
from aiohttp.http import HttpProcessingError


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line).decode()


class RequestLog(AbstractAccessLogger):
    def log(self, request: web.BaseRequest, response: web.StreamResponse, time: float) -> None:
        fields = {
            "method": request.method,
            "path": request.rel_url.raw_path.encode("ascii", "backslashreplace").decode(),
            "status": response.status,
            "cache": response.headers.get("x-truehit-cache", "-"),
            "reason": response.headers.get("x-truehit-reason", "-"),
            "ms": round(time * 1000, 2),
        }
        self.logger.info(
            "%(method)s %(path)s %(status)s %(cache)s %(reason)s %(ms)s ms", fields, extra={"fields": fields}
        )


def _hide_unparsable_requests(record: logging.LogRecord) -> bool:
    # aiohttp's parse errors quote the offending line, which may be the one with the key.
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "Refused a request that is not valid HTTP", (), None
    return True


def set_up_logging(style: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        JsonFormatter() if style == "json" else logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    )
    handler.addFilter(_hide_unparsable_requests)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("truehit").setLevel(logging.INFO)
