"""Generated kernels that read selected, sliced, joined and shifted lists where they lie."""

import random

import pytest
import torch
from support import Rewriting, compile_counting, offsets_of, ops
from support.memory import beside_a_guard_page
from support.modelling import lists_of, numbers
from support.programs import numbers_of, random_lengths
from torch.testing import assert_close

from torch_ops import Ragged, concatenate, mark_dynamic

pytestmark = pytest.mark.usefixtures("always_fusing")

JOBS = {
    "joined": lambda x, y, rows: concatenate([x, y], axis=1).logsumexp(1),
    "joined and weighted": lambda x, y, rows: concatenate([y, x], axis=1).softmax(1),
    "chosen rows": lambda x, y, rows: x[rows].max(axis=1),
    "a cut": lambda x, y, rows: (y[x.num() > 2] ** 2).mean(1),
    "the first": lambda x, y, rows: x[:, :3].sum(1),
    "the last": lambda x, y, rows: x[:, -20:].argmin(1),
    "a step": lambda x, y, rows: x[:, 1:-1:2].sum(1),
    "backwards": lambda x, y, rows: x[:, -2:2:-3].argmax(1),
    "a capacity": lambda x, y, rows: x.select(rows, capacity=20_000).softmax(1),
    "differences": lambda x, y, rows: abs(x.diff(axis=1)).sum(1),
    "shifted": lambda x, y, rows: y * y.shift(-2).fill_none(1) + y.shift(400).fill_none(0),
    "rolled": lambda x, y, rows: (x * x.roll(-5, 1) + x.roll(2**40, 1)).sum(1),
}


class Watching(Rewriting):
    """Notes whether any column with numbers is still copied."""

    copies = False

    def rewrite(self, module, inputs):
        compiled = super().rewrite(module, inputs)
        for node in module.graph.nodes:
            if "copy_ranges" in str(node.target) or "concatenate_lists" in str(node.target):
                self.copies |= any(x.is_floating_point() for x in node.meta["val"][0])
        return compiled


def inputs(rng, device, item, has_gaps):
    lengths = random_lengths(rng, 1200)
    missing = range(0, sum(lengths), 3) if has_gaps else ()
    x = lists_of(lengths, *item, device=device, missing=missing)
    y = lists_of(lengths[::-1], *item, device=device, missing=missing)
    rows = torch.tensor(rng.choices(range(len(lengths)), k=9), device=device)
    return x, Ragged(y.content, y.offsets.int()), rows


@pytest.mark.parametrize("name", JOBS)
def test_nothing_is_copied(device, name):
    rng, job, backend = random.Random(name), JOBS[name], Watching()
    item, has_gaps = rng.choice(((), (), (8,), (2, 3))), rng.random() < 0.5
    compiled, _ = compile_counting(job, backend)
    for _ in range(2):
        x, y, rows = inputs(rng, device, item, has_gaps)
        given = mark_dynamic((x.detach(), y.detach(), rows))
        assert_close(numbers_of(compiled(*given)), numbers_of(job(*given)), equal_nan=True)
    assert not backend.copies
    assert [("fused" in calls, "shift" in calls) for calls in backend.calls] == [(True, False)]


@pytest.mark.parametrize("name", ["joined", "a cut", "a step", "differences", "shifted"])
def test_gradients(device, name):
    rng = random.Random(name)
    x, y, rows = inputs(rng, device, (4,), name != "a cut")
    backend = "inductor" if name == "a cut" else Rewriting()

    def observed(job):
        result = numbers_of(job(x, y, rows))
        smooth = next(part for part in result if part.requires_grad)
        seed = torch.arange(smooth.numel()).to(smooth).view_as(smooth).cos() * smooth.isfinite()
        return result, torch.autograd.grad(
            smooth, [numbers(x), numbers(y)], seed, materialize_grads=True
        )

    compiled, _ = compile_counting(JOBS[name], backend)
    assert_close(observed(compiled), observed(JOBS[name]), equal_nan=True)


def test_bad_bounds_stay_inside_their_buffers(device, rng):
    def job(values, a, b):
        (joined,), offsets, _ = ops.concatenate_lists.capacity(
            [values], a, [values], b, 900, check=False
        )
        (part,), others = ops.copy_ranges([values], a, b, start=-3, step=-2, check=False)
        moved = ops.shift(values, a, 2, wrap=True, check=False) * values
        return [
            ops.sum(*lists, check=False)
            for lists in ((joined, offsets), (part, others), (moved, a))
        ]

    backend = Watching()
    compiled, _ = compile_counting(job, backend)
    values = torch.ones(700, device=device)
    values = beside_a_guard_page(values, True) if device == "cpu" else values
    choices = (-(2**63), -5, 0, 3, 350, 699, 700, 701, 2**40, 2**63 - 1)
    for _ in range(50):
        a, b = (torch.tensor(rng.choices(choices, k=8), device=device) for _ in range(2))
        assert [len(part) for part in compiled(values, a, b)] == [7, 8, 7]
    good = offsets_of([100] * 7, device)
    assert_close(compiled(values, good, good), job(values, good, good))
    assert not backend.copies
