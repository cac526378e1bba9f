import re

from engine.report.glossary import TERMS, define
from engine.strategies.stage_words import stage_words
from engine.strategies.strategy import STAGES
from tests.support import ROOT


def test_the_docs_give_the_definitions_that_the_app_does():
    rows = re.findall(r"^\| (.+?) \| (.+?) \|$", (ROOT / "docs" / "glossary.md").read_text(), re.MULTILINE)
    assert rows[1:] == list(TERMS.items())


def test_terms_stages_strategies_and_schedules_all_have_a_meaning():
    words = ("lane", "span", "root", "depth", "smmf", "pmf", "dedup", "relay", "optimiser", "step", "AP")
    assert len({define(word) for word in words}) == len(words)


def test_every_stage_has_a_short_gist_and_none_is_shown_as_step():
    for on_snapshots in (False, True):
        shown = [stage_words(stage, on_snapshots) for stage in STAGES]
        assert all(0 < len(words.gist.split()) <= 3 and words.name != "step" for words in shown)
    assert stage_words("my range") == ("my range", "", "")
