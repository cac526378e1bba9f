"""What is said and exported of a made-up evaluation."""

import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import engine
from engine.analysis.contents import read_contents
from engine.analysis.evaluation import findings, verdict
from engine.config import RunConfig
from engine.errors import InputError
from engine.measure.labels import run_labels
from engine.report.evaluation_table import caption, table_cells, to_latex
from engine.report.figures.accuracy import final_figure, validation_figure
from engine.report.paper.accuracy import draw_test, draw_validation
from engine.report.paper.sheet import Sheet
from tests.evaluation_profiles import ROWS, made_up_evaluation
from tests.profiles import HOSTILE, made_up_profile


def test_the_table_has_means_deviations_and_the_baseline():
    assert table_cells(made_up_evaluation()).T.to_dict("list") == {
        "tgn": ["0.8100 ± 0.0100", "4.00 ± 0.00"],
        "tgn, pair history": ["0.9100 ± 0.0100", "6.00 ± 0.00"],
        "jodie": ["0.7100 ± 0.0100", "2.00 ± 0.00"],
        "EdgeBank": ["0.7500", "–"],
    }


def test_the_words_say_who_wins_who_loses_to_a_baseline_and_what_speed_costs():
    profile = made_up_evaluation(ROWS | {"apan": ({"model": "apan"}, 0.895, 5)})
    assert "".join(verdict(profile)) == (
        "tgn (pair history) has the best test AP, 0.9100, after 6.00 s of training."
    )
    assert findings(profile) == [
        "jodie loses to EdgeBank, a baseline.",
        "The lead over apan is within the deviation between seeds.",
        "jodie reaches its best soonest, in 2.00 s, and its AP is 0.2000 worse.",
    ]
    gist, rest = verdict(made_up_evaluation(metric="mse", baseline=0.5))
    assert gist == "jodie has the best test MSE, 0.7100" and rest.endswith("but loses to “mean”.")


@pytest.mark.parametrize(("baseline", "said"), [(0.805, True), (0.79, False), (0.815, False)])
def test_a_lead_over_a_baseline_that_a_seed_could_undo_is_pointed_out(baseline, said):
    found = findings(made_up_evaluation({"tgn": ROWS["tgn"]}, baseline=baseline))
    assert ("The lead over EdgeBank is within the deviation between seeds." in found) == said


def test_the_caption_states_the_protocol_exactly_and_owns_up_to_missing_runs():
    profile = made_up_evaluation(metric="mrr", eval_negatives="1", withhold=0.025)
    assert caption(profile) == (
        "Test scores on communities, against 1 negative, with 2.5% of nodes withheld: the mean ± standard "
        "deviation over 3 seeds."
    )
    del profile.runs[3:]
    assert "one seed. Incomplete: 3 of 9 runs. AP is against one random negative. The" in to_latex(profile)


def test_where_only_test_was_ranked_validation_goes_by_its_own_name():
    profile = made_up_evaluation(metric="mrr", eval_negatives="shown.csv")
    assert validation_figure(profile).layout.yaxis.title.text == "Validation MRR"
    for run in profile.runs:
        run.scores["val_ap"] = run.scores.pop("val_mrr")
    assert validation_figure(profile).layout.yaxis.title.text == "Validation AP"
    assert "on validation it chose the best epoch" in to_latex(profile)


def test_the_charts_draw_cumulative_seconds_and_the_baseline():
    profile = made_up_evaluation()
    assert list(validation_figure(profile).data[0].x) == [2, 4, 6]
    final = final_figure(profile)
    assert [trace.x[0] for trace in final.data] == [4, 6, 2] and final.layout.shapes[0].y0 == 0.75
    assert final.data[0].error_y.array[0] == pytest.approx(0.01)


def test_the_papers_figures_draw_the_same_numbers():
    draw_validation(sheet := Sheet("svg"), profile := made_up_evaluation())
    curves = sheet.figure.axes[0].lines
    assert len(curves) == 9 and curves[0].get_markevery() == [1]
    np.testing.assert_allclose(curves[0].get_xydata(), [[2, 0.75], [4, 0.8], [6, 0.75]])
    draw_test(sheet := Sheet("svg"), profile)
    *points, baseline = (axes := sheet.figure.axes[0]).lines
    np.testing.assert_allclose([each.get_xydata()[0] for each in points], [[4, 0.81], [6, 0.91], [2, 0.71]])
    np.testing.assert_allclose(axes.collections[1].get_segments(), [[[4, 0.80], [4, 0.82]]])
    assert baseline.get_ydata()[0] == 0.75


