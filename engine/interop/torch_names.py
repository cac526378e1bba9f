"""Puts torch.profiler's names as a trace has them."""

import re

_FOLDERS = re.compile(r"(?<![\w.:/\\])(?:[A-Za-z]:|~|\.\.)?(?:[/\\]+[^/\\()\[\]'\",:\n]+)*[/\\]+(?=[^/\\\s])")
_ANNOTATIONS = ("ProfilerStep#", "Optimizer.", "enumerate(DataLoader)", "nccl:", "gloo:")
_PLACES = {"H": "Host", "D": "Device", "A": "Array", "P": "Peer"}


def without_folders(name: str) -> str:
    """An absolute path keeps only its last part, since the rest may name a user or a machine."""
    return _FOLDERS.sub("", name)


def is_annotation(name: str) -> bool:
    return name.startswith(_ANNOTATIONS)


def shorten_kernel(name: str) -> str:
    """As Nsight does: with no namespace, template arguments or parameters."""
    if wrapped := re.search(r"cutlass::Kernel\d?<(\w+)>", name):  # all of which Nsight calls Kernel2
        return wrapped[1]
    bare = re.split(r"[<(]", name.replace("(anonymous namespace)::", "").removeprefix("void "), maxsplit=1)[0]
    return bare.rpartition("::")[2].strip() or name


def describe_copy(name: str) -> str:
    """From one such as "Memcpy HtoD (Pageable -> Device)"."""
    ends = re.search(r"\b([HDAP])to([HDAP])\b", name)
    return f"memcpy {_PLACES[ends[1]]}-to-{_PLACES[ends[2]]}" if ends else "memcpy Unknown"
