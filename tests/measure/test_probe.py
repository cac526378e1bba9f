"""The probe, in this process, through `engine.record(…, operators=True)`."""

import ast
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

import pytest
import torch

import engine
from engine.errors import InputError
from engine.measure.probe import findings, probe, steps
from engine.measure.probe.frames import StackReader
from engine.measure.probe.sampler import Sampler
from engine.profile import trace_profile
from engine.profile.trace_profile import LOADER, STEP_MARK, TGN
from tests.profiles import HOSTILE
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:The (program|loop|profiler)")


@pytest.fixture(autouse=True)
def without_gpu(monkeypatch):
    monkeypatch.setattr(probe, "may_have_gpu", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)


@pytest.fixture
def record(tmp_path):
    return lambda **options: engine.record(tmp_path / "loop.dgnn", operators=True, **options)


class Learner:
    def __init__(self, kind=torch.optim.SGD):
        self.model = torch.nn.Linear(4, 1)
        self.optimiser = kind(self.model.parameters(), 0.1)

    def step(self, times=1):
        for _ in range(times):
            self.model(torch.randn(4)).sum().backward()
            self.optimiser.step()


def count(profile, name):
    return int((profile.spans["stage"] == name).sum())


def test_a_window_holds_stages_of_all_threads_and_operators_and_changes_nothing(record, capfd):
    def load():
        with recorder.stage("load"):
            pass

    def describe():
        hooks = dict(sys.modules["torch.optim.optimizer"]._global_optimizer_post_hooks)
        return hooks, signal.getsignal(signal.SIGURG), sys.getswitchinterval(), torch.cuda.CUDAGraph.replay

    torch.manual_seed(0)
    (plain := Learner()).step(30)
    torch.manual_seed(0)
    learner, before = Learner(), describe()
    with record(warmup=2, steps=4) as recorder:
        for batch in range(30):
            with recorder.stage(HOSTILE, batch=batch):
                (thread := threading.Thread(target=load)).start()
                thread.join()
                learner.step()
    profile = recorder.profile
    assert list(profile.spans.query("stage == @HOSTILE")["batch"]) == [7, 8, 9, 10, 11]
    assert count(profile, "load") == count(profile, "aten::linear") == 5
    assert (engine.explain(profile).steps, profile.warnings) == (4, []) and profile.unprofiled_ms
    assert torch.equal(learner.model.weight, plain.model.weight)
    assert describe() == before and not torch.autograd._profiler_enabled() and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("taken", "steps", "words"),
    [
        (0, None, "no step"),
        (3, 2, "its warm-up"),
        (12, 3, "its warm-up"),
        (24, 7, "cut the profiled window short"),
    ],
)
def test_a_loop_that_crashes_leaves_the_best_that_there_is(record, taken, steps, words):
    learner = Learner()
    with pytest.raises(ZeroDivisionError), record() as recorder:
        learner.model(torch.ones(4))
        learner.step(taken)
        raise ZeroDivisionError
    profile = recorder.profile
    assert words in profile.warnings[0] and count(profile, "aten::linear")
    assert engine.explain(profile).steps == steps
    assert (profile.unprofiled_ms is not None) == (taken == 24)


@pytest.mark.parametrize("wanted", [1, 2])
def test_a_window_shorter_than_the_warm_up_is_still_the_one_kept(record, wanted):
    with record(steps=wanted) as recorder:
        Learner().step(15)
    assert engine.explain(recorder.profile).steps == wanted and recorder.profile.unprofiled_ms


def test_a_step_is_a_whole_turn_of_several_optimisers_and_accumulated_batches(record):
    critic, generator = Learner(), Learner(torch.optim.Adam)
    with record(steps=3) as recorder:
        for _ in range(20):
            critic.step(3)
            generator.model(torch.ones(4)).sum().backward()
            generator.step()
    assert count(recorder.profile, STEP_MARK) == 5 and count(recorder.profile, "aten::linear") == 4 * 5


def test_the_steps_follow_an_optimiser_that_takes_over_and_not_one_inside_it(record):
    class Outer(torch.optim.SGD):
        def step(self):
            super().step()

    first, second = Learner(), Learner(Outer)
    with record(steps=3) as recorder:
        first.step(7)
        second.step(30)
    assert recorder.profile.warnings == [] and count(recorder.profile, "aten::linear") == 4


def test_a_cuda_graph_that_holds_a_step_takes_one_at_each_replay(record, monkeypatch):
    class Graph:
        def capture_end(self):
            pass

        def replay(self):
            torch.ones(1).neg()

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    learner, stepping, other = Learner(), Graph(), Graph()
    with record(steps=3) as recorder:
        learner.step(3)
        with monkeypatch.context() as capturing:
            capturing.setattr(steps, "is_capturing", lambda: True)
            learner.step()
        stepping.capture_end()
        other.capture_end()
        for _ in range(20):
            other.replay()
            stepping.replay()
    assert recorder.profile.warnings == [] and count(recorder.profile, "aten::neg") == 2 * 4


