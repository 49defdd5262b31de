"""Reducers on containers: every dtype and axis, against the plain Python model and Awkward."""

import math

import numpy as np
import pytest
import torch
from support import INF, NAN, assert_same, model, offsets_of, ops, ragged, random_lists, tensor
from support.dtypes import COMPLEX, DTYPES, FLOATS, INTEGERS
from support.model import WITHOUT_SKIP_NAN

from torch_ops import Masked, Ragged

CASES = [
    ("min", [[4, -0.5], [-7, -2]], -1, [-0.5, -7]),
    ("max", [[-5.0, -2.0], [-9.0]], -1, [-2, -9]),
    ("min", [[INF, INF]], -1, [INF]),
    ("argmin", [[INF, INF]], -1, [0]),
    ("min", [[-3, 5], [2, -9]], -1, [-3, -9]),
    ("argmax", [[5, 9], [3, 1, 8], []], -1, [1, 2, None]),
    ("argmin", [[None, None], [6, None, 2]], -1, [None, 2]),
    ("sum", [[4, 5], [], []], -1, [9, 0, 0]),
    ("sum", [], -1, []),
    ("min", [[[5], [], [2]], [[3], [], [9]]], 0, [[3], [], [2]]),
    ("argmax", [[1], None, [5]], 0, [2]),
    ("var", [[10000.0, 10001.0, 10002.0]], -1, [1.0]),
    ("max", [[1.0, NAN, 3.0, NAN]], -1, [NAN]),
    ("argmin", [[1.0, NAN, -3.0, NAN]], -1, [1]),
    ("argmax", [[None, 1], None, [7, 7]], None, 2),
    ("logsumexp", [[1e30, 1e30], [], [-INF], [INF, 1.0]], -1, [1e30, -INF, -INF, INF]),
    ("ptp", [[1, 5], [], None], -1, [4, None, None]),
    ("all", [[], [NAN], [0.0]], -1, [True, True, False]),
]


@pytest.mark.parametrize(("name", "lists", "axis", "expected"), CASES)
def test_known_answers(device, name, lists, axis, expected):
    assert_same(getattr(Ragged.from_list(lists, device=device), name)(axis), expected, 1e-7)


def result_dtype(name, dtype):
    exact = dtype == torch.bool or dtype in INTEGERS
    if name in ("sum", "prod", "ptp"):
        return torch.int64 if exact and dtype != torch.uint64 else dtype
    if name in ("mean", "var", "std"):
        return torch.float64 if exact else dtype if name == "mean" else dtype.to_real()
    if name in ("min", "max", "logsumexp"):
        return dtype
    return torch.bool if name in ("any", "all") else torch.int64


def item_maker(rng, name, dtype):
    if dtype == torch.bool:
        return lambda: rng.random() < 0.6
    if dtype in INTEGERS:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        if name in ("mean", "var", "std"):  # their results are rounded to float64
            low, high = max(low, -(2**20)), min(high, 2**20)
        return lambda: rng.choice((low, low + 1, high - 1, high, 0, 1, 2, 3))
    if dtype in COMPLEX:
        return lambda: (
            NAN if rng.random() < 0.03 else complex(rng.randint(-1, 1), rng.randint(-1, 1))
        )
    special = (NAN, INF, -INF) if name not in ("var", "std") else (NAN,)
    return lambda: (
        rng.choice(special) if rng.random() < 0.06 else rng.choice((-1, -0.5, 0.0, 0.5, 1, 2))
    )


def wrapped(result, dtype):
    if isinstance(result, list):
        return [wrapped(entry, dtype) for entry in result]
    if result is None or dtype not in (torch.int64, torch.uint64):
        return result
    low = torch.iinfo(dtype).min
    return (result - low) % 2**64 + low


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", model.REDUCERS)
def test_agrees_with_the_model(device, rng, name, dtype):
    if (name == "logsumexp" and dtype not in FLOATS) or (name == "ptp" and dtype in COMPLEX):
        with pytest.raises(RuntimeError, match=f"torch_ops::{name}: values must be"):
            getattr(Ragged.from_list([[1]], dtype, device=device), name)(-1)
        return
    expected_dtype = result_dtype(name, dtype)
    inexact = expected_dtype.is_floating_point or expected_dtype.is_complex
    tolerance = 16 * torch.finfo(expected_dtype).eps if inexact else 0
    for depth in (1, 1, 1, 2, 2, 3):
        lists = random_lists(
            rng, depth, item_maker(rng, name, dtype), rng.choice((0, 0.15)), longest=6 - depth
        )
        x = ragged(rng, lists, device, dtype, depth)
        for axis in (None, *range(depth + 1)):
            options = {"keepdims": rng.random() < 0.3}
            if name not in WITHOUT_SKIP_NAN:
                options["skip_nan"] = rng.random() < 0.4
            if name in ("var", "std"):
                options["correction"] = rng.choice((0, 1, 2.5))
            result = getattr(x, name)(axis, **options)
            expected = wrapped(model.reduce(name, lists, depth, axis, **options), expected_dtype)
            assert_same(result, expected, tolerance, f"{lists} axis={axis} {options}")
            assert result.dtype == expected_dtype


