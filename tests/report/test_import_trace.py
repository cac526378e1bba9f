import csv
import json
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import pytest

import engine
from engine.analysis.trace.summary import totals
from engine.errors import InputError, SetupError
from engine.interop.nsight import NSYS_SETTING, tool_environment
from engine.interop.nsight_tables import Export
from tests.support import ROOT, dgnn
from tests.traces import LOOP, edited_loop

KERNEL, RUNTIME = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"
NEXT_PROCESS = 1 << 24
# A second process on a second GPU, with the same correlation ids, other names, a domain and an open range.
TWO_PROCESSES = f"""
    CREATE TEMP TABLE k AS SELECT * FROM {KERNEL};
    CREATE TEMP TABLE r AS SELECT * FROM {RUNTIME};
    CREATE TEMP TABLE n AS SELECT * FROM NVTX_EVENTS;
    UPDATE k SET globalPid = globalPid + {NEXT_PROCESS}, deviceId = 1, end = end + 7;
    UPDATE r SET globalTid = globalTid + {NEXT_PROCESS};
    UPDATE n SET globalTid = globalTid + {NEXT_PROCESS}, text = upper(text), domainId = 1;
    UPDATE n SET end = NULL WHERE text = 'STEP 3';
    INSERT INTO n (start, eventType, text, globalTid, domainId)
        SELECT 0, 75, 'mine', globalTid, 1 FROM n LIMIT 1;
    INSERT INTO {KERNEL} SELECT * FROM k;
    INSERT INTO {RUNTIME} SELECT * FROM r;
    INSERT INTO NVTX_EVENTS SELECT * FROM n;
"""


def under(spans):
    return spans["stage"].reindex(spans["parent"]).fillna("").set_axis(spans.index)


def nsys_stats(nsys, export):
    reports = "cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,nvtx_sum,nvtx_kern_sum"
    command = [nsys, "stats", "-q", "-f", "csv", "-r", reports, export]
    output = subprocess.run(command, check=True, capture_output=True, text=True, env=tool_environment())
    return [list(csv.DictReader(part.splitlines())) for part in output.stdout.strip().split("\n\n")]


def check_against_nsys(nsys, export):
    kernels, copies, ranges, by_range = nsys_stats(nsys, export)
    theirs = {
        (row.get("Style"), row.get("Name") or row.get("Operation") or row["Range"]): (
            int(row.get("Instances") or row["Count"]),
            int(row["Total Time (ns)"]),
        )
        for row in kernels + copies + ranges
    }
    profile, ours = engine.import_trace(export), {}
    for kind, domain, name, calls, total in totals(profile).itertuples(index=False):
        style = {"range": "PushPop", "start-end": "StartEnd"}.get(kind)
        name = f"{domain}:{name}" if style else name if kind == "kernel" else f"[CUDA {name}]"
        ours[style, name] = calls, total
    assert ours == theirs

    # nsys counts a kernel under every range around its launch, and autograd's under none.
    theirs, ours, spans = Counter(), Counter(), profile.spans
    for row in by_range:
        theirs[row["NVTX Range"].split(":")[-1], row["Kernel Name"]] += int(row["Total Time (ns)"])
    for kernel in spans[spans["kind"] == "kernel"].to_dict("records"):
        names, parent = [], None if kernel["by_time"] else kernel["parent"]
        while parent is not None:
            names.append(spans["stage"][parent])
            parent = spans["parent"].to_numpy(object, na_value=None)[parent]
        for name in names or [""]:
            ours[name, profile.kernels["name"][kernel["kernel"]]] += kernel["end_ns"] - kernel["start_ns"]
    assert ours == theirs


@pytest.mark.nsight
def test_totals_are_those_of_nsys_stats(nsys, tmp_path):
    check_against_nsys(nsys, edited_loop(tmp_path, TWO_PROCESSES))


