"""Which GPU is named and read, on made-up machines and on a real one."""

from types import SimpleNamespace

import pynvml
import pytest

from engine.instrument import machine, nvml

# NVML lists the T4 first, by its place on the bus. CUDA puts the faster first.
DRIVER = """
import os
names = ["NVIDIA H100", "NVIDIA T4"]
by_word = {"0": names[0], "1": names[1], "GPU-f1": names[0], "MIG-5e": "NVIDIA H100 MIG 1g.10gb"}
first = by_word.get(os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0])
cuInit = lambda flags: (0 if first else 100,)
cuDeviceGetCount = lambda: (0, 1)
cuDeviceGet = lambda number: (0, number)
cuDeviceGetName = lambda size, device: (0, (first.encode() + bytes(1)).ljust(size))
"""


@pytest.fixture
def two_gpus(monkeypatch, tmp_path):
    (tmp_path / "cuda" / "bindings").mkdir(parents=True)
    (tmp_path / "cuda" / "__init__.py").touch()
    (tmp_path / "cuda" / "bindings" / "driver.py").write_text(DRIVER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(machine, "torch_cuda_version", lambda: "12.8")
    monkeypatch.setattr(nvml, "first_gpu_name", lambda: "NVIDIA T4")


@pytest.mark.parametrize(
    ("visible", "name"),
    [
        ("0,1", "NVIDIA H100"),
        ("1,0", "NVIDIA T4"),
        ("GPU-f1", "NVIDIA H100"),
        ("MIG-5e", "NVIDIA H100 MIG 1g.10gb"),
        ("2,0", None),
        ("NoDevFiles", None),
    ],
)
def test_the_gpu_that_cuda_would_use_is_named(two_gpus, monkeypatch, visible, name):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.gpu_name() == name


def test_a_mig_slice_has_its_own_memory_and_its_cards_clocks(monkeypatch):
    def answering(answers):
        def ask(about, *_):
            if about not in answers:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return answers[about]

        return ask

    monkeypatch.setattr(nvml, "_start", lambda: None)
    for question, answers in {
        "HandleByUUID": {"GPU-f1": "card", "MIG-5e": "slice"},
        "DeviceHandleFromMigDeviceHandle": {"slice": "card"},
        "MemoryInfo": {"card": SimpleNamespace(used=2**33), "slice": SimpleNamespace(used=2**30)},
        "ClockInfo": {"card": 1980},
        "PowerUsage": {"card": 400_000},
        "TotalEnergyConsumption": {"card": 9_000},
        "UtilizationRates": {},
        "ComputeRunningProcesses": {"card": ["ours", "another slice's"], "slice": ["ours"]},
    }.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{question}", answering(answers))
    clocks = {"gpu_sm_clock": 1980, "gpu_memory_clock": 1980}
    assert nvml.Gpu("5e").read() == {"gpu_memory": 1024, **clocks}
    assert nvml.Gpu("f1").read() == {"gpu_memory": 8192, "gpu_power": 400, "gpu_energy": 9, **clocks}
    assert [nvml.Gpu(uuid).contended() for uuid in ("5e", "f1", "00")] == [False, True, None]
    assert nvml.Gpu("00").read() == {}


@pytest.mark.gpu
def test_a_real_gpu_is_named_as_torch_names_it_and_read(monkeypatch):
    import torch

    first = torch.cuda.get_device_properties(0)
    assert machine.gpu_name() == first.name
    assert {"gpu_memory", "gpu_sm_clock"} <= nvml.Gpu(str(first.uuid)).read().keys()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"{'MIG' if 'MIG' in first.name else 'GPU'}-{first.uuid}")
    assert machine.gpu_name() == first.name
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    assert machine.gpu_name() is None
