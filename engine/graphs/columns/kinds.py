"""The three kinds of graph, and which of them a table holds."""

from engine.errors import InputError
from engine.graphs.columns.assemble import assemble
from engine.graphs.columns.edge_list import assemble_edge_list, is_edge_list
from engine.graphs.columns.guess import NoTimeColumn
from engine.graphs.columns.layout import choose_layout
from engine.graphs.columns.signal_table import is_long_table, read_signal_table
from engine.graphs.columns.snapshot_list import assemble_snapshots, snapshot_column
from engine.graphs.events import EventGraph
from engine.graphs.options import ReadOptions
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.graphs.table import Remarks, Table
from engine.util.options import flag

Graph = EventGraph | SnapshotSequence | StaticGraph


def graph_of_table(
    name: str, table: Table, options: ReadOptions, remarks: Remarks, times_wanted: bool
) -> Graph:
    if options.signal_columns is not None or (not options.chosen_columns() and is_long_table(table)):
        from engine.graphs.read_signals import place_signals  # which reads its graphs through this

        _refuse_labels(options)
        return place_signals(name, read_signal_table(table, None, options, remarks), None, options, remarks)
    label = snapshot_column(table, options, remarks)
    if label is not None:
        _refuse_labels(options)
        return assemble_snapshots(name, table, label, options, remarks)
    if options.snapshot_order is not None:
        raise InputError("--snapshot-order needs a snapshot column. Name it with --columns snapshot=….")
    try:
        layout = choose_layout(table, options, remarks)
    except NoTimeColumn:
        if is_edge_list(table, options, times_wanted):
            _refuse_labels(options)
            return assemble_edge_list(name, table, options, remarks)
        raise
    return assemble(name, table, layout, options, remarks)


def _refuse_labels(options: ReadOptions) -> None:
    if options.label is not None:
        raise InputError("--label is for timed events, and this table has no time column. Leave it out.")


def refuse_options(options: ReadOptions, but: str = "") -> None:
    """For a graph that comes whole, and not as a table."""
    if given := [name for name in options.given() if name != but]:
        raise InputError(f"{flag(given[0])} applies only to lists of edges or events. Leave it out.")
