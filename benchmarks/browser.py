"""The app in headless Chromium, for the benchmarks that time it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TIMELINES = ".st-key-chart-timelines"


@contextmanager
def fresh_app(**environment: str) -> Iterator[tuple[Any, str]]:
    """A blank page, and the address of a server that nobody has visited."""
    chromium, helpers = (import_module(f"tests.workbench.{name}") for name in ("chromium", "helpers"))
    start = ["streamlit", "run", "workbench/app.py", "--server.headless=true", "--logger.level=error"]
    with (
        helpers.served(start, "--server.port", cwd=ROOT, env=os.environ | environment) as (_, port),
        chromium.chromium_page(1280, 720) as page,
    ):
        yield page, f"http://127.0.0.1:{port}"


def open_until_first_chart(page: Any, address: str) -> None:
    page.goto(address)
    page.locator(f"{TIMELINES} .trace.bars").first.wait_for()
