"""Reads the graph in a file, a folder or an archive, by its format."""

import dataclasses
import os
from pathlib import Path

from engine.errors import InputError
from engine.graphs.cache import read_cached
from engine.graphs.columns.kinds import Graph, graph_of_table, refuse_options
from engine.graphs.formats.containers import Contents, Format, find_contents
from engine.graphs.formats.sidecars import find_dyglib_edges, find_sidecars, with_sidecars
from engine.graphs.formats.snapshot_json import read_snapshot_json
from engine.graphs.formats.tables import read_table
from engine.graphs.formats.tu import read_tu
from engine.graphs.options import ReadOptions, UnreadLabel
from engine.util.files import expand_user

_MATRICES = ("edge_features", "node_features")


def read_file(path: Path, options: ReadOptions, times_wanted: bool, use_cache: bool = True) -> Graph:
    contents = find_contents(path, options.member)

    def read() -> Graph:
        if not contents.is_table:
            refuse_options(options, but="member")
            return _read_whole(contents)
        table, remarks = read_table(contents, options)
        completed = with_sidecars(contents.file, table, options, remarks)
        return graph_of_table(contents.name, table, completed, remarks, times_wanted)

    settings = options.given()
    matrices = [settings[name] for name in _MATRICES if name in settings]
    if not use_cache or not all(isinstance(matrix, str | os.PathLike) for matrix in matrices):
        return read()  # nothing tells whether an array has changed
    settings |= {"columns": sorted(options.chosen_columns().items()), "features": options.chosen_features()}
    settings["snapshot_order"] = options.chosen_order()
    settings["reads_labels"] = not isinstance(options.label, UnreadLabel)
    if scales := options.given_scales():
        settings["features"] = list(scales.items())
    if options.random_edge_features is not None:
        settings["random_edge_features"] = True  # they are added afterwards
    paths = [file.path for file in (*contents.files.values(), *find_sidecars(contents.file))]
    paths += map(expand_user, matrices)
    key = (contents.name, [*contents.files], settings, times_wanted)
    return read_cached(dict.fromkeys(paths), key, options.rows, read, _find_left_file(contents, options))


def _find_left_file(contents: Contents, options: ReadOptions) -> Path | None:
    """The one that the edge features are expected to stay in."""
    if options.chosen_features() or options.random_edge_features is not None:
        return None
    if options.edge_features is None:
        beside = find_dyglib_edges(contents.file)
        return beside.path if beside and beside.is_plain() else None
    return path if (path := expand_user(options.edge_features)).suffix == ".npy" else None


def _read_whole(contents: Contents) -> Graph:
    graph: Graph
    if contents.format is Format.TU:
        return read_tu(list(contents.files.values()))
    if contents.format is Format.JSON:
        graph = read_snapshot_json(contents.file, contents.name)
    else:
        from engine.graphs.formats.matrices import read_matrix_market, read_npz  # scipy is slow to import

        if contents.format is Format.MATRIX_MARKET:
            graph = read_matrix_market(contents.file, contents.name)
        elif contents.file.is_plain():
            graph = read_npz(contents.file, contents.name)
        else:
            raise InputError("It is a .npz file within an archive. Unpack it, and give the result.")
    return dataclasses.replace(graph, notes=(contents.note, *graph.notes)) if contents.note else graph
