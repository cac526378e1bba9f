"""What `dgnn doctor` says of GPUs that this machine does not have."""

from importlib import import_module
from types import SimpleNamespace

import pytest
import torch

import engine

doctor = import_module("engine.measure.doctor")


def checks_with(monkeypatch, major, minor, ones=lambda *_, **__: torch.zeros(1)):
    gpu = SimpleNamespace(name="Some GPU", major=major, minor=minor, total_memory=2**33)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda *_: gpu)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (major, minor))
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(doctor, "clock_offset", lambda device: 0)
    monkeypatch.setattr(doctor, "_nsight", list)
    return {check.name: check for check in engine.doctor()}


def test_a_gpu_too_old_for_the_kernels_does_not_pass(monkeypatch):
    check = checks_with(monkeypatch, 6, 1)["NVRTC"]
    assert not check.works and "sm_61, and they need sm_70" in check.detail


def test_a_gpu_for_which_torch_has_no_kernels_does_not_pass(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand more")

    check = checks_with(monkeypatch, 6, 1, fail)["GPU"]
    assert not check.works and check.detail.endswith("no kernel image is available")


@pytest.mark.gpu
def test_a_real_gpu_passes():
    checks = {check.name: check for check in engine.doctor()}
    assert checks["GPU"].works and checks["NVRTC"].works
