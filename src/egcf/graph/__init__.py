"""The user–item graph and its hops: a plain PyTorch reference, and fused Numba and Triton kernels that equal it."""
