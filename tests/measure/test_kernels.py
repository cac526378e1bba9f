import json
import math
import statistics

import numpy as np
import pytest
import torch

from engine.errors import InputError
from engine.graphs.datasets.shapes import generate_static
from engine.measure import attention_check, attention_inputs, kernels
from engine.measure.attention_check import sample_targets, worst_error
from engine.measure.kernels import compare_kernels
from engine.profile.profile import load_profile
from engine.strategies.schedules import SCHEDULES, SCORES
from tests.support import DEVICES, dgnn

GRAPH = generate_static("hubs", 300, 3000)
SMALL = {"width": 16, "repeats": 3, "threads": 1}


def by_name(profile):
    return {run.name: run for run in profile.schedules}


def alter(monkeypatch, altered, change):
    """Pass one schedule's float32 results through `change`, which is also given q."""
    real = attention_inputs.graph_attention

    def attention(q, *arguments, schedule, **options):
        out = real(q, *arguments, schedule=schedule, **options)
        return change(out, q) if schedule == altered and q.dtype == torch.float32 else out

    monkeypatch.setattr(attention_inputs, "graph_attention", attention)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", SCORES)
def test_every_schedule_that_can_run_is_checked_timed_and_traced(device, model):
    profile = compare_kernels(GRAPH, model=model, heads=2, device=device, **SMALL)
    runs = by_name(profile)
    ran = [run for run in profile.schedules if run.reason is None]
    assert list(runs) == list(SCHEDULES)
    assert [run.name for run in ran] == (["unfused", "node"] if device == "cpu" else list(SCHEDULES))
    assert runs[profile.chosen] in ran[1:]
    assert (profile.checked_targets, profile.checked_edges) == (300, 3000)
    assert profile.degrees[["nodes", "edges"]].sum().tolist() == [300, 3000]
    for run in ran:
        assert 0 < run.error < 1e-5 and run.correct
        assert len(run.train_samples_ms) == 3
        assert run.train_ms == statistics.median(run.train_samples_ms)
        assert run.speedup == runs["unfused"].train_ms / run.train_ms
        node_bytes = 4 * 2 * (profile.config.score_width + 16) * 4
        speed = (300 * node_bytes + 3000 * 8) / (run.train_ms / 1e3)
        assert run.bandwidth_share == pytest.approx(min(1, speed / profile.copy_bytes_per_second))
        (start, turn), (again, end) = run.spans[["start_ns", "end_ns"]].to_numpy()
        assert 0 == start < turn == again < end
        assert (run.imbalance is None) == (run.name == "unfused")
        if device == "cpu":
            assert run.peak_bytes is None
        else:
            assert 300 * 2 * 16 * 4 < run.peak_bytes <= runs["unfused"].peak_bytes


@pytest.mark.parametrize("device", DEVICES)
def test_a_half_type_is_held_to_its_own_tolerance(device):
    node = by_name(compare_kernels(GRAPH, dtype="bfloat16", device=device, **SMALL))["node"]
    assert 1e-4 < node.error < 2e-2 and node.correct


@pytest.mark.parametrize("sampled", [False, True])
def test_a_wrong_gradient_at_the_hub_fails_the_check(monkeypatch, sampled):
    if sampled:
        monkeypatch.setitem(attention_check.MAX_ELEMENTS, "cpu", 1000 * 16)
    at_hub = (torch.arange(300) == np.bincount(GRAPH.dst).argmax())[:, None, None]
    alter(monkeypatch, "node", lambda out, q: out + 0.01 * at_hub * (q - q.detach()))
    profile = compare_kernels(GRAPH, device="cpu", **SMALL)
    assert (profile.checked_edges <= 1000) == sampled
    assert [run.correct for run in profile.schedules[:2]] == [True, False]
    assert "node failed its check" in profile.warnings[0]


def test_a_sample_keeps_to_its_budget_and_holds_the_largest_target_that_fits():
    degrees = np.array([500, 60, *[5] * 100])
    sample = sample_targets(degrees, 100, seed=0)
    assert (sample[0], sample[1], degrees[sample].sum()) == (False, True, 100)
    assert sample_targets(np.array([9, 7]), 1, seed=0).tolist() == [False, True]


def test_the_error_is_the_worst_and_survives_a_gradient_of_zero():
    three, zero = torch.tensor([3.0, 4.0]), torch.zeros(2)
    assert worst_error([three * 1.1, three * 1.5], [three, three]) == pytest.approx(0.5)
    assert worst_error([three, three / 100], [three, zero]) == pytest.approx(0.01)
    assert worst_error([three, three * math.nan], [three, three]) == math.inf


def test_running_out_of_memory_is_one_schedules_reason(monkeypatch):
    def exhaust(out, q):
        raise torch.OutOfMemoryError

    alter(monkeypatch, "unfused", exhaust)
    unfused, node, *_ = compare_kernels(GRAPH, device="cpu", **SMALL).schedules
    assert (unfused.reason, unfused.train_ms, unfused.error) == ("It ran out of memory.", None, None)
    assert node.correct and node.train_ms > 0 and node.speedup is None


def test_a_cpu_foresees_a_lack_of_memory(monkeypatch):
    monkeypatch.setattr(kernels, "free_bytes", lambda device: 10**6)
    assert "GB is free" in compare_kernels(GRAPH, device="cpu", **SMALL).schedules[0].reason
    with pytest.raises(InputError, match="Use fewer heads, or a smaller width"):
        compare_kernels(GRAPH, device="cpu", width=1024)


def test_a_graph_without_edges_is_refused():
    with pytest.raises(InputError, match="has no edges"):
        compare_kernels(generate_static("even", 10, 0))


def test_the_command_prints_what_it_saves(tmp_path):
    (tmp_path / "path.csv").write_text("src,dst\n" + "".join(f"{n},{n + 1}\n" for n in range(50)))
    options = ("--width=16", "--device=cpu", "--undirected", "--json", "--out", tmp_path / "k.dgnn")
    run = dgnn("kernels", tmp_path / "path.csv", *options)
    assert run.returncode == 0, run.stderr
    printed, profile = json.loads(run.stdout), load_profile(tmp_path / "k.dgnn")
    assert (printed["chosen"], profile.graph.edges) == ("node", 100)
    assert profile.command == "dgnn kernels path.csv --width=16 --undirected --device=cpu"
    for shown, saved in zip(printed["schedules"], profile.schedules, strict=True):
        for key in ("name", "forward_ms", "train_ms", "error", "reason"):
            assert shown[key] == getattr(saved, key)
    assert printed["schedules"][-1]["train_ms"] is None and "GPU" in printed["schedules"][-1]["reason"]


@pytest.mark.parametrize(
    ("option", "message"), [("--model=gta", "Unknown model 'gta'"), ("--width=0", "--width must be")]
)
def test_a_mistake_exits_2_with_its_cause(option, message):
    run = dgnn("kernels", "hub-degrees", option)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr
