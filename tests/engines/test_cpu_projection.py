import os
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn.functional import pad, silu

from prm_factory.engines.embedded.cpu import projection
from prm_factory.engines.embedded.cpu.arrays import array_of
from prm_factory.engines.embedded.cpu.endings import Ending
from prm_factory.engines.embedded.cpu.products import IS_AVX2
from prm_factory.engines.embedded.cpu.winograd import by_winograd

needs_avx2 = pytest.mark.skipif(not IS_AVX2, reason="it serves a processor with AVX2 and no AVX-512")
# The type, the depth, and the error allowed beyond rounding the result. oneDNN's parts are each rounded.
WAYS = {
    projection._by_panels: (torch.bfloat16, 100, 1e-5),
    projection._by_onednn: (torch.bfloat16, 100, 2e-2),
    by_winograd: (torch.float32, 400, 1e-5),
}


@pytest.mark.parametrize("way", [*list(WAYS)[:2], pytest.param(by_winograd, marks=needs_avx2)])
@pytest.mark.parametrize("ending", Ending)
@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_every_number_of_rows_gives_the_exact_result_rounded(way, ending, bias):
    torch.manual_seed(0)
    dtype, depth, slack = WAYS[way]
    linears = [nn.Linear(depth, 96, bias, dtype=dtype) for _ in range(2)]
    project = way(ending, *linears)
    for rows in (*range(1, 15), 100, 515):
        inputs, before = torch.randn(rows, depth).to(dtype), torch.randn(rows + 1, 192).to(dtype)
        first, second = (inputs.double() @ part.weight.double().T + (part.bias if bias else 0) for part in linears)
        exact = torch.cat([first, second], 1) + (before[:rows] if ending == Ending.ADD else 0)
        if ending == Ending.GATE:
            exact, before = silu(first) * second, before[:, :96].contiguous()
        inputs, wider = (pad(part, (0, 32), value=torch.nan) for part in (inputs, before))
        project(array_of(inputs), array_of(wider[:rows]))
        after = wider[:, :-32]
        assert torch.allclose(after[:rows].double(), exact, rtol=torch.finfo(dtype).eps / 2, atol=slack)
        assert after[rows].equal(before[rows])


def through_winograd(linear, inputs):
    outputs = torch.empty(len(inputs), linear.out_features)
    by_winograd(Ending.WRITE, linear)(array_of(inputs), array_of(outputs))
    return outputs


@needs_avx2
@torch.no_grad()
def test_winograd_stays_exact_where_rows_and_columns_differ_in_size():
    torch.manual_seed(0)
    linear, inputs = nn.Linear(2048, 64, False), torch.randn(64, 2048)
    inputs[::2, 5] = 3000  # as some of a real model's are
    inputs *= torch.logspace(-6, 6, 64)[:, None]
    linear.weight *= torch.logspace(-6, 6, 64)[:, None]
    sizes = inputs.norm(dim=1)[:, None] * linear.weight.norm(dim=1)
    errors = through_winograd(linear, inputs) - inputs.double() @ linear.weight.double().T
    assert (errors / sizes).abs().max() < 1e-6


@needs_avx2
@torch.no_grad()
def test_under_winograd_no_row_depends_on_the_others():
    torch.manual_seed(0)
    linear, inputs = nn.Linear(400, 64, False), torch.randn(9, 400)
    inputs[0], inputs[1, 7], linear.weight[3] = 0, torch.nan, 0
    outputs = through_winograd(linear, inputs)
    assert outputs[0].abs().max() < 1e-15 and outputs[2:, 3].abs().max() < 1e-15
    assert outputs[1].isnan().all()
    assert all(outputs[row].equal(through_winograd(linear, inputs[row][None])[0]) for row in range(2, 9))


def test_a_processor_without_wide_vectors_gives_the_same():
    check = "test_every_number_of_rows_gives_the_exact_result_rounded(projection._by_panels, Ending.GATE, True)"
    program = f"from runpy import run_path; exec({check!r}, run_path({__file__!r}))"
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"NUMBA_CPU_NAME": "generic"}, check=True)
