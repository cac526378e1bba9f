"""Picks graphs: samples, public ones, one generated at a chosen size, or the user's own."""

from workbench.graph_picker.form import GraphsForm
from workbench.graph_picker.picker import pick_graphs, pick_kernel_graph
from workbench.graph_picker.sources import GENERATED

__all__ = ["GENERATED", "GraphsForm", "pick_graphs", "pick_kernel_graph"]
