"""The HTML report, and the figures for a paper."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import engine
from engine.analysis.questions import explain
from engine.errors import InputError
from engine.instrument.colours import STAGE_COLOURS
from engine.profile.run import SPAN_COLUMNS, Machine, table
from engine.profile.trace_profile import KERNEL_COLUMNS, TRACE_COLUMNS, TraceProfile
from engine.report.excerpt import excerpt
from tests.kernel_profiles import made_up_kernel_profile
from tests.profiles import made_up_profile, made_up_worker_profile
from tests.support import dgnn

AWKWARD = "</script><img src=x> $\\nothing$ 图\a"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data * (self.cdata_elem is None)


def made_up_trace(steps=3, name="loop"):
    """Each step of 10 ms holds a range of 4 ms, whose kernel takes 2 ms."""
    rows = []
    for step in range(steps):
        parts = [("step", "range", "main", 0, 10), (name, "range", "main", 1, 5)]
        for place, (stage, kind, lane, start, end) in enumerate([*parts, ("gemm", "kernel", "stream", 3, 5)]):
            times = ((10 * step + start) * 10**6, (10 * step + end) * 10**6)
            gpu, parent = 0 if kind == "kernel" else None, len(rows) - 1 if place else None
            rows.append((len(rows), stage, kind, "", lane, 0, gpu, *times, step, None, parent, 0, gpu))
    return TraceProfile(
        name=name,
        source="nsight",
        spans=table(TRACE_COLUMNS, rows),
        kernels=table(KERNEL_COLUMNS, [(0, "void gemm<float>()")]),
        machine=Machine("", 0, "Made-up GPU", "", {}),
        created="2026-01-02T03:04:05+00:00",
        command="dgnn import loop.sqlite",
        warnings=[],
    )


def svg_words(path):
    texts = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(text.text or "" for text in texts)


def test_the_report_gives_the_answer_its_reasons_and_what_is_left_out(tmp_path):
    profile = made_up_profile()
    profile.warnings = ["It was a noisy day."]
    profile.runs[1].matches = False
    text = Page(engine.export(profile, tmp_path / "report.html")).text
    best = max(profile.runs, key=lambda run: run.speedup)
    assert f"lookahead (depth 1) wins: it trains {best.speedup:.2f}× as fast as serial" in text
    assert "dedup should have trained the same model as serial, but" in text
    assert all(each.verdict in text for each in explain(profile))
    assert "3 of 4 runs" in text and "spans; the rest lie outside" in text
    assert all(each in text for each in ("Made-up GPU, 2026-01-02", profile.command, *profile.warnings))


def test_the_report_says_when_the_baseline_won(tmp_path):
    profile = made_up_profile(runs=[("dedup", 0), ("serial", 0)])
    profile.machine = Machine("Made-up CPU", 1, "Made-up GPU", "Linux", {})
    text = Page(engine.export(profile, tmp_path / "report.html")).text
    assert "No run is faster than dedup, the baseline." in text and "Made-up CPU (1 core)" in text


@pytest.mark.parametrize(
    "make",
    [
        lambda: made_up_profile(
            graph_name=AWKWARD, labels=[AWKWARD, "b"], runs=[("serial", 0), ("dedup", 0)]
        ),
        lambda: made_up_kernel_profile(AWKWARD),
        lambda: made_up_trace(name=AWKWARD),
    ],
)
def test_in_a_report_of_any_kind_names_stay_text_and_nothing_is_linked(make, tmp_path):
    page = Page(engine.export(make(), tmp_path / "report.html"))
    assert AWKWARD in page.text and "img" not in page.tags
    assert page.addresses == ["data:,"]
    assert page.tags.count("script") > 1


def test_a_profile_without_spans_has_a_report_but_no_timeline(tmp_path):
    profile = made_up_profile(runs=[("serial", 0)])
    profile.runs[0].spans = table(SPAN_COLUMNS)
    assert "has no timelines" in Page(engine.export(profile, tmp_path / "report.html")).text
    with pytest.raises(InputError, match=r"there is no timeline\. Give --figure one of: speedups"):
        engine.export(profile, tmp_path / "figure.svg")


def test_a_timeline_has_units_the_stage_colours_and_names_as_they_are(tmp_path):
    profile = made_up_profile(labels=[AWKWARD, "mine"], runs=[("serial", 0), ("lookahead", 1)])
    path = engine.export(profile, tmp_path / "figure.svg", figure="timelines")
    words = svg_words(path)
    assert all(each in words for each in (AWKWARD.replace("\a", "\\x07"), "mine", "(ms)", "backward"))
    assert path.read_text(encoding="utf-8").count(f"fill: {STAGE_COLOURS['backward'].lower()}") > 2


def test_speedups_mark_inexact_runs_and_give_their_cost(tmp_path):
    profile = made_up_worker_profile(workers=1)
    words = svg_words(engine.export(profile, tmp_path / "figure.svg", figure="speedups"))
    assert all(each in words for each in ("baseline", "1.10×", "2.20×", "95% interval", "AP −1.50 points"))


def test_the_command_writes_a_pdf_one_column_wide_with_truetype_fonts(tmp_path):
    made_up_profile(labels=[AWKWARD, "b", "c", "d"]).save(tmp_path / "run.dgnn")
    result = dgnn("export", tmp_path / "run.dgnn", "--out", tmp_path / "figure.pdf", "--figure", "stages")
    assert (result.returncode, result.stderr) == (0, "")
    pdf = (tmp_path / "figure.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(3.33 * 72)


def test_the_other_kinds_have_figures_too(tmp_path):
    words = svg_words(engine.export(made_up_kernel_profile(), tmp_path / "a.svg", figure="speedups"))
    assert "20.0×" in words and "cannot run" in words
    assert "split 2.00 ms, 20.0×" in svg_words(engine.export(made_up_kernel_profile(), tmp_path / "b.svg"))
    assert "step step step loop loop loop" in svg_words(engine.export(made_up_trace(), tmp_path / "c.svg"))


def test_a_figure_says_what_it_leaves_out():
    crowded = excerpt(made_up_worker_profile(strategy=["serial", "dedup", "lookahead"], workers=8))
    assert "Shown: 2 of 3 runs" in crowded.note and "Side lanes are hidden" not in crowded.note
    long = excerpt(made_up_trace(steps=2000))
    drawn = long.window.drawn_spans
    assert 0 < drawn < 6000 and f"{drawn:,} of 6,000 spans" in long.note
    assert list(long.window.panels[0].spans.groupby("row")["words"].agg(set)) == [
        {"step"},
        {"loop"},
        {"gemm"},
    ]


@pytest.mark.parametrize(
    ("make", "out", "figure", "cause"),
    [
        (made_up_profile, "x.svg", "speedupz", "Did you mean 'speedups'"),
        (made_up_profile, "x.html", "timeline", "--figure applies to svg and pdf"),
        (made_up_kernel_profile, "x.pdf", "stages", "no figure 'stages'.*one of: timeline, speedups"),
        (made_up_trace, "x.svg", "speedups", "it is one trace"),
    ],
)
def test_a_wrong_figure_is_named_and_the_old_file_is_kept(make, out, figure, cause, tmp_path):
    (tmp_path / out).write_text("old")
    with pytest.raises(InputError, match=cause):
        engine.export(make(), tmp_path / out, figure=figure)
    assert (tmp_path / out).read_text() == "old"
