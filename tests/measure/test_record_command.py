"""`dgnn record`, on real programs."""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import textwrap
import venv
from functools import partial
from pathlib import Path

import psutil
import pytest

import engine
from engine.analysis.trace.syncs import list_syncs
from engine.errors import InputError
from engine.measure.record_command import redact_command
from tests.support import ROOT, dgnn

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")

MODEL = """
import os, sys, time, torch
torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Linear(4, 1)

def step(batch):
    optimiser.zero_grad()
    model(batch).sum().backward()
    optimiser.step()
"""
OPTIMISER = "optimiser = torch.optim.SGD(model.parameters(), 0.1)\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def write(body, optimiser=OPTIMISER):
    Path("train.py").write_text(MODEL + optimiser + textwrap.dedent(body))


def find_line(text):
    lines = Path("train.py").read_text().splitlines()
    return f"train.py:{next(number for number, line in enumerate(lines, 1) if text in line)}"


def record(*arguments, **options):
    return dgnn("record", "--out", "p.dgnn", *arguments, cwd=".", **options)


def start(*command):
    line = [sys.executable, "-m", "engine", "record", "--out", "p.dgnn", "--", *command]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
    return subprocess.Popen(line, text=True, start_new_session=True, preexec_fn=heed_interrupts, **pipes)


def test_a_slow_loader_is_named_in_another_environment_and_the_program_notices_nothing(tmp_path):
    write("""
        class Slow(torch.utils.data.Dataset):
            def __len__(self):
                return 45

            def __getitem__(self, index):
                time.sleep(0.06)
                return torch.ones(4)

        import sitecustomize
        assert "engine" not in sys.modules
        for batch in torch.utils.data.DataLoader(Slow(), num_workers=2, multiprocessing_context="fork"):
            step(batch)
        print(sitecustomize.WORD, input())
        sys.exit(7)
    """)
    venv.create("other", symlinks=True)
    packages = next(Path("other").glob("lib/*/site-packages"))
    (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "sitecustomize.py").write_text("WORD = 'mine'")
    shell = f"cd {tmp_path} && PYTHONPATH=${{PYTHONPATH%%:*}} other/bin/python -m train; exit $?"
    result = record("--", "sh", "-c", shell, input="typed\n")
    assert (result.returncode, result.stdout) == (7, "mine typed\n"), result.stderr
    assert result.stderr.startswith("The data loader is the bound")
    profile = engine.load_profile("p.dgnn")
    assert (profile.source, profile.warnings, engine.explain(profile).steps) == ("record", [], 20)
    assert profile.unprofiled_ms > 15 and profile.machine.cores and set(profile.spans["process"]) == {0}
    assert str(tmp_path).encode() not in Path("p.dgnn").read_bytes()


