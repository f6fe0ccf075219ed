"""What the two paths with kernels share: prompts and decoding rows go through the layers together, as a table."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import Context, Trunk
from prm_factory.engines.embedded.model import SharedPrefixModel
from prm_factory.engines.embedded.table import Column, Table, decoding_rows, prompt_rows


class TabledModel(SharedPrefixModel):
    most_rows: int  # in one pass

    def fill(self, trunk: Trunk) -> None:
        self._run([trunk])

    def decode(self, tokens: Sequence[int], contexts: Sequence[Context]) -> Tensor:
        numbers = np.fromiter(chain.from_iterable([context.pages for context in contexts]), np.int32)
        pages = self._upload(torch.from_numpy(numbers))  # the rows point into it, so it lives until they have run
        trunks = list(dict.fromkeys([context.trunk for context in contexts]))
        return self._logits(self._run(trunks, decoding_rows(tokens, contexts, pages)))

    @abstractmethod
    def _pass(self, rows: Table) -> Tensor:
        """The rows' last hidden states."""

    @abstractmethod
    def _logits(self, hidden: Tensor) -> Tensor: ...

    def _upload(self, tensor: Tensor) -> Tensor:
        return tensor

    def _run(self, trunks: Sequence[Trunk], *decoding: Table) -> Tensor:
        """Fills the trunks, and returns the last hidden states of the decoding rows."""
        unfilled = [trunk for trunk in trunks if trunk.filled < len(trunk.tokens)]
        rows = np.concatenate([*map(prompt_rows, unfilled), *decoding])
        first_wanted = len(rows) - sum(map(len, decoding))
        outputs = [
            self._pass(rows[start : start + self.most_rows])[max(0, first_wanted - start) :].clone()
            for start in range(0, len(rows), self.most_rows)
        ]
        for trunk in unfilled:
            trunk.filled = len(trunk.tokens)
        return torch.cat(outputs)

    def _row_angles(self, table: Tensor) -> tuple[Tensor, Tensor]:
        return self._angles(table[:, Column.SHARED] + table[:, Column.OWN] - 1, torch.float32)

    def _compile_sampler(self, logits: Tensor) -> None:
        one_draw = torch.zeros(1, dtype=torch.int64), torch.zeros(1, dtype=torch.float64)
        self.draw(logits, *one_draw, Sampling(1.0, 1.0, 0, 1))
