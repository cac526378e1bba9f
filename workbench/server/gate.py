"""ASGI middleware that keeps out other accounts unless they have the token, on every route and websocket."""

import hmac
import re
from collections import deque
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from workbench.server.peers import Address, is_own_account

PARAMETER = "token"

_REMEMBERED_CONNECTIONS = 32
_HOST = re.compile(r"(?:localhost|127\.0\.0\.1)(?::(\d{1,5}))?")
_RECONNECTING = "/_stcore/host-config"
_RESTARTED = """The workbench has restarted, with a new token.
Open the address that it printed, in a new tab.
This tab then carries on by itself."""
_REFUSAL = """<!DOCTYPE html>
<html lang="en">
<meta name="color-scheme" content="light dark">
<title>DGNN workbench</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 38rem; margin: 15vh auto; padding: 0 1rem">
<h1 style="font-size: 1.6rem">This workbench needs its token</h1>
<p>Open the address that the workbench printed in its terminal.
It ends in <code style="white-space: nowrap">?token=…</code>,
and is new each time that the app starts.</p>
<p>Through an SSH tunnel, change only that address's port, to the tunnel's own.</p>
</body>
</html>
"""


class TokenGate:
    """A browser trades the token in its URL for a cookie, so that no link copied from it holds the token.

    With `admits_owner`, the account that runs the server needs neither.
    """

    def __init__(self, app: ASGIApp, token: str, health_path: str, admits_owner: bool = False) -> None:
        self._app, self._token, self._health_path = app, token, health_path
        self._admits_owner = admits_owner
        self._owners_clients: deque[Address] = deque(maxlen=_REMEMBERED_CONNECTIONS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The health check says only "ok", and tells a script that the server is up.
        if scope["type"] == "lifespan" or (scope["type"], scope["path"]) == ("http", self._health_path):
            await self._app(scope, receive, send)
        else:
            await self._answerer(HTTPConnection(scope))(scope, receive, send)

    def _answerer(self, request: HTTPConnection) -> ASGIApp:
        host = _HOST.fullmatch(request.headers.get("host", "").lower())
        if host and not _from_another_page(request):
            # All ports share a host's cookies. The browser's port tells apps apart, through tunnels too.
            cookie = f"dgnn-token-{host[1] or 80}"
            if self._is_token(request.cookies.get(cookie, "")) or (
                self._admits_owner and self._from_owner(request)
            ):
                needless = PARAMETER in request.query_params and _is_browsing(request)
                return _without_token(request) if needless else self._app
            if self._is_token(request.query_params.get(PARAMETER, "")):
                return self._admit(request, cookie)
        is_from_a_page = request.scope["type"] == "http" and "sec-fetch-mode" in request.headers
        if is_from_a_page and request.scope["path"].endswith(_RECONNECTING):
            return JSONResponse(_RESTARTED, 401)  # the page shows a JSON text, but blames a 403 on CORS
        return HTMLResponse(_REFUSAL, 403) if request.scope["type"] == "http" else WebSocketClose(1008)

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token.encode())

    def _from_owner(self, request: HTTPConnection) -> bool:
        client, server = request.scope.get("client"), request.scope.get("server")
        # A proxy speaks for someone else, and Uvicorn takes the client's address from its header.
        if not client or not server or "x-forwarded-for" in request.headers:
            return False
        # Asking takes milliseconds. A connection's requests share one object; a later one may have its port.
        if any(client is known for known in self._owners_clients):
            return True
        if own := is_own_account(client, server):
            self._owners_clients.append(client)
        return own

    def _admit(self, request: HTTPConnection, cookie: str) -> ASGIApp:
        """A script, which may keep no cookies, is answered at once."""
        app = _without_token(request) if _is_browsing(request) else self._app

        async def with_cookie(scope: Scope, receive: Receive, send: Send) -> None:
            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start":
                    # Not Strict, which would hold the cookie back when a link elsewhere leads here.
                    value = f"{cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax"
                    MutableHeaders(scope=message).append("set-cookie", value)
                await send(message)

            await app(scope, receive, sending)

        return with_cookie


def _from_another_page(request: HTTPConnection) -> bool:
    """A page on another local port is another user's, perhaps, yet the browser lends it our cookie."""
    headers = request.headers
    if (origin := headers.get("origin")) is not None:
        return origin.partition("://")[2] != headers["host"]
    elsewhere = headers.get("sec-fetch-site") in ("same-site", "cross-site")
    return elsewhere and headers.get("sec-fetch-dest") != "document"


def _is_browsing(request: HTTPConnection) -> bool:
    return request.scope.get("method") == "GET" and "text/html" in request.headers.get("accept", "")


def _without_token(request: HTTPConnection) -> RedirectResponse:
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != PARAMETER])
    path = quote(request.scope["path"].lstrip("/"))  # two slashes would name another host
    return RedirectResponse(f"/{path}{'?' * bool(query)}{query}", 303)
