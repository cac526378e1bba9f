"""Layers built on the kernels. The attention layers stand in for PyTorch Geometric's of the same names."""

from lazy_loader import attach_stub

# The names in `__init__.pyi` load on first use, so that event models import no kernel that they never run.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
