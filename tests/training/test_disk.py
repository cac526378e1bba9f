"""Edge features that stay in their file."""

import os

import numpy as np
import pandas as pd
import pytest

import engine
from engine.graphs import cache, file_features, load
from engine.graphs.file_features import FileFeatures
from engine.plan.feature_cache import BUFFERS_IN_USE, FeatureCache
from engine.report.figures.timeline import timeline_figure
from engine.report.window import opening_window
from engine.state import disk
from engine.training import auto_placement
from engine.training.checkpoint import provenance
from engine.training.events.event_stages import EventStages
from engine.util import files
from tests.training.helpers import MODES, SMALL, in_mode, random_events

EVENTS, WIDTH = 900, 6
RUN = SMALL | {"batch_size": 5, "neighbours": 2, "depth": 1}


@pytest.fixture
def saved(tmp_path):
    """A table out of time order, and its features."""
    random, (src, dst, times) = np.random.default_rng(0), random_events(EVENTS, 60)
    table = pd.DataFrame({"src": src, "dst": dst, "time": times}).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "events.csv", index=False)
    np.save(tmp_path / "features.npy", random.normal(size=(EVENTS, WIDTH)).astype(np.float32))
    return tmp_path / "events.csv", tmp_path / "features.npy"


def train(saved, **options):
    return engine.train(saved[0], edge_features=saved[1], **RUN | options)


@pytest.fixture
def small_cache(monkeypatch):
    monkeypatch.setattr(disk, "_LARGEST_CACHE", 50 * 4 * WIDTH)
    monkeypatch.setattr(disk, "_STAGING_BYTES", 16 * 4 * WIDTH)
    monkeypatch.setattr(disk, "_READS_A_WAKING", 1)


@pytest.mark.pairwise
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("model", "stored"), [("tgn", "<f4"), ("apan", ">f8"), ("tgat", "<f2")])
@pytest.mark.parametrize("options", [{"strategy": "serial"}, {"eval_negatives": 3, "withhold": 0.1}], ids=str)
def test_it_trains_and_scores_as_from_memory(saved, small_cache, monkeypatch, mode, model, stored, options):
    np.save(saved[1], np.load(saved[1]).astype(stored))
    options = {"model": model, "epochs": 1, **options, **in_mode(mode, monkeypatch)}
    on_disk, on_host = (train(saved, placement=placement, **options) for placement in ("disk", "host"))
    assert (on_disk.losses, on_disk.test) == (on_host.losses, on_host.test)
    assert 0.3 < on_disk.hit_rate < 1 and on_host.hit_rate is None


def test_features_that_are_in_memory_already_take_the_same_way(small_cache):
    on_disk, usual = (engine.train("communities", steps=30, placement=at, **RUN) for at in ("disk", "host"))
    assert on_disk.losses == usual.losses


def test_the_cache_evicts_nothing_that_a_buffer_in_use_needs():
    random, features, table, earlier = np.random.default_rng(0), FeatureCache(500, 40, 30), {}, []
    for _ in range(200):
        events = (500 * random.random((3, 10)) ** 3).astype(np.int32)
        counts, staged = random.integers(11, size=3), events.copy()
        missed, slots, added = features.assign(staged, counts)
        assert len(set(missed)) == len(missed) == added.sum() and not set(missed) & {
            table.get(at) for at in set(table) - set(slots)
        }
        table |= zip(slots.tolist(), missed.tolist(), strict=True)
        used = np.arange(10) < counts[:, None]
        earlier.append((staged[used], events[used]))
        for places, wanted in earlier[-BUFFERS_IN_USE:]:
            assert [table[place] for place in places] == wanted.tolist()
    assert 40 <= len(table) < features.slots == 90


def test_nothing_passes_over_the_whole_file(saved, tmp_path, monkeypatch):
    np.save(saved[1], np.ones((EVENTS, 4096), np.float32))
    rows, pieces, take = [], [], file_features.take_rows
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    monkeypatch.setattr(files, "_SAMPLES", 4)
    monkeypatch.setattr(provenance, "_SAMPLED_ROWS", 30)
    monkeypatch.setattr(file_features, "take_rows", lambda *given: rows.append(len(given[1])) or take(*given))
    monkeypatch.setattr(cache, "_reader_version", list)
    monkeypatch.setattr(
        cache,
        "checksum",
        lambda path, sampled=False: pieces.append((path, sampled)) or files.checksum(path, sampled),
    )
    for steps in (2, 4):  # the second from the reader's cache
        result = train(saved, placement="disk", steps=steps, checkpoint=tmp_path / "kept", resume=True)
    assert len(result.losses) == 4 and sum(rows) == 60 and "has no state" in result.warnings[-1]
    assert {sampled for path, sampled in pieces if path == saved[1]} == {True}
    assert "file_rows.npy" in {path.name for path, _ in pieces} and "edge_features.npy" not in {
        path.name for path, _ in pieces
    }


