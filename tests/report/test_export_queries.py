import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from engine.errors import InputError
from tests.report.captures import kernels_by_stage
from tests.report.export_queries import stage_ranges

PROCESS, OTHER_PROCESS = (1 << 56) + (7 << 24), (1 << 56) + (8 << 24)
COMPUTE, READ, NO_LANE = PROCESS + 1, PROCESS + 2, PROCESS + 3

# (start, end, eventType, text, textId, globalTid, domainId, int64Value)
EVENTS = [
    (300, 400, 59, None, 1, COMPUTE, 2, 0),
    (100, 200, 59, "embed", None, COMPUTE, 2, 0),
    (150, 350, 59, "read", None, READ, 2, 1),
    (110, 190, 59, "embed", None, COMPUTE, 1, 99),
    (0, None, 75, "cuBLAS", None, COMPUTE, 1, None),
    (0, None, 75, "dgnn", None, COMPUTE, 2, None),
]
# kernel → (launching thread, time of launch, where it belongs)
KERNELS = {
    "warm_up": (COMPUTE, -50, None),
    "attend": (COMPUTE, 160, ("embed", 0)),
    "gather": (READ, 170, ("read", 1)),
    "gradient": (COMPUTE, 320, ("backward", 0)),
    "between_stages": (COMPUTE, 250, None),
    "stray_thread": (NO_LANE, 320, None),
    "idle_lane": (READ, 380, None),
    "other_process": (OTHER_PROCESS + 1, 330, None),
}


def make_export(path, events, kernels):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE StringIds (id, value)")
        database.execute("INSERT INTO StringIds VALUES (1, 'backward')")
        if events:
            columns = "start, end, eventType, text, textId, globalTid, domainId, int64Value"
            database.execute(f"CREATE TABLE NVTX_EVENTS ({columns})")
            database.executemany("INSERT INTO NVTX_EVENTS VALUES (?, ?, ?, ?, ?, ?, ?, ?)", events)
        if kernels:
            kernel, runtime = "CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"
            database.execute(f"CREATE TABLE {kernel} (start, correlationId, globalPid, shortName)")
            database.execute(f"CREATE TABLE {runtime} (start, correlationId, globalTid)")
        for i, (name, (thread, time, _)) in enumerate(kernels.items(), start=2):
            # Each process counts its own correlation ids, and a kernel runs long after its launch.
            process = thread >> 24 << 24
            correlation = i if process == PROCESS else 3
            database.execute("INSERT INTO StringIds VALUES (?, ?)", (i, name))
            database.execute(f"INSERT INTO {kernel} VALUES (?, ?, ?, ?)", (1000 - i, correlation, process, i))
            if time is not None:
                database.execute(f"INSERT INTO {runtime} VALUES (?, ?, ?)", (time, correlation, thread))
    return path


def test_only_our_domain_counts(tmp_path):
    ranges = stage_ranges(make_export(tmp_path / "x.sqlite", EVENTS, {}))
    assert ranges[["stage", "batch"]].to_numpy().tolist() == [["embed", 0], ["read", 1], ["backward", 0]]


@pytest.mark.parametrize("extra", [{}, {"launch_not_recorded": (COMPUTE, None, None)}])
def test_a_kernel_belongs_to_the_range_around_its_launch(tmp_path, extra):
    kernels = kernels_by_stage(make_export(tmp_path / "x.sqlite", EVENTS, KERNELS | extra))
    found = {k.kernel: None if pd.isna(k.stage) else (k.stage, k.batch) for k in kernels.itertuples()}
    assert found == {name: place for name, (_, _, place) in (KERNELS | extra).items()}
    assert len(kernels) == len(found)


def test_absent_tables_are_empty(tmp_path):
    assert kernels_by_stage(make_export(tmp_path / "cpu.sqlite", EVENTS, {})).empty
    kernels = kernels_by_stage(make_export(tmp_path / "no-nvtx.sqlite", [], KERNELS))
    assert list(kernels["stage"].isna()) == [True] * len(KERNELS)


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "x.nsys-rep").write_text("NVIDIA Tegra Profiler Report" * 10)
    with pytest.raises(InputError, match="not a readable SQLite export"):
        stage_ranges(tmp_path / "x.nsys-rep")
