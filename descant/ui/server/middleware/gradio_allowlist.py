"""Allow only Gradio's event routes, since its others fetch URLs and store files for anyone."""

import json
import re
from typing import Any

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from descant.ui.server.errors import ApiError, build_error_response

_GRADIO_PATHS = re.compile("/(gradio_api|monitoring|login|logout)(/|$)")
_ALLOWED_PATHS = re.compile(
    r"/gradio_api/(queue/(join|data)|run/\w+|cancel|reset|heartbeat/\w+|info|app_id)/?"
)


class GradioAllowlistMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _GRADIO_PATHS.match(scope["path"]):
            return await self.app(scope, receive, send)
        try:
            if not _ALLOWED_PATHS.fullmatch(scope["path"]):
                raise ApiError(404, "Not Found")
            request = Request(scope, receive)
            if request.method == "POST":
                request.state.admission.events.record_request(request.state.network)
            body = await request.body()
            _check_event(body)
        except ApiError as error:
            return await build_error_response(error)(scope, receive, send)
        buffered_messages: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        return await self.app(scope, replay_body, send)


def _check_event(body: bytes) -> None:
    """Reject file objects, which Gradio would fetch even as the value of a text box."""
    objects: list[dict[str, Any]] = []
    try:
        json.loads(body or "{}", object_hook=objects.append)
    except ValueError, RecursionError:
        raise ApiError(400, "The body is not JSON.") from None
    if any("path" in json_object for json_object in objects):
        raise ApiError(400, "A path or URL cannot be named here; upload the file.")
