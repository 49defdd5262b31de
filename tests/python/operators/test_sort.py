"""The sorting operators, on lengths that meet the edges of every way to sort a list."""

import random
from itertools import pairwise

import pytest
import torch
from support import INF, NAN, offsets_of, ops, tensor
from support.dtypes import FLOATS, INTEGERS
from support.lengths import SHAPES, around

from torch_ops import Masked

LENGTHS = {
    **SHAPES,
    "short enough to count": random.Random(3).choices(range(33), k=2000),
    "short enough for a lane": random.Random(6).choices(range(150), k=200),
    "about a tile": around(255, 2048, 2304, 4096, 4352, 8192, 8448) * 3,
    "a few tiles": random.Random(4).choices(range(14_000), k=40),
    "mostly empty": random.Random(7).choices(range(40), [350] + [1] * 39, k=20_000),
    "ends near a cut": [length for past in around(0, 256) for length in (4000, 95 + past)] * 8,
}
SAME_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def bits(values):
    return values.view(SAME_WIDTH[values.element_size()])


def assert_same_bits(result, expected):
    assert result.dtype == expected.dtype
    same = bits(result) == bits(expected)
    # The half types pass through float32, which may change a NaN's bits.
    assert (
        same | (result.isnan() & expected.isnan()) if result.dtype in FLOATS[:2] else same
    ).all()


def random_values(count, dtype):
    """With many ties, and the extremes of the dtype."""
    if dtype == torch.bool:
        return torch.rand(count) < 0.5
    info = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    special = [info.min, info.max, 0, 1]
    if dtype.is_floating_point:
        special += [NAN, -NAN, INF, -INF, -0.0, info.tiny / 2, -info.tiny / 2]
        values = torch.randn(count, dtype=torch.float64).to(dtype)
    else:
        values = torch.randint(256, (count * dtype.itemsize,), dtype=torch.uint8).view(dtype)
    ties = bits(torch.tensor(special, dtype=dtype))[torch.randint(len(special), (count,))]
    return torch.where(torch.rand(count) < 0.3, ties, bits(values)).view(dtype)


def reference(values, offsets, valid, descending):
    """The index, by stable sorts from the least significant key on."""
    first, last = int(offsets[0]), int(offsets[-1])
    if values.dtype == torch.uint64:
        keys = bits(values) ^ -(2**63)
    else:
        keys = values.double() if values.is_floating_point() else values.long()
    order = keys.masked_fill(~valid, 0)[first:last].argsort(descending=descending, stable=True)
    groups = 2 * torch.repeat_interleave(offsets.diff()) + ~valid[first:last]
    order = order[groups[order].argsort(stable=True)]
    return torch.nn.functional.pad(order + first, (first, len(values) - last), value=-1)


def assert_first(lists, index, k, largest):
    values, offsets, valid = lists
    bounds = offsets.cpu()
    is_first = (index >= 0) & (ops.local_index(bounds, len(index)) < k)
    positions = index - ops.broadcast(bounds[:-1], bounds, len(index))
    spare = (0, min(len(index), k * (len(bounds) - 1)) - int(is_first.sum()))
    expected = [torch.nn.functional.pad(x[is_first], spare, value=-1) for x in (index, positions)]
    expected.append(ops.counts_to_offsets(bounds.diff().clamp_max(k)))
    result = ops.topk(values, offsets, k, valid, largest=largest)
    assert all(map(torch.equal, [part.cpu() for part in result], expected))
    chosen, *places = ops.topk_values(values, offsets, k, valid, largest=largest)
    assert all(map(torch.equal, places, result[1:]))
    assert_same_bits(chosen.cpu(), ops.take(values, result[0])[0].cpu())


def assert_sorts(device, lengths, dtype, masked, descending):
    offsets = offsets_of(lengths, origin=3)
    values = random_values(int(offsets[-1]) + 5, dtype)
    valid = torch.rand(len(values)) < (0.7 if masked else 2)
    index = reference(values, offsets, valid, descending)
    starts = ops.broadcast(offsets[:-1], offsets, len(values))
    present = valid[index] & (index >= 0)
    expected = (bits(values)[index] * present).view(dtype)

    lists = (values.to(device), offsets.to(device), valid.to(device) if masked else None)
    assert torch.equal(ops.sort_index(*lists, descending=descending).cpu(), index)
    assert torch.equal(ops.argsort(*lists, descending=descending).cpu(), index - starts)
    for k in (1, 8, 19, 32, 33):
        assert_first(lists, index, k, descending)
    result, result_valid = (part.cpu() for part in ops.sort(*lists, descending=descending))
    assert torch.equal(result_valid, present)
    assert_same_bits(result, expected)


