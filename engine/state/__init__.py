"""Node memory and features, on the device or in pinned host memory."""
