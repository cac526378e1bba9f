"""Reads delimited text into a table, a block at a time. Later steps convert it column by column."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from engine.errors import InputError
from engine.graphs.columns.times import time_parts
from engine.graphs.columns.values import is_blank
from engine.graphs.formats.blocks import Block, cut_blocks, parse_block
from engine.graphs.formats.collect import Collector, Kinds, thread_pool, threads
from engine.graphs.formats.decode import text_blocks
from engine.graphs.formats.delimiters import BLANKS
from engine.graphs.formats.sniff import Dialect, shows_dialect, sniff
from engine.graphs.formats.unpack import File
from engine.graphs.limits import MAX_ROW_BYTES
from engine.graphs.options import ReadOptions
from engine.graphs.table import Remarks, Table

BLOCK_BYTES = 2 << 20
_JODIE_FEATURES = "comma_separated_list_of_features"


def read_delimited(file: File, options: ReadOptions, remarks: Remarks, kinds: Kinds | None) -> Table:
    """Without `kinds`, only the first block's rows."""
    with closing(text_blocks(file, BLOCK_BYTES, remarks)) as texts, thread_pool() as pool:
        first = next(texts, b"")
        while len(first) < MAX_ROW_BYTES and not shows_dialect(first) and (more := next(texts, None)):
            first += more
        dialect = sniff(first, options, remarks)
        blocks = cut_blocks(chain([first[dialect.start :]], texts), dialect)
        collector, lines, comments = Collector(dialect.width, kinds or {}, pool), [], 0
        total: int | None = 0
        # Only the count of all the rows tells whether a matrix of features belongs to them.
        wanted = options.rows if options.edge_features is None else None
        for columns, block in _parse_ahead(blocks, dialect, kinds, pool):
            if collector.rows and (kinds is None or collector.rows == wanted):
                total = None
                break
            collector.add([values[: options.rows and options.rows - collector.rows] for values in columns])
            lines.append(block.lines)
            total, comments = (total or 0) + len(block.lines), comments + block.comments
            if block.fault and collector.rows != wanted:
                can_stop = total and options.edge_features is None
                earlier = f", or keep the rows above it with --rows {total}" if can_stop else ""
                raise InputError(f"{block.fault} Mend or remove that line{earlier}.")
            if block.fault:
                total = None
                break
        columns = collector.columns()
    if comments:
        remarks.warnings.append(f"Left out {comments:,} comment line(s), marked # or %, among the rows.")
    return Table(
        columns=columns,
        names=_names(dialect, columns, options, remarks),
        source_rows=total,
        locate=_locator(lines),
        comments=dialect.comments,
        delimiter=dialect.delimiter,
    )


def _parse_ahead(
    blocks: Iterator[Block], dialect: Dialect, kinds: Kinds | None, pool: ThreadPoolExecutor
) -> Iterator[tuple[list[pa.Array], Block]]:
    ahead: deque[Future[Any]] = deque()
    for block in blocks:
        ahead.append(pool.submit(parse_block, block, dialect, kinds or {}))
        if len(ahead) > (0 if kinds is None else threads()):
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def _locator(lines: Sequence[Any]) -> Callable[[int], str]:
    firsts = [0, *accumulate(map(len, lines))]

    def locate(row: int) -> str:
        block = bisect_right(firsts, row) - 1
        return f"line {lines[block][row - firsts[block]]}"

    return locate


def _names(
    dialect: Dialect, columns: list[pa.ChunkedArray], options: ReadOptions, remarks: Remarks
) -> list[str] | None:
    """The header, with exactly one name a column."""
    if dialect.header is None:
        return None
    header = list(dialect.header)
    while len(header) > dialect.width and not header[-1]:
        header.pop()
    last = len(header) - 1
    if last < dialect.width and header[last].lower() == _JODIE_FEATURES:
        # JODIE's last name stands for all the values from there on.
        return header[:last] + [f"feature_{index}" for index in range(dialect.width - last)]
    unnamed = columns[len(header) :]
    if last < dialect.width and all(map(is_blank, unnamed)):
        return header + [""] * len(unnamed)
    table = Table(columns, None, None, delimiter=dialect.delimiter)
    for column in range(len(header)) if dialect.delimiter == BLANKS and unnamed else ():
        more = len(time_parts(table, column)) - 1  # blanks have cut a date from its time of day
        if len(header) + more == dialect.width:
            return [*header[: column + 1], *[""] * more, *header[column + 1 :]]
    if len(options.chosen_columns()) >= 3 and options.columns_by_position():
        remarks.warnings.append("The header is ignored, because it does not have a name for each value.")
        return None
    raise InputError(
        f"The header has {len(header)} names, but line {dialect.first_line} and most others have "
        f"{dialect.width} values. Mend the header, or give positions, as in --columns src=0,dst=1,time=2."
    )
