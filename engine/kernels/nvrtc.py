"""Compiles `csrc/*.cu` with NVRTC, which needs no GPU and no nvcc, and keeps the cubins on disk."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine.errors import InputError, SetupError
from engine.util.files import find_shipped, home, replacing

_OLDEST_ARCHITECTURE = 70  # kernels take their arguments as __grid_constant__
_INSTALL = (
    "Install a CUDA build of torch, which brings NVRTC and cuda-bindings, and check with `dgnn doctor`."
)


def cannot_build(cause: object, *remedies: str) -> SetupError:
    remedy = " ".join([*remedies, "To train without the kernels, pass --kernels reference or --device cpu."])
    return SetupError(f"The CUDA kernels cannot be built: {str(cause).strip().rstrip('.')}. {remedy}")


def _library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # the shared library is loaded by the first call
    except Exception as error:  # its loader's errors have no common base
        raise cannot_build(f"NVRTC did not load ({str(error).partition(chr(10))[0]})", _INSTALL) from error
    return nvrtc


def nvrtc_version() -> str:
    _, major, minor = _library().nvrtcVersion()
    return f"{major}.{minor}"


def compile_target(architecture: int) -> str:
    """What NVRTC should build for a GPU of `sm_<architecture>`, which may be newer than it is."""
    if architecture < _OLDEST_ARCHITECTURE:
        raise cannot_build(f"the GPU is sm_{architecture}, and they need sm_{_OLDEST_ARCHITECTURE} or later")
    _, known = _library().nvrtcGetSupportedArchs()
    if architecture < min(known):
        raise cannot_build(
            f"the GPU is sm_{architecture}, and NVRTC {nvrtc_version()} starts at sm_{min(known)}",
            "Install a build of torch for an older CUDA.",
        )
    # Machine code runs on later GPUs of its major version. For another, the driver compiles PTX.
    for candidate in (architecture, architecture // 10 * 10):
        if candidate in known:
            return f"sm_{candidate}"
    return f"compute_{max(one for one in known if one < architecture)}"


def launches_early(source: str, architecture: int) -> bool:
    """Whether its kernels, as built for that GPU, wait for the one before; see csrc/early_launch.cuh."""
    built_for = int(compile_target(architecture).partition("_")[2])
    return built_for >= 90 and b"early_launch.cuh" in (find_shipped("csrc") / f"{source}.cu").read_bytes()


def compile_cubin(source: str, architecture: int, constants: Mapping[str, int]) -> bytes:
    """`csrc/<source>.cu` as a GPU of `sm_<architecture>` can load it, with the constants as macros."""
    folder = find_shipped("csrc")
    target = compile_target(architecture)
    options = [f"--gpu-architecture={target}", "--std=c++17", "--generate-line-info"]
    options += [f"-D{name}={value}" for name, value in sorted(constants.items())]
    text = (folder / f"{source}.cu").read_bytes()
    headers = {path.name.encode(): path.read_bytes() for path in sorted(folder.glob("*.cuh"))}

    digest = hashlib.sha256(repr((text, headers, options, nvrtc_version())).encode()).hexdigest()[:24]
    name = f"{source}-{digest}.cubin"
    with suppress(OSError, InputError):
        return (home("kernels") / name).read_bytes()
    cubin = _compile(source, text, headers, options)
    # A cache that cannot be written costs only a fraction of a second in the next run.
    with suppress(InputError), replacing(home("kernels") / name) as scratch:
        scratch.write_bytes(cubin)
    return cubin


def _compile(source: str, text: bytes, headers: dict[bytes, bytes], options: list[str]) -> bytes:
    nvrtc = _library()
    name = f"{source}.cu"
    _, program = nvrtc.nvrtcCreateProgram(text, name.encode(), len(headers), [*headers.values()], [*headers])
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            details = log.rstrip(b"\0").decode(errors="replace")
            raise cannot_build(f"NVRTC {nvrtc_version()} rejected {name} with {options[0]}:\n{details}")
        if "compute_" in options[0]:
            ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
            nvrtc.nvrtcGetPTX(program, ptx)
            return bytes(ptx)
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
