import json
import subprocess
import sys

from engine.graphs.datasets.generate import generate_graph
from tests.support import dgnn


def test_inspect_reads_what_generate_writes(tmp_path):
    path = tmp_path / "graph.csv.gz"
    made = dgnn(
        "generate", "repeats", "--events=900", "--nodes=60", "--edge-features=3", "--seed=4", "--out", path
    )
    assert made.returncode == 0, made.stderr
    expected = {
        "kind": "events",
        "nodes": 60,
        "edges": 900,
        "edge_features": 3,
        "bipartite": True,
        "fingerprint": generate_graph("repeats", events=900, nodes=60, seed=4).fingerprint,
        "warnings": [],
    }
    assert expected.items() <= json.loads(dgnn("inspect", path, "--json").stdout).items()


def test_inspect_takes_reading_options_and_shows_names_as_text(tmp_path):
    path = tmp_path / "graph.csv"
    path.write_text("[bold]a,b,c\n1,2,20\n2,1,10\n")
    result = dgnn("inspect", path, "--columns", "src=0,dst=b,time=c", "--bipartite")
    assert "4 (bipartite)" in result.stdout
    assert "'[bold]a'" in result.stdout
    assert "sorted by time" in result.stderr


def test_a_mistake_exits_2_without_a_traceback(tmp_path):
    result = dgnn("generate", "hubs", "--out", tmp_path / "graph.parquet")
    assert (result.returncode, result.stdout) == (2, "")
    assert ".csv.gz" in result.stderr and "Traceback" not in result.stderr


def test_options_and_the_catalogue_import_nothing_heavy():
    modules = "engine.cli.inspect, engine.cli.generate, engine.graphs.datasets.samples"
    code = f"import sys, {modules}; print({{'numpy', 'pyarrow', 'pandas', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