@pytest.mark.parametrize("later", [0, 20])
def test_a_profiler_of_the_programs_own_goes_first(record, later):
    learner = Learner()
    with record(steps=3) as recorder:
        learner.step(2)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as own:
            learner.step(20)
        learner.step(later)
    assert sum(event.name == "aten::linear" for event in own.events()) == 20
    assert ["profiler of its own" in each for each in recorder.profile.warnings] == [True] * (not later)


def test_a_window_closes_with_the_thread_that_trains(record):
    def train():
        while not torch.autograd._profiler_enabled():
            learner.step()
        learner.step(5)

    learner = Learner()
    with record(warmup=1) as recorder:
        (thread := threading.Thread(target=train, daemon=True)).start()
        thread.join()
    assert count(recorder.profile, STEP_MARK) == 6 and recorder.profile.unprofiled_ms


def test_with_a_gpu_no_profiler_starts_before_cuda_and_the_stages_remain(record, monkeypatch):
    monkeypatch.setattr(probe, "may_have_gpu", lambda: True)
    with record() as recorder, recorder.stage("only"):
        assert not torch.autograd._profiler_enabled()
    assert list(recorder.profile.spans["stage"]) == ["only"]
    assert "no operator was seen" in recorder.profile.warnings[0]


def test_a_failure_of_the_profiler_does_not_reach_the_loop(record, monkeypatch):
    learner = Learner()
    with record() as recorder:
        learner.step(6)
        monkeypatch.setattr(probe, "Window", None)
        learner.step(30)
    assert "failed with TypeError" in recorder.profile.warnings[-1] and count(
        recorder.profile, "aten::linear"
    )


def test_under_dgnn_record_stages_are_ranges_of_its_profiler(record, monkeypatch):
    monkeypatch.setenv(findings.VARIABLE, "{}")
    with (
        torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as outer,
        pytest.warns(UserWarning, match="left to `dgnn record`"),
        record() as recorder,
        recorder.stage("mine"),
    ):
        pass
    assert "mine" in [event.name for event in outer.events()]


def test_a_window_without_operators_is_refused(tmp_path):
    with pytest.raises(InputError, match="operators=True"), engine.record(tmp_path / "p.dgnn", steps=3):
        pass


def test_a_plain_generator_is_named_as_the_loader_at_its_line(record):
    def examples():
        for _ in range(15):
            time.sleep(0.05)
            yield

    learner = Learner()
    with record(steps=3) as recorder:
        for _ in examples():
            learner.step()
    found = engine.explain(recorder.profile)
    assert found.verdict.startswith("The data loader is the bound")
    assert next(iter(found.lines)).endswith(f"test_probe.py:{examples.__code__.co_firstlineno + 2}")


def test_what_a_stack_is_doing():
    from torch_geometric.nn import GATConv
    from torch_geometric.nn.models.tgn import TimeEncoder

    reader, seen = StackReader(str(ROOT)), []

    def look(*_):
        seen.append(reader.read(sys._getframe())[1])

    def get_batch():
        look()

    def load_balancing_loss():
        look()

    def predictions(model):
        yield model(torch.ones(1))

    def loop():
        reader.note_loop(sys._getframe())
        yield look()

    plain, conv, encoder = torch.nn.Identity(), GATConv(1, 1), TimeEncoder(1)
    for module in (plain, conv.lin, encoder.lin):
        module.register_forward_hook(look)
    get_batch()
    load_balancing_loss()
    next(predictions(plain))
    next(loop())
    conv(torch.ones(1, 1), torch.zeros(2, 1, dtype=torch.long))
    encoder(torch.ones(1))
    assert seen == [LOADER, "", "", "", "GATConv", TGN]


def test_a_line_names_no_folder_above_the_project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for project, source in (("home/work", "src/a.py:1"), ("home/other", "a.py:1"), (".", "a.py:1")):
        code = compile("reader.read(sys._getframe())[0]", tmp_path / "home/work/src/a.py", "eval")
        assert eval(code, {"reader": StackReader(str(tmp_path / project)), "sys": sys}) == source


def test_a_syncs_warning_becomes_a_sample_and_the_programs_own_are_left_alone(monkeypatch):
    modes = []
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", modes.append)
    monkeypatch.setattr(Sampler, "_run", lambda _: None)
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("error")
        warnings.filterwarnings("always", "mine")
        before = list(warnings.filters), warnings.showwarning
        sampler = Sampler(StackReader(str(ROOT)), on_gpu=True)
        for text in ("called a synchronizing CUDA operation", "mine") * 2:
            warnings.warn(text, stacklevel=1)
        line = sys._getframe().f_lineno - 1
        sampler.stop()
        assert (warnings.filters, warnings.showwarning) == before
    assert [source for _, source, _ in sampler.samples] == [f"tests/measure/test_probe.py:{line}"] * 2
    assert [str(each.message) for each in shown] == ["mine"] * 2 and modes == ["warn", "default"]


def test_the_probe_stands_alone_and_speaks_the_profiles_words():
    for file in Path(probe.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 10))):
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            assert {name.partition(".")[0] for name in names} <= {"torch", *sys.stdlib_module_names}, file
    for name in ("STEP_MARK", "LOADER", "TGN"):
        assert getattr(findings, name) == getattr(trace_profile, name)
