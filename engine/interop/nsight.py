"""Finds Nsight Systems' programs, and says how to run them."""

import glob
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

NSYS_SETTING = "DGNN_NSYS"
IMPORT_NVTXT_SETTING = "DGNN_IMPORT_NVTXT"

# Where installers put Nsight, the likeliest first. Nsight Compute holds an nsys of its own.
_INSTALLS = (
    "/opt/nvidia/nsight-systems/*",
    "/opt/nvidia/nsight-systems-cli/*",
    "/usr/local/cuda*/nsight-systems-*",
    "$ProgramFiles/NVIDIA Corporation/Nsight Systems *",
    "/opt/nvidia/nsight-compute/*/host",
    "/usr/local/cuda*/nsight-compute-*/host",
    "$CONDA_PREFIX/nsight-compute-*/host",
    "$ProgramFiles/NVIDIA Corporation/Nsight Compute */host",
    "/usr/lib/nsight-systems",
    "/Applications/NVIDIA Nsight Systems*.app/Contents",
)
_HOST_FOLDERS = ("host-*", "linux-desktop-*", "windows-desktop-*", "MacOS")

# A report embeds its whole environment, and reports get shared. So only these variables reach Nsight.
_KEPT = re.compile(
    r"""PATH|HOME|USER|LANG|LC_\w+|TZ|TMPDIR|LD_LIBRARY_PATH|XDG_(CACHE|CONFIG|DATA)_HOME
    |PYTHON(PATH|HOME|USERBASE|NOUSERSITE|UTF8|HASHSEED|PYCACHEPREFIX|DONTWRITEBYTECODE)
    |VIRTUAL_ENV|CONDA_PREFIX|DGNN_HOME
    |CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|DEVICE_MAX_CONNECTIONS|HOME|PATH|MODULE_LOADING|LAUNCH_BLOCKING)
    |CUDA_(CACHE_PATH|CACHE_DISABLE|MPS_PIPE_DIRECTORY)|CUBLAS_WORKSPACE_CONFIG|NVIDIA_TF32_OVERRIDE
    |PYTORCH_(CUDA_)?ALLOC_CONF|NUMBA_(CACHE_DIR|THREADING_LAYER|CPU_NAME|CPU_FEATURES)
    |(NUMBA|OMP|MKL|OPENBLAS)_NUM_THREADS|OMP_(WAIT_POLICY|PROC_BIND|PLACES)|OPENBLAS_(CORETYPE|L2_SIZE)
    |SYSTEMROOT|SYSTEMDRIVE|USERPROFILE|(LOCAL)?APPDATA|PROGRAMDATA|PROGRAMFILES|PATHEXT|TEMP|TMP""",
    re.VERBOSE,
)
_KEPT_FOR_TRAINING = re.compile(
    r"""DGNN_(MIRROR|CACHE_GB|SHARED_MEMORY_BYTES)|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)
    |(TORCH_)?(NCCL|GLOO)_\w+|GOMP_SPINCOUNT|KMP_BLOCKTIME""",
    re.VERBOSE,
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|AUTH|(API|_)KEY")
_ADDRESS_NAME = re.compile(r"DGNN_MIRROR|(?i:(https?|all)_proxy)")


def find_nsys() -> Path | None:
    """The profiler that `dgnn capture` runs."""
    return _find("nsys", NSYS_SETTING, _installs(), ("target-*",))


def find_import_nvtxt() -> Path | None:
    """The converter from NVTXT to a report. No installer puts it on the PATH, but nsys may show the way."""
    nsys = find_nsys()
    beside_nsys = [_install_of(nsys)] if nsys else []
    return _find("ImportNvtxt", IMPORT_NVTXT_SETTING, beside_nsys + _installs(), _HOST_FOLDERS)


def find_qdstrm_importer() -> Path | None:
    """The importer without which nsys writes only a `.qdstrm`. One from another install would lose events."""
    nsys = find_nsys()
    importer = _search("QdstrmImporter", [_install_of(nsys)], _HOST_FOLDERS) if nsys else None
    # On a server it is often there, but cannot start for want of the desktop's libraries.
    with suppress(OSError, subprocess.SubprocessError):
        if importer:
            subprocess.run([importer, "--version"], capture_output=True, check=True, timeout=30)
            return importer
    return None


def conversion_command(nvtxt_name: str) -> str:
    """The command that turns an NVTXT file into a report beside it."""
    source = f"./{nvtxt_name}" if nvtxt_name.startswith("-") else nvtxt_name
    report = source.removesuffix(".nvtxt") + ".nsys-rep"
    return shell_line(["ImportNvtxt", "--cmd", "create", "-n", source, "-o", report])


def shell_line(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def not_found(program: str, setting: str) -> str:
    """Why a program was not found, and the remedy."""
    if chosen := os.environ.get(setting):
        return f"{setting} is set to {chosen}, which is not a program. Set it to the path of {program}."
    return f"{program} was not found. Install NVIDIA Nsight Systems, or set {setting} to the program's path."


def tool_environment() -> dict[str, str]:
    """This process's environment, less all that Python, CUDA and Numba can do without."""
    return {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}


def training_environment() -> dict[str, str]:
    """`tool_environment`, and the settings of downloads and workers, with no credential among them."""
    return tool_environment() | {
        name: _host_alone(value) if _ADDRESS_NAME.fullmatch(name) or "://" in value else value
        for name, value in os.environ.items()
        if _KEPT_FOR_TRAINING.fullmatch(name) and not _SECRET_NAME.search(name)
    }


def _host_alone(address: str) -> str:
    """With its scheme and port. A password may stand before the host, and a token after it."""
    return re.sub(r"^(\w+://)?(?:.*@)?([^/?#]*).*", r"\1\2", address, flags=re.DOTALL)


def _find(program: str, setting: str, installs: list[Path], folders: Iterable[str]) -> Path | None:
    # A setting that names nothing is not passed over: another version would stand in for it unnoticed.
    chosen = os.environ.get(setting)
    if found := shutil.which(os.path.expanduser(chosen or program)):  # noqa: PTH111 (Path drops a leading ./)
        return Path(found).absolute()
    return None if chosen else _search(program, installs, folders)


def _search(program: str, installs: list[Path], folders: Iterable[str]) -> Path | None:
    for install in installs:
        for folder in (match for pattern in folders for match in install.glob(pattern)):
            if found := shutil.which(program, path=folder):
                return Path(found)
    return None


def _installs() -> list[Path]:
    def version(folder: str) -> list[int]:
        return [int(digits) for digits in re.findall(r"\d+", folder)]

    matches = (glob.glob(os.path.expandvars(pattern)) for pattern in _INSTALLS)  # noqa: PTH207 (absolute)
    return [Path(folder) for folders in matches for folder in sorted(folders, key=version, reverse=True)]


def _install_of(nsys: Path) -> Path:
    return nsys.resolve().parent.parent
