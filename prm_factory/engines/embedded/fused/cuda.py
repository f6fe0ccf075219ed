"""Graphs and copies that never make Python wait for the GPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def upload(tensor: Tensor) -> Tensor:
    return tensor.pin_memory().cuda(non_blocking=True)


def download(tensor: Tensor) -> Callable[[], Tensor]:
    """A call that waits for this tensor, and not for work that is queued later."""
    copy, done = tensor.to("cpu", non_blocking=True), torch.cuda.Event()
    done.record()

    def wait() -> Tensor:
        done.synchronize()
        return copy

    return wait


def record(work: Callable[[int], None], sizes: Sequence[int]) -> dict[int, Callable[[], None]]:
    """For each size, a call that repeats the kernels of `work(size)`. The graphs share their working memory."""
    graphs = {size: torch.cuda.CUDAGraph() for size in sorted(sizes, reverse=True)}
    memory, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for size, graph in graphs.items():
            work(size)  # kernels cannot be compiled or loaded during a capture
            graph.capture_begin(memory, capture_error_mode="thread_local")
            work(size)
            graph.capture_end()
    torch.cuda.synchronize()
    return {size: graph.replay for size, graph in graphs.items()}
