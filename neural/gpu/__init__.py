"""The compiled runtime for NVIDIA GPUs. Only `runtime` can be imported without numba-cuda."""
