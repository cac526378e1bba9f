"""Reads torch.profiler's JSON as a stream, and takes nothing about the host from it."""

import gzip
import re
import zlib
from array import array
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import ijson
import numpy as np
import pandas as pd

from engine.errors import InputError
from engine.interop.activity import LONGEST_FULL_NAME, LONGEST_NAME, SYNC_COLUMNS, Activity
from engine.interop.torch_names import describe_copy, is_annotation, shorten_kernel, without_folders
from engine.interop.torch_stacks import sample_stacks
from engine.profile.run import table
from engine.profile.trace_profile import OPERATOR

MAX_EVENTS = 20_000_000
MAX_BYTES, MAX_PACKED_BYTES = 8 * 2**30, 2**29
_GZIP = b"\x1f\x8b"
_OPERATOR, _ANNOTATION, _PYTHON, _CALL, _KERNEL, _COPY, _MEMSET, _SYNC = range(8)
_CATEGORIES = {
    **dict.fromkeys(("cpu_op", "Operator"), _OPERATOR),
    "user_annotation": _ANNOTATION,
    "python_function": _PYTHON,
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), _CALL),
    **dict.fromkeys(("kernel", "Kernel"), _KERNEL),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), _COPY),
    **dict.fromkeys(("gpu_memset", "Memset"), _MEMSET),
    "cuda_sync": _SYNC,
}
_HOST = ("category", "name", "thread", "start_ns", "end_ns", "correlation", "process")
_WORK = (
    "category",
    "name",
    "device",
    "stream",
    "start_ns",
    "end_ns",
    "correlation",
    "bytes",
    "blocks",
    "process",
)
_OF_A_RANK = ("distributedInfo", "baseTimeNanoseconds")
_HEADER = ("deviceProperties", "host_name", *_OF_A_RANK)
_RANK_IN_NAME = re.compile(r"rank[-_]?(\d{1,9})", re.IGNORECASE)
_THREAD_NAME = re.compile(r"thread \d+ \((.*)\)")
_ABSENT = -1


@dataclass
class TorchTraces:
    """Gathers files, each of which is one process."""

    headers: list[dict[str, Any]] = field(default_factory=list)
    _names: dict[str, int] = field(default_factory=dict)
    _threads: dict[tuple[int, str], int] = field(default_factory=dict)
    _thread_names: dict[int, str] = field(default_factory=dict)
    _host: array = field(default_factory=lambda: array("q"))
    _work: array = field(default_factory=lambda: array("q"))
    _syncs: list[tuple[int | None, ...]] = field(default_factory=list)
    _events: int = 0

    def add(self, file: Path, name: str, is_rank: bool = False) -> None:
        with _explaining_errors(name), _open(file) as stream:
            start = len(BOM_UTF8) * (stream.read(len(BOM_UTF8)) == BOM_UTF8)
            stream.seek(start)
            header = _read_header(stream, name)
            # Some versions write these after the events. Only ranks need them enough for another reading.
            for key in (key for key in _OF_A_RANK if is_rank and key not in header):
                stream.seek(start)
                header.update((key, value) for value in ijson.items(stream, key))
            if is_rank and (named := _RANK_IN_NAME.search(name)):
                header["distributedInfo"] = {"rank": int(named[1]), **header.get("distributedInfo", {})}
            stream.seek(start)
            before = len(self._host) + len(self._work)
            self._read_events(
                ijson.items(stream, "traceEvents.item"), int(header.get("baseTimeNanoseconds", 0))
            )
        if len(self._host) + len(self._work) == before:
            raise InputError(
                f"{name} is a Chrome trace with none of torch.profiler's operators or GPU work. Another tool "
                "wrote it, or the profiler stopped before its schedule's active steps."
            )
        self.headers.append(header)

    def _read_events(self, events: Iterator[dict[str, Any]], base_ns: int) -> None:
        process, names, threads = len(self.headers), self._names, self._threads
        for event in events:
            self._events += 1
            if self._events > MAX_EVENTS:
                raise OverflowError
            category = _CATEGORIES.get(event.get("cat", "")) if event.get("ph") == "X" else None
            details = event.get("args") or {}
            if category is None:
                if event.get("name") == "thread_name" and (
                    named := _THREAD_NAME.match(details.get("name", ""))
                ):
                    thread = threads.setdefault((process, str(event["tid"])), len(threads))
                    if not self._thread_names.get(thread, "").startswith("pt_"):  # it may be named twice
                        self._thread_names[thread] = named[1][:40]
                continue
            correlation = details.get("correlation", _ABSENT)
            if category == _SYNC:
                waits = ("stream", "wait_on_stream", "wait_on_cuda_event_record_corr_id")
                self._syncs.append((process, correlation, *map(details.get, waits)))
                continue
            name = names.setdefault(event["name"], len(names))
            start = base_ns + int(event["ts"] * 1000)
            end = start + max(0, int(event["dur"] * 1000))
            if category < _KERNEL:
                thread = threads.setdefault((process, str(event["tid"])), len(threads))
                self._host.extend((category, name, thread, start, end, correlation, process))
            else:
                x, y, z = details.get("grid") or (_ABSENT, 1, 1)
                where = details.get("device", 0), details.get("stream", 0)
                sizes = details.get("bytes", _ABSENT), x * y * z
                self._work.extend((category, name, *where, start, end, correlation, *sizes, process))

    @property
    def ranks(self) -> list[int | None]:
        return [(header.get("distributedInfo") or {}).get("rank") for header in self.headers]

    def gather(self) -> Activity:
        host, work = (
            pd.DataFrame(np.frombuffer(values, np.int64).reshape(-1, len(columns)), columns=columns)
            for values, columns in ((self._host, _HOST), (self._work, _WORK))
        )
        given = list(map(str, self._names))
        names = pd.array([without_folders(name[:LONGEST_FULL_NAME])[:LONGEST_NAME] for name in given], "str")
        ranges, calls = host[host["category"] <= _ANNOTATION], host[host["category"] == _CALL]
        marks = np.array(list(map(is_annotation, given)), bool)  # which old files list among the operators
        is_operator = (ranges["category"] == _OPERATOR) & ~marks[ranges["name"]]
        domains = pd.array(["", OPERATOR], "str").take(is_operator.astype(int))
        ranges = ranges.assign(
            stage=names.take(ranges["name"]), kind="range", domain=domains, batch=pd.Series(dtype="Int64")
        )
        work, kernels = _name_work(work, given)
        # The thread that was started first comes first.
        order = sorted(self._threads, key=lambda key: (key[0], key[1].zfill(20)))
        renumbered = np.argsort([self._threads[key] for key in order])
        return Activity(
            ranges=ranges.assign(thread=renumbered[ranges["thread"]]),
            calls=calls.assign(
                name=names.take(calls["name"]),
                thread=renumbered[calls["thread"]],
                correlation=_or_missing(calls["correlation"]),
            ),
            work=self._number_gpus(work),
            kernels=kernels,
            thread_names={renumbered[thread]: name for thread, name in self._thread_names.items()},
            syncs=table(SYNC_COLUMNS, self._syncs),
            samples=sample_stacks(host[host["category"] == _PYTHON], given, ranges[is_operator]),
            process_names={at: f"rank {rank}" for at, rank in enumerate(self.ranks) if rank is not None},
        )

    def _number_gpus(self, work: pd.DataFrame) -> pd.DataFrame:
        """Ranks on different machines each have a GPU 0."""
        pairs = work.groupby(["process", "device"])
        return work if pairs.ngroups == work["device"].nunique() else work.assign(device=pairs.ngroup())

    def list_gpus(self) -> list[dict[str, Any]]:
        """The properties of those that did any work."""
        work = np.frombuffer(self._work, np.int64).reshape(-1, len(_WORK))
        used = {
            tuple(pair)
            for pair in np.unique(work[:, [_WORK.index("process"), _WORK.index("device")]], axis=0)
        }
        return [
            gpu
            for process, header in enumerate(self.headers)
            for gpu in header.get("deviceProperties") or ()
            if (process, gpu.get("id")) in used
        ]


