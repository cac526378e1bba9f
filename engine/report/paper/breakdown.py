"""Time by stage, for each run."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from engine.analysis.timeline.stage_times import side_stages, stage_ms
from engine.instrument.colours import span_colour
from engine.profile.profile import Profile
from engine.report.paper.sheet import INK, Sheet
from engine.strategies.strategy import STAGES

_STEP: dict[str, Any] = {"marker": "D", "ms": 3, "mfc": "white", "mec": INK, "mew": 0.7, "ls": ""}


def draw_stages(sheet: Sheet, profile: Profile) -> None:
    runs = profile.runs
    times = [stage_ms(run) for run in runs]
    whose = ", mean worker" * any(run.config.workers > 1 for run in runs)
    axes = sheet.rows([run.label for run in runs], f"Time a step (ms{whose})")
    for row, (run, each) in enumerate(zip(runs, times, strict=True)):
        aside, start = side_stages(run), 0.0
        for stage in sorted(each, key=aside.__contains__):
            axes.barh(row, each[stage], 0.3 if stage in aside else 0.72, start, color=span_colour(stage))
            start += each[stage]
    axes.add_line(Line2D([run.ms_per_step for run in runs], range(len(runs)), **_STEP))
    axes.use_sticky_edges = False
    axes.set_xlim(left=0)

    present = dict.fromkeys(stage for each in times for stage in each)
    order = [stage for stage in dict.fromkeys([*STAGES, *present]) if stage in present]
    legend: dict[str, Artist] = {stage: Patch(color=span_colour(stage), lw=0) for stage in order}
    sheet.legend({**legend, "untraced": Line2D([], [], **_STEP)})
    sheet.note("Thin bars run on side lanes, beside the thick ones. The diamond is the untraced step.")
