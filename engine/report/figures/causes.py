"""Where a traced pass's time went, by cause: on the critical path, and on each lane."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from engine.analysis.timeline import timeline
from engine.analysis.timeline.difference import step_parts
from engine.analysis.timeline.idle import WAITING_FOR, lane_times
from engine.analysis.timeline.of_run import run_timeline
from engine.analysis.timeline.phrases import cause_name
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.style import FAINT, GREY, stage_key, text
from engine.util.words import milliseconds

# Colours belong to stages, so the other causes differ by pattern.
_PATTERNS = {
    timeline.FULL_PIPELINE: "",
    timeline.PREVIOUS_GRAPH: ".",
    timeline.SLOWER_WORKER: "x",
    timeline.START_AND_DRAIN: "-",
}
_BUSY = "busy"
_SOLID = {_BUSY: "#5B6675", timeline.LAUNCHING: "#C2A98A"}  # the overhead is too thin to show a pattern
_PATH = "Shorter is better, and the widest part is the one most worth speeding up"
_LANES = "On the compute lane, less waiting is better; the other lanes may wait at no cost"
_HOVER = "<b>%{meta}</b>: %{x:.3~r} ms a step, %{customdata[1]:.1%}<br>%{customdata[0]}<extra></extra>"


def cause_marker(cause: str) -> dict[str, Any]:
    """A stage at work is solid, and a wait for it is striped in its colour."""
    stage = cause.removeprefix(WAITING_FOR)
    colour = STAGE_COLOURS.get(stage, GREY)
    if (shape := "/" if stage != cause else _PATTERNS.get(cause)) is not None:
        pattern = {"shape": shape, "fgcolor": colour, "bgcolor": FAINT, "size": 7, "solidity": 0.3}
        return {"color": FAINT, "pattern": pattern, "line": {"color": GREY, "width": 0.5}}
    return {"color": _SOLID.get(cause, colour), "line_width": 0}


def path_figure(runs: Sequence[Run]) -> draw.Chart:
    """Each run's critical path, which is as long as its traced step, beside its timed step."""
    made = _stack(
        "run",
        [run.label for run in runs],
        list(map(step_parts, runs)),
        list(STAGE_COLOURS),
        _PATH,
        all(run.config.on_snapshots for run in runs),
    )
    timed = [run.ms_per_step for run in runs]
    notes = [
        f"{milliseconds(sum(step_parts(run).values()))} drawn, {milliseconds(run.ms_per_step)} timed"
        for run in runs
    ]
    marker = {"symbol": "diamond", "size": 10, "color": "white", "line": {"color": "black", "width": 1}}
    hovers = [f"timed average: {milliseconds(ms)}" for ms in timed]
    made.add_trace(
        draw.points(timed, range(len(runs)), name="timed average", marker=marker, hovertext=hovers)
    )
    title = "Time a step (ms). Bars are one extra pass, so noisier than the speedups' timed averages."
    return made.update_layout(xaxis_title_text=title, **draw.row_notes(notes))


def lane_figure(run: Run) -> draw.Chart:
    """The run must have spans."""
    lanes = lane_times(run_timeline(run))
    times = [
        {cause: ms / run.steps for cause, ms in ({_BUSY: lane.busy} | lane.idle).items()} for lane in lanes
    ]
    first = [_BUSY, *(WAITING_FOR + stage for stage in STAGE_COLOURS)]
    made = _stack("lane", [lane.name for lane in lanes], times, first, _LANES, run.config.on_snapshots)
    return made.update_xaxes(title_text="Busy and idle time (ms a traced step)")


def _stack(
    noun: str,
    names: list[str],
    times: Sequence[Mapping[str, float]],
    first: list[str],
    reading: str,
    on_snapshots: bool,
) -> draw.Chart:
    def style(cause: str) -> dict[str, Any]:
        name = text(cause_name(cause))
        key = stage_key(cause, on_snapshots) if cause in STAGE_COLOURS else name
        return {"name": key, "meta": name, "marker": cause_marker(cause)}

    return stack_causes(noun, names, times, [*first, *_PATTERNS], reading, style)


def stack_causes(
    noun: str,
    names: list[str],
    times: Sequence[Mapping[str, float]],
    first: list[str],
    reading: str,
    style: Callable[[str], dict[str, Any]],
    in_steps: bool = True,
) -> draw.Chart:
    """A bar for each name, of its `times` by cause. `style` gives a cause's `name`, `meta` and `marker`."""
    rows = [
        (row, names[row], cause, ms, ms / (sum(parts.values()) or 1))
        for row, parts in enumerate(times)
        for cause, ms in parts.items()
    ]
    unit = "ms_per_step" if in_steps else "ms"
    table = pd.DataFrame(rows, columns=["row", noun, "cause", unit, "share"]).set_index("row")
    bars = [
        draw.row_bars(
            own[unit],
            None,
            customdata=list(zip(map(text, own[noun]), own["share"], strict=True)),
            hovertemplate=_HOVER if in_steps else _HOVER.replace(" a step", ""),
        ).update(style(cause))
        for cause in dict.fromkeys([*first, *table["cause"]])
        if len(own := table[table["cause"] == cause])
    ]
    return draw.row_chart(table, bars, names, 50, reading, barmode="stack", showlegend=True)
