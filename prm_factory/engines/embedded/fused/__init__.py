"""The tuned path on a GPU: Triton kernels, replayed as CUDA graphs."""
