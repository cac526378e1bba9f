"""Reads Parquet into a table: one file, or the parts of a folder, with the columns that its paths give."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from engine.errors import InputError
from engine.graphs.columns.values import is_text
from engine.graphs.formats.collect import Collector, Kinds, compact, thread_pool
from engine.graphs.formats.objects import header_of, plain_values
from engine.graphs.formats.unpack import File
from engine.graphs.limits import check_columns, check_fits, check_rows
from engine.graphs.options import ReadOptions
from engine.graphs.table import Table, quote

BATCH_ROWS = 1 << 16
_BUFFER_BYTES = 1 << 20
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(parts: dict[str, File], options: ReadOptions, kinds: Kinds | None) -> Table:
    """Without `kinds`, only the first batch's rows."""
    counts, stored, keys = _survey(parts)
    total = sum(counts.values())
    if total <= 0:
        raise InputError("It holds no events.")
    rows = min(total, options.rows or total)
    check_rows(rows if kinds is not None else 0)
    rows = min(rows, BATCH_ROWS) if kinds is None else rows
    names = [*stored, *keys]
    wanted = [name for index, name in enumerate(names) if (kinds or {}).get(index) != pa.null()]
    with thread_pool() as pool:
        collector = Collector(len(names), kinds or {}, pool)
        for key, file in parts.items():
            if collector.rows == rows or not counts[key]:
                continue
            for found, length in _batches(key, file, wanted, rows - collector.rows, cautious=kinds is None):
                collector.add(
                    [
                        compact(found[name], (kinds or {}).get(index)) if name in found else pa.nulls(length)
                        for index, name in enumerate(names)
                    ]
                )
        if collector.rows != rows:
            raise InputError("It has fewer rows than it says, so it is damaged. Copy or write it again.")
        columns = collector.columns()
    firsts, listed = [0, *accumulate(counts.values())], list(parts)

    def locate(row: int) -> str:
        part = bisect_right(firsts, row) - 1
        return f"row {row - firsts[part]}" + f" of {quote(listed[part])}" * (len(listed) > 1)

    return Table(columns, header_of(names), total, locate)


def _survey(parts: dict[str, File]) -> tuple[dict[str, int], list[str], list[str]]:
    """Each part's rows, the columns that all of them store, and those that their paths add."""
    counts: dict[str, int] = {}
    first: tuple[str, list[str], list[str]] | None = None
    for key, file in parts.items():
        with _open(key, file) as parquet:
            counts[key], stored = max(0, parquet.metadata.num_rows), parquet.schema_arrow.names
        check_columns(len(stored))
        if len(set(stored)) < len(stored) or not stored:
            raise InputError(f"The columns of {quote(key)} have no names of their own. Rename them.")
        keys = [name for name in _partition(key) if name not in stored]
        if not counts[key]:
            continue
        first = first or (key, stored, keys)
        if {*stored, *keys} != {*first[1], *first[2]}:
            odd = min({*stored, *keys} ^ {*first[1], *first[2]})
            raise InputError(
                f"Only one of {quote(first[0])} and {quote(key)} has the column {quote(odd)}, so they are "
                "not parts of one table. Move one away, or choose one with --member."
            )
    return (counts, first[1], first[2]) if first else (counts, [], [])


def _partition(key: str) -> dict[str, str | None]:
    """The values in a path such as `day=2024-01-31/part-0.parquet`."""
    pairs = (folder.split("=", 1) for folder in key.split("/")[:-1] if "=" in folder)
    return {unquote(name): None if value == _NO_PARTITION else unquote(value) for name, value in pairs}


def _batches(
    key: str, file: File, wanted: list[str], rows: int, cautious: bool
) -> Iterator[tuple[dict[str, pa.Array], int]]:
    with _open(key, file) as parquet:
        schema = parquet.schema_arrow
    # Text stays encoded until its size is known, since one long value can stand for millions.
    encoded = [column.name for column in schema if cautious and is_text(column)]
    constants = {name: value for name, value in _partition(key).items() if name in wanted}
    with _open(key, file, encoded) as parquet:
        stored = [name for name in wanted if name in schema.names]
        for whole in parquet.iter_batches(min(BATCH_ROWS, rows), columns=stored):
            batch = whole[:rows]
            batch.validate(full=True)
            for values in (batch[name] for name in encoded if pa.types.is_dictionary(batch[name].type)):
                check_fits(
                    4 * (pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
                )
            found = {
                name: pa.repeat(pa.scalar(text, pa.string()), len(batch)) for name, text in constants.items()
            }
            yield found | {name: plain_values(batch[name]) for name in stored}, len(batch)
            if not (rows := rows - len(batch)):
                return


@contextmanager
def _open(key: str, file: File, encoded: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with file.path.open("rb") if file.is_plain() else pa.BufferReader(file.read()) as source:
            yield pq.ParquetFile(
                source,
                read_dictionary=encoded,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        cause = quote(str(error).strip().partition("\n")[0])
        raise InputError(
            f"The Parquet file {quote(key)} is cut short, damaged or encrypted ({cause}). "
            "Copy or write it again."
        ) from error
