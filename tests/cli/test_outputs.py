"""No output takes the place of an input, of part of a checkpoint, or of anything else that would be lost."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import engine
from engine.cli.main import build
from engine.cli.output import saving
from engine.errors import InputError
from engine.graphs.datasets.catalogue import public_graph
from engine.util.files import home, replacing
from tests.profiles import made_up_profile
from tests.support import ROOT
from tests.traces import LOOP

STORED = ROOT / "tests" / "training" / "format1"
INPUT, CHECKPOINT, NO_PROFILE = "would replace the input", "part of a checkpoint", "not a profile"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Both the working folder and the user's home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    shutil.copytree(STORED / "lookahead", "run")
    Path("d").mkdir()
    for name in ("g.csv", "d/edges.csv", "d/scores.csv"):
        shutil.copyfile(STORED / "events.csv", name)
    with Path("features.txt").open("wb") as file:
        np.save(file, np.zeros((160, 2)))
    Path("notes.dgnn").write_text("mine")
    Path("link.csv").symlink_to("g.csv")
    Path("linked").symlink_to("run")
    Path("model.py").symlink_to("notes.dgnn")
    os.link("g.csv", "hard.csv")
    shutil.copyfile(LOOP, "trace.sqlite")
    shutil.copyfile(ROOT / "tests" / "profile" / "format1" / "compare.dgnn", "p.dgnn")


def run(line):
    return CliRunner().invoke(build(), line.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare g.csv --out g.csv", INPUT),
        ("compare hubs ~/g.csv --out link.csv", INPUT),
        ("compare g.csv --edge-features features.txt --out ~/features.txt", INPUT),
        ("compare g.csv --out notes.dgnn", NO_PROFILE),
        ("kernels link.csv --out g.csv", INPUT),
        ("kernels g.csv --out notes.dgnn", NO_PROFILE),
        ("score d --checkpoint run --out d/edges.csv", INPUT),
        ("score d --member scores.csv --checkpoint run --out d/scores.csv", INPUT),
        ("score g.csv --checkpoint run --out hard.csv", INPUT),
        ("score g.csv --checkpoint run --model model.py:Mine --out notes.dgnn", INPUT),
        ("embed ~/g.csv --checkpoint run --out g.csv", INPUT),
        ("embed g.csv --node-features ~/features.txt --checkpoint run --out features.txt", INPUT),
        ("export p.dgnn --out run/checkpoint.json", CHECKPOINT),
        ("export p.dgnn --format csv --out linked/model-8384d821.safetensors", CHECKPOINT),
        ("export ~/p.dgnn --format csv --out p.dgnn", "it is a profile"),
        ("import ~/trace.sqlite --out trace.sqlite", INPUT),
        ("import trace.sqlite --out g.csv", NO_PROFILE),
        ("capture g.csv --out link.csv", INPUT),
    ],
)
def test_a_command_refuses_at_once_to_lose_a_file(monkeypatch, line, cause):
    for work in (
        "measure.compare.compare",
        "measure.kernels.compare_kernels",
        "training.checkpoint.trained_model.load_model",
    ):
        monkeypatch.setattr(f"engine.{work}", lambda *_, **__: pytest.fail("the work began"))
    before = contents()
    with pytest.raises(InputError, match=cause):
        run(line)
    assert contents() == before


def test_a_graph_that_is_given_by_name_is_not_replaced(monkeypatch):
    monkeypatch.setenv("DGNN_HOME", "home")
    download = shutil.copyfile("g.csv", public_graph("wikipedia").path())
    with pytest.raises(InputError, match=INPUT):
        run(f"score wikipedia --checkpoint run --out {download}")


def test_python_loses_no_file_either():
    before, profile = contents(), engine.load_profile("~/p.dgnn")
    with pytest.raises(InputError, match=NO_PROFILE):
        profile.save("~/g.csv")
    with pytest.raises(InputError, match="it is a profile"):
        engine.export(profile, "p.dgnn", "csv")
    with pytest.raises(InputError, match=NO_PROFILE), engine.record("g.csv"):
        pytest.fail("the loop began")
    assert contents() == before


def test_an_earlier_output_beside_the_graph_is_replaced():
    run("score d --checkpoint run --device cpu --out ~/d/scores.csv")
    assert "score" in Path("d/scores.csv").read_text().partition("\n")[0]


@pytest.mark.parametrize("earlier", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(earlier):
    Path("empty.dgnn").touch()
    for name in ("p.dgnn", "empty.dgnn"):
        Path(name).chmod(earlier)
        made_up_profile().save(name)
        assert mode(name) == earlier and engine.load_profile(name).runs
    Path("g.csv").chmod(earlier)
    run("generate uniform --events 50 --out ~/g.csv")
    assert mode("g.csv") == earlier and len(Path("g.csv").read_text().splitlines()) == 51


def test_what_replaces_a_private_file_is_private_while_it_is_written():
    Path("g.csv").chmod(0o600)
    with replacing(Path("g.csv")) as scratch:
        scratch.write_text("new")
        assert mode(scratch) == 0o600


def test_a_profile_that_goes_to_the_temporary_folder_is_private(monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "d")
    with pytest.raises(InputError, match="saved as"), saving(made_up_profile().save, Path("gone/p.dgnn")):
        pass
    assert [mode(spare) for spare in Path("d").glob("*.dgnn")] == [0o600]


def test_no_other_account_can_enter_the_folders_of_the_home(monkeypatch):
    monkeypatch.setenv("DGNN_HOME", "d")
    Path("d/jobs").mkdir(0o755)
    before = mode("d")
    for name in ("jobs", "uploads/a/b", "downloads", ""):
        home(name)
    assert [mode(name) for name in ("d/jobs", "d/uploads", "d")] == [0o700, 0o700, before]
    assert mode("d/downloads") == before
