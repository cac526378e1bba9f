import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

import engine
from engine.errors import InputError, SetupError, TrainingError
from engine.graphs.datasets.catalogue import public_graph
from engine.instrument.ranges import stage_range
from engine.interop.isolation import isolating_command
from engine.interop.nsight import find_qdstrm_importer, tool_environment
from engine.strategies.named import STRATEGIES
from engine.strategies.schedules import SCHEDULES
from tests.publisher import answer, made_up_file, publishing
from tests.report.captures import check_kernels_lie_under_stages, to_sqlite
from tests.report.export_queries import stage_ranges
from tests.support import ROOT, dgnn

SECRET = "planted-secret-7f3a91"
SMALL = ("--device", "cpu", "--batch-size", 20)
OUTPUT = "for word; do case $word in --output=*) out=${word#--output=};; esac; done"
RANGES = """
    SELECT coalesce(text, value), start, end FROM NVTX_EVENTS LEFT JOIN StringIds ON id = textId
    WHERE end IS NOT NULL ORDER BY start
"""


@pytest.fixture
def fake_nsys(program, monkeypatch):
    def install(body):
        monkeypatch.setenv("DGNN_NSYS", str(program("nsys", f"{OUTPUT}\n{body}")))

    return install


@pytest.fixture
def asked_of_nsys(fake_nsys, tmp_path):
    """Capture with a stand-in that writes its own arguments as the stream."""
    fake_nsys('if [ "$1" = profile ]; then printf "%s\\n" "$@" > "$out.qdstrm"; fi')

    def run(graph="communities", **options):
        made = engine.capture(graph, tmp_path / "run", **options)
        return made.path.read_text().splitlines(), " ".join(made.notes)

    return run


@pytest.fixture
def unshare_forbidden(program, monkeypatch):
    monkeypatch.setenv("PATH", str(program("bin/unshare", "exit 1").parent), prepend=os.pathsep)


def occurrences(text, file):
    """Apart from the assertion, so that a failure does not print the file."""
    return file.read_bytes().count(text.encode())


@pytest.fixture
def whole_nsys(nsys):
    if find_qdstrm_importer() is None:
        pytest.skip("this nsys has no importer, and writes only a .qdstrm")
    return nsys


@pytest.mark.parametrize(
    ("gpu", "options", "trace", "nodes"),
    [
        (False, {}, "nvtx", False),
        (True, {"device": "cpu"}, "nvtx", False),
        (True, {}, "cuda,nvtx", False),
        (True, {"replay": "on"}, "cuda,nvtx", True),
    ],
)
def test_what_is_traced(asked_of_nsys, monkeypatch, gpu, options, trace, nodes):
    monkeypatch.setattr("engine.interop.capture.gpu_available", lambda: gpu)
    words, notes = asked_of_nsys(**options)
    assert f"--trace={trace}" in words and "--steps=50" in words
    assert ("--cuda-graph-trace=node" in words) == ("--replay=on" in words) == nodes
    assert ("--replay=off" in words) == ("Replay is off" in notes) == (not nodes)


