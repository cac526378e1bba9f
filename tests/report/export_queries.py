"""Stage ranges and kernels from a capture's SQLite export, read apart from the importer so as to check it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from engine.errors import InputError
from engine.instrument.ranges import DOMAIN

_RANGE_COLUMNS = {"stage": "str", "batch": "int64", "thread": "int64", "start_ns": "int64", "end_ns": "int64"}
_LAUNCH_COLUMNS = {"kernel": "str", "thread": "Int64", "launch_ns": "Int64"}

# A thread's id is the low 24 bits of globalTid, and its process the rest. Event types: 59 is a push-pop
# range, and 75 names a domain.
_RANGES = f"""
    SELECT coalesce(span.text, name.value), span.int64Value, span.globalTid, span.start, span.end
    FROM NVTX_EVENTS AS span LEFT JOIN StringIds AS name ON name.id = span.textId
    WHERE span.eventType = 59 AND span.end IS NOT NULL AND (span.globalTid >> 24, span.domainId) IN (
        SELECT globalTid >> 24, domainId FROM NVTX_EVENTS WHERE eventType = 75 AND text = '{DOMAIN}'
    )
    ORDER BY span.start
"""
_LAUNCHES = """
    SELECT name.value, launch.globalTid, min(launch.start)
    FROM CUPTI_ACTIVITY_KIND_KERNEL AS kernel
    JOIN StringIds AS name ON name.id = kernel.shortName
    LEFT JOIN CUPTI_ACTIVITY_KIND_RUNTIME AS launch
        ON launch.correlationId = kernel.correlationId AND launch.globalTid >> 24 = kernel.globalPid >> 24
    GROUP BY kernel.rowid
    ORDER BY kernel.start
"""


def stage_ranges(export: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each range: stage, batch, thread, start_ns, end_ns."""
    return _query(export, "NVTX_EVENTS", _RANGES, _RANGE_COLUMNS)


def kernel_launches(export: str | os.PathLike[str]) -> pd.DataFrame:
    """A row for each kernel that ran: kernel (its name), and the thread and launch_ns of its launch."""
    return _query(export, "CUPTI_ACTIVITY_KIND_KERNEL", _LAUNCHES, _LAUNCH_COLUMNS)


def _query(export: str | os.PathLike[str], source: str, query: str, columns: dict[str, str]) -> pd.DataFrame:
    try:
        with closing(sqlite3.connect(f"{Path(export).resolve().as_uri()}?mode=ro", uri=True)) as database:
            # Nsight leaves out a table that would be empty.
            present = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (source,)).fetchone()
            rows = database.execute(query).fetchall() if present else []
    except sqlite3.Error as error:
        raise InputError(f"{export} is not a readable SQLite export of Nsight Systems: {error}.") from error
    # By way of objects, since one missing value would turn a column of 64-bit ids into floats.
    return pd.DataFrame(rows, columns=list(columns), dtype=object).astype(columns)
