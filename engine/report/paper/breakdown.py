"""Time by stage, for each run."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from engine.instrument.colours import span_colour
from engine.profile.profile import Profile
from engine.report.figures.stage_bars import stage_table
from engine.report.paper.sheet import INK, Sheet
from engine.strategies.strategy import STAGES

_STEP: dict[str, Any] = {"marker": "D", "ms": 3, "mfc": "white", "mec": INK, "mew": 0.7, "ls": ""}


def draw_stages(sheet: Sheet, profile: Profile) -> None:
    runs, table = profile.runs, stage_table(profile.runs)
    whose = ", mean worker" * any(run.config.workers > 1 for run in runs)
    axes = sheet.rows([run.label for run in runs], f"Time a step (ms{whose})")
    for row, _, stage, aside, start, ms in table.itertuples():
        axes.barh(row, ms, 0.3 if aside else 0.72, start, color=span_colour(stage))
    axes.add_line(Line2D([run.ms_per_step for run in runs], range(len(runs)), **_STEP))
    axes.use_sticky_edges = False
    axes.set_xlim(left=0)

    present = list(table["stage"])
    order = [stage for stage in dict.fromkeys([*STAGES, *present]) if stage in present]
    legend: dict[str, Artist] = {stage: Patch(color=span_colour(stage), lw=0) for stage in order}
    sheet.legend({**legend, "untraced": Line2D([], [], **_STEP)})
    sheet.note("Thin bars run on side lanes, beside the thick ones. The diamond is the untraced step.")
