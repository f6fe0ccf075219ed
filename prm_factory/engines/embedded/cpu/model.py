"""A pass is seven kernels for each layer, over arrays that all layers reuse."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import Context, PagePool, Trunk
from prm_factory.engines.embedded.cpu import sampler
from prm_factory.engines.embedded.cpu.arrays import Array, Rows, array_of, stored_as, tensor_of
from prm_factory.engines.embedded.cpu.attention import attention_for
from prm_factory.engines.embedded.cpu.blocks import VALUE_COLUMNS
from prm_factory.engines.embedded.cpu.endings import Ending
from prm_factory.engines.embedded.cpu.norm import normaliser
from prm_factory.engines.embedded.cpu.pool import BlockPool, BlockShape
from prm_factory.engines.embedded.cpu.projection import projection
from prm_factory.engines.embedded.cpu.vectors import CACHE_LINE, LANES
from prm_factory.engines.embedded.layers import Norm, head_norms
from prm_factory.engines.embedded.model import take_layers
from prm_factory.engines.embedded.table import Column, Table
from prm_factory.engines.embedded.tabled import TabledModel


def has_kernels_for(model: Any) -> bool:
    """They work on whole vectors and panels."""
    sizes_fit = model.model.layers[0].self_attn.head_dim % VALUE_COLUMNS == 0 and model.config.hidden_size % LANES == 0
    return sizes_fit and model.dtype in (torch.float32, torch.bfloat16)


class _Work(NamedTuple):
    hidden: Array
    normed: Array
    states: Array
    attended: Array
    gated: Array


class _Layer:
    def __init__(self, layer: Any) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._index, self._size, norms = attention.layer_idx, attention.head_dim, head_norms(attention)
        weights = torch.stack([norm.weight for norm in norms]) if norms else mlp.up_proj.weight.new_empty(0, 0)
        self._head_norms = array_of(weights), norms[0].epsilon if norms else 0.0
        self._attention_norm = normaliser(Norm(layer.input_layernorm))
        self._qkv = projection(Ending.WRITE, attention.q_proj, attention.k_proj, attention.v_proj)
        self._out = projection(Ending.ADD, attention.o_proj)
        self._mlp_norm = normaliser(Norm(layer.post_attention_layernorm))
        self._gate = projection(Ending.GATE, mlp.gate_proj, mlp.up_proj)
        self._down = projection(Ending.ADD, mlp.down_proj)

    def __call__(self, work: _Work, attention: Callable[..., None]) -> None:
        hidden, normed, states, attended, gated = work
        by_head = len(hidden), -1, self._size
        self._attention_norm(hidden, normed)
        self._qkv(normed, states)
        attention(self._index, *self._head_norms, states.reshape(by_head), attended.reshape(by_head))
        self._out(attended, hidden)
        self._mlp_norm(hidden, normed)
        self._gate(normed, gated)
        self._down(gated, hidden)


class CpuModel(TabledModel):
    shape: BlockShape
    cheap_rows, most_rows = 16, 512

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        threads = torch.get_num_threads()  # starting Numba's may change torch's
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)
        self.shape = shape = BlockShape(*self.shape)
        config, stored = model.config, stored_as(shape.dtype)
        states, attended = ((shape.heads + others) * shape.head_size for others in (2 * shape.kv_heads, 0))
        # Rows that lie a power of two apart would compete for one set of the processor's cache.
        spare = CACHE_LINE // stored.itemsize
        normed, gated = config.hidden_size + spare, config.intermediate_size + spare
        self._normed = Rows(normed, stored)
        self._work = [self._normed, *(Rows(width, stored) for width in (states, attended, gated))]
        self._all_logits = Rows(model.lm_head.out_features, stored)
        self._layers = [_Layer(layer) for layer in take_layers(model)]
        self._norm, self._head = normaliser(Norm(model.model.norm)), projection(Ending.WRITE, model.lm_head)

    @torch.inference_mode()
    def reserve(self, budget_bytes: int) -> PagePool:
        self._pool = pool = BlockPool(self.shape, budget_bytes)
        # Compiles the kernels now, while the model is still loading.
        trial = Context(Trunk((), self.shape.new_states(0)), 0, [pool.take()], 1)
        self._compile_sampler(self.decode([0], [trial]))
        pool.release(trial.pages)
        return pool

    def draw(self, logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
        return sampler.draw(logits, rows, uniforms, sampling)

    def _pass(self, rows: Table) -> Tensor:
        table = torch.from_numpy(rows)
        hidden = array_of(self._embed(table[:, Column.TOKEN]))
        work = _Work(hidden, *(room.first(len(rows)) for room in self._work))
        angles = np.stack(self._row_angles(table), 1)
        attention = attention_for(rows, angles, self._pool.blocks, self.shape)
        for layer in self._layers:
            layer(work, attention)
        return tensor_of(hidden)

    def _logits(self, hidden: Tensor) -> Tensor:
        self._norm(array_of(hidden), normed := self._normed.first(len(hidden)))
        self._head(normed, logits := self._all_logits.first(len(normed)))
        return tensor_of(logits)
