"""Writes a graph's events as a CSV file that `load_graph` reads back with no options."""

import gzip
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from engine.errors import InputError
from engine.graphs.events import EventGraph
from engine.util.files import check_writable, replacing

_GZIP_LEVEL = 6  # level 9 is several times slower, and saves little


def check_csv_path(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in ("", ".csv", ".txt", ".gz"):
        raise InputError(f"Cannot write {path}: graphs are written as CSV. End the name in .csv or .csv.gz.")


def write_csv(graph: EventGraph, path: Path) -> None:
    """Write node numbers, times and edge features; gzipped if the name ends in .gz."""
    check_csv_path(path)
    names = ["user", "item", "time"] if graph.bipartite else ["src", "dst", "time"]
    names += [f"feature_{index}" for index in range(graph.edge_features.shape[1])]
    table = pa.table([graph.src, graph.dst, graph.times, *np.asarray(graph.edge_features).T], names=names)
    packed = path.suffix.lower() == ".gz"
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        # With no name and no date in it, the same graph gives the same file.
        gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        stream.write(",".join(names).encode() + b"\n")  # pyarrow would quote the names
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False))
