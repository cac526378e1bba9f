"""One node's forecast against what really happened."""

import pandas as pd

from engine.report.figures import draw
from engine.report.figures.style import GREY, SERIES_COLOURS


def forecast_figure(table: pd.DataFrame) -> draw.Chart:
    """`table` is what `dgnn forecast --last` wrote, of one node and channel, and one period ahead."""
    traces = [
        draw.points(
            table["period"],
            table[column],
            "lines",
            name=name,
            line={"color": colour, "width": 1.6},
            hovertemplate=f"{name}, period %{{x:,}}: %{{y:.4~g}}<extra></extra>",
        )
        for column, name, colour in (("truth", "Truth", GREY), ("value", "Forecast", SERIES_COLOURS[0]))
    ]
    titles = {"xaxis_title_text": "Period, counted from 0", "yaxis_title_text": "Value, in the table's unit"}
    return draw.chart(table, traces, 290, "Closer is better", showlegend=True).update_layout(**titles)