def test_work_lies_under_the_range_that_launched_it():
    spans = engine.import_trace(LOOP).spans.assign(under=under)
    work = spans[spans["device"].notna()]
    assert Counter(work["kind"]) == {"kernel": 70, "copy": 8, "memset": 8}
    assert set(work[work["by_time"] == 1]["under"]) == {"backward"}
    assert set(work[work["stage"] == "softmax_warp_backward"]["by_time"]) == {1}
    assert set(work[work["stage"] == "softmax_warp_forward"]["under"]) == {"forward"}
    copies = work[work["stage"] == "memcpy Host-to-Device"]
    assert set(zip(copies["lane"], copies["under"], strict=True)) == {("GPU 0, stream 13", "load")}
    assert list(work[work["under"] == "evaluate"]["kind"]) == ["kernel"] * 2  # those of the CUDA graph
    assert list(spans[spans["stage"] == "forward"]["under"]) == [f"step {i}" for i in range(4)]


def test_processes_are_kept_apart(tmp_path):
    profile = engine.import_trace(edited_loop(tmp_path, TWO_PROCESSES))
    kernels = profile.spans.assign(under=under).query("kind == 'kernel' and under.str.lower() != 'evaluate'")
    first, second = (list(own["under"]) for _, own in kernels.groupby("device"))
    assert "backward" in first and second == [name.upper() for name in first]
    assert profile.lanes()[-2:] == ["process 1: thread 0", "process 1: GPU 1, stream 7"]
    assert "never closed: 1." in profile.warnings[0]


def test_a_wait_is_for_the_latest_record_of_its_event_before_the_call(tmp_path):
    """Between record 3 and call 6 lie records of another event and of another process."""
    tables = f"""
        CREATE TABLE CUPTI_ACTIVITY_KIND_CUDA_EVENT
            (deviceId DEFAULT 0, contextId DEFAULT 1, streamId, correlationId, globalPid, eventId);
        CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start DEFAULT 0, end DEFAULT 0, deviceId DEFAULT 0,
            contextId DEFAULT 1, streamId, correlationId, globalPid, syncType DEFAULT 2, eventId);
        INSERT INTO CUPTI_ACTIVITY_KIND_CUDA_EVENT (correlationId, globalPid, eventId, streamId) VALUES
            (8, 1, 1, 28), (3, 1, 1, 23), (2, 1, 1, 22), (4, 1, 2, 24), (5, 2, 1, 25);
        INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (correlationId, globalPid, eventId, streamId) VALUES
            (9, 1, 1, 7), (6, 1, 1, 7), (1, 1, 1, 7), (7, 2, 1, 13);
        UPDATE CUPTI_ACTIVITY_KIND_CUDA_EVENT SET globalPid = globalPid * {NEXT_PROCESS};
        UPDATE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION SET globalPid = globalPid * {NEXT_PROCESS};
    """
    with closing(sqlite3.connect(edited_loop(tmp_path, tables))) as database:
        export = Export(database)
        syncs = export.gather(export.work()).syncs
    columns = ["process", "correlation", "stream", "event_correlation", "event_stream"]
    assert syncs[columns].to_numpy(object, na_value=None).tolist() == [
        [1, 1, 7, None, None],
        [1, 6, 7, 3, 23],
        [2, 7, 13, 5, 25],
        [1, 9, 7, 8, 28],
    ]


def with_three_gpus(*visible):
    """`visible` gives, for each process in turn, the GPUs that it sees as 0, 1 and so on."""
    rows = " UNION ALL ".join(
        f"SELECT {gpu}, {number}, (min(globalPid) >> 24 & 0xFFFFFF) + {process} FROM {KERNEL}"
        for process, gpus in enumerate(visible)
        for number, gpu in enumerate(gpus)
    )
    return """INSERT INTO TARGET_INFO_GPU VALUES (1, 'NVIDIA T4'), (2, 'NVIDIA L4');
        CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId INT, cudaId INT, pid INT);""" + (
        rows and f"INSERT INTO TARGET_INFO_CUDA_DEVICE {rows}"
    )


