"""How quickly large files are read, and in how much memory.

    python -m benchmarks.reading              # a CSV of 10 million rows, against pyarrow's bare read
    python -m benchmarks.reading --parquet    # 50 million rows with text ids: loaded, then compared

Each measurement has a process of its own. The files are made in a temporary folder, and removed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from engine.graphs.cache import SIZE_VARIABLE
from engine.graphs.formats.collect import threads
from engine.graphs.load import load_events

FORMS = ("plain", "shuffled", "huge", "names", "dates", "fractions", "blanks")
"""`plain` is src,dst,time in order, as integers. Each other differs in one way; `blanks` is SNAP's form."""
_ROWS_A_NODE = 20
_FIRST_TIME = 1_700_000_000


class Usage(NamedTuple):
    output: str
    seconds: float
    peak_bytes: int


def events(rows: int, form: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Uniform ends, which are the hardest to number, and times that often tie."""
    random = np.random.default_rng(0)
    src, dst = random.integers(0, max(2, rows // _ROWS_A_NODE), (2, rows), np.int32)
    times = _FIRST_TIME + np.cumsum(random.integers(0, 4, rows))
    if form == "huge":
        src, dst = (nodes * np.int64(10**9 + 7) for nodes in (src, dst))
    if form == "shuffled":
        random.shuffle(times)
    return src, dst, times / 4 + _FIRST_TIME if form == "fractions" else times


def named(nodes: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise("user", pa.array(nodes).cast(pa.string()), "-")


def write(path: Path, rows: int, form: str) -> None:
    src, dst, times = events(rows, form)
    ends = [named(nodes) if form == "names" else nodes for nodes in (src, dst)]
    table = pa.table([*ends, times.astype("M8[s]") if form == "dates" else times], ["src", "dst", "time"])
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    delimiter = " " if form == "blanks" else ","
    options = pyarrow.csv.WriteOptions(
        include_header=form != "blanks", delimiter=delimiter, quoting_style="none"
    )
    pyarrow.csv.write_csv(table, path, options)


def check(path: Path, rows: int, form: str) -> str:
    """Compare every event with what was written. Gives the fingerprint, which each timed read must match."""
    graph = load_events(path)
    src, dst, times = events(rows, form)
    order = np.argsort(times, kind="stable")
    ids = pa.array(graph.node_ids)
    ids = (pc.utf8_slice_codeunits(ids, len("user-")) if form == "names" else ids).cast(pa.int64()).to_numpy()
    pairs = ((ids[graph.src], src), (ids[graph.dst], dst), (graph.times, times))
    if not all(np.array_equal(read, written[order]) for read, written in pairs):
        sys.exit(f"{path.name} was misread.")
    return graph.fingerprint


def measure(what: str, path: Path) -> dict[str, Any]:
    """Runs in the measured process, after its imports."""
    start = time.perf_counter(), time.process_time()
    if what == "bare":
        delimiter = " " if path.stem == "blanks" else ","
        pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=delimiter))
        return {"seconds": time.perf_counter() - start[0], "cpu": time.process_time() - start[1]}
    graph = load_events(path)
    taken = {"seconds": time.perf_counter() - start[0], "cpu": time.process_time() - start[1]}
    arrays = (graph.src, graph.dst, graph.times, graph.edge_features)
    return {**taken, "bytes": sum(array.nbytes for array in arrays), "fingerprint": graph.fingerprint}


def run(*arguments: object) -> Usage:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read().decode() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return Usage(
        output, time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    )


def measured(what: str, path: Path, fingerprint: str) -> dict[str, Any]:
    usage = run("benchmarks.reading", "--measure", what, path)
    result = {**json.loads(usage.output), "peak": usage.peak_bytes}
    if what != "bare" and result["fingerprint"] != fingerprint:
        sys.exit(f"{path.name} was misread.")
    return result


def prepared(path: Path, rows: int, form: str) -> str:
    """In another process, because a child's peak memory starts from its parent's."""
    os.environ[SIZE_VARIABLE] = "0"
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(write, path, rows, form).result()
        fingerprint = pool.submit(check, path, rows, form).result()
    del os.environ[SIZE_VARIABLE]
    return fingerprint


def csv_row(folder: Path, rows: int, form: str, repeats: int) -> str:
    path = folder / f"{form}.csv"
    fingerprint = prepared(path, rows, form)
    results: dict[str, list[dict[str, Any]]] = {"bare": [], "first": [], "cached": []}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=folder) as os.environ["DGNN_HOME"]:
            for what, found in results.items():  # the first read also writes the cache
                found.append(measured(what, path, fingerprint))
    bare, first, cached = (statistics.median(each["seconds"] for each in found) for found in results.values())
    cpu = [statistics.median(each["cpu"] for each in results[what]) for what in ("bare", "first")]
    peak, size = max(each["peak"] for each in results["first"]), results["first"][0]["bytes"]
    megabytes = path.stat().st_size / 1e6
    path.unlink()
    return (
        f"| {form} | {megabytes:.0f} | {bare:.2f} | {first:.2f} | {first / bare:.1f} | {cpu[1] / cpu[0]:.1f} "
        f"| {peak / 1e6:.0f} | {peak / size:.1f} | {cached:.2f} |"
    )


def parquet_report(folder: Path, rows: int) -> None:
    path = folder / "names.parquet"
    fingerprint = prepared(path, rows, "names")
    print(f"{rows:,} rows, {rows // _ROWS_A_NODE:,} text ids, {path.stat().st_size / 1e6:,.0f} MB of Parquet")
    os.environ["DGNN_HOME"] = str(folder / "home")
    for what in ("first", "cached"):
        result = measured(what, path, fingerprint)
        print(f"{what} load: {result['seconds']:.1f} s, peak {result['peak'] / 1e9:.2f} GB", flush=True)
    options = ("--strategy=serial,lookahead", "--depth=1", "--steps=20", "--repeats=2", "--json")
    usage = run("engine", "compare", path, "--out", folder / "run.dgnn", *options)
    runs = json.loads(usage.output)["runs"]
    if not all(each["matches"] for each in runs):
        sys.exit("The strategies' losses differ.")
    steps = ", ".join(f"{each['strategy']} {each['ms_per_step']:.1f} ms a step" for each in runs)
    print(f"dgnn compare: {usage.seconds:.0f} s, peak {usage.peak_bytes / 1e9:.2f} GB; {steps}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parquet", action="store_true")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure[0], Path(arguments.measure[1]))))
        return
    print(f"{threads()} threads; pyarrow {pa.__version__}, numpy {np.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.parquet:
            parquet_report(Path(folder), arguments.rows or 50_000_000)
            return
        print(
            "| Form | MB | pyarrow (s) | Ours (s) | Ratio | In CPU time | Peak (MB) | × arrays | Cached (s) |"
        )
        print("|---" * 9 + "|")
        for form in arguments.forms:
            print(csv_row(Path(folder), arguments.rows or 10_000_000, form, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
