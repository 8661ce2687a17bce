"""Limits on the size of a request body, and on how long it may stall."""

import asyncio

from starlette.requests import HTTPConnection
from starlette.types import Message, Receive

from descant.limits import MAX_UPLOAD, MB
from descant.ui.server.errors import ApiError

MAX_BODY_BYTES = 1 * MB
#: Enough for the largest MIDI file in base64.
MAX_MCP_BODY_BYTES = 12 * MB
BODY_IDLE_TIMEOUT_SECONDS = 30
_LIMITS_BY_PATH = {
    "/api/uploads": ("upload", MAX_UPLOAD),
    "/studio/uploads": ("upload", MAX_UPLOAD),
    "/mcp": ("request", MAX_MCP_BODY_BYTES),
}


def limit_body(request: HTTPConnection, receive: Receive) -> Receive:
    """Wrap `receive` to raise 413 for a body that is too large, and 408 for one that stalls."""
    path = request.scope["path"].rstrip("/")
    kind, max_bytes = _LIMITS_BY_PATH.get(path, ("request", MAX_BODY_BYTES))
    size_message = f"The {kind} is larger than the limit of {max_bytes // MB} MB."
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise ApiError(413, size_message)
    received_bytes = 0
    is_complete = False

    async def receive_limited() -> Message:
        nonlocal received_bytes, is_complete
        if is_complete:  # The application is now waiting for a disconnect.
            return await receive()
        try:
            async with asyncio.timeout(BODY_IDLE_TIMEOUT_SECONDS):
                message = await receive()
        except TimeoutError:
            stall_message = f"The {kind} sent nothing for {BODY_IDLE_TIMEOUT_SECONDS} seconds."
            raise ApiError(408, stall_message, {"Connection": "close"}) from None
        is_complete = not message.get("more_body")
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise ApiError(413, size_message)
        return message

    return receive_limited
