"""`dgnn app`: start the workbench from any folder."""

import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

import engine
from engine.cli.signals import Stopped
from engine.errors import InputError

# The two packages are installed side by side. Found by path, because the engine never imports the app.
SCRIPT = Path(engine.__file__).resolve().parent.parent / "workbench" / "app.py"
TOKEN_ONLY = "--token-only"
"""The script's argument, with which its owner needs the token too."""

_LOOPBACK = "127.0.0.1"
# As flags, since Streamlit's environment variables outrank the app's own configuration file.
_FIXED = (f"--server.address={_LOOPBACK}", "--browser.gatherUsageStats=false")


def command(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, metavar="N", help="The port to listen on; by default the first free from 8501."
        ),
    ] = None,
    browser: Annotated[
        bool, typer.Option(help="Open the page in a browser, where there is a display.")
    ] = True,
) -> None:
    """Start the workbench. It listens on this machine only, and needs the token in the URL that it prints."""
    flags = [*_FIXED]
    if port is not None:
        _check_free(port)
        flags.append(f"--server.port={port}")
    if not browser:
        flags.append("--server.headless=true")

    from streamlit.web.cli import main as streamlit

    # The server shuts down in good order on SIGINT and SIGTERM only, and then raises the signal again.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with suppress(Stopped):
        streamlit(["run", str(SCRIPT), *flags, "--", TOKEN_ONLY], prog_name="streamlit")


def _check_free(port: int) -> None:
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on port {port}: {cause}. Give another, or leave --port out to take a free one."
        ) from error
