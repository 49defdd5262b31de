"""Reducing across lists, against the same reducers on items that are sorted by position."""

import random

import pytest
import torch
from support import INF, NAN, offsets_of, ops, tensor
from support.dtypes import DTYPES
from support.lengths import SHAPES
from support.model import POSITIONS, REDUCERS, WITHOUT_SKIP_NAN
from support.samples import LINEAR, NOT_LINEAR
from torch.testing import assert_close

_rng = random.Random(6)
LENGTHS = {
    **SHAPES,
    "no lists": [],
    "three levels of chunks": _rng.choices(range(4), k=5000),
    **{f"up to {n}": [*_rng.choices(range(n + 1), k=300), 50] for n in (2, 8, 16)},
    "many bands": [int(_rng.random() ** -1.2) % 60_000 for _ in range(30_000)],
}
DIFFERENTIABLE = [name for name in REDUCERS if name in LINEAR + NOT_LINEAR]


def by_sorting(values, offsets, width, name, valid=None, *initial, **options):
    order, groups = ops.group_index(ops.local_index(offsets, len(values)), width)
    mask = None if valid is None else valid[order]
    result = getattr(ops, name)(ops.take(values, order)[0], groups, mask, *initial, **options)
    if name in POSITIONS:
        lists = ops.broadcast(torch.arange(len(offsets) - 1).to(offsets), offsets, len(values))
        starts = groups[:-1].view(-1, *[1] * (values.dim() - 1))
        numbers = ops.take(lists[order], torch.where(result >= 0, starts + result, -1))[0]
        return torch.where(result >= 0, numbers, -1), result >= 0
    return result if isinstance(result, tuple) else (result, torch.ones_like(result).bool())


def make(lengths, device, dtype, columns=()):
    """Small whole numbers, so that the order of additions hardly matters."""
    offsets = offsets_of(lengths, device, origin=3)
    values = torch.randint(0, 4, (int(offsets[-1]) + 2, *columns), device=device)
    return values.to(dtype), offsets, torch.rand(len(values), device=device) < 0.7


@pytest.mark.parametrize("shape", LENGTHS)
@pytest.mark.parametrize("columns", [(), (3,)], ids=str)
def test_any_lengths(device, shape, columns):
    values, offsets, valid = make(LENGTHS[shape], device, torch.float64, columns)
    longest = max(LENGTHS[shape], default=0)
    for name, width, mask in [
        ("sum", longest, None),
        ("argmax", longest + 40, valid),
        ("var", longest // 2, None),
        ("count", 0, valid),
    ]:
        arguments = (values, offsets, width, name, mask)
        assert_close(ops.reduce_across(*arguments), by_sorting(*arguments), equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer_and_dtype(device, name, dtype):
    values, offsets, valid = make([2, 0, 5, 4, 7] + [1] * 70, device, dtype, (2,))
    if dtype.is_floating_point or dtype.is_complex:
        values[9, 0] = NAN
    for options in [{}] if name in WITHOUT_SKIP_NAN else [{}, {"skip_nan": True}]:
        arguments = (values, offsets, 8, name, valid)
        if (name == "logsumexp" and not dtype.is_floating_point) or (
            name == "ptp" and dtype.is_complex
        ):
            with pytest.raises(RuntimeError, match="reduce_across: values must be .*real"):
                ops.reduce_across(*arguments, **options)
        else:
            expected = by_sorting(*arguments, **options)
            assert_close(ops.reduce_across(*arguments, **options), expected, equal_nan=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("skip_nan", [False, True])
def test_gradients(device, name, dtype, skip_nan):
    """With ties, zeros, NaN that counts and NaN that does not, and lists beyond the width."""
    values, offsets, valid = make([2, 0, 5, 4, 7, 6, 3], device, dtype, (2,))
    values[~valid] = values[0] = values[9, 0] = NAN
    values[10, 1] = INF if name == "logsumexp" else 2
    values.requires_grad_()
    grad = torch.randn(5, 2, device=device).to(dtype)
    for mask in (None, valid):
        actual, expected = (
            torch.autograd.grad(
                reduce(values, offsets, 5, name, mask, skip_nan=skip_nan)[0], values, grad
            )
            for reduce in (ops.reduce_across, by_sorting)
        )
        assert_close(actual, expected, equal_nan=True)


def test_options(device):
    values, offsets = tensor([1.0, 8, 3], device).requires_grad_(), tensor([0, 2, 3], device)
    peaks, found = ops.reduce_across(values, offsets, 3, "max", None, tensor(5.0, device))
    assert (peaks.tolist(), found.tolist()) == ([5, 8, 5], [True, True, False])
    assert torch.autograd.grad(peaks.sum(), values)[0].tolist() == [0, 1, 0]
    assert ops.reduce_across(values, offsets, 2, "var", correction=0)[0].tolist() == [1, 0]
    with torch.autocast(device, torch.bfloat16):
        dtypes = [ops.reduce_across(values.half(), offsets, 2, n)[0].dtype for n in ("sum", "max")]
    assert dtypes == [torch.float32, torch.float16]


def test_a_long_float32_sum_is_accurate(device):
    count = 2**22
    values = torch.full((count,), 0.1, device=device)
    total = ops.sum_across(values, torch.arange(count + 1, device=device), 1)
    assert total.item() == pytest.approx(count * values[0].item(), rel=2e-6)


def test_messages(device):
    values, offsets = torch.ones(2, device=device), tensor([0, 2], device)
    with pytest.raises(RuntimeError, match="reducer must be the name of one, .* but is 'median'"):
        ops.reduce_across(values, offsets, 2, "median")
    with pytest.raises(RuntimeError, match="initial is only for min and max, but .* sum"):
        ops.reduce_across(values, offsets, 2, "sum", None, values[0])
    with pytest.raises(RuntimeError, match="skip_nan is not for any"):
        ops.reduce_across(values, offsets, 2, "any", skip_nan=True)
    with pytest.raises(RuntimeError, match="width must not be negative"):
        ops.reduce_across(values, offsets, -1, "count")