def test_a_papers_figure_has_whole_names_and_plain_numbers_on_a_log_scale(tmp_path):
    long = "$tgn$, pair history, batch size 2000, <b>"
    profile = made_up_evaluation({long: ({}, 0.8, 0.1), "jodie": ({"model": "jodie"}, 0.7, 80)})
    drawn = ElementTree.parse(engine.export(profile, tmp_path / "t.svg")).iterfind(".//{*}text")
    words = {each.text for each in drawn}
    assert {long, "EdgeBank", "Test AP", "Seconds to best (log scale)", "100"} <= words
    assert not any("mathdefault" in each for each in words)


def test_latex_has_the_best_in_bold_even_if_that_is_the_baseline():
    lines = [line.strip() for line in to_latex(made_up_evaluation(baseline=0.95)).splitlines()]
    assert lines[-6:-3] == [
        r"jodie & 0.7100 $\pm$ 0.0100 & \textbf{2.00} $\pm$ 0.00 \\",
        r"\midrule",
        r"EdgeBank & \textbf{0.9500} & -- \\",
    ]
    assert "".join(lines).count(r"\textbf") == 2


def test_names_stay_text_in_every_export(tmp_path):
    rows = {"[a]_&\\input{x}^^M\n%": ({}, 0.8, 1), HOSTILE: ({"dim": 8}, 0.7, 1)}
    made_up_evaluation(rows, seeds=[0], name="$5 #1").save(saved := tmp_path / "p.dgnn")
    latex, csv, html = (engine.export(saved, tmp_path / f"t.{suffix}") for suffix in ("tex", "csv", "html"))
    spelt = r"{[}a{]}\_\&\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}M \% &"
    assert spelt in latex.read_text() and r"\$5 \#1" in latex.read_text()
    table = pd.read_csv(csv)
    assert table["label"][1] == f"'{HOSTILE}" and table["test_ap"].tolist() == [0.8, 0.7, 0.75]
    assert table["test_ap_std"].isna().all() and table["loses_to"][1] == "EdgeBank"
    assert '<a href="http://example.invalid' not in html.read_text()


def test_what_a_kind_of_profile_cannot_do_is_refused(tmp_path):
    with pytest.raises(InputError, match="one of: latex, csv, html, svg, pdf"):
        engine.export(made_up_evaluation(), tmp_path / "t.json")
    with pytest.raises(InputError, match="test, validation"):
        engine.export(made_up_evaluation(), tmp_path / "t.svg", figure="timeline")
    with pytest.raises(InputError, match="no export as latex"):
        engine.export(made_up_profile(), tmp_path / "t.tex")
    for ask in (engine.explain, engine.predict):
        with pytest.raises(InputError, match="kind 'evaluation'"):
            ask(made_up_evaluation())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("best_epoch = 3", "best epoch"),
        ("seconds = '[1, 1, NaN]'", "seconds"),
        ("validation = '[0.5]'", "for each epoch"),
        ("scores = '{}'", "no test AP"),
        ("""scores = '{"test_ap": 7}'""", "above 1"),
        ("""trivial = '{"x": {"seconds_to_best": 1}}'""", "unknown name"),
        ("position = 0", "asked for"),
    ],
)
def test_a_damaged_evaluation_is_refused(tmp_path, change, cause):
    made_up_evaluation().save(path := tmp_path / "p.dgnn")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(f"UPDATE runs SET {change} WHERE run = 1")
    for read in (engine.load_profile, read_contents):
        with pytest.raises(InputError, match=f"not a readable profile.*{cause}"):
            read(path)


def test_a_row_names_its_strategy_only_where_that_matters():
    def labels(*rows):
        return run_labels([("", RunConfig(**row)) for row in rows], by_model=True)

    assert labels({}, {"batch_size": 2000}) == ["tgn, batch size 200", "tgn, batch size 2000"]
    assert labels({}, {"strategy": "stale"}) == ["tgn, lookahead d=0", "tgn, stale d=1 (inexact)"]
    assert labels({"model": "a.py:Mine"}, {"model": "b.py:Other"}) == ["Mine", "Other"]
    assert labels({"model": "a.py:Mine"}, {"model": "b.py:Mine"}) == ["a.py:Mine", "b.py:Mine"]
    assert labels({"strategy": "stale", "pair_history": True}) == ["tgn, stale d=1 (inexact), pair history"]
