"""The errors that reach users. Each message gives the cause and the remedy."""


class DgnnError(Exception):
    """A failure that a message explains in full, so the command line shows no traceback."""


class InputError(DgnnError, ValueError):
    """A file or an option is wrong."""


class SetupError(DgnnError, RuntimeError):
    """The machine lacks something that was asked for: a GPU, NVRTC or Nsight."""


class TrainingError(DgnnError, RuntimeError):
    """A run started and could not finish."""


class WorkerError(TrainingError):
    """One of several workers died or hung."""