def test_auto_chooses_it_when_the_features_outgrow_the_host(saved, monkeypatch):
    expected = train(saved, steps=9)
    monkeypatch.setattr(load, "free_bytes", lambda: 4 * EVENTS * WIDTH)
    monkeypatch.setattr(auto_placement, "free_memory", lambda device: 4 * EVENTS * WIDTH)
    graph = engine.load_graph(saved[0], edge_features=np.load(saved[1], mmap_mode="r"))
    assert isinstance(graph.edge_features, FileFeatures) and "stay in their file" in graph.notes[-1]
    result = engine.train(graph, steps=9, **RUN)
    assert (result.config.placement, expected.config.placement) == ("disk", "device")
    assert "Chose disk placement" in result.warnings[-1]
    np.testing.assert_allclose(result.losses, expected.losses, atol=1e-6)
    assert len(result.model.score(graph, rows=300, standalone=True)) == 300


@pytest.mark.parametrize("wrong", [np.float32("nan"), np.float32("-inf"), np.float64(1e300)], ids=str)
def test_a_row_is_checked_when_it_is_read(saved, wrong):
    features, row = np.load(saved[1]), pd.read_csv(saved[0])["time"].sort_values(kind="stable").index[300]
    features = features.astype(wrong.dtype)
    features[row, 2] = wrong
    np.save(saved[1], features)
    assert len(train(saved, placement="disk", steps=9).losses) == 9
    for placement in ("disk", "device"):
        with pytest.raises(engine.InputError, match=f"1 value.* NaN.* row {row}"):
            train(saved, placement=placement, epochs=1)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: os.truncate(path, 999), "features.npy, has been cut short"),
        (os.unlink, r"cannot be opened any more \(No such file"),
        (lambda path: np.save(path, -np.load(path)), "has changed"),
    ],
)
def test_a_harmed_file_is_named_and_the_checkpoint_goes_on(saved, tmp_path, monkeypatch, harm, message):
    whole, kept, plain = train(saved, placement="disk", steps=40), saved[1].read_bytes(), EventStages.plan

    def plan(self, batches):
        plain(self, batches)
        if 20 in batches:
            harm(saved[1])

    keeping = {"steps": 40, "checkpoint": tmp_path / "kept", "checkpoint_every": 0, "resume": True}
    with monkeypatch.context() as patch, pytest.raises(engine.InputError, match=message):
        patch.setattr(EventStages, "plan", plan)
        train(saved, placement="disk", **keeping)
    np.save(saved[1], np.zeros((EVENTS, WIDTH), np.float32))
    with pytest.raises(engine.InputError, match="other feature values"):
        train(saved, **keeping)
    saved[1].write_bytes(kept)
    assert train(saved, placement="host", **keeping).losses == whole.losses


def test_it_is_a_lane_with_its_hit_rate_and_is_explained(saved, tmp_path):
    options = RUN | {"placement": "disk", "strategy": ["dedup", "lookahead"], "steps": 12, "repeats": 2}
    engine.compare(saved[0], edge_features=saved[1], **options).save(tmp_path / "p.dgnn")
    profile = engine.load_profile(tmp_path / "p.dgnn")
    for run in profile.runs:
        read, plans = (run.spans[run.spans["stage"] == stage] for stage in ("disk", "plan"))
        assert (
            set(read["lane"]) == {"disk"}
            and (read["start_ns"].to_numpy() >= plans["end_ns"].to_numpy()).all()
        )
        assert read["bytes"].sum() == 4 * WIDTH * run.traffic.features_from_disk > 0
    rate = f"{profile.runs[0].traffic.hit_rate:.0%}"
    assert f"The cache held {rate} of the features" in str(engine.explain(profile))
    labels = timeline_figure(profile.runs, opening_window(profile.runs)).layout.yaxis.ticktext
    assert f"disk, {rate} hits" in labels
    same = engine.predict(profile, run=0)
    assert same.ms_per_step == pytest.approx(profile.runs[0].ms_per_step, rel=0.01)


def test_a_snapshot_model_has_no_use_for_it():
    with pytest.raises(engine.InputError, match="which tgcn does not read"):
        engine.train("communities", model="tgcn", placement="disk")
