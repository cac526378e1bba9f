"""Spans, NVTX, counters and the profile file."""
