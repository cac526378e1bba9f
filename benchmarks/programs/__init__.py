"""Ordinary PyTorch programs, for `benchmarks.advice`. None imports `engine`, and each runs by itself:

python -m benchmarks.programs.transformer --device cuda --fix no-sync,overlap-copies,cuda-graph
"""
