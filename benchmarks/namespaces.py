"""Two network namespaces joined by one link, in which `torchrun` starts a worker each, as on two machines."""

import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

_ADDRESSES = ("10.0.0.1", "10.0.0.2")
_LINK = "link0"


class CannotMakeNamespaces(Exception):
    pass


class Machines:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def slow_link(self, megabits: float) -> None:
        """Limit each direction to so many a second."""
        limit = ["rate", f"{megabits}mbit", "burst", "64kb", "latency", "5s"]
        for name in self._names:
            _run("ip", "netns", "exec", name, "tc", "qdisc", "replace", "dev", _LINK, "root", "tbf", *limit)

    def torchrun(self, *arguments: str) -> list[subprocess.CompletedProcess[str]]:
        """Run one `dgnn` command on both."""
        meeting = [
            "--nnodes=2",
            "--nproc-per-node=1",
            f"--master-addr={_ADDRESSES[0]}",
            "--master-port=29500",
        ]
        with ExitStack() as stack:
            processes = []
            for rank, name in enumerate(self._names):
                torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting, f"--node-rank={rank}"]
                process = subprocess.Popen(
                    ["ip", "netns", "exec", name, *torchrun, "-m", "--", "engine", *arguments],
                    env=os.environ | {"GLOO_SOCKET_IFNAME": _LINK},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
                processes.append(stack.enter_context(process))
                stack.callback(process.terminate)
            outputs = [process.communicate() for process in processes]
            return [
                subprocess.CompletedProcess(process.args, process.returncode, *output)
                for process, output in zip(processes, outputs, strict=True)
            ]


@contextmanager
def two_machines() -> Iterator[Machines]:
    """They reach nothing but each other."""
    if shutil.which("ip") is None:
        raise CannotMakeNamespaces("iproute2 is not installed")
    names = [f"dgnn-{uuid.uuid4().hex[:8]}" for _ in _ADDRESSES]
    with ExitStack() as stack:
        for name in names:
            _run("ip", "netns", "add", name)
            stack.callback(_run, "ip", "netns", "delete", name)
        _run("ip", "-n", names[0], "link", "add", _LINK, "type", "veth", "peer", _LINK, "netns", names[1])
        for name, address in zip(names, _ADDRESSES, strict=True):
            _run("ip", "-n", name, "address", "add", f"{address}/24", "dev", _LINK)
            for device in ("lo", _LINK):
                _run("ip", "-n", name, "link", "set", device, "up")
        yield Machines(names)


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise CannotMakeNamespaces(f"`{' '.join(command)}` failed: {result.stderr.strip()}")
