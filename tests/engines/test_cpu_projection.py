import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn.functional import pad, silu

from prm_factory.engines.embedded.cpu import projection
from prm_factory.engines.embedded.cpu.arrays import array_of
from prm_factory.engines.embedded.cpu.projection import Ending


@pytest.mark.parametrize("way", [projection._by_panels, projection._by_onednn])
@pytest.mark.parametrize("ending", Ending)
@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_every_number_of_rows_gives_the_exact_result_rounded(way, ending, bias):
    torch.manual_seed(0)
    linears = [nn.Linear(100, 96, bias, dtype=torch.bfloat16) for _ in range(2)]
    project = way(ending, *linears)
    for rows in (*range(1, 15), 100):
        inputs, before = torch.randn(rows, 100).bfloat16(), torch.randn(rows + 1, 192).bfloat16()
        first, second = (inputs.double() @ part.weight.double().T + (part.bias if bias else 0) for part in linears)
        exact = torch.cat([first, second], 1) + (before[:rows] if ending == Ending.ADD else 0)
        if ending == Ending.GATE:
            exact, before = silu(first) * second, before[:, :96].contiguous()
        inputs, wider = (pad(part, (0, 32), value=torch.nan) for part in (inputs, before))
        project(array_of(inputs), array_of(wider[:rows]))
        after = wider[:, :-32]
        slack = 1e-5 if way is projection._by_panels else 2e-2  # oneDNN's parts are each rounded
        assert torch.allclose(after[:rows].double(), exact, rtol=2**-8, atol=slack)
        assert after[rows].equal(before[rows])


def test_a_processor_without_wide_vectors_gives_the_same():
    check = "test_every_number_of_rows_gives_the_exact_result_rounded(projection._by_panels, Ending.GATE, True)"
    program = f"from runpy import run_path; exec({check!r}, run_path({__file__!r}))"
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
