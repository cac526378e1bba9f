"""The server's gate, and its address with a fresh token, which is never put in the environment."""

import asyncio
import html
import secrets
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import streamlit as st
import typer
from starlette.middleware import Middleware

from engine.cli.app import TOKEN_ONLY
from engine.util.processes import run_aside
from workbench.server.gate import PARAMETER, TokenGate

_TOKEN = secrets.token_hex(24)
_OPENING_SECONDS = 60
_ROOT = f"/{st.get_option('server.baseUrlPath').strip('/')}/".replace("//", "/")


@asynccontextmanager
async def announcing(_: object) -> AsyncIterator[None]:
    """The port is bound by now."""
    scheme, port = "https" if st.get_option("server.sslCertFile") else "http", st.get_option("server.port")
    url = f"{scheme}://127.0.0.1:{port}{_ROOT}?{PARAMETER}={_TOKEN}"
    print(
        f"The workbench is at\n\n    {url}\n\n"
        "Keep that to yourself: whoever has it acts as you. Ctrl-C stops the app; its jobs carry on.\n"
        f"From another machine, first forward the port: ssh -N -L {port}:127.0.0.1:{port} HOST",
        flush=True,
    )
    with ExitStack() as cleanup, run_aside("workbench.server.warm_up"):
        if not st.get_option("server.headless"):
            with suppress(OSError):  # the printed address still serves
                _open_in_browser(url, cleanup)
            asyncio.get_running_loop().call_later(_OPENING_SECONDS, cleanup.close)
        yield
    # Uvicorn now raises again the signal that stopped it, which `streamlit run` would report as a failure.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})


def _open_in_browser(url: str, cleanup: ExitStack) -> None:
    """By way of a page that only this user can read, since `ps` shows everyone a browser's arguments."""
    # A browser installed as a snap sees neither /tmp nor hidden folders.
    place = Path.home() if (Path.home() / "snap").is_dir() else None
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dgnn-app-", dir=place))
    page = Path(folder, "open.html")
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">', encoding="utf-8")
    typer.launch(page.as_uri())


def gate() -> Middleware:
    health = f"{_ROOT}_stcore/health"
    return Middleware(TokenGate, token=_TOKEN, health_path=health, admits_owner=TOKEN_ONLY not in sys.argv)
