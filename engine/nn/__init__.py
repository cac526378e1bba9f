"""Layers built on the kernels."""
