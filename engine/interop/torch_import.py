"""Makes one profile of torch.profiler's files, one for each rank."""

import re
from datetime import UTC, datetime
from pathlib import Path

from engine.errors import InputError
from engine.interop import nsight
from engine.interop.activity import Activity, build_tables, list_warnings
from engine.interop.torch_json import TorchTraces, check_size
from engine.profile.legible import legible
from engine.profile.run import Machine
from engine.profile.trace_profile import TraceProfile

_SUFFIX = re.compile(r"(\.pt\.trace)?\.json(\.gz)?$", re.IGNORECASE)
# `tensorboard_trace_handler` names a file for the host and the process, unless it is given a name.
_HOST_AND_PROCESS = re.compile(r".+_\d+(?=\.\d{10,}\.pt\.trace\.json)")
_EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


def list_rank_files(folder: Path) -> list[Path]:
    """In the order of the numbers in their names."""
    files = [file for file in folder.glob("[!.]*") if _SUFFIX.search(file.name) and file.is_file()]
    if not files:
        raise InputError(
            f"{folder} holds no .json or .json.gz file. Give a folder with a trace for each rank."
        )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name))


def import_torch(files: list[Path], name: str) -> TraceProfile:
    traces = read_files(files, name)
    for host in filter(None, (header.get("host_name") for header in traces.headers)):
        name = name.replace(str(host), "host")
    name = _HOST_AND_PROCESS.sub("worker", name)
    command = nsight.shell_line(["dgnn", "import", name, "--out", f"{_SUFFIX.sub('', name)}.dgnn"])
    return build_profile(traces, traces.gather(), name, command)


def read_files(files: list[Path], name: str) -> TorchTraces:
    check_size(files, name)
    traces = TorchTraces()
    for file in files:
        traces.add(file, name if len(files) == 1 else legible(file.name), is_rank=len(files) > 1)
        rank = traces.ranks[-1]
        if (first := traces.ranks.index(rank)) < len(traces.ranks) - 1:
            whose = "have no rank" if rank is None else f"are both of rank {rank}"
            raise InputError(
                f"{legible(files[first].name)} and {legible(file.name)} {whose}, so they are not the "
                "ranks of one run. Import one of them, or a folder with one file for each rank."
            )
    return traces


def build_profile(traces: TorchTraces, activity: Activity, name: str, command: str) -> TraceProfile:
    try:
        if activity.ranges.empty and activity.work.empty:
            raise ValueError("it holds no operators and no GPU work")
        tables, gpus = build_tables(activity), traces.list_gpus()
        names = ", ".join(dict.fromkeys(str(gpu["name"])[:100] for gpu in gpus if gpu.get("name")))
        generation = min((int(gpu["computeMajor"]) for gpu in gpus if "computeMajor" in gpu), default=None)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is not a usable trace of torch.profiler: {error}.") from error
    first = min(part["start_ns"].min() for part in (activity.ranges, activity.work) if len(part))
    began = datetime.fromtimestamp(int(first) // 10**9, UTC)
    return TraceProfile(
        name=name,
        source="torch.profiler",
        **tables,
        gpu_generation=generation,
        machine=Machine(cpu="", cores=0, gpu=names or None, platform="", versions={}),
        created=(began if began > _EARLIEST else datetime.now(UTC)).isoformat(timespec="seconds"),
        command=command,
        warnings=list_warnings(tables),
    )
