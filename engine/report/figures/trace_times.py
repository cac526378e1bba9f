"""A trace's totals: by name, by GPU, and before and after a change."""

from collections.abc import Callable, Sequence

import pandas as pd

from engine.analysis.trace.gpu_times import GpuTimes
from engine.report.figures import draw
from engine.report.figures.causes import stack_causes
from engine.report.figures.style import BLUE, FAINT, GREY
from engine.util.words import milliseconds

BARS = 10

_HOVER = "%{x:,.4~r} ms<extra></extra>"
_GPU_MARKERS = {
    "compute alone": {"color": "#EA8410"},
    "overlap": {"color": "#0A9184"},
    "communication alone": {"color": "#9BE08A"},
    "copies and memsets alone": {"color": "#1565C0"},
    "idle": {"color": FAINT, "pattern": {"shape": "/", "fgcolor": GREY, "bgcolor": FAINT, "size": 6}},
}


def time_figure(
    rows: pd.DataFrame, column: str, title: str, colour: Callable[[str], str] = lambda _: BLUE
) -> draw.Chart:
    """The longest of `rows`, whose first column names them."""
    table = rows[[rows.columns[0], column]].dropna().nlargest(BARS, column).reset_index(drop=True)
    names = table.iloc[:, 0]
    bars = draw.row_bars(table[column], list(map(colour, names)), 0.8, name=title, hovertemplate=_HOVER)
    return draw.row_chart(table, [bars], names, 0, draw.SHORTER, xaxis_title_text=title)


def gpu_figure(gpus: Sequence[GpuTimes]) -> draw.Chart:
    times = []
    for gpu in gpus:
        kernels = (gpu.compute_ms - gpu.overlap_ms, gpu.overlap_ms, gpu.communication_ms - gpu.overlap_ms)
        parts = (*kernels, gpu.span_ms - gpu.idle_ms - sum(kernels), gpu.idle_ms)
        times.append({name: ms for name, ms in zip(_GPU_MARKERS, parts, strict=True) if ms > 1e-5})
    return stack_causes(
        "gpu",
        [f"GPU {gpu.device}" for gpu in gpus],
        times,
        list(_GPU_MARKERS),
        "Less idle time is better, and so is communication that overlaps compute",
        lambda name: {"name": name, "meta": name, "marker": _GPU_MARKERS[name]},
        in_steps=False,
    ).update_xaxes(title_text="From its first work in the trace to its last (ms)")


def change_figure(rows: pd.DataFrame, title: str) -> draw.Chart:
    """The first of `rows`, which are one of a `TraceDifference`'s tables."""
    table = rows.head(BARS)
    bars = [
        draw.row_bars(table[f"{name}_ms"], colour, 0.36, name=name, offset=offset, hovertemplate=_HOVER)
        for name, colour, offset in (("before", GREY, -0.38), ("after", BLUE, 0.02))
    ]
    notes = [f"{'−' if ms < 0 else '+'}{milliseconds(abs(ms))}" for ms in table["change_ms"]]
    layout = {"barmode": "overlay", "showlegend": True, "xaxis_title_text": title, **draw.row_notes(notes)}
    return draw.row_chart(table, bars, table.iloc[:, 0], 30, draw.SHORTER, **layout)