def test_the_ranks_of_torchrun_make_one_profile_that_blames_the_slow_line():
    write("""
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
        for _ in range(20):
            time.sleep(0.05 * torch.distributed.get_rank())
            step(torch.ones(4))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = f"-m torch.distributed.run --master-addr 127.0.0.1 --master-port {port} --nproc-per-node 2"
    made = engine.record_command([sys.executable, *torchrun.split(), "train.py"], "p.dgnn", steps=4)
    found = engine.explain(made.profile)
    assert (made.returncode, made.profile.warnings, found.steps) == (0, [], 4)
    assert {lane.partition(":")[0] for lane in made.profile.lanes()} == {"rank 0", "rank 1"}
    assert next(iter(found.lines)) == find_line("time.sleep")


def test_a_program_that_is_terminated_leaves_its_part_of_the_window_and_dies_of_the_signal():
    write("""
        for _ in range(5 + 1 + 10 + 7):
            step(torch.ones(4))
        print("ready", flush=True)
        time.sleep(300)
    """)
    with start("sh", "-c", f"{sys.executable} train.py; true") as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert "ended after 23 steps" in process.communicate()[1]
    assert process.returncode == -signal.SIGTERM
    profile = engine.load_profile("p.dgnn")
    assert engine.explain(profile).steps == 6 and profile.unprofiled_ms


def test_a_program_that_never_steps_and_is_killed_leaves_its_loop():
    write(
        """
        import glob, json
        folder = json.loads(os.environ["DGNN_PROBE"])["folder"]
        while not any('"file"' in open(name).read() for name in glob.glob(f"{folder}/*.findings")):
            model(torch.ones(4)).sum().backward()
            time.sleep(0.01)
        os.kill(os.getpid(), 9)
        """,
        optimiser="",
    )
    made = engine.record_command([sys.executable, "train.py"], "p.dgnn")
    assert made.returncode == -9 and "a few seconds of it" in made.profile.warnings[0]
    assert "aten::linear" in set(made.profile.spans["stage"])


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_program_gets_each_interrupt_once(send):
    counting = """
import signal, sys, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print(flush=True)
input()
began = time.monotonic()
while not got and time.monotonic() < began + 30:
    time.sleep(0.01)
time.sleep(1)
sys.exit(len(got))
"""
    with start(sys.executable, "-c", counting) as process:
        process.stdout.readline()
        while len(psutil.Process(process.pid).children()) < 2:
            assert process.poll() is None
        send(process.pid, signal.SIGINT)
        process.communicate("\n")
    assert process.returncode == 1


def test_without_torch_the_earlier_profile_stays_and_the_programs_options_are_its_own():
    with engine.record("p.dgnn") as recorder, recorder.stage("earlier"):
        pass
    program = "import sys; print(*sys.argv[1:]); sys.exit(3)"
    result = record("--json", sys.executable, "-c", program, "--steps", "many")
    assert result.returncode == json.loads(result.stdout)["returncode"] == 3
    assert result.stderr.startswith("--steps many\n") and "imported torch" in result.stderr
    assert engine.load_profile("p.dgnn").spans["stage"][0] == "earlier"


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        (["no-such-program"], {}, "Cannot start no-such-program"),
        (["train.py"], {}, "Put `python` before it"),
        (["python train.py --lr 1"], {}, "without quotes"),
        ("python train.py", {}, "list of words"),
        (["touch", "ran"], {"out": "train.py"}, "not a profile"),
        (["touch", "ran"], {"steps": 0}, "steps must be from 1"),
        (["touch", "ran"], {"warmup": 1.5}, "warmup must be a whole number"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(command, options, cause):
    write("")
    with pytest.raises(InputError, match=cause):
        engine.record_command(command, **{"out": "p.dgnn", **options})
    assert list(Path().iterdir()) == [Path("train.py")]


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("/home/ann/env/bin/python /home/ann/train.py --lr 1e-3 -v", "python train.py --lr 1e-3 -v"),
        ("python src/train.py ../ann/other.py /data/ann/7", "python src/train.py other.py …"),
        ("python -m pkg.train -m word", "python -m pkg.train -m …"),
        (
            "torchrun --master-addr=10.0.0.7 --nnodes=2 t.py node7",
            "torchrun --master-addr=… --nnodes=2 t.py …",
        ),
        ("python t.py --api-key 1234 --password=99 -phunter2", "python t.py --api-key … --password=… …"),
        ("env HF_TOKEN=abc python t.py --device cuda:1", "env … python t.py --device cuda:1"),
    ],
)
def test_the_stored_command_names_no_path_host_or_secret(given, kept):
    assert " ".join(redact_command(given.split())) == kept


@pytest.mark.gpu
def test_on_a_gpu_kernels_are_recorded_with_the_line_of_each_sync():
    write("""
        assert not torch.cuda.is_initialized()
        model.cuda()
        batch = torch.ones(4, device="cuda")
        for _ in range(50):
            step(batch)
            model.bias.sum().item()
        assert torch.cuda.get_sync_debug_mode() == 0
    """)
    result = record("--", sys.executable, "train.py")
    alone = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.count("Warning") == alone.stderr.count("Warning")  # torch has one of its own
    profile = engine.load_profile("p.dgnn")
    found = engine.explain(profile)
    assert found.steps == 20 and profile.machine.gpu and (profile.spans["kind"] == "kernel").any()
    assert set(list_syncs(found.replayer.loop)["source"]) == {find_line(".item()")}


@pytest.mark.gpu
def test_steps_are_followed_into_a_cuda_graph():
    write("""
        model.cuda()
        batch, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                step(batch)
        with torch.cuda.graph(graph):
            step(batch)
        for _ in range(50):
            graph.replay()
    """)
    profile = engine.record_command([sys.executable, "train.py"], "p.dgnn").profile
    assert (profile.warnings, engine.explain(profile).steps) == ([], 20)
    assert profile.calls["name"].str.contains("GraphLaunch").sum() == 21