@pytest.mark.parametrize(
    ("script", "name", "devices"),
    [
        (with_three_gpus([2, 0]), "NVIDIA L4", {0}),
        (with_three_gpus(), None, {0}),
        (TWO_PROCESSES + with_three_gpus([2, 1], [2, 1]), "NVIDIA T4, NVIDIA L4", {0, 1}),
        (TWO_PROCESSES + with_three_gpus([2], [0, 2]), "NVIDIA L4", {2}),
        (
            f"{TWO_PROCESSES} UPDATE {KERNEL} SET deviceId = 0;" + with_three_gpus([1], [2]),
            "NVIDIA T4, NVIDIA L4",
            {1, 2},
        ),
    ],
    ids=["hidden GPUs", "no map", "one numbering", "one GPU by two numbers", "two GPUs by one number"],
)
def test_work_is_put_on_the_gpu_that_did_it(tmp_path, script, name, devices):
    profile = engine.import_trace(edited_loop(tmp_path, script))
    assert (profile.machine.gpu, set(profile.spans["device"].dropna())) == (name, devices)


def test_a_loaders_range_takes_no_kernels(tmp_path):
    loader = """INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId)
        SELECT start + 1, end - 1, 59, 'decode', globalTid + 1, 0 FROM NVTX_EVENTS
        WHERE text IN ('backward', 'optimise'); DELETE FROM NVTX_EVENTS WHERE text GLOB '[so]*'"""
    spans = engine.import_trace(edited_loop(tmp_path, loader)).spans.assign(under=under)
    assert set(spans[spans["by_time"] == 1]["under"]) == {"backward"}
    assert set(spans[spans["stage"] == "multi_tensor_apply_kernel"]["under"]) == {""}


@pytest.mark.parametrize(
    ("script", "spans", "warning"),
    [
        ("DROP TABLE NVTX_EVENTS", 86, "no NVTX ranges"),
        (f"DROP TABLE {RUNTIME}", 107, "under no range: 86"),
        ("UPDATE NVTX_EVENTS SET text = hex(zeroblob(1000000)) WHERE rowid = 1", 107, "characters: 1."),
        (f"ALTER TABLE {KERNEL} RENAME TO CUPTI_ACTIVITY_KIND_GRAPH_TRACE", 107, "--cuda-graph-trace=node"),
    ],
)
def test_what_a_trace_lacks_is_said(tmp_path, script, spans, warning):
    engine.import_trace(edited_loop(tmp_path, script), tmp_path / "p.dgnn")
    profile = engine.load_profile(tmp_path / "p.dgnn")
    assert len(profile.spans) == spans and warning in profile.warnings[0]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "DROP TABLE NVTX_EVENTS; CREATE VIEW nvtx_events AS "
            "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n",
            "is a view",
        ),
        ("ALTER TABLE NVTX_EVENTS ADD COLUMN big AS (zeroblob(900000000))", "computed columns"),
        ("ALTER TABLE NVTX_EVENTS DROP COLUMN eventType", "no column eventType"),
        (f"UPDATE {KERNEL} SET start = 'soon'", "wrong type"),
        (f"UPDATE {KERNEL} SET end = start - 1", "impossible times"),
        (f"UPDATE {KERNEL} SET start = -9e18, end = 9e18", "impossible times"),
        ("DROP TABLE NVTX_EVENTS; DROP TABLE StringIds", "none of Nsight's tables"),
        (
            "DELETE FROM NVTX_EVENTS;"
            + "".join(f"DROP TABLE CUPTI_ACTIVITY_KIND_{name};" for name in ("KERNEL", "MEMCPY", "MEMSET")),
            "no NVTX ranges and no GPU work",
        ),
    ],
)
def test_a_wrong_database_is_refused(tmp_path, script, cause):
    with pytest.raises(InputError, match=cause):
        engine.import_trace(edited_loop(tmp_path, script), tmp_path / "p.dgnn")
    assert not (tmp_path / "p.dgnn").exists()


@pytest.mark.parametrize(
    ("kept", "cause"), [(0, "is empty"), (9, "is not a"), (2048, "readable"), (-9, "short")]
)
def test_a_truncated_file_is_refused(tmp_path, kept, cause):
    (tmp_path / "cut").write_bytes(LOOP.read_bytes()[:kept])
    with pytest.raises(InputError, match=cause):
        engine.import_trace(tmp_path / "cut")