@pytest.mark.parametrize("unshare", ["exit 1", 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"'])
def test_a_capture_that_cannot_hide_other_processes_says_so(asked_of_nsys, program, monkeypatch, unshare):
    monkeypatch.setenv("PATH", str(program("bin/unshare", unshare).parent), prepend=os.pathsep)
    assert "secrets included" in asked_of_nsys()[1]


def test_the_child_has_the_networks_settings_and_no_credential(fake_nsys, tmp_path, monkeypatch):
    fake_nsys('if [ "$1" = profile ]; then env > "$out.qdstrm"; fi')
    whole = {"SSL_CERT_FILE": "/etc/ours.pem", "no_proxy": "localhost,10.0.0.0/8", "DGNN_CACHE_GB": "0"}
    whole |= {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_PKEY": "1", "GLOO_SOCKET_IFNAME": "lo"}
    addresses = {
        "https_proxy": (f"http://ann:a/@{SECRET}@proxy.invalid:3128/", "http://proxy.invalid:3128"),
        "HTTP_PROXY": (f"ann:{SECRET}@proxy.invalid:3128", "proxy.invalid:3128"),
        "DGNN_MIRROR": (f"https://mirror.invalid/{SECRET}?key={SECRET}", "https://mirror.invalid"),
    }
    given = whole | {name: pair[0] for name, pair in addresses.items()} | {"NCCL_PLUGIN_TOKEN": SECRET}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    seen = engine.capture("communities", tmp_path / "run").path
    expected = whole | {name: pair[1] for name, pair in addresses.items()}
    assert not {f"{name}={value}" for name, value in expected.items()} - set(seen.read_text().splitlines())
    assert not occurrences(SECRET, seen)


def test_a_public_graph_is_downloaded_before_nsys_starts(asked_of_nsys, tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_HOME", str(tmp_path))
    graph = public_graph("Bitcoin-OTC")
    with publishing() as server:
        monkeypatch.setenv("DGNN_MIRROR", f"{server.url}/{SECRET}")
        server.answers[f"{SECRET}/{graph.file_name}"] = answer(made_up_file(graph))
        asked_of_nsys("Bitcoin-OTC")
    assert graph.is_cached()


def test_options_reach_the_child_as_text(asked_of_nsys):
    columns = {"src": "$(from)", "dst": 2}
    words, _ = asked_of_nsys(
        "--a b.csv", depth=0, steps=3, columns=columns, features=["x", 4], bipartite=True
    )
    assert words[words.index("train") + 1 :] == [
        *("--depth=0", "--steps=3", "--replay=off"),
        *("--columns=src=$(from),dst=2", "--features=x,4", "--bipartite", "--", "--a b.csv"),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"stepz": 3}, "Did you mean 'steps'"),
        ({"depth": -1}, "--depth"),
        ({"edge_features": np.zeros((3, 3))}, "path of a file"),
        ({"graph": np.zeros((3, 3))}, "as a path"),
        ({"out": "missing/run.nsys-rep"}, "does not exist"),
    ],
)
def test_mistakes_are_refused_before_nsys_starts(fake_nsys, tmp_path, monkeypatch, arguments, cause):
    fake_nsys("exit 1")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        engine.capture(**{"graph": "communities", "out": "run.nsys-rep", **arguments})


@pytest.mark.parametrize(
    ("body", "error", "cause"),
    [
        ("echo unknown option >&2; exit 1", SetupError, "wrote no report: unknown option"),
        ('touch "$out.nsys-rep" "$out.sqlite"', SetupError, "no stage ranges"),
        ('echo Generating; echo Killed >&2; touch "$out.qdstrm"; exit 137', TrainingError, "137: Killed"),
        ("printf 'Error: a\\nb\\nImporter error status: c\\n' >&2; exit 1", TrainingError, "^a\nb$"),
    ],
)
def test_a_failed_capture_leaves_the_old_file(fake_nsys, tmp_path, body, error, cause):
    fake_nsys(body)
    (out := tmp_path / "run.nsys-rep").write_text("old")
    with pytest.raises(error, match=cause):
        engine.capture("communities", out)
    assert out.read_text() == "old"


def test_without_nsys_the_error_gives_the_other_route(tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_NSYS", str(tmp_path / "absent"))
    result = dgnn("capture", "communities", "--out", tmp_path / "run")
    assert result.returncode == 2
    assert "DGNN_NSYS" in result.stderr and "--format nvtxt" in result.stderr


def test_a_range_with_no_profiler_passes_errors_on():
    with pytest.raises(ZeroDivisionError), stage_range("embed", 0):
        raise ZeroDivisionError


@pytest.mark.nsight
def test_a_live_capture_has_each_stage_of_each_batch_and_no_secret(whole_nsys, tmp_path):
    # A folder named `engine` where the user stands must not be taken for ours.
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine" / "__init__.py").write_text("raise SystemExit(3)")
    environment = {**os.environ, "API_TOKEN": SECRET, "TZ": "planted-zone"}
    environment |= {"https_proxy": f"http://ann:{SECRET}@proxy.invalid:3128"}
    environment |= {"PYTHONSAFEPATH": "1", "PYTHONPATH": str(ROOT)}
    arguments = ("communities", *SMALL, "--depth", 2, "--steps", 6, "--out", "run %p.nsys-rep", "--json")
    result = dgnn("capture", *arguments, env=environment, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    made = json.loads(result.stdout)
    assert made["path"] == "run %p.nsys-rep" and "Replay is off" in result.stderr

    export = to_sqlite((tmp_path / made["path"]).rename(tmp_path / "run.nsys-rep"))
    ranges = stage_ranges(export)
    assert (made["ranges"], made["kernels"]) == (len(ranges), 0)
    batches = ranges.groupby("stage")["batch"].apply(list).to_dict()
    assert batches.pop("plan")[0] == 0
    lanes = STRATEGIES["lookahead"].lanes
    assert batches == {stage: list(range(6)) for stage in lanes if stage not in ("plan", "sync")}
    threads = ranges.groupby(ranges["stage"].map(lanes))["thread"].unique()
    assert len({thread for (thread,) in threads}) == len(set(lanes.values()))

    assert occurrences("planted-zone", export), "the export should show the environment that nsys was given"
    if not isolating_command():
        pytest.skip("this system does not let unshare hide processes from nsys")
    assert not occurrences(SECRET, export)


@pytest.mark.nsight
def test_a_live_capture_of_kernels_has_both_passes_under_each_schedule(whole_nsys, tmp_path):
    (graph := tmp_path / "ring.csv").write_text("src,dst\n0,1\n1,2\n2,0\n")
    settings = ["--trace=nvtx", "--sample=none", "--cpuctxsw=none", "--export=sqlite", "--output=run"]
    kernels = ["kernels", graph, "--device=cpu", "--width=4", "--repeats=1", "--out=run.dgnn"]
    command = [*isolating_command(), whole_nsys, "profile", *settings, sys.executable, "-m", "engine"]
    environment = {**tool_environment(), "PYTHONPATH": str(ROOT)}
    subprocess.run([*command, *kernels], env=environment, cwd=tmp_path, check=True, capture_output=True)

    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as export:
        ranges = export.execute(RANGES).fetchall()
    last = {name: (start, end) for name, start, end in ranges if name in SCHEDULES}
    ran = {run.name for run in engine.load_profile(tmp_path / "run.dgnn").schedules if run.reason is None}
    assert last.keys() == ran > {"unfused"}
    for schedule, (first, final) in last.items():  # each one's last range is its timed repeat
        inside = [name for name, start, end in ranges if first < start and end < final]
        assert inside == ["forward", "forward", "backward"], schedule


@pytest.mark.nsight
def test_a_stream_converts_with_the_command_in_its_note(whole_nsys, tmp_path, monkeypatch):
    importer, lone = find_qdstrm_importer(), tmp_path / "host" / whole_nsys.resolve().parent.name
    lone.mkdir(parents=True)
    for file in whole_nsys.resolve().parent.iterdir():
        (shutil.copy if file.name == "nsys" else os.symlink)(file, lone / file.name)
    told = []
    with monkeypatch.context() as patch:
        patch.setenv("DGNN_NSYS", str(lone / "nsys"))
        options = {"device": "cpu", "batch_size": 20, "steps": 3}
        made = engine.capture(
            "communities", tmp_path / "run", progress=lambda *now: told.append(now), **options
        )
    assert (made.path, made.ranges, made.kernels) == (tmp_path / "run.qdstrm", None, None)
    assert made.path.stat().st_size < 20e6, "the stream should not hold torch's libraries"
    assert len(set(told)) > 1, "the child's progress should be passed on"

    words = shlex.split(made.notes[-1].partition("QdstrmImporter")[2])
    subprocess.run([importer, *words], check=True, capture_output=True)
    ranges = stage_ranges(to_sqlite(tmp_path / "run.nsys-rep"))
    assert list(ranges.query("stage == 'step'")["batch"]) == [0, 1, 2]


@pytest.mark.nsight
def test_a_mistake_that_the_child_finds_reaches_the_user(nsys, tmp_path):
    with pytest.raises(InputError) as direct:
        engine.load_graph("no-such-graph")
    result = dgnn("capture", "no-such-graph", "--out", tmp_path / "run.nsys-rep")
    assert (result.returncode, result.stderr) == (2, f"Error: {direct.value}\n")
    assert not list(tmp_path.iterdir())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_of(capture):
    """nsys's agent is a daemon, so it is found by the name of its session."""
    family = capture.children(recursive=True)
    (session,) = {word for each in family for word in each.cmdline() if word.startswith("--session-new=")}
    name = session.removeprefix("--session-new=")
    agents = [each for each in psutil.process_iter(["cmdline"]) if name in (each.info["cmdline"] or ())]
    assert agents
    return family + agents


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.nsight
@pytest.mark.parametrize(("number", "isolated"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_an_interruption_leaves_nothing_behind(nsys, tmp_path, request, number, isolated):
    if not isolated:
        request.getfixturevalue("unshare_forbidden")
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "engine", "capture", "communities", "--steps", "1000000"]
    capture = psutil.Popen(
        [*command, "--out", scratch / "run"],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(scratch)},
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    started = []
    try:
        wait_until(lambda: any(scratch.glob("*/capture.progress")))
        started = processes_of(capture)
        capture.send_signal(number)
        assert capture.wait() == 128 + number
        wait_until(lambda: not any(map(is_alive, started)))
        assert not list(scratch.iterdir())
    finally:
        for each in filter(is_alive, [capture, *started]):
            each.terminate()


@pytest.mark.gpu
@pytest.mark.nsight
def test_every_kernel_of_a_default_capture_lies_under_a_stage(whole_nsys, tmp_path):
    made = engine.capture("communities", tmp_path / "run.nsys-rep")
    assert made.kernels >= len(check_kernels_lie_under_stages(made.path))
