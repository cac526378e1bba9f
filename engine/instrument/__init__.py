"""NVTX, NVML, and what the machine has."""
