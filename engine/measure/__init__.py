"""Timed comparisons of strategies."""
