"""`dgnn app`: start the workbench from any folder."""

from pathlib import Path
from typing import Annotated

import typer

import engine

# The two packages are installed side by side. Found by path, because the engine never imports the app.
SCRIPT = Path(engine.__file__).resolve().parent.parent / "workbench" / "app.py"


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
    """Start the workbench. It listens on this machine only."""
    from streamlit.web.cli import main as streamlit

    flags = [] if port is None else [f"--server.port={port}"]
    if not browser:
        flags.append("--server.headless=true")
    streamlit(["run", str(SCRIPT), *flags], prog_name="streamlit")
