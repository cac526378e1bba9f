import dataclasses
from pathlib import Path

import pytest

from engine.analysis.simulate.schematic import schematic
from engine.errors import InputError
from engine.profile.profile import Profile
from engine.strategies.named import LOOKAHEAD, STRATEGIES
from engine.util.files import home
from tests.profiles import HOSTILE, made_up_profile
from tests.workbench.helpers import charts, figures, on_a_sample, rerun, words
from tests.workbench.test_what_if_page import open_what_if, strategy_box
from workbench.compare.capture import capture_arguments
from workbench.store import library, own_strategies

MINE = dataclasses.replace(LOOKAHEAD, name="mine", summary=HOSTILE).to_toml()
CYCLE = MINE.replace('after = ["embed"]', 'after = ["step"]')


def edit(app, text):
    app.text_area("what-if-text").set_value(text)
    return rerun(app)


def test_edit_see_the_refusal_mend_it_save_and_delete():
    app = open_what_if(tab="Strategy")
    built_in, file = figures(app)["Predicted step"], home("strategies") / "mine.toml"
    assert 'name = "my-lookahead"' in app.text_area("what-if-text").value
    edit(app, CYCLE)
    assert "backward[i] → step[i]" in words(app.main)
    assert charts(app) == []
    rerun(app.button("save-strategy").click().root)
    assert any(error.value.startswith("Not saved") for error in app.error)
    assert own_strategies.saved_strategies() == {}

    app = open_what_if(**app.query_params)
    assert app.text_area("what-if-text").value == CYCLE
    edit(app, MINE)
    assert figures(app)["Predicted step"] == built_in
    assert len(charts(app)) == 1
    assert "![i](" not in "".join(each.value for each in (*app.markdown, *app.caption))
    rerun(app.button("save-strategy").click().root)
    assert file.read_text(encoding="utf-8") == MINE
    assert strategy_box(app).value == "mine.toml"

    edit(app, other := MINE + "# changed\n")
    rerun(app.button("save-strategy").click().root)
    assert file.read_text(encoding="utf-8") == MINE
    rerun(app.button("replace-strategy").click().root)
    assert file.read_text(encoding="utf-8") == other
    rerun(app.button("delete-strategy").click().root)
    assert (file.exists(), own_strategies.drafts()) == (False, {})


def test_unsaved_edits_outlast_the_tab_and_each_other_until_discarded():
    long = MINE + "#" * 2**16 + "\n"
    for text in (MINE, long):
        edit(open_what_if(tab="Strategy"), text)
    app = open_what_if(tab="Strategy")
    assert strategy_box(app).options[-2:] == ["Unsaved edit 1: mine", "Unsaved edit 2: cannot run"]
    rerun(strategy_box(app).set_value(list(own_strategies.drafts())[1]).root)
    assert app.text_area("what-if-text").value == long
    rerun(app.button("discard-strategy").click().root)
    assert [draft.text for draft in own_strategies.drafts().values()] == [MINE]


def test_an_edit_is_never_taken_for_a_files_name(tmp_path):
    (file := tmp_path / "other.toml").write_text(MINE, encoding="utf-8")
    assert "not valid TOML" in words(edit(open_what_if(tab="Strategy"), str(file)).main)


def test_text_that_the_user_has_not_seen_is_neither_replaced_nor_deleted():
    file = own_strategies.save(MINE)
    seen = own_strategies.saved_strategies()[file.name]
    file.write_text(theirs := MINE + "# theirs\n", encoding="utf-8")
    for over in (None, MINE):
        with pytest.raises(InputError, match="holds other text"):
            own_strategies.save(MINE + "# ours\n", over)
    with pytest.raises(InputError, match="has just changed"):
        own_strategies.delete(seen)
    assert file.read_text(encoding="utf-8") == theirs


def test_compare_runs_auto_and_a_saved_one_and_leaves_out_broken_files(recorded, launched):
    file = own_strategies.save(MINE)
    (file.parent / "cycle.toml").write_text(CYCLE, encoding="utf-8")
    (file.parent / "binary.toml").write_bytes(b"\xff\x00")
    app = recorded()
    assert "Left out: binary.toml and cycle.toml" in words(app.sidebar)
    app.button_group("strategy").set_value(["auto", "mine.toml"])
    rerun(app.button("run").click().root)
    file.unlink()
    (listed,) = [word for word in launched[0].commands[0] if word.startswith("--strategy=")]
    auto, copy = listed.removeprefix("--strategy=").split(",")
    assert (auto, Path(copy).name, Path(copy).read_text(encoding="utf-8")) == ("auto", "mine.toml", MINE)

    before = len(charts(app))
    rerun(app.button("diagrams").click().root)
    assert len(charts(app)) == before + len(STRATEGIES)


def test_a_strategy_that_a_profile_holds_is_predicted_and_captured(program):
    program("exit 0")
    profile = on_a_sample(
        made_up_profile(gpu=None, runs=[("dedup", 0), (MINE, 1)], labels=["dedup", "mine d=1"])
    )
    app = open_what_if(profile, strategy="held-1", tab="Strategy")
    assert app.text_area("what-if-text").value == MINE
    assert "It really took" in words(app.main)

    entry, run = library.entries(Profile)["mine"], profile.runs[1]
    (given,) = [word for word in capture_arguments(entry, profile, run) if word.startswith("--strategy=")]
    assert Path(given.partition("=")[2]).read_text(encoding="utf-8") == MINE
    run.config = dataclasses.replace(run.config, strategy="elsewhere.toml")
    with pytest.raises(InputError, match="does not hold it"):
        capture_arguments(entry, profile, run)


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_diagram_keeps_every_edge_and_overlaps_only_a_pipeline(name):
    strategy = STRATEGIES[name].at_depth(1)
    spans = schematic(strategy)
    tasks = spans.groupby(["stage", "batch"]).agg(start=("start_ms", "min"), end=("end_ms", "max"))
    staged = {(stage, batch) for stage in strategy.lanes if stage != "plan" for batch in (1, 2, 3)}
    assert set(tasks.index) == {("plan", 1), *staged}
    assert spans.query("stage == 'plan'")["batches"].tolist() == [3]
    assert spans.query("stage != 'plan'")["start_ms"].min() >= tasks["end"]["plan", 1]
    if name in ("lookahead", "stale"):
        assert tasks["start"]["read", 3] < tasks["start"]["step", 1]
    if name == "hierarchical":
        assert tasks["start"]["read", 2] < tasks["end"]["sync", 1]
    if strategy.chunked:
        assert tasks["start"]["update", 2] < tasks["end"]["read", 2]
    for edge in (edge for edge in strategy.edges if edge.stage != "plan"):
        earlier = (edge.waits_for, 3 - strategy.back(edge))
        by_chunk = strategy.chunked and (edge.stage, edge.waits_for) == ("update", "read")
        if earlier in tasks.index and not by_chunk:
            assert tasks["start"][edge.stage, 3] >= tasks["end"][earlier] - 1e-9
    work = (spans["end_ms"] - spans["start_ms"]).sum()
    assert (spans["end_ms"].max() < 0.99 * work) == strategy.uses_depth
