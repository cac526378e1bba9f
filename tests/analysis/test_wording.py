"""Generated sentences over varied profiles: advice that the reader can follow, and only one winner."""

import dataclasses
import itertools
import re

import pytest

from engine.analysis.compare.depth import depth_note, families
from engine.analysis.compare.headline import headlines
from engine.analysis.timeline.controls import Controls
from engine.analysis.timeline.difference import step_difference
from engine.analysis.timeline.verdict import run_verdict
from engine.config import RunConfig
from engine.report.run_table import run_table
from engine.strategies.named import STRATEGIES
from engine.strategies.strategy import STAGES
from engine.util.options import flag
from tests.analysis.test_explain import GPU, alone, by_hand
from tests.analysis.test_headline import runs_with
from tests.profiles import made_up_profile, made_up_snapshot_profile, made_up_worker_profile
from workbench.compare.advice import LABELS

OUR_WORDS = re.compile(r"\b(lanes?|spans?|rows?|roots?|pipelines?|(un)?traced|bound|hid(e|es|ing))\b")
ODD_FIGURES = re.compile(r"[-−]\d[\d.]*%|\b0\.\d+×|\bnan\b|\binf\b")
SETTINGS = [
    {"threads": 1},
    {"workers": 2, "partition": "range", "kernels": "reference"},
    {"device": "cuda:0", "placement": "host"},
    GPU | {"model": "tgcn"},
]


@pytest.fixture(scope="module")
def cases():
    """A run that each stage dominates under each of several settings, and then whole comparisons."""
    runs = [
        dataclasses.replace(run, config=dataclasses.replace(run.config, **config))
        for stage, name in [*((stage, "lookahead") for stage in STAGES), ("read", "serial")]
        for run in [by_hand([(stage, 0, 0, 0, 9)], wall=11, strategy=(name, 3))]
        for config in SETTINGS
    ]
    runs.append(by_hand([("sync", 0, 0, 0, 9), ("sync", 0, 1, 8, 9)], workers=2, partition="range"))
    found = [(run, alone(run)) for run in runs]
    whole = made_up_profile(), made_up_snapshot_profile(gpu=None), made_up_worker_profile()
    return found + [(run, profile) for profile in whole for run in profile.runs]


def advice(cases, controls):
    return {sentence for run, profile in cases for sentence in run_verdict(run, profile, controls).advice}


def test_advice_in_the_app_names_a_control_and_at_the_command_line_a_flag(cases):
    named = set()
    for sentence in advice(cases, Controls(True, LABELS)):
        assert "--" not in sentence
        named |= {re.search(f"({'|'.join(LABELS.values())}) in the sidebar: ", sentence)[1]}
    assert named == set(LABELS.values())

    flags = {re.search(r"--[\w-]+", sentence)[0] for sentence in advice(cases, Controls(True))}
    assert {"--dim", "--threads"} < flags <= set(map(flag, RunConfig.names()))


@pytest.mark.parametrize("labels", [LABELS, None])
def test_no_advice_needs_a_gpu_that_is_absent(cases, labels):
    found = advice(cases, Controls(False, labels))
    assert found and not re.findall("gpu|cuda|device|replay|placement", " ".join(found).lower())


def test_a_change_that_the_comparison_tried_is_advised_only_if_it_paid():
    profile = made_up_profile(runs=[("serial", 0), ("dedup", 0)])
    serial, dedup = profile.runs
    assert "Use --strategy dedup" in run_verdict(serial, profile, Controls(True)).text
    dedup.speedup_low = 0.9
    assert "dedup" not in run_verdict(serial, profile, Controls(True)).text


def test_no_sentence_uses_a_word_of_ours_or_a_figure_that_reads_backwards(cases):
    sentences = {strategy.summary for strategy in STRATEGIES.values()}
    for run, profile in cases:
        quick = dataclasses.replace(run, ms_per_step=9 * run.ms_per_step)
        sentences |= {run_verdict(each, profile, Controls(True)).text for each in (run, quick)}
        sentences.add(step_difference(profile.runs[0], run).summary)
    for speedups, gpu in itertools.product(
        [(4, 3.5, 3), (4, 4.1, 4), (2, 3, 2.5), (0.5, 0.6, 0.7)], ["G", None]
    ):
        runs = runs_with(*speedups, gpu=gpu)
        sentences |= {depth_note(families(runs)[0], 2), headlines(runs)[0].sentence}
    text = "\n".join(filter(None, sentences))
    assert "less time than usual" in text and "optimiser (updating the weights)" in text
    assert not OUR_WORDS.findall(text) and not ODD_FIGURES.findall(text)


def test_a_pipeline_that_leads_within_the_noise_is_given_no_figure_beside_the_winners():
    runs = runs_with(2.76, 2.83, 2.0, margin=0.1)
    (answer,) = headlines(runs)
    text = " ".join([answer.sentence, answer.ties, depth_note(families(runs)[0], 2)])
    assert text.startswith("dedup is the best choice") and "simplest of 2 runs that tie" in text
    assert re.findall(r"[\d.]+×", text) == ["2.76×"]


def test_the_count_of_runs_that_trained_one_model_includes_the_baseline():
    runs = runs_with(2, 3, 4)
    assert headlines(runs)[0].sameness.startswith("All 4 runs")
    runs[3].matches = None
    assert headlines(runs)[0].sameness.startswith("3 of the 4 runs")


def test_a_recorded_pass_that_was_the_faster_gives_no_negative_figure():
    runs = runs_with(2, 3, 4)
    runs[0].traced_seconds *= 0.5
    assert (run_table(runs).select_dtypes("number") >= 0).all(axis=None)
