"""Layers built on the kernels. The attention layers stand in for PyTorch Geometric's of the same names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.nn.agnn_conv import AGNNConv
    from engine.nn.gat_conv import GATConv
    from engine.nn.gatv2_conv import GATv2Conv
    from engine.nn.transformer_conv import TransformerConv

__all__ = ["AGNNConv", "GATConv", "GATv2Conv", "TransformerConv"]

# Names load on first use, so that the event models do not import kernels that they never run.
_MODULES = {
    "AGNNConv": "agnn_conv",
    "GATConv": "gat_conv",
    "GATv2Conv": "gatv2_conv",
    "TransformerConv": "transformer_conv",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'engine.nn' has no attribute {name!r}")
    return getattr(import_module(f"engine.nn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
