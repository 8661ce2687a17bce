"""JSON Lines logging on stderr, without any text that a caller wrote."""

import json
import logging
import time
import traceback
from datetime import UTC, datetime
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger("descant")


class JsonLinesFormatter(logging.Formatter):
    """Exceptions' and libraries' messages may quote a request, so only locations are logged."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
        }
        if record.name == log.name:
            line |= {"event": record.msg, **getattr(record, "facts", {})}
        else:
            line |= {"event": record.name, "at": f"{record.filename}:{record.lineno}"}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["trace"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


class RequestLogMiddleware:
    """Logs a request by its route pattern, since its path and query are the caller's text."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.monotonic()

        async def send_and_log(message: Message) -> None:
            if message["type"] == "http.response.start":
                facts = {
                    "method": scope["method"],
                    "route": getattr(scope.get("route"), "path", None),
                    "status": message["status"],
                    "ms": round(1000 * (time.monotonic() - start_time)),
                    "owner": scope.get("state", {}).get("owner"),
                }
                log.info("request", extra={"facts": facts})
            await send(message)

        await self.app(scope, receive, send_and_log)
