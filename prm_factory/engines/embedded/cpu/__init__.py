"""The tuned path on a CPU, as Numba kernels."""
