"""The tuned path on a GPU: Triton kernels, replayed as CUDA graphs."""

import os

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # Triton warns until one chooses whether to fuse multiply-adds
