"""`dgnn scale`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from engine.analysis.simulate.changes import Changes
from engine.cli.options import GraphArgument, JsonFlag, with_options
from engine.cli.output import keeping_finished, print_json, progress_bar, results, saving, warn
from engine.config import EVALUATION_OPTIONS, MeasureConfig, RunConfig
from engine.distributed.rank import is_main_rank
from engine.graphs.input_files import input_files
from engine.graphs.options import ReadOptions

if TYPE_CHECKING:
    from engine.analysis.simulate.scaling import Scaling
    from engine.profile.profile import Profile

_NOT_OFFERED = (*EVALUATION_OPTIONS, "epochs", "workers", "backend")


@with_options("reading", ReadOptions, "Reading")
@with_options("options", RunConfig, "Run", omit=_NOT_OFFERED)
@with_options("method", MeasureConfig, "Measuring", omit=("accuracy_steps", "counters"))
@with_options("link", Changes, "The predicted link", omit=("depth", "workers"))
def command(
    graph: GraphArgument,
    link: dict[str, Any],
    method: dict[str, Any],
    options: dict[str, Any],
    reading: dict[str, Any],
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The most to measure; by default, one for each GPU, or else each core."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="P.dgnn", help="Where to save the profile.")] = None,
    json: JsonFlag = False,
) -> None:
    """Measure 1, 2, 4, … workers, beside what the run with one predicts for up to 64."""
    Changes.of(link), RunConfig.of({**options, "workers": workers})  # a mistake is reported before the wait
    if out and is_main_rank():
        from engine.profile.database import profile_path

        out = profile_path(out, input_files([graph], reading))
    with keeping_finished(_save, out), progress_bar() as progress:
        from engine.analysis.simulate.scaling import predict_scaling
        from engine.graphs.load import read_source
        from engine.measure.scaling import measure_scaling

        profile = measure_scaling(graph, workers, progress, **options, **method, **reading)
    if is_main_rank():
        with saving(profile.save, out):
            warn(profile.warnings)
            report_scaling(predict_scaling(profile, graph=read_source(graph, reading, True), **link), json)


def _save(profile: "Profile", out: Path | None) -> None:
    with saving(profile.save, out):
        warn(profile.warnings)


def report_scaling(scaling: "Scaling", json: bool) -> None:
    from engine.analysis.simulate.scaling import judge_scaling, last_paying

    predicted = {count: each.ms_per_step for count, each in scaling.predicted.items()}
    measured = {count: run.ms_per_step for count, run in scaling.measured.items()}
    verdict, base = judge_scaling(scaling.predicted), scaling.predicted[1].based_on
    if json:
        rows = [
            {"workers": count, "predicted_ms_per_step": ms, "measured_ms_per_step": measured.get(count)}
            for count, ms in predicted.items()
        ]
        words = {"verdict": verdict, "assumptions": scaling.assumptions, "based_on": base.label}
        print_json({"predicted": True, "rows": rows, "pays_up_to": last_paying(predicted), **words})
        return
    titles = (
        "Workers",
        "Simulated,\nms a step",
        "Simulated\nspeedup",
        "Measured,\nms a step",
        "Measured\nspeedup",
    )
    table = Table(*(Column(title, justify="right") for title in titles), box=box.SIMPLE_HEAD)
    for count, ms in predicted.items():
        real = ["", ""]
        if count in measured:
            real = [
                f"{measured[count]:.3f}",
                f"{measured[1] / measured[count]:.2f}×" if 1 in measured else "",
            ]
        table.add_row(str(count), f"{ms:.3f}", f"{predicted[1] / ms:.2f}×", *real)
    results.print(table)
    results.print(verdict, soft_wrap=True)
    for assumption in (
        f"The stages take as long as in {base.label}, scaled to each worker's rows.",
        *scaling.assumptions,
    ):
        results.print(f"Assumed: {assumption}", soft_wrap=True)