@pytest.mark.parametrize(
    "name",
    ["sum", "prod", "min", "max", "argmin", "argmax", "count", "count_nonzero", "any", "all"],
)
def test_agrees_with_awkward(device, rng, name):
    ak = pytest.importorskip("awkward")
    for depth in (1, 1, 1, 2, 2) * 3:
        lists = random_lists(rng, depth, missing=rng.choice((0, 0.15)), rows=5)
        x = ragged(rng, lists, device, depth=depth)
        for axis in (depth,) if name in model.POSITIONS else (None, *range(depth + 1)):
            expected = ak.to_list(getattr(ak, name)(x.to_awkward(), axis=axis))
            assert_same(getattr(x, name)(axis), expected, context=f"{lists} axis={axis}")


@pytest.mark.parametrize("name", model.REDUCERS)
def test_trailing_dimensions_are_reduced_one_by_one(device, rng, name):
    x = ragged(rng, random_lists(rng, 2, rows=6), device, torch.float64, depth=2)
    wide = x.map(lambda v: torch.sin(v[:, None, None] * torch.arange(6, device=device).view(2, 3)))
    for axis in (None, 0, 1, 2):
        result = getattr(wide, name)(axis=axis)
        picked = (
            result.map(lambda v: v[..., 1, 2])
            if not isinstance(result, torch.Tensor)
            else result[..., 1, 2]
        )
        assert_same(picked, getattr(torch.sin(x * 5), name)(axis).tolist(), 1e-12)


