import json
import os
import re
import shlex
import subprocess
import sys
from itertools import pairwise

import pandas as pd
import pytest

import engine
from engine.errors import InputError, SetupError
from engine.instrument.colours import STAGE_COLOURS
from engine.interop.nsight import conversion_command
from engine.profile.run import SPAN_COLUMNS, table
from engine.report.export import FORMATS
from tests.profiles import HOSTILE, made_up_profile, made_up_worker_profile
from tests.support import ROOT, dgnn

MESSAGE = re.compile(r"(\w+), batch(?:es)? (\d+)(?:-(\d+))?(?:, (\d+) bytes)?")


@pytest.fixture
def profile():
    return made_up_profile()


@pytest.fixture
def saved(profile, tmp_path):
    profile.save(tmp_path / "run.dgnn")
    return tmp_path / "run.dgnn"


def with_times(times):
    """A profile of one run, whose only lane holds spans with these starts and ends."""
    profile = made_up_profile(runs=[("dedup", 0)])
    rows = [(i, "embed", i, 1, "compute", 0, start, end, 0, 0) for i, (start, end) in enumerate(times)]
    profile.runs[0].spans = table(SPAN_COLUMNS, reversed(rows))
    return profile


def all_spans(profile):
    return sorted(
        (run.label, span.lane, span.stage, span.batch, span.batches, span.start_ns, span.end_ns, span.bytes)
        for run in profile.runs
        for span in run.spans.itertuples()
    )


def perfetto_events(profile, folder):
    return json.loads(engine.export(profile, folder / "trace.json").read_bytes())["traceEvents"]


def read_back(nsys, report):
    """The thread names and the ranges that Nsight itself finds in a report."""
    dump = report.with_suffix(".jsonl")
    subprocess.run([nsys, "export", "-t", "json", "-o", dump, report], check=True, capture_output=True)
    records = [json.loads(line) for line in dump.read_bytes().splitlines()]
    named = [record.get("NvtxtMetaEvent", {}).get("Thread") for record in records]
    threads = {thread["GlobalThreadId"]: thread["Name"] for thread in named if thread}
    return threads, [record["NvtxtEvent"]["Nvtx"] for record in records if "NvtxtEvent" in record]


def test_nvtxt_has_a_process_a_run_and_a_thread_a_lane(profile, tmp_path):
    lines = engine.export(profile, tmp_path / "run.nvtxt").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if line.startswith("NameProcess")][:3] == [
        'NameProcess, 1, "1. serial"',
        'NameProcess, 2, "2. dedup"',
        'NameProcess, 3, "3. lookahead, depth 1"',
    ]
    lanes = [re.search(r': (\w+)"', line)[1] for line in lines if line.startswith("NameOsThread, 3,")]
    assert lanes == ["plan", "fetch", "read", "compute", "write"]
    assert lines[6:10] == [
        'RangePush, 0, 1, 5, 0xFFA3A3A3, "plan, batches 40-43"',
        "RangePop, 600000, 1, 5",
        'RangePush, 600000, 1, 5, 0xFF7CC8F5, "fetch, batch 40, 5280000 bytes"',
        "RangePop, 1600000, 1, 5",
    ]


@pytest.mark.nsight
def test_nsight_reads_back_exactly_the_spans(profile, saved, tmp_path, nsys, import_nvtxt):
    report = tmp_path / "100% a report.nsys-rep"
    assert dgnn("export", saved, "--format", "nsys-rep", "--out", report).returncode == 0
    threads, ranges = read_back(nsys, report.rename(tmp_path / "run.nsys-rep"))
    spans = []
    for found in ranges:
        number, label, lane = re.fullmatch(r"(\d)\. (.*): (\w+)", threads[found["GlobalTid"]]).groups()
        stage, first, last, size = MESSAGE.fullmatch(found["Text"]).groups()
        batches = (int(first), int(last or first) - int(first) + 1)
        times = (int(found["Timestamp"]), int(found["EndTimestamp"]))
        spans.append((label, lane, stage, *batches, *times, int(size or 0)))
        assert int(found["GlobalTid"]) >> 24 == int(number)
        assert f"{found['Color']:X}" == STAGE_COLOURS[stage].replace("#", "FF")
    assert sorted(spans) == all_spans(profile)


