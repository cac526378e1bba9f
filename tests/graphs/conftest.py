import os
from pathlib import Path

import pytest

from engine.graphs.load import load_graph


@pytest.fixture
def read(tmp_path):
    """Load a graph from a file with the given text or bytes."""

    def load(content, **options):
        path = tmp_path / "events.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_graph(path, **options)

    return load


@pytest.fixture
def public_file():
    """Find a public graph by its folder and name, or skip."""

    def find(folder, name):
        path = Path(os.environ.get("DGNN_DATA", "")) / folder / name
        if not path.exists():
            pytest.skip(f"needs {folder}/{name} in the folder that DGNN_DATA names")
        return path

    return find
