"""Whom the token's gate lets through."""

import asyncio
import socket
import sys

import pytest
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from workbench.server.gate import TokenGate
from workbench.server.peers import is_own_account

TOKEN = "right"
BROWSER = {"accept": "text/html,*/*"}
KNOWN = {"cookie": f"other=1; dgnn-token-8501={TOKEN}"}


def ask(target, headers=(), kind="http"):
    """The status, which is 101 for an accepted websocket, and the headers."""

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await PlainTextResponse("private")(scope, receive, send)
        else:
            await send({"type": "websocket.accept", "status": 101})

    async def send(message):
        sent.append(message)

    sent, (path, _, query) = [], target.partition("?")
    scope = {"type": kind, "path": path, "query_string": query.encode()}
    scope |= {"headers": Headers({"host": "127.0.0.1:8501", **dict(headers)}).raw}
    scope |= {"method": "GET"} if kind == "http" else {}
    asyncio.run(TokenGate(app, TOKEN, "/health")(scope, None, send))
    return sent[0].get("status", 403), Headers(raw=sent[0].get("headers", []))


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("target", "headers"),
    [
        ("/", {}),
        ("/media/a.csv?token=", {}),
        ("/?token=righ", {}),
        ("/?token=%FF%C3%A9", {}),
        ("/health/../media/a.csv", {}),
        ("/", {"cookie": "dgnn-token-8501=wrong"}),
        ("/", {"cookie": f"dgnn-token-8502={TOKEN}"}),
        ("/?token=right", {"host": "other.invalid:8501"}),
        ("/", {**KNOWN, "origin": "http://127.0.0.1:8502"}),
        ("/", {**KNOWN, "origin": "null"}),
        ("/", {**KNOWN, "sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}),
    ],
)
def test_refused(target, headers, kind):
    status, answer = ask(target, headers, kind)
    assert status == 403 and "set-cookie" not in answer


def test_a_tab_from_before_a_restart_is_not_given_the_status_that_it_blames_on_cors():
    status, headers = ask("/_stcore/host-config", {"cookie": "dgnn-token-8501=old", "sec-fetch-mode": "cors"})
    assert (status, headers["content-type"]) == (401, "application/json")  # it shows no other body


def test_only_the_health_check_needs_no_token():
    assert (ask("/health")[0], ask("/health", kind="websocket")[0]) == (200, 403)


def test_a_browser_trades_the_token_for_a_cookie_and_keeps_the_rest_of_its_url():
    status, headers = ask("//runs?run=a%3A0&token=right&run=b+c", BROWSER)
    assert (status, headers["location"]) == (303, "/runs?run=a%3A0&run=b+c")
    assert headers["set-cookie"] == "dgnn-token-8501=right; Path=/; HttpOnly; SameSite=Lax"
    assert (
        ask("/runs", {**KNOWN, **BROWSER, "sec-fetch-site": "cross-site", "sec-fetch-dest": "document"})[0]
        == 200
    )
    assert ask("/stream", {**KNOWN, "origin": "http://127.0.0.1:8501"}, "websocket")[0] == 101
    assert ask("/?token=old", {**KNOWN, **BROWSER})[1]["location"] == "/"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a socket is")
def test_a_socket_that_was_closed_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with socket.create_connection(server.getsockname()) as client:
            ends = client.getsockname(), server.getsockname()
            assert is_own_account(*ends)
        assert not is_own_account(*ends)


def test_a_port_that_the_owner_has_given_up_admits_nobody_else(monkeypatch):
    accounts_are_own = iter([True, False])
    monkeypatch.setattr("workbench.server.gate.is_own_account", lambda *_: next(accounts_are_own))
    gate = TokenGate(PlainTextResponse("private"), TOKEN, "/health", admits_owner=True)
    statuses = []

    async def send(message):
        statuses.append(message.get("status"))

    scope = {"type": "http", "path": "/", "query_string": b"", "server": ("127.0.0.1", 8501)}
    scope["headers"] = [(b"host", b"127.0.0.1:8501")]
    owners, strangers = (("127.0.0.1", port) for port in (40000, 40000))
    for client in (owners, owners, strangers):
        asyncio.run(gate({**scope, "client": client}, None, send))
    assert statuses[::2] == [200, 200, 403]


def test_a_script_needs_no_cookie():
    assert ask("/?token=right")[0] == 200


def test_the_cookie_bears_the_port_that_the_browser_sees():
    _, headers = ask("/?token=right", {"host": "localhost:9000"})
    assert headers["set-cookie"].startswith("dgnn-token-9000=")
