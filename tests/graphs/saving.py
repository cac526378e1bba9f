"""Saves one list of events in the many ways that people and programs do."""

import gzip
import io
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st

from engine.graphs.datasets.generate import generate_graph
from engine.graphs.formats import delimited, parquet

GRAPH = generate_graph(events=150, nodes=12)
EVENTS = list(zip(GRAPH.src.tolist(), GRAPH.dst.tolist(), GRAPH.times.tolist(), strict=True))
# Events lie on both sides of midnight, and only the day's place tells it from the month.
START = datetime(2024, 3, 4, 23, 55, tzinfo=UTC)

IDS = ["{}", "{}.0", "-1{}", "98765432101234{:02}", "1" * 25 + "{}", "00{}", "Zoë{}", "Ann {}, Jr", '#a"{}']
TIMES = {
    "{t}": {},
    "{unix}": {},
    "{unix}.25": {},
    "{unix},5": {},
    "{unix:,}": {},
    "{unix:.12e}": {},
    "{date:%Y-%m-%d %H:%M:%S}": {},
    "{date:%Y-%m-%dT%H:%M:%S.125Z}": {},
    "{zoned}": {},
    "{date:%Y/%m/%d %H:%M:%S} UTC": {},
    "{date:%d %b %Y %H:%M:%S}": {},
    "{date:%b %d, %Y %I:%M:%S %p}": {},
    "{date:%Y%m%d%H%M%S}": {},
    "{date:%d.%m.%Y %H:%M:%S}": {"date_order": "day-first"},
    "{date.month}/{date.day}/{date:%y %I:%M:%S %p}": {"date_order": "month-first"},
}
"""Each spelling, with the answer to the question that it raises."""
HEADERS = [
    ("src", "dst", "time"),
    ("Source", "Target", "Timestamp"),
    ("FROM", "TO", "DATE"),
    ("sender_id", "recipient_id", "created_at"),
    ("FromNodeId", "ToNodeId", "ts"),
]
EXTRAS = {"label": "{odd}", "note": "see, {row}", "text": 'a "b"\nc', "weight": "0.{odd}5", "memo": ""}


@contextmanager
def small_blocks(size):
    """So that a small file takes the path of a large one."""
    with pytest.MonkeyPatch.context() as patch:
        if size:
            patch.setattr(delimited, "BLOCK_BYTES", size)
            patch.setattr(parquet, "BATCH_ROWS", size // 16)
        yield


def fields(row, time):
    date = START + timedelta(seconds=time)
    zoned = date.astimezone(timezone(timedelta(hours=row % 3 - 1))).isoformat()
    return {"t": time, "unix": time + 1_700_000_000, "date": date, "zoned": zoned, "row": row, "odd": row % 2}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def as_parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


def put(folder, files):
    """Writes the files, and gives the path that names them all."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / next(iter(files)).partition("/")[0]


@st.composite
def text_files(draw):
    """Files by name, and the options that answer any question about them."""
    ids, time = draw(st.sampled_from(IDS)), draw(st.sampled_from(list(TIMES)))
    header = draw(st.sampled_from([*HEADERS, None]))
    extras = draw(st.lists(st.sampled_from(list(EXTRAS)), unique=True, max_size=2))
    order = [*range(3 + len(extras))]
    order = draw(st.permutations(order)) if header else draw(st.sampled_from([order, [2, 0, 1, *order[3:]]]))
    delimiter = draw(st.sampled_from([",", ";", "\t", "|", " ", " \t ", ", "]))
    quote_all = draw(st.booleans())

    def line(cells):
        special = {*delimiter, '"', "\n", *"," * (delimiter == "|" and not header)}
        return delimiter.join(
            '"' + cell.replace('"', '""') + '"'
            if quote_all or special.intersection(cell) or not (cell or delimiter.strip())
            else cell
            for cell in map(cells.__getitem__, order)
        )

    rows = [
        line([ids.format(src), ids.format(dst), *(form.format(**fields(row, t)) for form in forms)])
        for forms in [[time, *map(EXTRAS.get, extras)]]
        for row, (src, dst, t) in enumerate(EVENTS)
    ]
    if draw(st.booleans()):  # the latest first, but ties as they were
        rows = [rows[row] for row in sorted(range(len(rows)), key=lambda row: -EVENTS[row][2])]
    for filler in draw(st.lists(st.sampled_from(["", "  ", "# a comment", ",,"]), max_size=2)):
        rows.insert(draw(st.integers(0, len(rows))), filler)
    above = draw(st.sampled_from([[], ["Messages, spring term", ""], ["% asym positive"], ["# one", "#"]]))
    text = "\n".join([*above, *([line([*header, *extras])] if header else []), *rows])
    text += draw(st.sampled_from(["\n", "", "\n\n"]))
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    data = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])))
    containers = [
        {"g.csv": data},
        {"g.txt.gz": gzip.compress(data, mtime=0)},
        {"g.zip": zipped({"README.txt": "Events", "data/g.csv": data})},
    ]
    columns = {role: order.index(index) for index, role in enumerate(("src", "dst", "time"))}
    return draw(st.sampled_from(containers)), {**TIMES[time], "columns": columns}


@st.composite
def parquet_files(draw):
    src, dst, times = (pa.array(column) for column in zip(*EVENTS, strict=True))
    spell = draw(
        st.sampled_from(
            [
                lambda ends: ends,
                lambda ends: ends.cast(pa.uint8()),
                lambda ends: ends.cast(pa.float64()),
                lambda ends: ends.cast(pa.decimal128(38, 0)),
                lambda ends: ends.cast(pa.large_string()),
                lambda ends: pa.array([f"né {end}" for end in ends]).dictionary_encode(),
                lambda ends: pa.array([bytes([255, end.as_py()]) for end in ends], pa.binary(2)),
                lambda ends: pa.array([2**64 - 1 - end.as_py() for end in ends], pa.uint64()),
            ]
        )
    )
    dates = times.cast(pa.timestamp("s"))
    zoned = dates.cast(pa.timestamp("ns", "Asia/Tokyo"))
    kinds = [
        times,
        times.cast(pa.float64()),
        times.cast(pa.duration("s")),
        dates,
        zoned,
        dates.cast(pa.string()),
    ]
    columns = dict(
        zip(
            draw(st.sampled_from(HEADERS)),
            [spell(src), spell(dst), draw(st.sampled_from(kinds))],
            strict=True,
        )
    )
    answer = {"columns": dict(zip(("src", "dst", "time"), columns, strict=True))}
    if draw(st.booleans()):
        columns |= {"tags": pa.array([["a"]] * len(EVENTS)), "memo": pa.nulls(len(EVENTS))}
    table = pa.table({name: columns[name] for name in draw(st.permutations(list(columns)))})
    codec = draw(st.sampled_from(["none", "snappy", "zstd"]))
    form = draw(st.sampled_from(["file", "folder", "zip"]))
    if form == "file":
        return {"g.parquet": as_parquet(table, compression=codec, row_group_size=40)}, answer
    parts = {
        f"g/part-{8 + part}.parquet": as_parquet(table[part * 50 :][:50], compression=codec)
        for part in range(4)
    }
    parts["g/_SUCCESS"] = b""
    return parts if form == "folder" else {"g.zip": zipped(parts)}, answer
