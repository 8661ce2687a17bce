"""Check each request's host, origin and size, and identify its caller."""

import ipaddress
import re
import secrets

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from descant.errors import DescantError
from descant.store.store import LOCAL_OWNER, Store
from descant.ui.server.admission import AdmissionControl
from descant.ui.server.errors import ApiError, build_error_response
from descant.ui.server.middleware.body_limits import limit_body
from descant.ui.server.peers import is_other_user
from descant.ui.server.settings import (
    derive_owner,
    hash_secret,
    is_loopback,
    parse_host_name,
    parse_ip_address,
)

COOKIE = "descant_visitor"
#: The API's listener on a private server that has no tokens.
API_OWNER = "api"

_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-real-ip")
_COOKIE_MAX_AGE_SECONDS = 400 * 86_400  # The longest that browsers keep a cookie.
_COOKIE_BYTES = 32
_COOKIE_PATTERN = re.compile(r"[\w-]{43}")  # `_COOKIE_BYTES` in URL-safe base64.
_IPV6_SUBSCRIBER_PREFIX_LENGTH = 64
_SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
    "Referrer-Policy": "same-origin",
}


class SecurityMiddleware:
    """The API and MCP identify callers only by token, and a public page only by cookie."""

    def __init__(self, app: ASGIApp, admission: AdmissionControl) -> None:
        self.app = app
        self.admission = admission
        self.settings = admission.settings
        self._merged_owners: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] == "websocket":  # No route uses one.
            return await WebSocketClose()(scope, receive, send)
        request = HTTPConnection(scope)
        secret = request.cookies.get(COOKIE, "")
        if not _COOKIE_PATTERN.fullmatch(secret):
            secret = secrets.token_urlsafe(_COOKIE_BYTES)
        try:
            if scope["path"] != "/health":  # Health probes may use any host name.
                self._check_host(request)
                _check_same_origin(request)
                self._identify_caller(request, secret)
                if not self.settings.is_public and secret == request.cookies.get(COOKIE):
                    await self._merge_visitor(derive_owner("visitor", secret))
            receive = limit_body(request, receive)
        except DescantError as error:
            return await build_error_response(error)(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                _add_headers(MutableHeaders(scope=message), request, secret)
            await send(message)

        return await self.app(scope, receive, send_with_headers)

    def _check_host(self, request: HTTPConnection) -> None:
        """Reject unknown host names, which DNS rebinding could point at this machine."""
        is_public = self.settings.is_public
        if not is_public and _is_proxied(request):
            raise ApiError(
                403, "This server is private; to serve through a proxy, set DESCANT_HOSTS."
            )
        for header in ("host", "x-forwarded-host"):  # Gradio builds its links from the second
            name = parse_host_name(request.headers.get(header, request.headers.get("host", "")))
            is_configured = name in self.settings.hosts or name == self.settings.address
            if not (is_configured or is_loopback(name) or (is_public and parse_ip_address(name))):
                raise ApiError(
                    403, f"This server does not answer to {name!r}; add that to DESCANT_HOSTS."
                )

    def _identify_caller(self, request: HTTPConnection, secret: str) -> None:
        state = request.state
        state.admission = self.admission
        state.network = None
        if re.match("/(api|mcp)(/|$)", request.scope["path"]):
            state.owner = self._authenticate_token(request)
            return
        if self.settings.is_public:
            state.owner = derive_owner("visitor", secret)
            state.network = _get_client_network(request)
        else:
            _check_same_user(request)
            state.owner = LOCAL_OWNER

    async def _merge_visitor(self, owner: str) -> None:
        """Give the local user the rows that this browser stored under its cookie."""
        if owner not in self._merged_owners:
            store = Store()
            if await run_in_threadpool(store.compute_usage_bytes, owner):
                await run_in_threadpool(store.merge_owner, owner, LOCAL_OWNER)
            self._merged_owners.add(owner)

    def _authenticate_token(self, request: HTTPConnection) -> str:
        if not self.settings.is_public and not self.settings.owners:
            _check_same_user(request)
            return API_OWNER
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (
            owner := self.settings.owners.get(hash_secret(token.strip()))
        ):
            return owner
        raise ApiError(
            401,
            "Send the header 'Authorization: Bearer TOKEN', with a token from the server's "
            "DESCANT_TOKENS.",
            {"WWW-Authenticate": "Bearer"},
        )


def _is_proxied(request: HTTPConnection) -> bool:
    """A bare nginx `proxy_pass` adds no header, but sends HTTP/1.0, which no browser does."""
    return request.scope["http_version"] == "1.0" or any(
        name in _PROXY_HEADERS for name in request.headers
    )


def _check_same_user(request: HTTPConnection) -> None:
    if is_other_user(request.scope["client"], request.scope["server"]):
        raise ApiError(
            403,
            "This server is private to the user who started it; to serve other users, or through "
            "a proxy, set DESCANT_HOSTS.",
        )


def _check_same_origin(request: HTTPConnection) -> None:
    """Another site may link here, but not post, fetch or embed."""
    headers = request.headers
    if request.scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document":
        return
    if site := headers.get("sec-fetch-site"):
        is_same_origin = site in ("same-origin", "none")
    else:  # Browsers omit that header over plain HTTP to another machine.
        hosts = headers.get("host"), headers.get("x-forwarded-host")
        is_same_origin = "origin" not in headers or headers["origin"].partition("://")[2] in hosts
    if not is_same_origin:
        raise ApiError(403, "Requests from other sites are refused.")


def _get_client_network(request: HTTPConnection) -> str:
    """Return the client's address, or its /64 for IPv6, where a subscriber has a whole prefix."""
    address = parse_ip_address(request.client.host) if request.client else None
    if address and address.version == 6:
        return str(ipaddress.ip_network((address, _IPV6_SUBSCRIBER_PREFIX_LENGTH), strict=False))
    return str(address)


def _add_headers(headers: MutableHeaders, request: HTTPConnection, secret: str) -> None:
    headers.update(_SECURITY_HEADERS)
    # Set the cookie only on an uncached page, so that a proxy cannot give it to other visitors.
    if headers.get("content-type", "").startswith("text/html"):
        secure = "; Secure" if request.scope["scheme"] == "https" else ""
        headers["Cache-Control"] = "no-store"
        headers.append(
            "Set-Cookie",
            f"{COOKIE}={secret}; Max-Age={_COOKIE_MAX_AGE_SECONDS}; Path=/; HttpOnly; "
            f"SameSite=Lax{secure}",
        )
