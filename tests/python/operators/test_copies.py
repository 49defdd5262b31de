"""The operators that copy stretches of rows into new lists."""

from itertools import pairwise, product

import pytest
import torch
from support import offsets_of, ops, tensor
from support.lengths import SHAPES
from torch.autograd import gradcheck, gradgradcheck


def columns_of(rows, device):
    """Of each width of word, and of none; and more that are alike than one launch takes."""
    numbers = torch.randint(100, (rows, 6), device=device)
    return [
        numbers[:, 0] > 50,
        numbers[:, :3].to(torch.bfloat16),
        numbers[:, 1].float(),
        numbers[:, 2],
        numbers.view(rows, 2, 3).to(torch.complex128),
        numbers[:, :0],
        *(numbers[:, 3].int() + extra for extra in range(9)),
        numbers[:, 4].clone(),
        numbers[:, 5],
    ]


def assert_lists(result, columns, index, lengths, capacity=None):
    copies, offsets, *needed = result
    size = len(index) if capacity is None else capacity
    assert torch.equal(offsets, offsets_of(lengths, index.device).clamp_max(size))
    assert needed == ([] if capacity is None else [len(index)])
    for copy, column in zip(copies, columns, strict=True):
        expected = column.new_zeros(size, *column.shape[1:])
        expected[: len(index)] = column[index[:size]]
        torch.testing.assert_close(copy, expected, rtol=0, atol=0)


@pytest.mark.parametrize("shape", SHAPES)
def test_ranges_in_any_order_and_repeated(device, shape):
    offsets = offsets_of(SHAPES[shape], device, origin=3)
    columns = columns_of(int(offsets[-1]) + 2, device)
    rows = torch.randint(len(offsets) - 1, (len(offsets),), device=device)
    starts, stops = offsets[rows], offsets[rows + 1]
    index, lengths = ops.expand_ranges(starts, stops)[0], (stops - starts).tolist()
    assert_lists(ops.copy_ranges(columns, starts, stops), columns, index, lengths)
    for capacity in (len(index) // 2, len(index) + 9000):
        result = ops.copy_ranges.capacity(columns, starts, stops, capacity)
        assert_lists(result, columns, index, lengths, capacity)


@pytest.mark.parametrize("start", [0, 2, -1, -3, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("stop", [None, 0, 3, -1, -4, -(2**63)])
def test_each_range_is_sliced_as_in_python(device, start, stop):
    offsets = offsets_of(range(7), device, origin=1)
    values = torch.arange(23.0, device=device, requires_grad=True)
    for step, disjoint in product((1, 2, -1, -3, 2**63 - 1, -(2**63)), (False, True)):
        lists = [range(*bounds)[start:stop][::step] for bounds in pairwise(offsets.tolist())]
        index = tensor([item for items in lists for item in items], device, torch.int64)
        options = {"start": start, "stop": stop, "step": step, "disjoint": disjoint}
        result = ops.copy_ranges([values], offsets[:-1], offsets[1:], **options)
        assert_lists(result, [values], index, map(len, lists))
        (grad,) = torch.autograd.grad(result[0], values, index + 1.0)
        assert torch.equal(grad, torch.zeros_like(values).index_add(0, index, index + 1.0))


@pytest.mark.parametrize("shape", SHAPES)
def test_concatenating_lists(device, shape):
    lengths = SHAPES[shape], SHAPES[shape][::-1]
    ours, theirs = (offsets_of(lengths[i], device, origin=2 + i) for i in range(2))
    first, second = columns_of(int(ours[-1]) + 1, device), columns_of(int(theirs[-1]), device)
    bounds = torch.stack((ours, theirs + len(first[0])), 1)
    index = ops.expand_ranges(bounds[:-1].flatten(), bounds[1:].flatten())[0]
    joined = [torch.cat(pair) for pair in zip(first, second, strict=True)]
    totals = [a + b for a, b in zip(*lengths, strict=True)]
    assert_lists(ops.concatenate_lists(first, ours, second, theirs), joined, index, totals)
    for capacity in (len(index) // 2, len(index) + 9000):
        result = ops.concatenate_lists.capacity(first, ours, second, theirs, capacity)
        assert_lists(result, joined, index, totals, capacity)


@pytest.mark.parametrize("capacity", [4, 12])
def test_every_column_gets_its_gradient(device, capacity):
    ours, theirs = tensor([1, 3, 3, 4], device), tensor([0, 1, 4, 5], device)
    shapes = [(5,), (5, 2), (6,), (6, 2)]
    inputs = [torch.randn(shape, device=device).double().requires_grad_() for shape in shapes]

    def function(a, b, c, d):
        joined = ops.concatenate_lists.capacity([a, b], ours, [c, d], theirs, capacity)[0]
        doubled = ops.concatenate_lists([a], ours, [a], theirs)[0]
        copied = ops.copy_ranges.capacity([a, b], ours // 2, theirs.clamp_min(2), capacity)[0]
        stepped = ops.copy_ranges.capacity([c], theirs // 2, ours + 2, capacity, step=-2)[0]
        return *(column.mul_(2) for column in joined), *doubled, *copied, *stepped

    assert gradcheck(function, inputs)
    assert gradgradcheck(function, inputs)


def test_messages(device):
    values, offsets = torch.ones(3, device=device), tensor([0, 3], device)
    with pytest.raises(RuntimeError, match="columns must hold at least one tensor"):
        ops.copy_ranges([], offsets, offsets)
    with pytest.raises(RuntimeError, match=r"columns\[1\] must have as many rows .* 3, but has 2"):
        ops.copy_ranges([values, values[1:]], offsets, offsets)
    with pytest.raises(RuntimeError, match=r"must not exceed .* 3, but stops\[1\] = 4"):
        ops.copy_ranges([values], offsets, offsets + 1)
    with pytest.raises(RuntimeError, match="step must not be 0"):
        ops.copy_ranges([values], offsets, offsets, step=0)
    for second, message in [
        ([values, values], "second must hold as many tensors as first, 1, but holds 2"),
        ([values.double()], r"second\[0\] must be float32, but is float64"),
        ([values[:, None]], r"second\[0\] must be 1-D"),
        ([values[1:]], r"second_offsets\[1\] = 3"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            ops.concatenate_lists([values], offsets, second, offsets)
    with pytest.raises(RuntimeError, match=r"must have the trailing sizes of first\[0\]"):
        ops.concatenate_lists([values[:, None]], offsets, [values.expand(3, 3)], offsets)
