"""torch.profiler's JSON, as it really comes and as it goes wrong."""

import gzip
import json
from pathlib import Path

import pytest
import torch

import engine
from engine.errors import InputError
from engine.interop import torch_json
from tests.mock_gpu import MockProgram, run_steps


def step(program):
    program.upload(10**6)
    program.mm(100, name="void at::native::(anonymous namespace)::gemm<float, 4>(int, float*)")
    program.read()


@pytest.fixture
def file(tmp_path):
    return run_steps(step).save(tmp_path / "trace.json")


def test_gzipped_old_and_rocm_files_read_alike(file):
    plain, text = engine.import_trace(file), file.read_text()
    assert set(plain.spans["stage"][plain.spans["device"].notna()]) == {
        "gemm",
        "memcpy Host-to-Device",
        "memcpy Device-to-Host",
    }
    old = {
        '"kernel"': '"Kernel"',
        "gpu_memcpy": "Memcpy",
        "cuda_runtime": "Runtime",
        "user_annotation": "cpu_op",
        "cpu_op": "Operator",
    }
    file.write_text(json.dumps(json.loads(text), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert engine.import_trace(file).spans.equals(plain.spans)
    for spelling in ({}, old, {'"name": "cuda': '"name": "hip'}):
        respelt = text
        for pair in spelling.items():
            respelt = respelt.replace(*pair)
        file.write_bytes(gzip.compress(respelt.encode()))
        trace = engine.import_trace(file)
        assert trace.spans.equals(plain.spans)
        assert engine.explain(trace).critical_path == engine.explain(plain).critical_path


def test_a_trace_of_the_gpu_alone_says_what_it_lacks(tmp_path):
    program = run_steps(lambda program: program.mm(1000))
    program.events = [event for event in program.events if event["cat"] == "kernel"]
    found = engine.explain(engine.import_trace(program.save(tmp_path / "gpu.json")))
    assert (found.bound, found.gpus[0].compute_ms) == ("compute", 6) and "Profile the CPU too" in found.notes[
        -1
    ]


def test_the_real_profilers_file_has_steps_lines_and_no_folders(tmp_path):
    def slow_batches():
        class Slow(torch.utils.data.Dataset):
            def __len__(self):
                return 5

            def __getitem__(self, index):
                return torch.full((4,), float(sum(range(300_000))))

        return torch.utils.data.DataLoader(Slow())

    layer = torch.nn.Linear(4, 1)
    optimiser = torch.optim.SGD(layer.parameters(), lr=0)
    with torch.profiler.profile(with_stack=True) as profiler:
        for batch in slow_batches():
            with torch.profiler.record_function(f"read {tmp_path}/x.bin"):
                layer(batch).sum().backward()
            optimiser.step()
    profiler.export_chrome_trace(str(tmp_path / "real.json"))
    trace = engine.import_trace(tmp_path / "real.json", tmp_path / "p.dgnn")
    found = engine.explain(tmp_path / "p.dgnn")
    assert found.steps == 3 and {"data loader", "aten::linear", "read x.bin"} <= found.critical_path.keys()
    assert any("__getitem__" in source for source in trace.samples["source"])
    stored = (tmp_path / "p.dgnn").read_bytes()
    assert not any(str(folder).encode() in stored for folder in (tmp_path, Path(__file__).parents[2]))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("gpu-17.lab.example_4242.1790000000123.pt.trace.json", {}),
        ("on-gpu-17.json", {"host_name": "gpu-17"}),
    ],
)
def test_no_host_name_or_folder_is_kept(tmp_path, name, header):
    program = run_steps(step)
    for frame in ("/home/account name/work/train.py(3): main", "C:\\Users\\account\\train.py(3): main"):
        program.emit("python_function", frame, 900, program.now)
    file = program.save(tmp_path / name, traceName="/home/account/t.json", **header)
    trace = engine.import_trace(file, tmp_path / "p.dgnn")
    assert set(trace.samples["source"]) - {""} == {"train.py:3 (main)"}
    assert not any(word in (tmp_path / "p.dgnn").read_bytes() for word in (b"gpu-17", b"account", b"4242"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-500], "cut short"),
        (lambda data: data[:40], "cut short"),
        (lambda data: gzip.compress(data)[:-200], "cut short"),
        (lambda data: gzip.compress(data)[:10] + b"x" * 99, "damaged gzip"),
        (lambda data: gzip.compress(b"a,b\n1,2\n"), "not valid JSON"),
        (lambda data: data.replace(b'"dur"', b'"length"'), "an event lacks 'dur'"),
        (lambda data: data.replace(b'"ts": 1', b'"ts": [], "x": 1'), "wrong type"),
        (lambda data: data.replace(b'"ts": 1', b'"ts": 1e30, "x": 1'), "impossible number"),
        (lambda data: b'{"nodes": [1]}', "JSON, but not a trace"),
        (lambda data: b'[{"ph": "X"}]', "JSON, but not a trace"),
        (lambda data: b'{"traceEvents": [{"ph": "X", "cat": "v8", "name": "a"}]}', "Another tool"),
        (lambda data: b"PK\3\4" + data, "zip archive"),
        (lambda data: b"<html>", "web page"),
    ],
)
def test_a_cut_off_or_foreign_file_is_told_what_it_is(file, spoil, cause):
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(InputError, match=cause):
        engine.import_trace(file, file.with_suffix(".dgnn"))
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_BYTES", "too large"), ("MAX_EVENTS", "more than 10 events")]
)
def test_a_trace_past_a_limit_is_refused(file, monkeypatch, limit, cause):
    monkeypatch.setattr(torch_json, limit, 10)
    with pytest.raises(InputError, match=cause):
        engine.import_trace(file)


def test_a_folder_has_one_file_for_each_rank_and_none_is_replaced(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.json"):
        engine.import_trace(tmp_path)
    for rank in (10, 2):
        program = MockProgram(rank)
        step(program)
        program.save(tmp_path / f"rank{rank}.json")
    lanes = engine.import_trace(tmp_path).lanes()
    assert lanes == [
        "rank 2: thread 0",
        "rank 2: GPU 0, stream 7",
        "rank 10: thread 0",
        "rank 10: GPU 1, stream 7",
    ]
    with pytest.raises(InputError, match="would replace the input"):
        engine.import_trace(tmp_path, tmp_path / "rank2.json")
    (tmp_path / "again.json").write_text(json.dumps(json.loads((tmp_path / "rank2.json").read_text())))
    with pytest.raises(InputError, match="are both of rank 2"):
        engine.import_trace(tmp_path)


def test_a_rank_is_known_from_the_end_of_its_file_or_from_its_name(tmp_path):
    events = run_steps(step).events
    late = {"traceEvents": events, "distributedInfo": {"rank": 4}, "baseTimeNanoseconds": 10**9}
    (tmp_path / "a.json").write_text(json.dumps(late))
    (tmp_path / "rank-1.json").write_text(json.dumps({"traceEvents": events}))
    starts = engine.import_trace(tmp_path).spans.groupby("lane")["start_ns"].min()
    assert (starts["rank 4: thread 0"], starts["rank 1: thread 0"]) == (10**9, 0)
