"""Runs `dgnn train` under `nsys profile`, and checks that the report holds its stages."""

import dataclasses
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.config import RunConfig
from engine.errors import DgnnError, InputError, SetupError, TrainingError
from engine.graphs.datasets.catalogue import public_graph
from engine.graphs.input_files import input_files
from engine.graphs.options import FILE_OPTIONS, ReadOptions
from engine.instrument.machine import gpu_available
from engine.instrument.ranges import DOMAIN
from engine.interop import nsight
from engine.interop.isolation import isolating_command
from engine.interop.nsight_tables import Export
from engine.interop.processes import last_lines, run_to_end
from engine.profile.untrusted import read_only
from engine.util.files import AnyPath, expand_user, output_path, replacing
from engine.util.options import flags, unknown
from engine.util.progress import PROGRESS_FILE_VARIABLE, Progress, read_progress

DEFAULT_STEPS = 50
_TRAINING_SHARE = 0.9  # of the progress bar; nsys then writes its report
_PACKAGE_FOLDER = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Capture:
    path: Path
    """A `.nsys-rep`, or a `.qdstrm` where nsys lacks its importer."""
    ranges: int | None
    kernels: int | None
    """The stage ranges and GPU kernels in the report; `None` for a `.qdstrm`, which cannot be read."""
    notes: list[str]


def capture(
    graph: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Capture:
    """Train for a few steps under Nsight Systems. `options` are those of `train` and `load_graph`."""
    if not isinstance(graph, str | os.PathLike):
        raise InputError(
            "A capture trains in another process, so give the graph as a path or a sample's name."
        )
    config, reading = _split(options)
    path = _report_path(out, [config.strategy, *input_files([graph], vars(reading), config.model)])
    nsys = nsight.find_nsys()
    if nsys is None:
        raise SetupError(
            f"{nsight.not_found('nsys', nsight.NSYS_SETTING)} Without it, `dgnn export --format nvtxt` "
            "still writes a profile's timelines for Nsight Systems on another machine."
        )

    _download_if_public(graph, progress)

    notes = []
    on_gpu = config.device != "cpu" and gpu_available()
    if config.replay == "auto" and not config.distributed:
        notes.append("Replay is off, since stages mark no ranges inside a CUDA graph. --replay on keeps it.")
        config = dataclasses.replace(config, replay="off")
    tracing = ["--trace=cuda,nvtx" if on_gpu else "--trace=nvtx"]
    if on_gpu and config.replay == "on":
        notes.append("Replay is on, so kernels lie under `replay` ranges and not under their stages.")
        tracing.append("--cuda-graph-trace=node")
    isolation = isolating_command()
    if not isolation:
        notes.append(
            "This system does not let `unshare` hide your other processes from nsys, so the report may hold "
            "their environment variables, secrets included. Share it with care."
        )
    profiler = [*isolation, str(nsys), "profile", *tracing]
    train = [sys.executable, "-m", "engine", "train", *_train_flags(config, reading), "--", os.fspath(graph)]

    with tempfile.TemporaryDirectory(prefix="dgnn-", ignore_cleanup_errors=True) as folder:
        stem = Path(folder, "capture")
        result = _profile(profiler, train, stem, progress or (lambda *_: None))
        notes += re.findall(r"^Warning: (.*)", result.stderr, re.MULTILINE)
        report, export, stream = map(stem.with_suffix, (".nsys-rep", ".sqlite", ".qdstrm"))
        if result.returncode == 0 and export.is_file():
            ranges, kernels = _count_ranges_and_kernels(nsys, export)
            if on_gpu and not kernels:
                notes.append(f"{nsys} recorded no kernels. It may be older than the GPU's driver: update it.")
            return Capture(_keep(report, path), ranges, kernels, notes)
        if result.returncode == 0 and stream.is_file():
            kept = _keep(stream, path.with_suffix(".qdstrm"))
            return Capture(kept, None, None, [*notes, _how_to_convert(nsys, kept)])
    raise _failure(nsys, result)


def _split(options: Mapping[str, Any]) -> tuple[RunConfig, ReadOptions]:
    known = RunConfig.names() + ReadOptions.names()
    for name in options.keys() - known:
        raise unknown("option", name, known)
    run = {name: value for name, value in options.items() if name in RunConfig.names()}
    reading = {name: value for name, value in options.items() if name not in run}
    if run.get("steps") is None:
        run["steps"] = DEFAULT_STEPS
    return RunConfig(**run), ReadOptions(**reading)


def _report_path(out: AnyPath, inputs: list[AnyPath]) -> Path:
    """Nsight opens a report only by its own suffix."""
    stem = re.sub(r"\.(nsys-rep|qdstrm)$", "", str(output_path(out, inputs)))
    output_path(f"{stem}.qdstrm", inputs)
    return output_path(f"{stem}.nsys-rep", inputs)


def _download_if_public(graph: AnyPath, progress: Progress | None) -> None:
    """Here, since a proxy or a mirror may need credentials, and the report would hold those of the child."""
    if not expand_user(graph).exists() and (public := public_graph(os.fspath(graph))):
        from engine.graphs.datasets.download import fetch_graph  # slow to import
        from engine.graphs.load import read_download

        fetch_graph(public, read_download, progress)


def _train_flags(config: RunConfig, reading: ReadOptions) -> list[str]:
    for name in FILE_OPTIONS:
        if not isinstance(getattr(reading, name), str | os.PathLike | None):
            raise InputError(f"A capture trains in another process, so give {name} as the path of a file.")
    defaults = vars(RunConfig(model=config.model)) | {"model": RunConfig.model}
    changed = {name: value for name, value in vars(config).items() if value != defaults[name]}
    chosen = {"columns": reading.chosen_columns() or None, "features": reading.chosen_features() or None}
    return flags(
        {**changed, **vars(reading), **chosen, "signal_columns": reading.chosen_signal_columns() or None}
    )


def _profile(
    profiler: list[str], train: list[str], stem: Path, progress: Progress
) -> subprocess.CompletedProcess[str]:
    progress_file = stem.with_suffix(".progress")
    environment = nsight.training_environment()
    search_path = (environment.get("PYTHONPATH"), str(_PACKAGE_FOLDER))
    environment |= {
        # The child must run this `engine`, not a folder of that name where the user stands.
        "PYTHONSAFEPATH": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, reversed(search_path))),
        "PYTHONIOENCODING": "utf-8",
        PROGRESS_FILE_VARIABLE: str(progress_file),
        "TMPDIR": str(stem.parent),  # so that an interrupted nsys leaves no files behind
    }

    def relay_progress() -> None:
        written = any(stem.parent.glob("*.nsys-rep"))
        fraction, message = (1.0, "Writing the report") if written else read_progress(progress_file)
        progress(_TRAINING_SHARE * fraction, message)

    session = f"dgnn{uuid.uuid4().hex}"
    # Without context switches nsys misses the names of short-lived threads. With them, one that has no
    # importer packs every loaded library into its stream: 300 MB and half a minute.
    switches = "process-tree" if nsight.find_qdstrm_importer() else "none"
    settings = ["--sample=none", f"--cpuctxsw={switches}", "--export=sqlite", f"--session-new={session}"]
    output = "--output=" + str(stem).replace("%", "%%")
    command = [*profiler, *settings, output, *train]
    progress(0, "Starting Nsight Systems")
    return run_to_end(command, environment, meanwhile=relay_progress, daemon_argument=session)


