"""`dgnn predict`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from engine.analysis.simulate.changes import Changes
from engine.cli.options import JsonFlag, with_options
from engine.cli.output import print_json, results
from engine.cli.scale import report_scaling
from engine.errors import InputError
from engine.graphs.options import ReadOptions


@with_options("reading", ReadOptions, "Reading")
@with_options("changes", Changes, "Changes")
def command(
    profile: Annotated[
        Path,
        typer.Argument(metavar="PROFILE", help="A .dgnn file from `dgnn compare`, `record` or `import`."),
    ],
    changes: dict[str, Any],
    reading: dict[str, Any],
    strategy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A built-in one, auto, or FILE.toml.", rich_help_panel="Changes"),
    ] = None,
    speed: Annotated[
        str,
        typer.Option(
            metavar="STAGE=X,…",
            help="How many times as fast stages become, such as backward=2.",
            rich_help_panel="Changes",
            show_default=False,
        ),
    ] = "",
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="The run to change, by its label or its number."),
    ] = None,
    graph: Annotated[
        str | None,
        typer.Option("--graph", metavar="GRAPH", help="The graph that was measured, for other workers."),
    ] = None,
    scaling: Annotated[
        bool, typer.Option("--scaling", help="Predict 1 to 64 workers, and say where more stop paying.")
    ] = False,
    change: Annotated[
        list[str] | None,
        typer.Option(
            "--change",
            metavar="CHANGE",
            help="cuda-graph, no-sync, overlap-copies, or scale:NAME=FACTOR, which multiplies the time of a "
            "range, operator or kernel. It may be repeated.",
            rich_help_panel="For a trace",
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="PROFILE",
            help="The trace of the program after the change, to see how good the prediction was.",
            rich_help_panel="For a trace",
        ),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Predict a run that was not measured, or your own program's step after a change."""
    from engine.analysis.questions import open_explainable, predict
    from engine.analysis.simulate.scaling import predict_scaling
    from engine.analysis.trace.predict import TracePrediction
    from engine.cli.trace_output import report_prediction
    from engine.graphs.load import read_source
    from engine.profile.profile import Profile

    if reading and graph is None:
        raise InputError("Reading options need a graph to read. Give --graph.")
    loaded = None if graph is None else read_source(graph, reading, times_wanted=True)
    asked = {"strategy": strategy, "run": run, "speed": _speeds(speed) or None, "graph": loaded, **changes}
    if scaling:
        if change or against or not isinstance(opened := open_explainable(profile), Profile):
            raise InputError("--scaling is for a profile of `dgnn compare`, and takes no option for a trace.")
        report_scaling(predict_scaling(opened, **asked), json)
        return
    found = predict(profile, change=change, **asked)
    if isinstance(found, TracePrediction):
        report_prediction(found, against, json)
        return
    if against is not None:
        raise InputError("--against is for a trace. Leave it out.")
    base, definition = found.based_on, found.definition
    if json:
        what = {"strategy": definition.name, "depth": definition.depth, "workers": found.config.workers}
        figures = {key: getattr(found, key) for key in ("label", "ms_per_step", "speedup", "assumptions")}
        print_json({"predicted": True, **what, "exact": found.exact, **figures, "based_on": base.label})
        return
    results.print(f"Predicted for {found.label}: {found.ms_per_step:.3g} ms a step", soft_wrap=True)
    results.print(
        f"That is {found.speedup:.2f}× the speed of {base.label}, measured at {base.ms_per_step:.3g} "
        "ms, which gave the stages' times.",
        soft_wrap=True,
    )
    for assumption in found.assumptions:
        results.print(f"Assumed: {assumption}", soft_wrap=True)


def _speeds(text: str) -> dict[str, float]:
    pairs = [item.partition("=") for item in text.split(",") if item.strip()]
    try:
        return {stage.strip(): float(factor) for stage, _, factor in pairs}
    except ValueError:
        raise InputError(f"--speed takes pairs such as backward=2,fetch=0.5, not {text!r}.") from None
