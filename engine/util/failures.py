"""Plain words for the failures that reach us as other libraries' exceptions, and what a failure leaves."""

import errno
import sysconfig
import traceback
from pathlib import Path
from typing import Any

from engine.errors import DgnnError

_STAGE_NOTE = "In the stage "
_ALLOCATOR_WORDS = ("DefaultCPUAllocator", "std::bad_alloc")
SMALLER = "Try fewer --rows, or a smaller --batch-size, --depth or --dim."


def name_stage(error: BaseException, stage: str) -> None:
    """The exception keeps its class, since a program may catch what its own model raises."""
    error.add_note(_STAGE_NOTE + stage)


def explain_failure(error: BaseException) -> str | None:
    """The cause and the remedy. `None` is for a fault of ours, which needs its traceback."""
    if isinstance(error, DgnnError):
        return str(error)
    if isinstance(error, MemoryError) or any(words in str(error) for words in _ALLOCATOR_WORDS):
        return f"The host ran out of memory. {SMALLER}"
    if type(error).__name__ == "OutOfMemoryError":  # torch's, which is too slow to import for this
        return f"The GPU ran out of memory. {SMALLER}"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f" for {error.filename}" * bool(error.filename)
        return f"There is no room on the disk{where}. Free some, or set DGNN_HOME and TMPDIR to another disk."
    for note in getattr(error, "__notes__", ()):
        if note.startswith(_STAGE_NOTE):
            return f"The stage {note.removeprefix(_STAGE_NOTE)} failed, {_located(error)}"
    return None


def described(error: BaseException) -> str:
    return explain_failure(error) or f"It failed {_located(error)}"


def _located(error: BaseException) -> str:
    """The innermost line outside installed libraries is usually in the user's model."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
    own = [frame for frame in frames if not frame.filename.startswith(libraries)] or frames
    place = f"at line {own[-1].lineno} of {Path(own[-1].filename).name} " if own else ""
    return f"{place}with {type(error).__name__}: {error}"


def release_frames(error: BaseException | None) -> None:
    """Let go of the memory that an error holds through its frames, so that it can be kept for later."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__cause__


def keep_finished(error: BaseException, profile: object) -> None:
    """Send the runs that a comparison finished along with what ended it."""
    vars(error)["profile"] = profile
    error.add_note("The runs that finished are in this exception's `profile`.")


def finished(error: BaseException) -> Any:
    return vars(error).get("profile")
