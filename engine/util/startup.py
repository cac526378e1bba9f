"""For the processes that are our own: the command, and workers."""

import atexit
import gc


def collect_seldom() -> None:
    """Imports make many objects and no garbage, and walking them takes a quarter of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # or Python would walk them again on its way out
