"""`dgnn explain`"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engine.cli.options import JsonFlag
from engine.cli.output import make_table, print_json, results, warn
from engine.errors import InputError
from engine.util.words import fine_percent

if TYPE_CHECKING:
    from engine.analysis.timeline.difference import Difference
    from engine.analysis.timeline.explain import Explanation

_SMALL_SHARE = 0.01
_KEY = (
    "The critical path is the chain of work that sets a step's length; speeding up anything else gains "
    "nothing. A lane is a thread, with its own CUDA stream on a GPU, and compute is the one that runs the "
    'model. "full pipeline" is a lane that is as many steps ahead as the depth (d) allows.'
)


def command(
    profile: Annotated[
        Path,
        typer.Argument(metavar="PROFILE", help="A .dgnn file from `dgnn compare`, `record` or `import`."),
    ],
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Only this run, by its label or its number.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="Also show where time is gained or lost against this run; for a trace, another's file.",
        ),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Say where a run's or a program's time went, what it waited for, and what to try."""
    from engine.analysis.find_run import find_run
    from engine.analysis.questions import open_explainable
    from engine.analysis.timeline.difference import step_difference
    from engine.analysis.timeline.explain import explain_run
    from engine.profile.trace_profile import TraceProfile

    opened = open_explainable(profile)
    if isinstance(opened, TraceProfile):
        from engine.cli.trace_output import report_explanation

        if run is not None:
            raise InputError("This profile is a trace, which has no runs. Leave out --run.")
        report_explanation(opened, against, json)
        return
    chosen = opened.runs if run is None else [find_run(opened.runs, run)]
    reference = None if against is None else find_run(opened.runs, against)
    warn(opened.warnings)
    entries = []
    for each in chosen:
        explanation = explain_run(each, opened)
        difference = step_difference(reference, each) if reference and reference is not each else None
        entries.append(
            dataclasses.asdict(explanation) | ({"difference": difference.parts} if difference else {})
        )
        if not json:
            results.print(f"{opened.runs.index(each) + 1}. {each.label}", style="bold")
            _print(explanation, difference, each.config.on_snapshots)
    if json:
        print_json({"runs": entries})
    elif any(len(each.spans) for each in chosen):
        results.print(_KEY)


def _print(explanation: "Explanation", difference: "Difference | None", on_snapshots: bool) -> None:
    from engine.analysis.timeline.phrases import cause_name, cause_words

    results.print(explanation.verdict)
    if wall := explanation.wall_ms:
        path = make_table("Critical path", "ms a step", "Share")
        for cause, ms in [*explanation.critical_path.items(), ("whole step, as recorded", wall)]:
            path.add_row(
                cause_words(cause, on_snapshots), f"{ms / explanation.steps:.3f}", f"{ms / wall:.1%}"
            )
        lanes = make_table("Lane", "Busy")
        lanes.add_column("Idle, and why", overflow="fold")
        for lane, idle in explanation.idle.items():
            named = {cause_name(cause): ms for cause, ms in idle.items()}
            lanes.add_row(lane, f"{explanation.busy[lane] / wall:.1%}", _idle_words(named, wall))
        results.print(path, lanes, sep="")
    if difference:
        results.print(difference.summary)
        table = make_table("ms a step", "Other run", "This run", "Change")
        sides = (difference.a, difference.b, difference.parts)
        rows = {cause_name(cause): [side[cause] for side in sides] for cause in difference.a}
        for cause, (a, b, change) in (rows | {"whole step": [sum(side.values()) for side in sides]}).items():
            table.add_row(cause, f"{a:z.3f}", f"{b:z.3f}", f"{change:+z.3f}")
        results.print(table)


def _idle_words(idle: dict[str, float], wall: float) -> str:
    shares = {cause: ms / wall for cause, ms in idle.items() if ms >= _SMALL_SHARE * wall}
    if len(shares) < len(idle):
        shares["other causes" if shares else "in all"] = sum(idle.values()) / wall - sum(shares.values())
    return ", ".join(f"{fine_percent(share)} {cause}" for cause, share in shares.items())
