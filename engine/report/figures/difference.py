"""From one run's step time to another's, cause by cause."""

from itertools import accumulate

import pandas as pd

from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.phrases import cause_name
from engine.profile.run import Run
from engine.report.figures import draw
from engine.report.figures.causes import cause_marker
from engine.report.figures.style import FAINT, GREY, text
from engine.util.words import milliseconds


def difference_figure(a: Run, b: Run) -> draw.Chart:
    """A waterfall: a's step, then what each part of the critical path adds or saves, then b's step."""
    difference = step_difference(a, b)
    parts = difference.parts
    levels = list(accumulate(parts.values(), initial=a.ms_per_step))
    rows = [
        (a.label, 0, a.ms_per_step),
        *zip(map(cause_name, parts), levels, parts.values(), strict=False),
        (b.label, 0, b.ms_per_step),
    ]
    table = pd.DataFrame(rows, columns=["part", "start_ms", "ms"])
    first, last = milliseconds(a.ms_per_step), milliseconds(b.ms_per_step)
    changes = [
        f"from {milliseconds(difference.a[part])} to {milliseconds(difference.b[part])}" for part in parts
    ]
    whole = {"color": FAINT, "line": {"color": GREY, "width": 1}}
    markers, details = [whole, *map(cause_marker, parts), whole], [first, *changes, last]
    bars = [
        draw.row_bars(
            table["ms"][row : row + 1],
            None,
            base=[start],
            name=text(name),
            hovertext=[f"<b>{text(name)}</b><br>{details[row]} a step"],
        ).update(marker=markers[row])
        for row, name, start, _ in table.itertuples()
    ]
    notes = [f"{'−' if ms < 0 else '+'}{milliseconds(abs(ms))}" for ms in parts.values()]
    return draw.row_chart(
        table,
        bars,
        table["part"],
        0,
        "Shorter is better: a part with a minus sign saves time, and one with a plus costs it",
        barmode="overlay",
        showlegend=False,
        shapes=[draw.rule(x0=x, x1=x, y0=row - 0.35, y1=row + 1.35) for row, x in enumerate(levels)],
        xaxis={"title_text": "Time a step (ms)", "rangemode": "tozero"},
        **draw.row_notes([first, *notes, last]),
    )
