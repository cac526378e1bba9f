import json
import subprocess
import sys

import pytest

import engine
from tests.support import ROOT, dgnn

SMALL = ("--dim", 8, "--threads", 1, "--device", "cpu")


def test_train_prints_one_json_object():
    run = dgnn("train", "repeats", "--epochs", 1, "--rows", 3000, "--json", *SMALL)
    result = json.loads(run.stdout)
    assert len(result["losses"]) == 11 and result["gradient_bytes"] == 0
    assert all(result[key] > 0 for key in ("val_ap", "test_ap", "ms_per_step", "rows_moved", "bytes_moved"))


def test_compare_takes_lists_and_saves_a_profile(tmp_path):
    lists = ("--strategy", "serial,lookahead", "--depth", "1,2")
    run = dgnn("compare", "hubs", *lists, "--steps", 4, "--out", tmp_path / "p.dgnn", "--json", *SMALL)
    runs = json.loads(run.stdout)["runs"]
    assert [(run["strategy"], run["depth"]) for run in runs] == [
        ("serial", 0),
        ("lookahead", 1),
        ("lookahead", 2),
    ]
    assert all(run["exact"] and run["matches"] and run["loss_gap"] < 1e-5 for run in runs)
    assert [run.speedup for run in engine.load_profile(tmp_path / "p.dgnn").runs] == [
        run["speedup"] for run in runs
    ]


@pytest.mark.parametrize(
    "command", [("compare", "--steps=2", "--dim=8", "--repeats=2"), ("kernels", "--width=4", "--rows=500")]
)
def test_a_closed_pipe_does_not_lose_the_profile(command, tmp_path):
    arguments = [
        sys.executable,
        "-m",
        "engine",
        *command,
        "hubs",
        "--device=cpu",
        "--out",
        tmp_path / "p.dgnn",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.close()  # as `| head` does
    assert engine.load_profile(tmp_path / "p.dgnn").kind == command[0]


def test_doctor_reports_each_part():
    checks = {check["name"]: check for check in json.loads(dgnn("doctor", "--json").stdout)["checks"]}
    assert list(checks) == ["CPU", "GPU", "NVRTC", "NVML", "Nsight nsys", "Nsight ImportNvtxt"]
    assert checks["CPU"]["works"] and all(check["detail"] for check in checks.values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("train", "[bold]nowhere.csv"), "no file or sample named '[bold]nowhere.csv'"),
        (("export", "\x1b[2Jnone.dgnn", "--out", "x.csv"), "\N{REPLACEMENT CHARACTER}[2Jnone.dgnn"),
        (("train", "hubs", "--placement", "tape"), "Choose from: auto, device, host, disk"),
        (("compare", "hubs", "--depth", "1,x"), "--depth takes whole numbers"),
        (("compare", "hubs", "--strategy", "serial,fast"), "Unknown strategy 'fast'"),
        (("compare", "hubs", "--out", "missing/p.dgnn"), "the folder missing does not exist"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(arguments, message):
    run = dgnn(*arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import engine.cli.main as m; m.build()", ["torch", "numba", "pandas", "streamlit"]),
        ("import engine; engine.load_graph('hubs'); engine.load_profile; engine.export", ["torch", "numba"]),
        ("import engine.plan.planner", ["torch"]),
    ],
)
def test_light_parts_load_no_heavy_library(code, absent):
    check = f"{code}\nimport sys; print([name for name in {absent} if name in sys.modules])"
    run = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, cwd=ROOT)
    assert run.stdout.strip() == "[]", run.stderr


def test_every_public_name_loads():
    assert all(callable(getattr(engine, name)) for name in engine.__all__)
    with pytest.raises(AttributeError):
        engine.nothing  # noqa: B018
