"""The user–item graph and its hops: a plain PyTorch reference, and fused Numba kernels that equal it."""