@pytest.mark.nsight
def test_nsight_keeps_spans_of_no_length(tmp_path, nsys, import_nvtxt):
    profile = with_times([(0, 0), (0, 10), (10, 10), (10, 10), (50, 10**12)])
    _, ranges = read_back(nsys, engine.export(profile, tmp_path / "run.nsys-rep"))
    times = {found["Text"]: (int(found["Timestamp"]), int(found["EndTimestamp"])) for found in ranges}
    assert [times[f"embed, batch {i}"] for i in range(5)] == [
        (0, 1),
        (1, 10),
        (10, 11),
        (11, 12),
        (50, 10**12),
    ]


@pytest.mark.nsight
def test_nsight_takes_hostile_names_and_a_run_with_no_spans(tmp_path, nsys, import_nvtxt):
    profile = made_up_profile(graph_name=HOSTILE, labels=[HOSTILE, "a\nb", "a\rb", "untraced"])
    profile.runs[3].spans = profile.runs[3].spans[:0]
    threads, ranges = read_back(nsys, engine.export(profile, tmp_path / "run.nsys-rep"))
    assert len(ranges) == len(all_spans(profile))
    assert len(set(threads.values())) == 1 + 1 + 5
    assert any("图 🙂" in name for name in threads.values())


@pytest.mark.nsight
def test_the_printed_command_converts_nvtxt(profile, saved, tmp_path, nsys, import_nvtxt):
    printed = dgnn("export", saved, "--out", tmp_path / "my run.nvtxt").stdout.partition("with: ")[2]
    folders = {"PATH": str(import_nvtxt.parent), "LD_LIBRARY_PATH": str(import_nvtxt.parent)}
    subprocess.run(printed, shell=True, env=folders, check=True, capture_output=True)
    assert len(read_back(nsys, tmp_path / "my run.nsys-rep")[1]) == len(all_spans(profile))


def test_the_conversion_command_quotes_its_file():
    words = shlex.split(conversion_command("-a $(b) 'c'.nvtxt"))
    assert words[3:] == ["-n", "./-a $(b) 'c'.nvtxt", "-o", "./-a $(b) 'c'.nsys-rep"]


def test_without_a_converter_the_error_gives_the_nvtxt_route(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("DGNN_IMPORT_NVTXT", str(tmp_path / "absent"))
    result = dgnn("export", saved, "--out", tmp_path / "run.nsys-rep")
    assert result.returncode == 2
    assert "--format nvtxt" in result.stderr and "ImportNvtxt --cmd create" in result.stderr
    assert list(tmp_path.iterdir()) == [saved]


@pytest.mark.parametrize("code", [0, 127])
def test_a_converter_that_writes_nothing_leaves_the_old_file(profile, tmp_path, program, monkeypatch, code):
    monkeypatch.setenv("DGNN_IMPORT_NVTXT", str(program("ImportNvtxt", f"echo no libssh >&2; exit {code}")))
    (out := tmp_path / "run.nsys-rep").write_text("old")
    with pytest.raises(SetupError, match="no libssh"):
        engine.export(profile, out)
    assert out.read_text() == "old"


def test_perfetto_holds_every_span(tmp_path):
    profile = made_up_profile(labels=[HOSTILE, "b", "c", "d"])
    events = perfetto_events(profile, tmp_path)
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if e["name"].endswith("_name")}
    spans = [
        (
            *(names[e["pid"], None], names[e["pid"], e["tid"]], e["name"]),
            *(e["args"]["batch"], e["args"]["batches"]),
            *(round(e["ts"] * 1000), round((e["ts"] + e["dur"]) * 1000), e["args"]["bytes"]),
        )
        for e in events
        if e["ph"] == "X"
    ]
    assert sorted(spans) == all_spans(profile)
    assert "图 🙂".encode() in (tmp_path / "trace.json").read_bytes()


def test_touching_spans_do_not_overlap_once_perfetto_truncates_them(tmp_path):
    times = list(pairwise(range(0, 1001 * 300, 1001)))
    events = [event for event in perfetto_events(with_times(times), tmp_path) if event["ph"] == "X"]
    assert [(int(e["ts"] * 1000), int(e["ts"] * 1000) + int(e["dur"] * 1000)) for e in events] == times


