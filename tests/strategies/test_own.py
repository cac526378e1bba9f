import dataclasses
import itertools

import pytest

import engine
from engine.config import RunConfig
from engine.errors import InputError
from engine.models.specs import SNAPSHOTS
from engine.strategies import unroll
from engine.strategies.check import check
from engine.strategies.grid import expand_runs
from engine.strategies.named import STRATEGIES, named_strategy, refusal, strategy_of
from tests.support import ROOT

EXAMPLE = ROOT / "examples" / "early_write.toml"


def edited(name, *replacements):
    text = dataclasses.replace(STRATEGIES[name], name="mine").to_toml()
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("depth", [0, 1, 5])
def test_a_built_in_strategy_passes_the_check_and_survives_its_file(name, depth):
    strategy, copy = named_strategy(name, depth), named_strategy(edited(name), depth)
    assert set(copy.edges) == set(strategy.edges) and list(copy.lanes.items()) == list(strategy.lanes.items())
    assert dataclasses.replace(copy, name=name, edges=strategy.edges) == strategy
    check(strategy), check(strategy.for_workers())
    if not refusal(strategy, stateless=True):
        check(strategy.for_stateless(SNAPSHOTS.stateless_lacks))


@pytest.mark.parametrize("name", ["prefetch", "hierarchical", "lookahead", "stale"])
def test_however_a_user_shares_out_the_lanes_workers_can_take_turns(name):
    passed = 0
    for chosen in itertools.product(["compute", "a", "b"], repeat=3):
        lanes = STRATEGIES[name].lanes | dict(zip(("read", "write", "sync"), chosen, strict=True))
        strategy = dataclasses.replace(STRATEGIES[name], lanes=lanes).at_depth(1).for_workers()
        try:
            check(dataclasses.replace(strategy, takes_turns=False))
        except InputError:
            continue
        check(strategy)
        passed += bool(strategy.sending_stages)
    assert passed >= 2


def test_the_check_refuses_collectives_in_no_one_order(monkeypatch):
    monkeypatch.setattr(unroll, "_take_turns", lambda strategy, tasks: tasks)
    with pytest.raises(InputError, match="may send in another order on each worker"):
        check(named_strategy("lookahead", 1).for_workers())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            edited("prefetch", '"backward[i-1-d]"', '"embed"'),
            r"cycle.*fetch\[i\] → embed\[i\] → update\[i\] → fetch\[i\]",
        ),
        (edited("dedup", '["plan"]', '["step"]'), r"cycle.*fetch\[i\] → step\[i\]"),
        (
            edited("prefetch", ', "backward[i-1-d]"', ""),
            "fetch may run any number .* backward is still using",
        ),
        (
            edited("microbatch", '"plan", "write[i-1]"', '"plan", "write[i-2]"'),
            "read may take a row while write",
        ),
        (edited("lookahead", '"write[i-1-d]"', '"write[i-2-d]"'), r'Add "write\[i-1-d\]" to what read'),
        (edited("stale", '"write[i-1-d]"', '"write[i-2-d]"'), "read may take a row while write"),
        (edited("lookahead", ', "write[i-2-d]"', ""), "plan may overwrite the plan buffer that write"),
        (edited("prefetch", '["fetch", "read"', '["read"'), "update may start before fetch"),
        (edited("prefetch", '["plan", "backward', '["backward'), "fetch may start before its plan"),
        (edited("hierarchical", ', "sync[i-1]"', ""), "step may start before sync"),
        (
            edited("dedup", 'embed    = { lane = "compute"', 'embed = { lane = "x"'),
            "embed must share update's",
        ),
        (edited("prefetch", 'lane = "fetch"', 'lane = "plan"'), "Move fetch off its lane"),
        (edited("stale", 'lane = "write"', 'lane = "read"'), "would hold up read"),
        (edited("prefetch", '"backward[i-1-d]"', '"read[i+d]"'), "only write may wait for a later"),
        (edited("prefetch", '"backward[i-1-d]"', '"read"'), "fetch waits for read, so list it after"),
        (edited("dedup", '"step[i-1]"', '"step[j]"'), r"plan cannot come after 'step\[j\]'"),
        (edited("dedup", '"step[i-1]"', '"relay"'), "Unknown stage after which plan comes, 'relay'"),
        (edited("dedup", "embed  ", "embbed"), "Did you mean 'embed'"),
        (edited("dedup", "\nsync ", "\n#"), "has no sync"),
        (edited("dedup", "lane =", "lanes ="), "Did you mean 'lane'"),
        (edited("dedup", 'lane = "compute"', 'lane = "<b>"'), "cannot have the lane '<b>'"),
        (edited("dedup", "dedup = true", 'dedup = "yes"'), "must be true or false"),
        (edited("dedup", '"mine"', '"![x](y)"'), "Give the strategy a name"),
        (edited("dedup", '"mine"', '"serial"'), "name of a built-in"),
        (edited("dedup", "[stages]", "[stages"), "not valid TOML.*line 6"),
        ("missing.toml", "Cannot read the strategy missing.toml: No such file"),
        ("~no-such-user/mine.toml", "No such file"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_strategy_that_cannot_run_is_refused_with_its_stages(text, message):
    with pytest.raises(InputError, match=message):
        strategy_of(RunConfig(strategy=text, depth=2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edited("hierarchical", 'after = ["backward"] }', "after = [] }"), "sync may start before backward"),
        (
            edited("hierarchical", "\nwrite ", "\n#", "\nstep ", '\nwrite = { lane = "sync" }\nstep '),
            "write may start before update",
        ),
    ],
    ids=["no later batch follows the last", "a delay reorders a lane"],
)
def test_the_wait_that_workers_add_to_a_late_sync_proves_nothing(text, message):
    with pytest.raises(InputError, match=message):
        strategy_of(RunConfig(strategy=text, workers=2))


def test_one_lane_needs_no_edges():
    plainest = engine.Strategy(name="plainest", lanes=STRATEGIES["dedup"].lanes, edges=[])
    strategy = strategy_of(RunConfig(strategy=plainest))
    assert (strategy.exact, strategy.uses_depth, strategy.slots()) == (True, False, 1)


@pytest.mark.parametrize("wrong", [{"lanes": ["plan"]}, {"edges": None}, {"edges": [("plan", "step", "1")]}])
def test_an_object_of_the_wrong_shape_is_refused(wrong):
    with pytest.raises(InputError, match="such as"):
        dataclasses.replace(STRATEGIES["dedup"], **wrong)


def test_a_delay_makes_a_strategy_inexact_whatever_it_claims():
    assert not any(
        named_strategy(edited(name, "exact = false", "")).exact for name in ("stale", "hierarchical")
    )


def test_a_copy_of_a_built_in_strategy_keeps_its_name_whatever_its_summary():
    saved = dataclasses.replace(STRATEGIES["dedup"], summary="In other words.").to_toml()
    assert named_strategy(saved).name == "dedup"


def test_a_file_and_an_object_make_one_run_that_needs_neither_again(tmp_path):
    copy = tmp_path / "saved by Notepad.toml"
    copy.write_bytes(b"\xef\xbb\xbf" + EXAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    read = named_strategy(str(copy))
    pairs = [(edge.stage, edge.term) for edge in read.edges]
    written = engine.Strategy(name=read.name, summary=read.summary, lanes=read.lanes, edges=pairs)
    (run,) = expand_runs({"strategy": [copy, written], "depth": 2})
    copy.unlink()
    assert strategy_of(run) == read.at_depth(2)
