"""Writes the report: where the profile came from, what its kind has to show, and how to repeat it."""

from pathlib import Path

from engine.analysis.machines import hardware, machine_facts
from engine.analysis.trace.explain import explain_trace
from engine.analysis.workloads import graph_sizes, listed, step_facts
from engine.profile.evaluation_profile import EvaluationProfile
from engine.profile.kernel_profile import KernelProfile
from engine.profile.profile import AnyProfile, Profile
from engine.profile.redact import redact
from engine.report.offline.comparison import add_comparison
from engine.report.offline.document import Document
from engine.report.offline.evaluation import add_evaluation
from engine.report.offline.kernels import add_kernels
from engine.report.offline.trace import add_trace
from engine.report.trace_words import list_facts


def write_html(profile: AnyProfile, path: Path) -> None:
    if isinstance(profile, Profile):
        sizes = graph_sizes(profile.runs)
        facts = [*map(", ".join, sizes.items()), *step_facts(profile.runs)]
        on_gpu = any(run.config.device != "cpu" for run in profile.runs)
        document = _start(profile, f"Training strategies on {listed(sizes)}", on_gpu, facts)
        add_comparison(document, profile)
    elif isinstance(profile, EvaluationProfile):
        document = _start(profile, f"Speed and accuracy on {profile.graph.name}", profile.on_gpu, [])
        add_evaluation(document, profile)
    elif isinstance(profile, KernelProfile):
        graph, config = profile.graph, profile.config
        facts = [
            f"{graph.nodes:,} nodes, {graph.edges:,} edges",
            f"{config.model}, heads {config.heads}, width {config.width}, {config.dtype}",
        ]
        document = _start(profile, f"Attention kernels on {graph.name}", config.device != "cpu", facts)
        add_kernels(document, profile)
    else:
        found = explain_trace(profile)
        on_gpu = bool(profile.spans["device"].notna().any())
        document = _start(profile, f"Trace of {profile.name}", on_gpu, list_facts(profile, found))
        add_trace(document, profile, found)
    document.heading("How it was made")
    document.code(profile.command)
    document.note("Machine: " + " · ".join(machine_facts(profile.machine)))
    path.write_text(document.html(), encoding="utf-8", errors="replace")


def _start(profile: AnyProfile, title: str, on_gpu: bool, facts: list[str]) -> Document:
    document = Document(title)
    where = f"Measured on {hardware(profile.machine, on_gpu)}, {profile.created[:10]}"
    document.note(" · ".join([where, *facts]))
    document.warnings(map(redact, profile.warnings))  # a stored profile may still hold values
    return document
