"""Files that format 1 wrote. They must open whole in every later version, so never write them again."""

from pathlib import Path

import engine

FORMAT_1 = Path(__file__).with_name("format1")


def test_a_comparison_of_strategies():
    serial, lookahead = engine.load_profile(FORMAT_1 / "compare.dgnn").runs
    assert (serial.label, lookahead.label, lookahead.matches) == ("serial", "lookahead d=1", True)
    assert (lookahead.config.dim, lookahead.definition.lanes["read"], len(lookahead.losses)) == (8, "read", 3)
    assert (len(serial.spans), len(lookahead.spans)) == (1 + 3 * 7, 1 + 3 * 8)
    assert lookahead.traffic.rows_forwarded > 0 and len(lookahead.waits) > 0 and len(lookahead.counters) > 0


def test_a_comparison_on_a_gpu_from_before_there_were_precisions():
    runs = engine.load_profile(FORMAT_1 / "gpu.dgnn").runs
    assert {(run.config.placement, run.config.precision, run.exact) for run in runs} == {
        ("host", "float32", True)
    }
    assert len(runs) == 8 and all(len(run.spans) > 55 * 7 for run in runs)


def test_a_comparison_of_kernels():
    profile = engine.load_profile(FORMAT_1 / "kernels.dgnn")
    assert (profile.chosen, profile.graph.edges, profile.config.width) == ("node", 500, 4)
    ran = [run for run in profile.schedules if run.reason is None]
    assert [(run.name, run.correct, len(run.spans)) for run in ran] == [
        ("unfused", True, 2),
        ("node", True, 2),
    ]


def test_a_trace():
    profile = engine.load_profile(FORMAT_1 / "trace.dgnn")
    assert (profile.kind, profile.source, profile.machine.gpu) == ("trace", "nsight", "NVIDIA H200")
    spans = profile.spans
    assert (len(spans), spans["by_time"].sum(), spans["parent"].count(), spans["batch"].count()) == (
        107,
        48,
        102,
        0,
    )
    assert "cutlass" in profile.kernels["name"][spans[spans["stage"] == "Kernel2"]["kernel"].iloc[0]]


def test_a_comparison_of_two_models_on_tied_times():
    runs = engine.load_profile(FORMAT_1 / "tied.dgnn").runs
    assert [(run.config.model, run.strategy, run.matches) for run in runs] == [
        (model, strategy, True) for model in ("tgn", "tgcn") for strategy in ("serial", "lookahead")
    ]
    assert not runs[-1].config.own_history
    assert [len(run.snapshots) > 0 for run in runs] == [False, False, True, True]
    assert all(len(run.spans) > 0 and len(run.losses) == run.steps for run in runs)