def test_a_start_before_zero_shifts_the_run(tmp_path):
    events = perfetto_events(with_times([(-2000, 1000), (3000, 4000)]), tmp_path)
    assert [(event["ts"], event["dur"]) for event in events if event["ph"] == "X"] == [(0, 3), (5, 1)]


def test_each_worker_has_its_own_lanes(tmp_path):
    profile = with_times([(0, 10), (5, 15)])
    profile.runs[0].spans["worker"] = [1, 0]
    names = [e["args"]["name"] for e in perfetto_events(profile, tmp_path) if e["name"] == "thread_name"]
    assert names == ["compute, worker 0", "compute, worker 1"]


def test_perfetto_draws_only_counters_that_share_the_spans_clock(tmp_path):
    assert not [event for event in perfetto_events(made_up_profile(), tmp_path) if event["ph"] == "C"]
    profile = made_up_profile(gpu=None)
    events = [e for e in perfetto_events(profile, tmp_path) if e["name"] == "Host memory" and e["pid"] == 1]
    samples = profile.runs[0].counters.query("name == 'host_memory'")
    assert [event["args"]["MiB"] for event in events] == list(samples["value"])
    assert [event["ts"] for event in events] == pytest.approx(list(samples["seconds"] * 1e6))


def test_csv_holds_every_span(profile, tmp_path):
    rows = pd.read_csv(engine.export(profile, tmp_path / "spans.csv"))
    for number, run in enumerate(profile.runs):
        ours = rows[rows["run"] == number].reset_index(drop=True)
        pd.testing.assert_frame_equal(ours[list(SPAN_COLUMNS)], run.spans)
        assert set(ours[["label", "graph", "strategy", "depth"]].itertuples(index=False)) == {
            (run.label, "made-up", run.strategy, run.depth)
        }


def test_every_export_gives_an_inexact_runs_cost_beside_its_speedup(tmp_path):
    profile = made_up_worker_profile(strategy=["serial", "stale"], workers=2)
    rows = pd.read_csv(engine.export(profile, tmp_path / "spans.csv")).drop_duplicates("run")
    assert rows[["workers", "exact", "speedup"]].to_numpy().tolist() == [[2, True, 1], [2, False, 4.4]]
    assert [None if pd.isna(cost) else cost for cost in rows["ap_cost"]] == [None, 0.015]
    for name in ("perfetto", "nvtxt"):
        text = engine.export(profile, tmp_path / "out", name).read_text(encoding="utf-8")
        assert f"{profile.runs[1].label} [4.40×, AP −1.50 points]" in text
        assert "compute, worker 1" in text


def test_csv_holds_no_formula(tmp_path):
    labels = ["+1+1", "-1+1", "@SUM(A1)", "\t=1+1"]
    rows = pd.read_csv(engine.export(made_up_profile(graph_name=HOSTILE, labels=labels), tmp_path / "s.csv"))
    assert list(rows["label"].unique()) == [f"'{label}" for label in labels]
    assert set(rows["graph"]) == {f"'{HOSTILE}"}


@pytest.mark.parametrize("name", ["nvtxt", "perfetto", "csv"])
def test_a_file_name_that_is_not_utf8_is_exported(tmp_path, name):
    profile = made_up_profile(graph_name="caf\udce9")
    assert "caf" in engine.export(profile, tmp_path / "out", name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("out", "name", "cause"),
    [
        ("x.txt", None, "implies no format"),
        ("x.json", "perfeto", "Did you mean 'perfetto'"),
        ("missing/x.csv", None, "does not exist"),
        ("run.dgnn", "csv", "it is a profile"),
    ],
)
def test_mistakes_are_named(saved, tmp_path, out, name, cause):
    with pytest.raises(InputError, match=cause):
        engine.export(saved, tmp_path / out, name)
    assert engine.load_profile(saved).runs


def test_the_command_prints_json(saved, tmp_path):
    result = dgnn("export", saved, "--out", tmp_path / "[b]spans.CSV", "--json")
    assert json.loads(result.stdout) == {"path": str(tmp_path / "[b]spans.CSV"), "format": "csv"}


def test_the_help_lists_every_format():
    text = dgnn("export", "--help", env={**os.environ, "COLUMNS": "200"}).stdout
    assert all(name in text for name in FORMATS)


def test_exporting_and_capturing_do_not_load_torch():
    code = "import sys, engine; engine.export, engine.capture; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
