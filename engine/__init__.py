"""Train dynamic graph neural networks, and measure why one strategy beats another."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from engine.openmp import survive_forks

if TYPE_CHECKING:
    from engine.analysis.explain import explain
    from engine.analysis.predict import predict
    from engine.errors import DgnnError, InputError, SetupError
    from engine.graphs.generate import generate_graph
    from engine.graphs.load import load_graph
    from engine.kernels.graph_attention.fixed import prepare_graph
    from engine.kernels.graph_attention.operator import graph_attention
    from engine.measure.compare import compare
    from engine.measure.doctor import doctor
    from engine.measure.kernels import compare_kernels
    from engine.measure.record import record
    from engine.models.memory_model import MemoryModel
    from engine.report.capture import capture
    from engine.report.export import export
    from engine.report.import_trace import import_trace
    from engine.strategies.strategy import Strategy
    from engine.trace.profile import load_profile
    from engine.training.train import train
    from engine.training.trained_model import load_model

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
    "capture": "report.capture",
    "compare": "measure.compare",
    "compare_kernels": "measure.kernels",
    "doctor": "measure.doctor",
    "explain": "analysis.explain",
    "export": "report.export",
    "generate_graph": "graphs.generate",
    "graph_attention": "kernels.graph_attention.operator",
    "import_trace": "report.import_trace",
    "load_graph": "graphs.load",
    "load_model": "training.trained_model",
    "load_profile": "trace.profile",
    "predict": "analysis.predict",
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
