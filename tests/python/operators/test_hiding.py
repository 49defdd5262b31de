"""The operators that say which items and lists are hidden, and how lists nest."""

import pytest
import torch
from support import NAN, ops, tensor


@pytest.fixture
def T(device):
    return lambda items, dtype=None: tensor(items, device, dtype)


def test_visible_items(T):
    valid = T([True, True, False, True, True])
    assert ops.visible_items(T([1, 1, 4]), 5).tolist() == [False, True, True, True, False]
    assert ops.visible_items(T([1, 1, 4]), 5, valid).tolist() == [False, True, False, True, False]


@pytest.mark.parametrize("dtype", [torch.uint16, torch.bfloat16, torch.int64, torch.complex128])
def test_a_hidden_row_becomes_the_first_visible_one_or_ones(T, dtype):
    values = T([[0, 0, 0], [2, 3, 4], [5, 6, 7]]).to(dtype)
    replaced = ops.replace_hidden(values, T([False, True, True]))
    assert replaced.tolist() == [[2, 3, 4], [2, 3, 4], [5, 6, 7]]
    assert ops.replace_hidden(values[:, 1], T([False] * 3)).tolist() == [1] * 3


def test_the_copy_in_a_hidden_row_is_a_constant(T):
    values = T([NAN, 2.0, 3.0]).requires_grad_()
    total = ops.replace_hidden(values, T([False, True, True])).pow(3).sum()
    (first,) = torch.autograd.grad(total, values, create_graph=True)
    assert first.tolist() == [0, 12, 27]
    assert torch.autograd.grad(first.sum(), values)[0].tolist() == [0, 12, 18]


def test_hiding_lists(T):
    offsets, keep = T([1, 3, 3, 4]), T([False, False, True])
    starts, stops = ops.hide_lists(offsets, keep, 6)
    assert (starts.tolist(), stops.tolist()) == ([0, 1, 3, 3, 4], [1, 1, 3, 4, 6])
    assert ops.hides_items(offsets, keep).item()
    assert not ops.hides_items(offsets, T([True, False, True])).item()
    assert ops.packed_offsets(offsets).tolist() == [0, 2, 2, 3]
    assert ops.packed_offsets(offsets, keep).tolist() == [0, 0, 0, 1]


def test_nesting(T):
    assert ops.trim_lists(T([0, 2, 3, 7, 9]), T([1, 1, 3])).tolist() == [2, 2, 3, 7, 7]
    assert ops.product_offsets(T([0, 2, 3]), T([5, 8, 9]), 4).tolist() == [0, 3, 6, 7, 7]


def test_checked_index(T):
    index = T([2, -5, 3, 0], torch.int8)
    assert ops.checked_index(index, 3, T([True, True, False, True])).tolist() == [2, -1, -1, 0]
    assert ops.checked_index(index, 3, check=False).tolist() == [2, -1, -1, 0]
    with pytest.raises(IndexError, match=r"index\[2\] = 3"):
        ops.checked_index(index, 3)