def _count_ranges_and_kernels(nsys: Path, export: Path) -> tuple[int, int]:
    try:
        with read_only(export) as database:
            ranges, work = Export(database).ranges(), Export(database).work()
    except (sqlite3.Error, ValueError) as error:
        raise SetupError(f"{nsys} wrote an export that cannot be read: {error}.") from error
    if ours := int(((ranges["domain"] == DOMAIN) & ~ranges["open"]).sum()):
        return ours, int((work["kind"] == "kernel").sum())
    raise SetupError(
        f"{nsys} recorded no stage ranges. They need the nvtx package, on Linux, and an nsys newer than "
        f"2023.4. Install a newer Nsight Systems, and set {nsight.NSYS_SETTING} to its nsys."
    )


def _keep(made: Path, path: Path) -> Path:
    with replacing(path) as scratch:
        shutil.copyfile(made, scratch)
    return path


def _how_to_convert(nsys: Path, stream: Path) -> str:
    version = run_to_end([str(nsys), "--version"], nsight.tool_environment()).stdout.strip()
    report = stream.with_suffix(".nsys-rep")
    command = nsight.shell_line(["QdstrmImporter", "-i", str(stream), "-o", str(report)])
    return (
        f"{nsys} has no working importer, so it wrote a raw stream, whose ranges could not be checked. "
        f"Convert it on any machine that has the same version ({version}), since an older importer drops "
        f"every range: {command}"
    )


def _failure(nsys: Path, result: subprocess.CompletedProcess[str]) -> DgnnError:
    """nsys exits with the child's code, and writes to the same standard error once the child has ended."""
    errors = result.stderr.partition("Importer error status")[0]
    if message := re.search(r"^Error: (.*)", errors, re.MULTILINE | re.DOTALL):
        return (InputError if result.returncode == 2 else TrainingError)(message[1].strip())
    if result.returncode and "Generating" in result.stdout:
        return TrainingError(f"Training ended with exit code {result.returncode}: {last_lines(errors)}")
    return SetupError(f"{nsys} wrote no report: {last_lines(result.stderr or result.stdout)}")
