"""A worker that `launch` started."""

import json
import os
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from engine.distributed.launch import JOB, PROGRESS, RESULT, error_file, graph_folder
from engine.distributed.rank import FOLDER_VARIABLE, current_rank
from engine.errors import InputError, SetupError, TrainingError, WorkerError
from engine.graphs.events import EventGraph
from engine.graphs.stored import open_graph
from engine.instrument.ranges import name_thread
from engine.util.failures import explain_failure
from engine.util.files import replacing
from engine.util.progress import throttle, write_progress
from engine.util.startup import collect_seldom

_PATIENCE_SECONDS = 300.0


def main() -> None:
    collect_seldom()
    folder, here = Path(os.environ[FOLDER_VARIABLE]), current_rank()
    assert here is not None
    name_thread(f"worker {here.rank}")
    threading.Thread(target=_end_with_launcher, args=(folder,), daemon=True).start()

    def fail(error: BaseException) -> NoReturn:
        # The disk may be full.
        with suppress(InputError), replacing(error_file(folder, here.rank)) as scratch:
            scratch.write_text(json.dumps(_describe(error, here.rank)), encoding="utf-8")
        os._exit(1)  # threads that wait in collectives would hold up an ordinary exit

    try:
        # After the watch has begun, since torch is slow to import.
        from engine.distributed.own_models import receive_own_models
        from engine.distributed.world import World, join

        World.abandon = staticmethod(fail)
        job = json.loads((folder / JOB).read_text(encoding="utf-8"))
        sys.path += job["path"]  # where a user's model may be
        receive_own_models(folder)
        graphs = [open_graph(graph_folder(folder, number), EventGraph) for number in range(job["graphs"])]
        module, name = job["task"]
        progress = throttle(partial(write_progress, folder / PROGRESS)) if here.rank == 0 else lambda *_: None
        getattr(import_module(module), name)(graphs, job["options"], progress, folder / RESULT)
        join(_PATIENCE_SECONDS).follow_first(_PATIENCE_SECONDS)  # it may still be reading what this one sent
    except Exception as error:
        fail(error)


def _end_with_launcher(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _describe(error: BaseException, rank: int) -> tuple[str, str]:
    """The class that the launcher raises, and the message."""
    for kind in (InputError, SetupError, WorkerError):
        if isinstance(error, kind):
            return kind.__name__, str(error)
    details = explain_failure(error) or "".join(traceback.format_exception(error, limit=-3))
    return TrainingError.__name__, f"Worker {rank} failed: {details.strip()}"


if __name__ == "__main__":
    main()
