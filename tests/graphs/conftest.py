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
