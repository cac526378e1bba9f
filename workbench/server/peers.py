"""Which account is at the other end of a connection within this machine. Only Linux says."""

import ipaddress
import os
import struct
from pathlib import Path

Address = tuple[str, int]

_ESTABLISHED = "01"


def is_own_account(client: Address, server: Address) -> bool:
    """Whether the client's socket is this user's. That of an SSH tunnel belongs to whoever logged in."""
    try:
        # The state matters: a socket that its program has closed is listed as root's.
        wanted = [_as_listed(client), _as_listed(server), _ESTABLISHED]
        with Path("/proc/net/tcp6" if ":" in server[0] else "/proc/net/tcp").open() as sockets:
            return any(row[1:4] == wanted and row[7] == str(os.geteuid()) for row in map(str.split, sockets))
    except OSError:
        return False


def _as_listed(address: Address) -> str:
    """In hexadecimal, with each 32 bits of the host in this machine's byte order."""
    words = struct.iter_unpack("=I", ipaddress.ip_address(address[0]).packed)
    return "".join(f"{word:08X}" for (word,) in words) + f":{address[1]:04X}"
