"""Runs a module as two ranks: python -m benchmarks.programs.launch benchmarks.programs.ddp [OPTIONS]"""

import os
import socket
import subprocess
import sys

_RANKS = 2


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    shared |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(_RANKS)) | {"OMP_NUM_THREADS": "1"}
    shared |= {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    ranks = []
    for rank in map(str, range(_RANKS)):
        # NCCL refuses two ranks on one GPU, unless it takes them for two machines.
        own = {"RANK": rank, "LOCAL_RANK": rank, "NCCL_HOSTID": f"host{rank}"}
        ranks.append(subprocess.Popen([sys.executable, "-m", *sys.argv[1:]], env=os.environ | shared | own))
    try:
        if any(os.wait()[1] for _ in ranks):
            sys.exit("A rank failed.")
    finally:
        for process in ranks:
            process.kill()


if __name__ == "__main__":
    main()
