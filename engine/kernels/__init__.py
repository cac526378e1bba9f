"""Each operator as a PyTorch reference, a CPU kernel and a CUDA launcher."""
