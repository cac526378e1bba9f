"""How edges spread over a graph's nodes, and over each schedule's units of parallel work."""

import math

import pandas as pd

from engine.profile.kernel_profile import KernelProfile
from engine.profile.schedule_run import ScheduleRun
from engine.report.figures import draw
from engine.report.figures.schedules import schedule_colour
from engine.report.figures.style import BLUE, GREY, dash, text
from engine.report.schedule_table import EVEN, busiest_load, parallel_unit

_HEIGHT = 320
_MARKED_UNITS = 16


def degree_figure(profile: KernelProfile) -> draw.Chart:
    """Hubs are too few to see among the nodes, so each bin's share of the edges stands beside it."""
    bins = profile.degrees[profile.degrees["nodes"].cumsum() > 0]
    names = [f"{row.low:,}" + f" to {row.high:,}" * (row.high > row.low) for row in bins.itertuples()]
    traces = []
    for column, title, colour in (("nodes", "nodes", GREY), ("edges", "edges into them", BLUE)):
        hover = f"%{{customdata:,}} {column} (%{{y:.1%}}) at degree %{{hovertext}}"
        about = {"name": title, "customdata": bins[column], "hovertext": names}
        traces.append(draw.upright_bars(names, bins[column] / bins[column].sum(), colour, hover, **about))
    lows = [f"{low // 1024}k" if low >= 1024 else str(low) for low in bins["low"]]
    labels = draw.ticks(dict(zip(names, lows, strict=True)))
    return draw.chart(
        bins,
        traces,
        _HEIGHT,
        "A long tail to the right means hubs, which are hard to share out",
        xaxis={"title_text": "Degree: from this many edges into a node", "type": "category", **labels},
        yaxis={"title_text": "Share of the graph", "tickformat": ".0%"},
    )


def load_figure(profile: KernelProfile) -> draw.Chart | None:
    """A flat line is an even spread. `None` if no schedule has units of work."""
    runs = [run for run in profile.schedules if len(run.loads)]
    if not runs:
        return None
    traces = [
        draw.points(
            run.loads["rank"],
            run.loads["edges"],
            "lines" if len(run.loads) > _MARKED_UNITS else "lines+markers",
            name=_legend_entry(run),
            meta=text(run.name),
            line={"color": schedule_colour(run), "dash": dash(position), "width": 2},
            hovertemplate="<b>%{meta}</b>: number %{x:,} sums %{y:,} edges<extra></extra>",
        )
        for position, run in enumerate(runs)
    ]
    table = pd.concat(run.loads.assign(schedule=run.name) for run in runs)
    decades = {"type": "log", "dtick": 1, "tickformat": ",d"}
    # From one edge up, or the axis would stretch a tiny difference into a slope.
    top = math.log10(max(1, table["edges"].max())) + 0.3
    return draw.chart(
        table,
        traces,
        _HEIGHT,
        "Lower on the left, and flatter, is better",
        showlegend=True,
        xaxis={"title_text": f"{parallel_unit(profile).capitalize()}s, busiest first", **decades},
        yaxis={"title_text": "Load (edges to sum)", "range": [-0.1, top], **decades},
    )


def _legend_entry(run: ScheduleRun) -> str:
    even = run.imbalance is not None and run.imbalance < EVEN
    return f"{text(run.name)}: " + ("even loads" if even else f"the busiest sums {busiest_load(run):,} edges")
