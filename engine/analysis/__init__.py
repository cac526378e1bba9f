"""Figures derived from timings and spans."""
