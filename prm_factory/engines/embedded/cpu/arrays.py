"""The kernels' NumPy arrays. NumPy has no bfloat16, so those numbers go as their bits in a uint16."""

import math
from mmap import PAGESIZE
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

Array = NDArray[Any]


def array_of(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def tensor_of(array: Array) -> Tensor:
    return torch.from_numpy(array).view(torch.bfloat16 if array.dtype == np.uint16 else torch.float32)


def stored_as(dtype: torch.dtype) -> np.dtype[Any]:
    return array_of(torch.empty(0, dtype=dtype)).dtype


def empty(*shape: int, dtype: DTypeLike) -> Array:
    """Starts on one of the system's pages. Unlike torch, NumPy asks for huge ones."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.empty(size + PAGESIZE, np.uint8)
    return spare[-spare.ctypes.data % PAGESIZE :][:size].view(dtype).reshape(shape)


class Rows:
    """Memory that is used again and again. The system would clear a new array's pages each time."""

    def __init__(self, width: int, dtype: DTypeLike) -> None:
        self._array = empty(0, width, dtype=dtype)

    def first(self, count: int) -> Array:
        if count > len(self._array):
            self._array = empty(2 * count, self._array.shape[1], dtype=self._array.dtype)
        return self._array[:count]
