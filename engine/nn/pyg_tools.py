"""Refuses PyG's tools that search a model for `MessagePassing` layers, and would pass over ours in silence.

They call no hook of a layer's, other than the walk over its modules. So that walk asks who its caller is.
"""

from types import FrameType

from torch import nn

from engine.errors import InputError

_HARMLESS = ("clear_masks",)  # an explainer of features alone calls it too, and is right


def refuse_pyg_tools(layer: nn.Module, caller: FrameType | None) -> None:
    while caller is not None and caller.f_code.co_name in ("modules", "named_modules"):
        caller = caller.f_back
    if caller is None or not (module := caller.f_globals.get("__name__", "")).startswith("torch_geometric."):
        return
    name, tool = type(layer).__name__, caller.f_code.co_name
    cause = f"works on MessagePassing layers, and engine.nn's {name} is not one"
    if module == "torch_geometric.nn.fx":
        raise InputError(f"PyG's to_hetero {cause}. Put a layer for each edge type in PyG's HeteroConv.")
    if "MessagePassing" in caller.f_code.co_names and tool not in _HARMLESS:
        user = "An explainer of edges" if module.startswith("torch_geometric.explain.") else f"PyG's {tool}"
        raise InputError(
            f"{user} {cause}. Build the same model with PyG's layer, and load this one's state_dict into it."
        )
