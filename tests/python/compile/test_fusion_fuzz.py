"""Random programs give the same results and gradients in generated kernels as in eager."""

import os
import random

import pytest
import torch
from support import Rewriting, compile_counting
from support.programs import Program, observed

PROGRAMS = int(os.environ.get("TORCH_OPS_FUZZ_PROGRAMS", "24"))


@pytest.mark.usefixtures("always_fusing")
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_random_programs(device, seed, caplog):
    program = Program(random.Random(seed))
    dtype = torch.float32 if seed % 3 else torch.float64
    with_gradients, has_open_rows = seed % 2 == 0, seed % 4 < 2
    inputs = program.inputs(device, dtype, 900 if program.shape else 9000)
    backend = "inductor" if seed % 12 in (4, 7) else Rewriting()
    compiled, _ = compile_counting(program, backend)
    actual, again = (observed(compiled, inputs, with_gradients, has_open_rows) for _ in range(2))
    assert "not fused" not in caplog.text
    torch.testing.assert_close(actual, again, rtol=0, atol=0, equal_nan=True)
    tolerance = 1e-10 if dtype == torch.float64 else 1e-4
    for ours, theirs in zip(actual, observed(program, inputs, with_gradients), strict=True):
        scale = theirs.double().nan_to_num(0, 0, 0).abs().max().item() if theirs.numel() else 0
        torch.testing.assert_close(
            ours,
            theirs,
            rtol=tolerance,
            atol=tolerance * max(scale, 1),
            equal_nan=True,
            msg=lambda text: f"{program}\n{text}",
        )
