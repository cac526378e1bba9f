"""The verdict, the marks on the timeline and the Explain tab."""

import re

import numpy as np
import pytest

from engine.analysis.timeline.critical_path import critical_path
from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.of_run import run_timeline
from engine.report.figures.causes import lane_figure, path_figure
from engine.report.figures.difference import difference_figure
from engine.report.figures.timeline import timeline_figure
from engine.report.figures.timeline_marks import span_of
from engine.report.window import cut_window
from tests.profiles import made_up_profile, made_up_worker_profile
from tests.workbench.helpers import charts, open_page, rerun, words


def series(app):
    return {trace.get("meta") for trace in charts(app)[0]["data"]}


def test_spans_and_gaps_fill_every_lane_and_the_path_is_marked():
    (run,) = made_up_profile(runs=[("lookahead", 1)], steps=3, gpu=None).runs
    wall = run.traced_seconds * 1e3
    figure = timeline_figure([run], cut_window([run], 0, wall), gaps=True, path=True)
    idle, *stages, line = figure.data
    rows, lengths = (np.concatenate([bars[axis] for bars in (idle, *stages)]) for axis in "yx")
    assert [lengths[rows == row].sum() for row in figure.layout.yaxis.tickvals] == pytest.approx([wall] * 5)
    causes = {data[0] for data in idle.customdata}
    assert {"waiting for update of batch 41", "a full pipeline, until backward of batch 40 ended"} <= causes
    path = critical_path(run_timeline(run))
    turns = np.diff(run_timeline(run).lane[path.spans], prepend=-1) != 0
    assert line.x[:-1:2] == pytest.approx(path.start[turns] / 1e6) and line.x[-2] == path.end[-1] / 1e6
    _, position = span_of(stages[2].ids[1])
    assert run.spans.iloc[position][["stage", "batch"]].tolist() == ["read", 41]


def test_a_wait_for_a_slower_worker_is_drawn_within_its_span():
    runs = made_up_worker_profile(strategy=["serial"], workers=[2]).runs
    held = timeline_figure(runs, cut_window(runs, 0, 10), gaps=True).data[-1]
    assert "a slower worker, until read of batch 40 on worker 1 began" in [
        data[0] for data in held.customdata
    ]


def test_the_figures_add_up_and_keep_names_as_text():
    a, _, _, b = made_up_profile(labels=[f"<a href='x'>{number}</a> %{{z}} $y$" for number in range(4)]).runs
    figures = difference_figure(a, b), path_figure([b]), lane_figure(b)
    first, *parts, last = figures[0].data
    assert [bar.x[0] for bar in parts] == list(step_difference(a, b).parts.values())
    assert parts[0].base[0] == first.x[0] == a.ms_per_step
    assert parts[-1].base[0] + parts[-1].x[0] == pytest.approx(last.x[0])
    for figure in figures[1:]:
        first_row = sum(bars.x[0] for bars in figure.data if bars.type == "bar" and bars.y[0] == 0)
        assert first_row == pytest.approx(b.traced_seconds * 1e3 / b.steps)
    for figure in (*figures[:2], timeline_figure([b], cut_window([b], 0, 9), gaps=True)):
        assert not any(markup in str(figure.to_dict()) for markup in ("<a ", "%{z}", "$y$"))


def test_the_page_leads_with_the_verdict_and_a_url_reopens_the_explain_tab(recorded):
    app = recorded(made_up_profile(labels=["serial", "dedup", "shallow", "deep"]))
    assert re.search(r"What limits (shallow|deep)\. The largest part of a step is backward", words(app))
    assert {"idle", "critical path"} <= series(app)
    app.toggle("critical-path").set_value(False)
    assert "critical path" not in series(rerun(app))

    rerun(app, "Explain").selectbox("explained").select("dedup")
    reopened = open_page(**rerun(app, "Explain").query_params)
    assert "A step of dedup takes 3.46 ms less than one of serial" in words(reopened)
    assert len(reopened.get("plotly_chart")) == 3
    assert "largest part of a step" in words(open_page(tab="Explain", explain_failure="gone", against="gone"))
