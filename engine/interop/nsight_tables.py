"""Takes ranges, calls and GPU work from Nsight Systems' SQLite export, and nothing about the host."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime

import pandas as pd

from engine.instrument.ranges import DOMAIN
from engine.interop.activity import LONGEST_FULL_NAME, LONGEST_NAME, SYNC_COLUMNS, Activity
from engine.profile.run import table
from engine.profile.untrusted import Columns, query, stored_columns

MAX_ROWS = 20_000_000
THREAD_BITS = 24
"""The low bits of `globalTid`. The rest name the process."""

_RANGE_KINDS = {59: "range", 60: "start-end", 70: "range", 71: "start-end"}
_DOMAIN_NAME = 75
_DIRECTIONS = {
    1: "Host-to-Device",
    2: "Device-to-Host",
    3: "Host-to-Array",
    4: "Array-to-Host",
    5: "Array-to-Array",
    6: "Array-to-Device",
    7: "Device-to-Array",
    8: "Device-to-Device",
    9: "Host-to-Host",
    10: "Peer-to-Peer",
    11: "Unified Host-to-Device",
    12: "Unified Device-to-Host",
    13: "Unified Device-to-Device",
}

_EVENT = {"start": "int64", "end": "Int64", "eventType": "int64", "globalTid": "Int64"}
_EVENT_DETAILS = {"text": "str", "textId": "Int64", "domainId": "Int64", "int64Value": "Int64"}
_CALL = {"start": "int64", "globalTid": "Int64", "correlationId": "Int64"}
_WAIT = dict.fromkeys(("globalPid", "correlationId", "streamId", "eventId"), "Int64")
_HOST_TO_DEVICE, _DEVICE_TO_HOST, _PAGEABLE = 1, 2, 0
_WORK = {"start": "int64", "end": "int64", "streamId": "int64"}
_WORK_DETAILS = dict.fromkeys(
    (
        *("deviceId", "globalPid", "correlationId", "bytes", "copyKind", "srcKind", "dstKind"),
        *("shortName", "demangledName", "gridX", "gridY", "gridZ"),
    ),
    "Int64",
)
_WORK_TABLES = {"kernel": "KERNEL", "copy": "MEMCPY", "memset": "MEMSET", "graph": "GRAPH_TRACE"}


@dataclass(frozen=True)
class Export:
    """Reads one. A `thread` is a `globalTid`, and times are as the export has them."""

    database: sqlite3.Connection

    def is_nsights(self) -> bool:
        return bool(
            stored_columns(self.database, "StringIds") or stored_columns(self.database, "NVTX_EVENTS")
        )

    def gather(self, work: pd.DataFrame) -> Activity:
        """`work` is this export's."""
        ranges, calls = self.ranges(), self._calls()
        numbers, ids = pd.factorize(work["name_id"])
        return Activity(
            # Only our own ranges are known to have a batch as their payload.
            ranges=ranges.assign(batch=ranges["payload"].where(ranges["domain"] == DOMAIN)),
            calls=calls,
            work=work.assign(kernel=pd.Series(numbers, work.index, "Int64").where(numbers >= 0)),
            kernels=list(self._strings(pd.Series(ids), LONGEST_FULL_NAME).fillna("unnamed kernel")),
            thread_names=self._thread_names(pd.concat([ranges["thread"], calls["thread"]])),
            syncs=self._syncs(),
        )

    def ranges(self) -> pd.DataFrame:
        """Those that were never closed have `open`, and end with the last NVTX event, as in `nsys stats`."""
        events = self._rows("NVTX_EVENTS", _EVENT, _EVENT_DETAILS)
        thread = events["globalTid"].fillna(0).astype("int64")
        events = events.assign(
            stage=self._strings(events["textId"], LONGEST_NAME).fillna(events["text"]),
            thread=thread,
            process=thread // 2**THREAD_BITS,
            start_ns=events["start"],
            end_ns=events["end"]
            .fillna(max(events[["start", "end"]].max().dropna(), default=0))
            .astype("int64"),
            open=events["end"].isna(),
            kind=events["eventType"].map(_RANGE_KINDS),
        )
        key = ["process", "domainId"]
        domains = events[events["eventType"] == _DOMAIN_NAME].drop_duplicates(key)[[*key, "stage"]]
        ranges = events.dropna(subset="kind").merge(domains.rename(columns={"stage": "domain"}), "left", key)
        return ranges.fillna({"domain": ""}).rename(columns={"int64Value": "payload"})

    def work(self) -> pd.DataFrame:
        """Kernels, copies, memsets and graphs."""
        work = pd.concat(
            [
                self._rows(f"CUPTI_ACTIVITY_KIND_{name}", _WORK, _WORK_DETAILS).assign(kind=kind)
                for kind, name in _WORK_TABLES.items()
            ],
            ignore_index=True,
        )
        kernel, full = work["kind"] == "kernel", work["demangledName"].fillna(work["shortName"])
        direction = "memcpy " + work["copyKind"].map(_DIRECTIONS).fillna("Unknown").astype("str")
        short = self._strings(work["shortName"].fillna(full), LONGEST_NAME).fillna("unnamed kernel")
        other = direction.where(work["kind"] == "copy", work["kind"].replace("graph", "CUDA graph"))
        work = work.assign(
            stage=short.where(kernel, other),
            name_id=full.where(kernel),
            process=work["globalPid"].fillna(0).astype("int64") // 2**THREAD_BITS,
            cudaId=work["deviceId"].fillna(0),
            correlation=work["correlationId"],
            blocks=work["gridX"] * work["gridY"] * work["gridZ"],
            pageable=work["srcKind"]
            .where(work["copyKind"].isin([_HOST_TO_DEVICE]), work["dstKind"])
            .isin([_PAGEABLE])
            & work["copyKind"].isin([_HOST_TO_DEVICE, _DEVICE_TO_HOST]),
        ).rename(columns={"start": "start_ns", "end": "end_ns", "streamId": "stream"})
        return work.merge(self._devices(work), "left", ["process", "cudaId"])

    def _calls(self) -> pd.DataFrame:
        calls = self._rows("CUPTI_ACTIVITY_KIND_RUNTIME", _CALL, {"end": "Int64", "nameId": "Int64"})
        calls = calls.dropna(subset="globalTid")
        thread, names = calls["globalTid"].astype("int64"), self._strings(calls["nameId"], LONGEST_NAME)
        return calls.assign(
            name=names.fillna("unnamed call").str.replace(r"_v\d+$", "", regex=True),
            thread=thread,
            process=thread // 2**THREAD_BITS,
            start_ns=calls["start"],
            end_ns=calls["end"].fillna(calls["start"]).astype("int64"),
            correlation=calls["correlationId"],
        )

    def _syncs(self) -> pd.DataFrame:
        """An event is used again and again, so a wait is for its latest record before the call."""
        syncs, events = (
            self._rows(f"CUPTI_ACTIVITY_KIND_{name}", {}, _WAIT).dropna(subset=["globalPid", "correlationId"])
            for name in ("SYNCHRONIZATION", "CUDA_EVENT")
        )
        syncs, events = (
            rows.fillna(-1).astype("int64").sort_values("correlationId") for rows in (syncs, events)
        )
        events = events.assign(event_correlation=events["correlationId"]).rename(
            columns={"streamId": "event_stream"}
        )
        both = pd.merge_asof(syncs, events, on="correlationId", by=["globalPid", "eventId"])
        both = both.assign(process=both["globalPid"] // 2**THREAD_BITS, correlation=both["correlationId"])
        return both.rename(columns={"streamId": "stream"})[list(SYNC_COLUMNS)].astype(SYNC_COLUMNS)

    def _thread_names(self, threads: pd.Series) -> dict[int, str]:
        """Of these alone: the export lists every thread of the machine."""
        named = self._rows("ThreadNames", {"globalTid": "Int64", "nameId": "Int64"}).dropna()
        named = named[named["globalTid"].isin(threads.dropna())]
        return dict(zip(named["globalTid"], self._strings(named["nameId"], 40).fillna(""), strict=True))

    def gpu(self, work: pd.DataFrame) -> str | None:
        """The GPUs that did this work. If the export does not say which did, all must bear one name."""
        gpus = self._rows("TARGET_INFO_GPU", {}, {"id": "Int64", "name": "str"})
        if work["gpuId"].notna().all():
            gpus = gpus[gpus["id"].isin(work["gpuId"])]
        elif gpus["name"].nunique() > 1:
            return None
        return ", ".join(gpus["name"].unique()[:8]) or None

    def started(self) -> datetime | None:
        times = self._rows("TARGET_INFO_SESSION_START_TIME", {}, {"utcEpochNs": "Int64"})[
            "utcEpochNs"
        ].dropna()
        return datetime.fromtimestamp(int(times.iloc[0]) // 10**9, UTC) if len(times) else None

    def _devices(self, work: pd.DataFrame) -> pd.DataFrame:
        """Each process numbers the GPUs that it sees from 0. If two disagree, Nsight's numbers serve."""
        known = self._rows("TARGET_INFO_CUDA_DEVICE", {}, dict.fromkeys(("pid", "cudaId", "gpuId"), "Int64"))
        used = work[["process", "cudaId"]].drop_duplicates()
        key = ["pid", "cudaId"]
        used = used.assign(pid=used["process"] % 2**THREAD_BITS).merge(
            known.drop_duplicates(key), "left", key
        )
        pairs = used[["cudaId", "gpuId"]].dropna().drop_duplicates()
        agreed = pairs["cudaId"].is_unique and pairs["gpuId"].is_unique
        return used.assign(device=used["cudaId"] if agreed else used["gpuId"].fillna(used["cudaId"]))

    def _rows(self, name: str, needed: Columns, optional: Columns | None = None) -> pd.DataFrame:
        """Nsight leaves out a table that would be empty, and older versions lack some columns."""
        columns, stored = {**needed, **(optional or {})}, stored_columns(self.database, name)
        if not stored:
            return table(columns)
        if missing := [column for column in needed if column not in stored]:
            raise ValueError(f"its {name} has no column {missing[0]}")
        values = [column if column in stored else "NULL" for column in columns]
        values = [
            f"coalesce(substr({value}, 1, {LONGEST_NAME}), '')" if dtype == "str" else value
            for value, dtype in zip(values, columns.values(), strict=True)
        ]
        statement = f"SELECT {', '.join(values)} FROM {name} LIMIT {MAX_ROWS + 1}"
        rows = query(self.database, statement, columns, name)
        if len(rows) > MAX_ROWS:
            raise ValueError(f"its {name} has over {MAX_ROWS:,} rows; capture a shorter stretch")
        return rows

    def _strings(self, ids: pd.Series, longest: int) -> pd.Series:
        """Only those asked for are read: the others hold the environment and the program's output."""
        columns = {"id": "int64", "value": "str"}
        found = table(columns)
        if stored_columns(self.database, "StringIds"):
            statement = """SELECT id, substr(value, 1, ?) FROM StringIds
                WHERE +id IN (SELECT value FROM json_each(?)) AND value IS NOT NULL"""
            wanted = json.dumps(ids.dropna().unique().tolist())
            found = query(self.database, statement, columns, "StringIds", (longest, wanted))
        names = found.drop_duplicates("id").astype({"id": "Int64"}).set_index("id")["value"]
        return names.reindex(ids).set_axis(ids.index)
