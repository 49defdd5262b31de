"""List lengths chosen to meet the edges of tiles, warps and vectors, on every schedule."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from support import NAN, misaligned, offsets_of, ops, run_python, strided, tensor
from support.lengths import SHAPES
from torch.testing import assert_close


def reference(name, values, valid, offsets):
    results = []
    for start, stop in pairwise(offsets):
        at = np.flatnonzero(valid[start:stop]) if stop > start else ()
        items = values[start:stop][at] if len(at) else None
        if items is None:
            results.append(
                np.full(values.shape[1:], {"sum": 0, "max": -np.inf, "argmin": -1}.get(name, NAN))
            )
        else:
            result = getattr(items, name)(0)
            results.append(at[result] if name == "argmin" else result)
    return torch.from_numpy(np.array(results, dtype=np.float64))


def make(shape, device, columns, dtype, scale=1):
    lengths = (
        SHAPES[shape]
        if scale == 1
        else [length // scale for length in SHAPES[shape]][
            :: 1 if shape in ("edges", "across many tiles") else 7
        ]
    )
    offsets = offsets_of(lengths, device, origin=3)
    items = int(offsets[-1]) + 5
    values = torch.randint(-50, 50, (items, *columns), device=device).to(dtype)
    return values, offsets, torch.rand(items, device=device) < 0.7


LAYOUTS = [
    ((), torch.float32, 1),
    ((), torch.float64, 1),
    ((), torch.int8, 1),
    ((3,), torch.float32, 1),
    ((8,), torch.float32, 3),
    ((64,), torch.float32, 8),
    ((37,), torch.int64, 8),
    ((260,), torch.float32, 32),
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("columns", "dtype", "scale"), LAYOUTS, ids=str)
def test_reducers(device, shape, columns, dtype, scale):
    values, offsets, valid = make(shape, device, columns, dtype, scale)
    for mask in (None, valid):
        flags = (torch.ones_like(valid) if mask is None else mask).cpu().numpy()
        for name in ("sum", "max", "argmin", "var"):
            options = {"correction": 0} if name == "var" else {}
            result = getattr(ops, name)(values, offsets, mask, **options)
            if name == "max":
                result = torch.where(result[1], result[0].double(), -np.inf)
            expected = reference(name, values.double().cpu().numpy(), flags, offsets.tolist())
            tolerance = 1e-5 if name == "var" else 0
            assert_close(result.double().cpu(), expected, rtol=tolerance, atol=0, equal_nan=True)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_weighted_sum(device, shape, dtype):
    values, offsets, valid = make(shape, device, (), dtype)
    weights = torch.randint_like(values, -3, 4)
    assert torch.equal(
        ops.weighted_sum(values, weights, offsets), ops.sum(values * weights, offsets)
    )
    expected = ops.sum(values * weights * valid, offsets)
    weights = strided(weights.masked_fill(~valid, NAN))
    assert torch.equal(ops.weighted_sum(values, weights, offsets, valid), expected)


def test_weighted_sum_gives_both_factors_a_gradient_and_hidden_ones_none(device):
    values = tensor([NAN, 2, NAN, 3, 4], device).requires_grad_()
    weights = tensor([NAN, 5, NAN, 6, 7], device).requires_grad_()
    sums = ops.weighted_sum(values, weights, tensor([1, 4, 5], device), ~values.isnan())
    sums.backward(tensor([1.0, 10.0], device))
    assert sums.tolist() == [28, 28]
    assert (values.grad.tolist(), weights.grad.tolist()) == ([0, 5, 0, 6, 70], [0, 2, 0, 3, 40])
    with pytest.raises(RuntimeError, match="values must be float32 or float64, but is float16"):
        ops.weighted_sum(values.half(), weights.half(), tensor([0, 5], device))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("columns", "scale"), [((), 1), ((3,), 1), ((1100,), 128)], ids=str)
def test_per_item_operators(device, shape, columns, scale):
    values, offsets, valid = make(shape, device, columns, torch.int32, scale)
    first, last, size = int(offsets[0]), int(offsets[-1]), len(values)
    parents = torch.repeat_interleave(offsets.diff())
    assert torch.equal(ops.parents(offsets), parents)
    local = torch.arange(first, last, device=device) - offsets[parents]
    assert torch.equal(
        ops.local_index(offsets, size),
        torch.nn.functional.pad(local, (first, size - last), value=-1),
    )

    keep = valid.clone()
    keep[:first] = keep[last:] = False
    kept, new_offsets = ops.drop_none(values, offsets, valid)
    assert torch.equal(kept, values[keep])
    assert torch.equal(new_offsets.diff(), ops.count(valid, offsets, valid))

    def only_kept(visible):
        full = torch.zeros_like(values, dtype=visible.dtype)
        full[first:last] = visible
        return full * keep.view(-1, *[1] * len(columns))

    sums = ops.sum(values, offsets, valid)
    assert torch.equal(ops.broadcast(sums, offsets, size, valid), only_kept(sums[parents]))
    masked = only_kept(values[first:last])
    totals = masked.cumsum(0)
    running = totals[first:last] - totals[offsets[parents] - 1]
    assert torch.equal(ops.cumsum(values, offsets, valid), only_kept(running))
    backwards = sums[parents] - running + masked[first:last]
    assert torch.equal(ops.cumsum(values, offsets, valid, reverse=True), only_kept(backwards))


@pytest.mark.parametrize("columns", [(), (2,), (11,)], ids=str)
@pytest.mark.parametrize("reverse", [False, True])
def test_running_sums_pass_through_any_number_of_tiles(device, columns, reverse):
    """On CUDA the longest list takes three levels of carries."""
    longest = (9_000_000 if device == "cuda" else 300_000) // (columns or (1,))[0]
    lengths = [5, longest // 9, 0, longest, 7934, longest // 30, 1]
    offsets = offsets_of(lengths, device)
    values = torch.rand(sum(lengths), *columns, device=device)

    def in_order(rows):
        return rows.flip(0) if reverse else rows

    def reference(values):
        return torch.cat([in_order(in_order(rows).cumsum(0)) for rows in values.split(lengths)])

    integers = (values.square() * 2**39).long()  # each is exact as a float32
    assert torch.equal(ops.cumsum(integers, offsets, reverse=reverse), reference(integers))
    exact = reference(integers).double()
    for dtype, tolerance in ((torch.float32, 6e-8), (torch.float64, 1e-15)):
        result = ops.cumsum(integers.to(dtype), offsets, reverse=reverse)
        assert_close(result.double(), exact, rtol=tolerance, atol=0)
        assert torch.equal(ops.cumsum(integers.to(dtype), offsets, reverse=reverse), result)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("columns", "scale"), [((), 1), ((3,), 1), ((37,), 8)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_reducing_then_mapping(device, shape, columns, scale, dtype):
    values, offsets, valid = make(shape, device, columns, dtype, scale)
    values = (values / 16).requires_grad_()

    def spread(per_list, mask):
        return ops.broadcast(per_list, offsets, len(values), mask)

    for mask in (None, valid):
        weights = values.detach().double().exp()
        shares = weights * spread(1 / ops.sum(weights, offsets, mask), mask)
        assert_close(ops.softmax(values, offsets, mask).double(), shares, rtol=1e-5, atol=0)
        peaks = ops.max(values, offsets, mask)[0]
        grad = torch.rand_like(peaks)
        ties = values == spread(peaks, mask)
        shares = ties * spread(grad / ops.sum(ties, offsets, mask).clamp_min(1), mask)
        assert_close(torch.autograd.grad(peaks, values, grad)[0], shares, rtol=1e-5, atol=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("width", [0, 7, 150, 20_000])
def test_sum_across(device, shape, width):
    for columns, dtype in (((), torch.float32), ((2,), torch.int8), ((), torch.complex128)):
        values, offsets, valid = make(shape, device, columns, dtype)
        positions = ops.local_index(offsets, len(values))
        counted = valid & (positions >= 0) & (positions < width)
        result = ops.sum_across(values, offsets, width, valid)
        expected = torch.zeros(width, *columns, dtype=values.sum().dtype, device=device)
        expected.index_add_(0, positions[counted], values[counted].to(expected.dtype))
        assert_close(result, expected, rtol=0, atol=0)


@pytest.mark.parametrize("shape", ["every short length", "many short lists", "mixed"])
@pytest.mark.parametrize("special", [NAN, np.inf, -np.inf])
@pytest.mark.parametrize("share", [0.02, 0.8])
def test_special_values_stay_in_their_lists(device, shape, special, share):
    for dtype in (torch.float32, torch.float64):
        values, offsets, _ = make(shape, device, (), dtype)
        values[torch.rand_like(values) < share] = special
        lists = [values[start:stop] for start, stop in pairwise(offsets.tolist()) if start < stop]
        for name in ("sum", "min", "max", "argmin", "argmax"):
            result = getattr(ops, name)(values, offsets)
            result = (result[0] if name in ("min", "max") else result)[offsets.diff() > 0]
            expected = torch.stack([getattr(items, name)() for items in lists])
            assert_close(result, expected, rtol=0, atol=0, equal_nan=True)
        running = ops.cumsum(values, offsets)[offsets[0] : offsets[-1]]
        expected = torch.cat([items.cumsum(0) for items in lists])
        assert_close(running, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("columns", [(), (3,), (8,), (32,)], ids=str)
@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float64], ids=str)
def test_tiles_hold_the_most_states_and_bounds(device, columns, dtype):
    """Lists of one item need the most states, and empty ones the most bounds."""
    shares = tensor([1.0, 0.9, 0.5, 0.1, 0.0, 1.0], device).repeat_interleave(20_000)
    filled = torch.rand_like(shares) < shares
    offsets = ops.counts_to_offsets(filled.long())
    values = torch.randint(-2, 3, (int(offsets[-1]), *columns), device=device).to(dtype)
    items = torch.zeros(len(filled), *columns, dtype=dtype, device=device)
    items[filled] = values
    for mask in (None, torch.ones(len(values), dtype=torch.bool, device=device)):
        assert torch.equal(ops.sum(values, offsets, mask).to(dtype), items)
        assert torch.equal(ops.any(values, offsets, mask), items != 0)
        assert torch.equal(ops.max(values, offsets, mask)[0][filled], values)
        assert not ops.argmax(values, offsets, mask)[filled].any()
        assert not ops.var(values, offsets, mask, correction=0)[filled].any()


def test_sums_of_negative_zeros_are_positive(device):
    offsets = offsets_of([8] * 100 + [32, 64], device)
    assert not ops.sum(torch.full((896,), -0.0, device=device), offsets).signbit().any()


@pytest.mark.parametrize("shape", ["every short length", "edges", "across many tiles"])
def test_nan_is_found_anywhere(device, shape):
    for dtype in (torch.float32, torch.float64):
        values, offsets, _ = make(shape, device, (), dtype)
        lengths = offsets.diff()
        at = (torch.rand(len(lengths), device=device) * lengths).long()
        values[(offsets[:-1] + at)[lengths > 0]] = values[offsets[1:] - 1] = NAN
        assert torch.equal(ops.min(values, offsets)[0].isnan(), lengths > 0)
        assert torch.equal(ops.argmax(values, offsets), torch.where(lengths > 0, at, -1))


@pytest.mark.parametrize("shape", ["many short lists", "edges", "across many tiles"])
@pytest.mark.parametrize("share", [0.0, 0.01, 0.5, 1.0])
def test_items_are_left_out_by_a_mask_or_as_nan_alike(device, shape, share):
    values, offsets, _ = make(shape, device, (), torch.float32)
    keep = torch.rand_like(values) < share
    by_mask = torch.rand_like(values) < 0.5
    ways = [
        (values.where(keep, NAN), strided(keep), False),
        (strided(values.where(keep, NAN)), None, True),
        (values.where(keep | by_mask, NAN), keep | ~by_mask, True),
    ]
    for name in ("sum", "argmin", "mean"):
        expected = reference(
            name, values.double().cpu().numpy(), keep.cpu().numpy(), offsets.tolist()
        )
        for items, mask, skip_nan in ways:
            result = getattr(ops, name)(items, offsets, mask, skip_nan=skip_nan)
            assert_close(result.double().cpu(), expected, rtol=1e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize("shape", ["every short length", "edges", "mixed", "across many tiles"])
def test_bool_and_half_tiles(device, shape):
    values, offsets, valid = make(shape, device, (), torch.float32)
    for mask in (None, valid):
        counts = ops.sum((values > 0).double(), offsets, mask)
        assert torch.equal(ops.sum(misaligned(values > 0, 5), offsets, mask), counts.long())
        assert torch.equal(ops.any(values > 0, offsets, mask), counts > 0)
        rare = ops.sum((values > 48).double(), offsets, mask)
        assert torch.equal(
            ops.all((values <= 48) * torch.tensor(-128).char(), offsets, mask), rare == 0
        )
        for dtype in (torch.bfloat16, torch.float16):
            assert torch.equal(
                ops.sum(values.to(dtype), offsets, mask), ops.sum(values, offsets, mask).to(dtype)
            )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_truths_are_counted_at_any_address(device, shape, share):
    offsets = offsets_of(SHAPES[shape], device)
    values = torch.rand(int(offsets[-1]), device=device) < share
    valid = torch.rand(len(values), device=device) < 0.9

    def count(flags):
        return torch.cat((offsets[:1], flags.cumsum(0)))[offsets].diff()

    for skew in range(16):
        moved = misaligned(values, skew)
        assert torch.equal(ops.sum(moved, offsets), count(values))
        for mask in (misaligned(valid, 15 - skew), strided(valid)):
            assert torch.equal(ops.count_nonzero(moved, offsets, mask), count(values & valid))
            assert torch.equal(ops.all(moved, offsets, mask), count(~values & valid) == 0)


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.bfloat16, torch.float32, torch.complex128], ids=str
)
def test_every_width_of_row(device, dtype):
    offsets = offsets_of([3, 0, 40, 2], device)
    for columns in range(101):
        values = (torch.rand(45, columns, device=device) < 0.5).to(dtype)
        expected = torch.stack([part.sum(0) for part in values.split([3, 0, 40, 2])])
        assert torch.equal(ops.sum(values, offsets), expected)


@pytest.mark.parametrize("length", [100, 1000, 5000, 20_000, 6_000_000])
@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
def test_float32_sums_stay_accurate(device, length, columns):
    """The worst cases of a serial sum: equal items, and ones that each vanish beside the first."""
    tenths = torch.full((length, *columns), 0.1, device=device)
    vanishing = torch.ones_like(tenths)
    vanishing[0] = 2**24
    for values in (tenths, vanishing):
        for valid in (None, torch.ones(length, dtype=torch.bool, device=device)):
            assert_close(
                ops.sum(values, None, valid).double(), values.double().sum(0), rtol=1e-5, atol=0
            )


def test_few_rows_of_many_columns(device):
    values = torch.randint(-50, 50, (4000, 1100), device=device).float()
    lengths = [300, 0, 3500, 200]
    expected = torch.stack([part.sum(0) for part in values.split(lengths)])
    assert torch.equal(ops.sum(values, offsets_of(lengths, device)), expected)


def test_variance_of_a_long_list_with_a_large_mean(device):
    values = 1e4 + torch.randn(5_000_000, device=device)
    values[0] = 0  # the worst pivot
    assert_close(ops.var(values, None).double(), values.double().var(), rtol=1e-5, atol=0)


def test_many_tiles(device):
    """Enough tiles that the GPU finds their cuts in a pass of its own."""
    lengths = (1 / torch.rand(800_000, device=device).double()).clamp_max(5e6).long()
    lengths[1000] = 5_000_000
    offsets = torch.cat((tensor([0], device), lengths.cumsum(0)))
    values = torch.randint(-9, 10, (int(offsets[-1]),), device=device)
    expected = torch.cat((tensor([0], device), values.cumsum(0)))[offsets].diff()
    assert torch.equal(ops.sum(values.float(), offsets).long(), expected)
    assert torch.equal(ops.parents(offsets), torch.repeat_interleave(lengths))
    for threads in (1, 3):
        torch.set_num_threads(threads)
        assert torch.equal(ops.counts_to_offsets(lengths), offsets)
        assert torch.equal(ops.counts_to_offsets(lengths.int()), offsets)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "prod", "logsumexp", "softmax", "cumsum"])
@pytest.mark.parametrize("columns", [(), (16,)], ids=str)
def test_bits_depend_on_neither_address_strides_nor_threads(device, name, columns):
    values, offsets, _ = make("mixed", device, columns, torch.float32)
    values = 1 + torch.randn_like(values) / 100

    def run(layout, threads):
        torch.set_num_threads(threads)
        leaf = layout(values).requires_grad_()
        result = getattr(ops, name)(leaf, offsets)
        return result, torch.autograd.grad(result, leaf, result.detach().cos())

    expected = run(torch.clone, 1)
    for layout, threads in ((torch.clone, 2), (misaligned, 3), (strided, 1)):
        assert_close(run(layout, threads), expected, rtol=0, atol=0, equal_nan=True)


def test_the_baseline_instruction_set():
    selection = "cpu and (nan_is or special or (test_reducers and (short or edges) and float))"
    output = run_python(
        "-m", "pytest", "-q", __file__, "-k", selection, ATEN_CPU_CAPABILITY="default"
    )
    assert " passed" in output
