"""The executor that runs any strategy on threads and CUDA streams."""
