import pytest

from engine.interop import nsight
from engine.interop.nsight import find_import_nvtxt, find_nsys, find_qdstrm_importer, tool_environment


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """A machine whose root folder is `tmp_path`."""
    monkeypatch.delenv("DGNN_NSYS", raising=False)
    monkeypatch.delenv("DGNN_IMPORT_NVTXT", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("ProgramFiles", "Program Files")
    monkeypatch.setattr(nsight, "_INSTALLS", [f"{tmp_path}/{pattern}" for pattern in nsight._INSTALLS])


def test_nothing_is_found_on_a_bare_machine():
    assert (find_nsys(), find_import_nvtxt(), find_qdstrm_importer()) == (None, None, None)


def test_each_nsys_outranks_those_before_it(program, monkeypatch):
    for place in (
        "opt/nvidia/nsight-compute/2026.1.1/host/target-linux-x64/nsys",
        "opt/nvidia/nsight-systems/2025.9.1/target-linux-x64/nsys",
        "opt/nvidia/nsight-systems/2025.10.1/target-linux-x64/nsys",
        "bin/nsys",
    ):
        assert program(place) == find_nsys()
    monkeypatch.setenv("DGNN_NSYS", str(chosen := program("chosen")))
    assert find_nsys() == chosen


def test_a_wrong_setting_is_not_passed_over(program, monkeypatch, tmp_path):
    program("bin/nsys")
    monkeypatch.setenv("DGNN_NSYS", str(tmp_path / "typo"))
    assert find_nsys() is None


@pytest.mark.parametrize(
    "folder",
    [
        "usr/local/cuda-13.0/nsight-systems-2025.3.2/host-linux-x64",
        "usr/lib/nsight-systems/host-linux-x64",
        "Program Files/NVIDIA Corporation/Nsight Systems 2025.3.2/host-windows-x64",
        "Applications/NVIDIA Nsight Systems.app/Contents/MacOS",
    ],
)
def test_the_converter_is_found_where_installers_put_it(program, folder):
    assert program(f"{folder}/ImportNvtxt") == find_import_nvtxt()


def test_a_linked_nsys_leads_to_its_own_tools(program, tmp_path):
    program("opt/nvidia/nsight-systems/2022.4/host-linux-x64/QdstrmImporter")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "nsys").symlink_to(program("elsewhere/target-linux-x64/nsys"))
    assert find_qdstrm_importer() is None
    assert program("elsewhere/host-linux-x64/QdstrmImporter") == find_qdstrm_importer()
    program("elsewhere/host-linux-x64/QdstrmImporter", "exit 127")  # as when a library is missing
    assert find_qdstrm_importer() is None
    assert program("elsewhere/host-linux-x64/ImportNvtxt") == find_import_nvtxt()


def test_only_listed_variables_reach_nsight(monkeypatch):
    kept = {"CUDA_VISIBLE_DEVICES", "DGNN_HOME", "LD_LIBRARY_PATH", "NUMBA_NUM_THREADS", "PYTHONPATH"}
    dropped = {"AWS_SECRET_ACCESS_KEY", "CUDA_API_TOKEN", "DGNN_TOKEN", "PATH_TO_KEY", "https_proxy"}
    for name in kept | dropped:
        monkeypatch.setenv(name, "1")
    assert tool_environment().keys() & (kept | dropped) == kept