@pytest.mark.parametrize("shape", LENGTHS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_any_lengths(device, shape, dtype, masked):
    assert_sorts(device, LENGTHS[shape], dtype, masked, descending=masked)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS], ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_every_dtype(device, dtype, descending):
    for lengths in ([0, 1, 5, 32] * 9, [70, 9000, 129]):
        assert_sorts(device, lengths, dtype, masked=not descending, descending=descending)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_more_tiles_than_the_device_runs_at_once(dtype):
    rng = random.Random(5)
    lengths = [int(rng.random() ** -1.1) % 100_000 for _ in range(200_000)]
    assert_sorts("cuda", [*lengths, 9_000_000], dtype, masked=True, descending=False)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "tile"), [(torch.float32, 4096), (torch.int16, 4096), (torch.int64, 2048)], ids=str
)
@pytest.mark.parametrize("masked", [False, True])
def test_lists_on_both_sides_of_the_length_for_sorting_by_digits(dtype, tile, masked):
    longest_merged = tile << max(dtype.itemsize, 4) + masked + 2
    lengths = [longest_merged + extra for extra in (-tile - 1, -300, 0, 1, 256, 257, tile, 5)]
    lengths += [0, 7, 2 * longest_merged, 5000]
    for part in (lengths, lengths[6:7]):
        assert_sorts("cuda", part, dtype, masked, descending=not masked)


@pytest.mark.gpu
def test_more_long_lists_than_the_device_has_blocks():
    lengths = torch.randint(270_000, 290_000, (300,))
    offsets = offsets_of(lengths.tolist(), "cuda")
    values = torch.randint(-(2**31), 2**31, (int(offsets[-1]),), dtype=torch.int32, device="cuda")
    expected = (ops.parents(offsets) * 2**32 + values).argsort(stable=True)
    assert torch.equal(ops.sort_index(values, offsets), expected)


@pytest.mark.gpu
def test_topk_of_more_lists_than_the_device_takes_at_once():
    lengths = torch.randint(1, 40, (9_000_000,)) * (torch.rand(9_000_000) < 0.05)
    offsets = ops.counts_to_offsets(lengths.cuda())
    values = torch.randn(int(offsets[-1]), device="cuda")
    index = ops.sort_index(values, offsets, descending=True).cpu()
    assert_first((values, offsets, None), index, 8, largest=True)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS], ids=str)
def test_membership_within_lists(device, dtype):
    lengths = [0, 3, 1, 5000, 40, 0, 2, 9], [2, 0, 1, 60, 9000, 0, 7, 1]
    offsets, member_offsets = (offsets_of(part, origin=2) for part in lengths)
    values, members = (
        random_values(int(part[-1]) + 3, dtype) for part in (offsets, member_offsets)
    )
    for valid in (None, torch.rand(len(members)) < 0.5, torch.zeros(len(members), dtype=bool)):
        ours, theirs = (
            values.tolist(),
            (members if valid is None else Masked(members, valid)).tolist(),
        )
        expected = [False] * len(ours)
        for own, other in zip(
            pairwise(offsets.tolist()), pairwise(member_offsets.tolist()), strict=True
        ):
            allowed = set(theirs[slice(*other)])
            expected[slice(*own)] = [item in allowed for item in ours[slice(*own)]]
        arguments = (values, offsets, members, member_offsets, valid)
        found = ops.isin_lists(*(None if part is None else part.to(device) for part in arguments))
        assert found.tolist() == expected


def test_the_starts_of_runs(device):
    values = tensor([1, 1, 1, 1, 0.0, -0.0, NAN, NAN, 5, 6, 6, 7], device)
    offsets, valid = tensor([1, 3, 3, 11], device), torch.arange(12, device=device) // 2 != 4
    assert ops.run_starts(values, offsets).tolist() == [0, 1, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0]
    assert ops.run_starts(values, offsets, valid).tolist() == [0, 1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 0]


def test_known_answer(device):
    values = tensor([9, 2, NAN, 7, -0.0, 0.0, 1, 9], device)
    lists = (values, tensor([1, 6, 6, 7], device), values != 7)
    assert ops.argsort(*lists).tolist() == [-1, 3, 4, 0, 1, 2, 0, -1]
    assert ops.argsort(*lists, descending=True).tolist() == [-1, 1, 0, 3, 4, 2, 0, -1]


def test_the_gradient_goes_back_to_where_items_came_from(device):
    values = tensor([NAN, 3, 1, NAN, 1, NAN], device).requires_grad_()
    lists = (tensor([1, 5], device), ~values.isnan())
    result, valid = ops.sort(values, *lists)
    torch.testing.assert_close((result, valid), ops.sort(values.detach(), *lists))
    result.backward(tensor([NAN, 10, 20, 30, NAN, NAN], device))
    assert values.grad.tolist() == [0, 30, 10, 0, 20, 0]


@pytest.mark.parametrize("name", ["sort", "argsort", "sort_index"])
def test_what_has_no_order_is_refused(device, name):
    offsets = tensor([0, 1], device)
    with pytest.raises(RuntimeError, match=f"{name}: values must be bool, .* but is complex64"):
        getattr(ops, name)(tensor([1j], device).requires_grad_(), offsets)
    with pytest.raises(RuntimeError, match=f"{name}: values must be 1-D"):
        getattr(ops, name)(tensor([[1]], device), offsets)
