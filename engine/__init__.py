"""Train dynamic graph neural networks, and measure why one strategy beats another."""

from lazy_loader import attach_stub

from engine.util.openmp import survive_forks

# The names in `__init__.pyi` load on first use, so that the app and `--help` never wait for torch.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
__all__.remove("nn")  # `import *` would hide the user's `torch.nn`

survive_forks()