def is_json(head: bytes) -> bool:
    return head.startswith(_GZIP) or head.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))


def check_size(files: list[Path], name: str) -> None:
    """Before anything is read."""
    share = sum(file.stat().st_size / (MAX_PACKED_BYTES if _is_packed(file) else MAX_BYTES) for file in files)
    if share > 1:
        raise InputError(
            f"{name} is too large: the limit is {MAX_BYTES // 2**30} GiB of JSON, or "
            f"{MAX_PACKED_BYTES // 2**20} MiB gzipped. Profile fewer steps; ten are usually enough."
        )


def _name_work(work: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    codes, distinct = pd.factorize(work["name"] * 8 + work["category"])
    rows, kernels = list[tuple[str, str, int | None, int]](), list[str]()
    for code in distinct.tolist():
        name, category = names[code // 8][:LONGEST_FULL_NAME], code % 8
        if category == _KERNEL:
            rows.append(("kernel", shorten_kernel(name)[:LONGEST_NAME], len(kernels), 0))
            kernels.append(without_folders(name))
        else:
            stage = describe_copy(name) if category == _COPY else "memset"
            rows.append(("copy" if category == _COPY else "memset", stage, None, int("Pageable" in name)))
    named = table({"kind": "str", "stage": "str", "kernel": "Int64", "pageable": "int64"}, rows)
    optional = {name: _or_missing(work[name]) for name in ("correlation", "bytes", "blocks")}
    return work.assign(**optional).join(named.iloc[codes].set_axis(work.index)), kernels


def _or_missing(values: pd.Series) -> pd.Series:
    return values.astype("Int64").where(values >= 0)


def _is_packed(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(2) == _GZIP


def _open(file: Path) -> IO[bytes]:
    return gzip.open(file) if _is_packed(file) else file.open("rb")  # type: ignore[return-value]


def _read_header(stream: IO[bytes], name: str) -> dict[str, Any]:
    """What stands before the events."""
    builders: dict[str, Any] = {}
    for prefix, event, value in ijson.parse(stream):
        if (prefix, event) == ("traceEvents", "start_array"):
            return {key: builder.value for key, builder in builders.items()}
        if (prefix, event) == ("", "start_array"):
            break
        if (key := prefix.partition(".")[0]) in _HEADER:
            builders.setdefault(key, ijson.ObjectBuilder()).event(event, value)
    raise InputError(
        f"{name} is JSON, but not a trace of torch.profiler, which has `traceEvents`. "
        "Write one with `profiler.export_chrome_trace(path)`, or use `dgnn record`."
    )


@contextmanager
def _explaining_errors(name: str) -> Iterator[None]:
    cut = f"{name} is cut short. Copy it again, or let the profiler finish writing it."
    try:
        yield
    except InputError:
        raise
    except EOFError:
        raise InputError(cut) from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = str(error).removeprefix("b'").splitlines()[0].partition("\\n")[0].rstrip(".")
        raise InputError(cut if "premature EOF" in cause else f"{name} is not valid JSON: {cause}.") from None
    except OverflowError:
        raise InputError(
            f"{name} has an impossible number, or more than {MAX_EVENTS:,} events. Profile fewer steps."
        ) from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        what = (
            f"an event lacks {error}"
            if isinstance(error, KeyError)
            else "an event has a value of the wrong type"
        )
        raise InputError(f"{name} is not a trace that torch.profiler wrote: {what}.") from None
