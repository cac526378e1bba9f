"""Hides the machine's other processes from nsys, which copies their environments into its report."""

import os
import shutil
import subprocess

_OWN_PROCESS_LIST = ["--pid", "--fork", "--mount-proc", "--kill-child"]
_OWN_USER = ["--user", "--map-current-user"]
# The first is for root. The last serves where /proc may not be mounted: it shows processes, but not inside.
_WAYS = (_OWN_PROCESS_LIST, _OWN_USER + _OWN_PROCESS_LIST, _OWN_USER)


def isolating_command() -> list[str]:
    """Words to put before a command so that it cannot read our environment; none if the system forbids it."""
    unshare = shutil.which("unshare")
    if unshare is None:
        return []
    probe = ["sh", "-c", f"cat /proc/self/environ && ! cat /proc/{os.getpid()}/environ"]
    for way in _WAYS:
        tried = subprocess.run([unshare, *way, *probe], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        if tried.returncode == 0:
            return [unshare, *way]
    return []