def test_the_trace_is_never_changed(tmp_path):
    path = edited_loop(
        tmp_path, "CREATE TRIGGER t AFTER INSERT ON StringIds BEGIN DELETE FROM NVTX_EVENTS; END"
    )
    before = path.read_bytes()
    assert len(engine.import_trace(path).spans) == 107
    with pytest.raises(InputError, match="would replace the input"):
        engine.import_trace(path, path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_report_needs_working_tools(tmp_path, monkeypatch, program):
    (tmp_path / "report").write_text("NVIDIA Tegra Profiler Report 1.")
    (tmp_path / "stream").write_text("U3w[END]NVIDIA Nsight Systems Stream 2025")
    monkeypatch.setenv(NSYS_SETTING, str(tmp_path / "missing"))
    with pytest.raises(SetupError, match="nsys export -t sqlite"):
        engine.import_trace(tmp_path / "report")
    monkeypatch.setenv(NSYS_SETTING, str(program("install/target-x/nsys", "echo too new >&2; exit 1")))
    with pytest.raises(InputError, match="could not read report: too new"):
        engine.import_trace(tmp_path / "report")
    with pytest.raises(SetupError, match="no working QdstrmImporter"):
        engine.import_trace(tmp_path / "stream")


@pytest.mark.nsight
def test_a_recorded_loop_fires_ranges_that_import_from_the_report(nsys, tmp_path):
    loop = f"""import engine
with engine.record({str(tmp_path / "own.dgnn")!r}) as recorder, recorder.stage("epoch"):
    for i in range(2):
        with recorder.stage("my stage", batch=i): pass"""
    options = ["-t", "nvtx", "-s", "none", "--cpuctxsw=none", "-o", tmp_path / "loop"]
    command = [nsys, "profile", *options, sys.executable, "-c", loop]
    subprocess.run(command, check=True, capture_output=True, env=tool_environment(), cwd=ROOT)
    imported, recorded = (
        engine.import_trace(tmp_path / "loop.nsys-rep"),
        engine.load_profile(tmp_path / "own.dgnn"),
    )
    columns = ["stage", "batch", "parent"]
    assert len(recorded.spans) == 3 and imported.spans[columns].equals(recorded.spans[columns])


def test_the_command_takes_nothing_about_the_host(tmp_path):
    private = """INSERT INTO StringIds VALUES (9000, 'TOKEN=private');
        INSERT INTO ThreadNames VALUES (9000, 0, 1);
        CREATE TABLE META_DATA_CAPTURE AS SELECT 'HOST_NAME' AS name, 'private' AS value"""
    (tmp_path / "private").mkdir()
    run = dgnn("import", edited_loop(tmp_path / "private", private), "--out", tmp_path / "p.dgnn", "--json")
    result = json.loads(run.stdout)
    assert (result["spans"], result["gpu_busy"]) == (107, {"0": pytest.approx(0.128, abs=1e-3)})
    assert {"kind": "memset", "domain": "", "name": "memset", "calls": 8, "total_ns": 6944} in result[
        "totals"
    ]
    assert b"private" not in (tmp_path / "p.dgnn").read_bytes()


def test_the_fixture_holds_nothing_about_its_host():
    with closing(sqlite3.connect(f"{LOOP.as_uri()}?immutable=1", uri=True)) as database:
        assert database.execute("PRAGMA freelist_count").fetchone() == (0,)
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master")]
        cells = {cell for name in tables for row in database.execute(f"SELECT * FROM {name}") for cell in row}
    assert not [name for name in tables if re.search("ENV|PROCESS|CAPTURE|DIAGNOSTIC|ANALYSIS", name)]
    assert not [cell for cell in cells if isinstance(cell, bytes)]
    texts = {cell for cell in cells if isinstance(cell, str)}
    assert not [text for text in texts if re.search(r"[=/\\@]| -|[0-9a-f]{8}-|\broot\b", text)]
    assert not re.search(rb"PATH|HOME|/(usr|tmp|opt|home|root)|GPU-", LOOP.read_bytes())
