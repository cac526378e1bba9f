"""No value from a user's data reaches a profile or a report."""

import numpy as np
import pandas as pd
import pytest

import engine
from engine.graphs.load_snapshots import as_snapshots
from engine.models.jodie import JODIE
from engine.profile.redact import redact
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile

SECRET = "ann@clinic.example"
SMALL = {"dim": 8, "batch_size": 20, "threads": 1, "device": "cpu", "steps": 2, "repeats": 2}
PEOPLE = [SECRET, SECRET.title(), *(f"p{number}" for number in range(8))]
EDGES = [f"{PEOPLE[row % 10]},{PEOPLE[row * row % 7]}" for row in range(200)]


def assert_private(profile, folder):
    profile.save(folder / "run.dgnn")
    for path in (folder / "run.dgnn", engine.export(folder / "run.dgnn", folder / "run.html")):
        assert b"clinic" not in path.read_bytes().lower()


class Tactless(JODIE):
    def embed(self, roots):
        raise ValueError(f"no record of {SECRET}")


def test_a_comparison_keeps_its_warnings_but_not_their_values(tmp_path):
    rows = [f"{edge},{row}" for row, edge in enumerate(EDGES)]
    (tmp_path / "g.csv").write_text("\n".join([f"O'Neil's \"mail\" for {SECRET}", "src,dst,time", *rows]))
    with pytest.raises(ValueError, match=SECRET) as raised:
        engine.compare(tmp_path / "g.csv", model=["jodie", Tactless], strategy="dedup", **SMALL)
    said = " ".join(raised.value.profile.warnings)
    assert all(words in said for words in ("above the table", "almost alike", "embed failed", "ValueError"))
    assert_private(raised.value.profile, tmp_path)


def test_a_kernel_profile_holds_no_id_and_no_column_name(tmp_path):
    frame = pd.DataFrame([edge.split(",") for edge in EDGES], columns=["src", "dst"]).assign(**{SECRET: "a"})
    small = {"device": "cpu", "heads": 1, "width": 4, "repeats": 1, "threads": 1}
    profile = engine.compare_kernels(frame, **small)
    assert "Ignored" in profile.warnings[0] and "almost alike" in profile.warnings[1]
    assert_private(profile, tmp_path)
    assert_private(
        engine.compare_kernels(frame.assign(wave=SECRET), snapshot_order=SECRET, **small), tmp_path
    )


def test_times_are_values_too():
    events = engine.load_graph((np.arange(50), np.arange(50) + 1, 777_000 + np.arange(50)))
    (warning,) = as_snapshots(events, "10s").warnings
    assert "777" in warning and "777" not in redact(warning)


@pytest.mark.parametrize("made_up", [made_up_profile, made_up_kernel_profile])
def test_a_report_of_a_stored_profile_leaves_out_its_values(tmp_path, made_up):
    profile = made_up()
    profile.warnings = [
        f"'{SECRET}' in line 3 is read as a node's name. If it stands for a missing id, remove those rows.",
        f"Ids that are spelt almost alike, such as \"o'{SECRET}\" and 'x\\'\"{SECRET}', are different nodes.",
        "Times such as 19840229 are read as dates, and turned into seconds since 1970.",
        "The times, 19840229 to 19840229.5, are neither dates nor Unix times, so they are taken as seconds.",
        "2 label(s) between 19840229 and 19840232, such as 19840230, have no rows, and become empty.",
        f"The run dedup failed. Worker 1 died with exit code 1. Its last output:\n{SECRET}",
        f"The run serial failed. Worker 1 failed: Traceback (most recent call last):\nKeyError: {SECRET}",
    ]
    profile.save(tmp_path / "old.dgnn")
    report = engine.export(tmp_path / "old.dgnn", tmp_path / "old.html").read_text(encoding="utf-8")
    assert "clinic" not in report and "198402" not in report
    assert "in line 3 is read as a node" in report and "Worker 1 died with exit code 1." in report
    assert engine.load_profile(tmp_path / "old.dgnn").warnings == profile.warnings
