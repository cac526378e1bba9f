"""Runs a job's commands in turn and records how they ended: `python -m workbench.supervisor FOLDER`.

It is a process of its own, so that a job outlives the page and the server that started it.
"""

import json
import subprocess
import sys
from pathlib import Path

from engine.files import replacing

REQUEST = "request.json"
EXIT_CODE = "exit-code.json"
RESULT = "result.json"


def supervise(folder: Path) -> None:
    code = 0
    for arguments in json.loads((folder / REQUEST).read_text(encoding="utf-8"))["commands"]:
        with (folder / RESULT).open("wb") as result:
            code = subprocess.call([sys.executable, "-m", "engine", *arguments], stdout=result)
        if code:
            break
    with replacing(folder / EXIT_CODE) as scratch:
        scratch.write_text(json.dumps(code), encoding="utf-8")


if __name__ == "__main__":
    supervise(Path(sys.argv[1]))