def test_skip_nan_is_per_cell(device):
    x = Ragged.from_offsets(tensor([[NAN, 1.0], [NAN, 4.0]], device), tensor([0, 2], device))
    assert x.max(axis=-1, skip_nan=True).tolist() == [[None, 4.0]]
    assert x.count(-1, skip_nan=True).tolist() == [[0, 2]]


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS], ids=str)
def test_an_empty_list_gives_the_identity_of_its_own_dtype(device, dtype):
    values, offsets = torch.zeros(0, dtype=dtype, device=device), tensor([0, 0], device)
    limits = (
        (False, True)
        if dtype == torch.bool
        else (-INF, INF)
        if dtype in FLOATS
        else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
    for operator, identity in zip((ops.max, ops.min), limits, strict=True):
        assert [part.tolist() for part in operator(values, offsets)] == [[identity], [False]]


def test_initial(device):
    x = Ragged.from_list([[1, 5], [], [9]], torch.int8, device=device)
    assert x.max(-1, initial=6).tolist() == [6, None, 9]
    assert x.min(0, initial=2).tolist() == [1, 2]
    for outside in (128, 1.5, NAN, 1j, torch.tensor(300), np.int64(300)):
        with pytest.raises(ValueError, match="initial must fit in torch.int8"):
            x.max(-1, initial=outside)
    with pytest.raises(TypeError, match="unexpected keyword argument 'initial'"):
        x.sum(-1, initial=1)


def test_positions_pick_the_extremes(device, rng):
    x = ragged(rng, random_lists(rng, 1, rows=30), device)
    assert x[x.argmax(axis=-1, keepdims=True)].tolist() == x.max(axis=-1, keepdims=True).tolist()


def test_width_fixes_the_result_size(device):
    x = Ragged.from_list([[1, 2, 3], None, [4]], device=device)
    assert x.sum(0, width=4).tolist() == [5, 2, 3, 0]
    with pytest.raises(
        RuntimeError, match="needs room for 3 items, but the capacity or width is 2"
    ):
        x.sum(0, width=2)
    result, needed = x.argmax(0, width=2, check=False)
    assert (result.tolist(), needed.item()) == ([2, 0], 3)
    nested = Ragged.from_list([[[1], [2, 3]], None, []], device=device)
    assert nested.sum(1, width=2).tolist() == [[3, 3], None, [0, 0]]


def test_half_types_accumulate_in_float32(device):
    for dtype in (torch.float16, torch.bfloat16):
        x = Ragged.from_offsets(
            torch.ones(70_000, dtype=dtype, device=device), tensor([0, 70_000], device)
        )
        assert x.mean(-1).tolist() == [1.0]


def test_every_float16_is_read_exactly(device):
    values = torch.arange(-(2**15), 2**15, device=device).short().view(torch.float16)
    result = ops.max(values, torch.arange(len(values) + 1, device=device))[0]
    torch.testing.assert_close(result, values, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int8, torch.uint64, *FLOATS, torch.complex64], ids=str
)
def test_cumsum(device, rng, dtype):
    lists = random_lists(rng, 1, lambda: rng.randint(0, 1), rows=12)

    def running(items):
        return items and [
            item if item is None else sum(filter(None, items[: at + 1]))
            for at, item in enumerate(items)
        ]

    x = ragged(rng, lists, device, dtype)
    assert_same(x.cumsum(), [running(items) for items in lists])
    assert_same(x.cumsum(reverse=True), [items and running(items[::-1])[::-1] for items in lists])
    assert x.cumsum().dtype == result_dtype("sum", dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_softmax(device, rng, dtype):
    x = ragged(
        rng,
        [[[0.0, None, 0.0]], None, [[6e4, 6e4, -6e4], [], [-INF, 1.0], [1.0, 0.0]]],
        device,
        dtype,
        2,
    )
    share = math.e / (1 + math.e)
    expected = [[[0.5, None, 0.5]], None, [[0.5, 0.5, 0], [], [0, 1], [share, 1 - share]]]
    assert_same(x.softmax(), expected, 2 * torch.finfo(dtype).eps)


def test_broadcast(device, rng):
    x = ragged(rng, [[[1, 2], []], None, [[3]], [[4]]], device, depth=2)
    per_list = Masked.from_list([7, 8, 9, None], device=device)
    assert x.broadcast(per_list).tolist() == [[[7, 7], []], None, [[9]], [[None]]]


def test_autocast_accumulating_operators_return_float32(device):
    x = Ragged.from_list([[256.0, 1.0]], torch.bfloat16, device=device)
    with torch.autocast(device, torch.bfloat16):
        assert x.sum(-1).tolist() == [257.0]
        assert {y.dtype for y in (x.prod(), x.logsumexp(), x.softmax(), x.cumsum())} == {
            torch.float32
        }
        assert {y.dtype for y in (x.mean(), x.max())} == {torch.bfloat16}


def test_masked_reduces_over_its_rows(device):
    best = Ragged.from_list([[1, 3], [], [8]], device=device).max(-1)
    assert (best.mean().item(), best.argmax(0).tolist(), best.sum(keepdims=True).tolist()) == (
        5.5,
        2,
        [11],
    )
    assert (best.max() > 7).all()


def test_items_with_no_columns_are_still_found(device):
    x = Ragged.from_counts(torch.ones(2, 0, device=device), tensor([2, 0], device))
    assert x.max(axis=-1).tolist() == [[], None]


@pytest.mark.parametrize("repeats", [1, 7, 40_000])
@pytest.mark.parametrize("dtype", [*FLOATS[1:], torch.complex128], ids=str)
def test_spread_overflows_to_infinity_and_only_bad_data_gives_nan(device, dtype, repeats):
    top = torch.finfo(dtype).max
    root = 2 * top**0.5
    cases = [
        ([root, -root, 0], INF),
        ([top, -top, top, 0], INF),
        ([-top, top], INF),
        ([top, top], 0),
        ([1, INF], NAN),
        ([-INF, top, -top], NAN),
        ([top, -top, NAN], NAN),
    ]
    values = tensor([item for items, _ in cases for item in items * repeats], device, dtype)
    offsets = offsets_of([len(items) * repeats for items, _ in cases], device)
    expected = [variance for _, variance in cases]
    for columns in (values, torch.stack([values] * 9, 1)):
        assert_same(ops.var(columns, offsets).view(len(cases), -1)[:, -1], expected)
        roots = ops.std(columns, offsets).view(len(cases), -1)[:, -1]
        assert_same(roots[3:], expected[3:])
        assert (roots[:3] > root / 2).all()


def test_std_is_finite_on_the_cpu_where_its_square_is_not(device):
    result = ops.std(tensor([3e19, -3e19, 0], device), None)
    assert_same(result, 3e19 if device == "cpu" else INF, 1e-6)


@pytest.mark.parametrize("filler", [0, 50_000])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_exponentials_of_infinities_are_those_of_torch(device, dtype, filler):
    top = torch.finfo(dtype).max
    heads = [[INF, 1], [1, INF], [INF, -INF], [INF, INF], [-INF, 1], [NAN, INF], [top, -top]]
    rows = tensor(
        [*([*head, *[-INF] * filler] for head in heads), [-INF] * (filler + 2)], device, dtype
    )
    offsets = offsets_of([filler + 2] * len(rows), device)
    for name in ("softmax", "logsumexp"):
        expected = getattr(rows.double(), name)(1).to(dtype).flatten()
        actual = getattr(ops, name)(rows.flatten(), offsets)
        torch.testing.assert_close(actual, expected, equal_nan=True)
