"""Train dynamic graph neural networks, and measure why one strategy beats another."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.util.openmp import survive_forks

if TYPE_CHECKING:
    from engine.analysis.simulate.predict import predict
    from engine.analysis.timeline.explain import explain
    from engine.errors import DgnnError, InputError, SetupError
    from engine.graphs.datasets.generate import generate_graph
    from engine.graphs.load import load_graph
    from engine.interop.capture import capture
    from engine.interop.import_trace import import_trace
    from engine.kernels.graph_attention.fixed import prepare_graph
    from engine.kernels.graph_attention.operator import graph_attention
    from engine.measure.compare import compare
    from engine.measure.doctor import doctor
    from engine.measure.kernels import compare_kernels
    from engine.measure.record import record
    from engine.models.memory_model import MemoryModel
    from engine.profile.profile import load_profile
    from engine.report.export import export
    from engine.strategies.strategy import Strategy
    from engine.training.checkpoint.trained_model import load_model
    from engine.training.train import train

__all__ = [
    "DgnnError",
    "InputError",
    "MemoryModel",
    "SetupError",
    "Strategy",
    "capture",
    "compare",
    "compare_kernels",
    "doctor",
    "explain",
    "export",
    "generate_graph",
    "graph_attention",
    "import_trace",
    "load_graph",
    "load_model",
    "load_profile",
    "predict",
    "prepare_graph",
    "record",
    "train",
]

# Names load on first use, so that the app and `--help` never wait for torch.
_MODULES = {
    "DgnnError": "errors",
    "InputError": "errors",
    "MemoryModel": "models.memory_model",
    "SetupError": "errors",
    "Strategy": "strategies.strategy",
    "capture": "interop.capture",
    "compare": "measure.compare",
    "compare_kernels": "measure.kernels",
    "doctor": "measure.doctor",
    "explain": "analysis.timeline.explain",
    "export": "report.export",
    "generate_graph": "graphs.datasets.generate",
    "graph_attention": "kernels.graph_attention.operator",
    "import_trace": "interop.import_trace",
    "load_graph": "graphs.load",
    "load_model": "training.checkpoint.trained_model",
    "load_profile": "profile.profile",
    "predict": "analysis.simulate.predict",
    "prepare_graph": "kernels.graph_attention.fixed",
    "record": "measure.record",
    "train": "training.train",
}

survive_forks()


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("engine.nn")
    if name not in _MODULES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module(f"engine.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
