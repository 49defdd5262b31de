"""Distinct items, membership, quantiles, weights, masks and padding, each by itself."""

import itertools

import numpy as np
import pytest
import torch
from support import INF, NAN, assert_same, compile_counting, ragged, random_lists, tensor
from support.chain_steps import at, each, present

from torch_ops import Masked, Ragged, Record, Strings, collate, mark_dynamic, zip_fields

ITEMS = {
    torch.int8: (-1, 0, 1),
    torch.uint64: (0, 2**64 - 1, 2**64 - 2),
    torch.bool: (False, True),
    torch.float16: (0.0, -0.0, 1.5, INF),
    str: ("", "a", "a\0"),
}


def columns(rng, device, dtype, count=15):
    for _ in range(count):
        depth = rng.randint(1, 3)
        lists = random_lists(rng, depth, lambda: rng.choice(ITEMS[dtype]), longest=5)
        yield ragged(rng, lists, device, dtype, depth), lists, depth


@pytest.mark.parametrize("dtype", ITEMS, ids=str)
def test_unique_and_run_lengths(device, rng, dtype):
    for x, lists, depth in columns(rng, device, dtype):
        assert x.unique().tolist() == at(depth, lambda e: list(dict.fromkeys(present(e))), lists)
        runs = at(depth, lambda e: [len(list(run)) for _, run in itertools.groupby(e)], lists)
        assert x.run_lengths().tolist() == runs


def membership(lists, values, depth, own_depth):
    if lists is None or values is None:
        return None
    if own_depth == 0:
        return at(depth, lambda entry: each(values.__contains__, entry), lists)
    return [membership(*pair, depth - 1, own_depth - 1) for pair in zip(lists, values, strict=True)]


@pytest.mark.parametrize("dtype", ITEMS, ids=str)
def test_isin(device, rng, dtype):
    def some(_):
        return [rng.choice((*ITEMS[dtype], None)) for _ in range(rng.randint(0, 2))]

    for x, lists, depth in columns(rng, device, dtype):
        flat = some(None)
        column = Ragged.from_list([flat], dtype, device=device).flatten()
        assert x.isin(column).tolist() == membership(lists, flat, depth, 0)
        own = rng.randint(1, depth)
        values = at(own - 1, lambda e: [None if rng.random() < 0.1 else some(0) for _ in e], lists)
        found = x.isin(ragged(rng, values, device, dtype, own))
        assert found.tolist() == membership(lists, values, depth, own)


def test_what_counts_as_equal(device):
    x = Ragged.from_list([[NAN, NAN, 0.1, 2.0]], device=device)
    assert_same(x.unique(), x.tolist())
    assert x.run_lengths().tolist() == [[1, 1, 1, 1]]
    assert x.isin([NAN, 0.1]).tolist() == [[False, False, True, False]]
    assert x.isin([2]).tolist() == x.isin(np.array([2])).tolist() == [[False] * 3 + [True]]
    for dtype in (torch.bfloat16, torch.float32, torch.float64):
        signed = Ragged.from_list([[0.0, -0.0, 1.0, -1.0]], dtype, device=device)
        for zero in (0.0, -0.0):
            found = signed.isin(tensor([zero, 1.0], device, dtype))
            assert found.tolist() == [[True, True, True, False]]
    assert x.isin([]).tolist() == [[False] * 4]
    wide = Ragged.from_list([[2**60 + 1, 2**60, -1]], device=device)
    keys = tensor([2**60, 2**64 - 1], device, torch.uint64)
    assert wide.isin(keys).tolist() == [[False, True, False]]
    assert Masked.from_list([[1, 2], None], device=device).isin([2]).tolist() == [
        [False, True],
        None,
    ]
    assert collate([[]]).isin(["a"]).tolist() == [[]]


def test_quantile(device):
    x = Ragged.from_list([[4, None, 1, 2], [None], None, [7]], device=device)
    assert x.quantile(0.75).tolist() == [3, None, None, 7]
    assert x.quantile(tensor([0, 1], device), keepdim=True).tolist() == [
        [[1, 4]],
        [None],
        None,
        [[7, 7]],
    ]
    assert (x.quantile(0.5, None).tolist(), x[1:3].quantile(0.5, None).tolist()) == (3, None)
    assert (x.quantile(0.5).dtype, x.half().quantile(0.5).dtype) == (torch.float64, torch.half)
    assert_same(Ragged.from_list([[1, NAN, 2]], device=device).quantile(0), [NAN])


def test_log_softmax_keeps_its_digits(device):
    rows = [[1e8, 1e8], [-INF, 0], [INF, 1], [-INF, -INF], [-200, 0]]
    for dtype in (torch.float32, torch.bfloat16):
        expected = tensor(rows, device, dtype).log_softmax(1).tolist()
        assert_same(Ragged.from_list(rows, dtype, device=device).log_softmax(), expected, 1e-6)


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_a_weight_counts_its_item_that_many_times(device, rng, name):
    def repeated(lists, counts):
        return counts and [v for v, n in zip(lists, counts, strict=True) for _ in range(n or 0)]

    for _ in range(15):
        lists = random_lists(rng, 1, lambda: 1e4 + rng.randint(0, 9))
        counts = at(1, lambda entry: [rng.choice((None, 0, 1, 3)) for _ in entry], lists)
        x, weights = ragged(rng, lists, device, torch.float32), ragged(rng, counts, device)
        model = Ragged.from_list(list(map(repeated, lists, counts)), torch.float32)
        for axis, keepdims in itertools.product((-1, None), (False, True)):
            result = getattr(x, name)(axis, keepdims=keepdims, weights=weights)
            assert result.dtype == torch.float32
            assert_same(result, getattr(model, name)(axis, keepdims=keepdims).tolist(), 1e-3)


def test_weights_per_list_of_vectors_and_of_other_types(device):
    x = Ragged.from_list([[1.0, NAN], [4.0]], device=device)
    per_list = tensor([2, 1], device)
    assert x.mean(weights=per_list, skip_nan=True).item() == 2
    assert_same(x.mean(0, weights=per_list), [2, NAN])
    vectors = Ragged.from_counts(tensor([[0, 3], [3, 3]], device), tensor([2], device))
    weights = Ragged.from_list([[2, 1]], device=device)
    assert vectors.mean(1, weights=weights).tolist() == [[1, 3]]
    assert vectors.var(axis=-1, weights=weights).tolist() == [[3, 0]]
    rows = Masked.from_list([[0, 3], [3, 3]], device=device)
    assert rows.var(0, weights=per_list).tolist() == [3, 0]
    assert (vectors * 1j).var(1, weights=weights).tolist() == [[3, 0]]
    ones = Ragged.from_counts(torch.ones(70_000, device=device).half(), tensor([70_000], device))
    mean = ones.mean(-1, weights=ones)
    assert (mean.tolist(), mean.dtype) == ([1], torch.half)


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_combinations_with_replacement(device, rng, n):
    lists = [*random_lists(rng, 1, rows=8), [], [1]]
    members = ragged(rng, lists, device).combinations(n, replacement=True, capacity=999)
    for place, member in enumerate(members):
        tuples = at(1, lambda e: list(itertools.combinations_with_replacement(e, n)), lists)
        assert member.tolist() == at(2, lambda row, place=place: row[place], tuples)


def test_masks_on_every_kind_of_column(device):
    keep = Masked.from_list([True, False, None], device=device)
    for column in (
        Masked.from_list([1, 2, 3], device=device),
        Strings.from_list(["a", "b", "c"], device=device),
        Record.from_list([{"a": [1]}, {"a": [2]}, {"a": [3]}], device=device),
    ):
        assert column.mask(keep).tolist() == [column.tolist()[0], None, None]
    records = Record.from_list([{"a": [1]}, None], device=device)
    assert records.singletons().tolist() == [[{"a": [1]}], []]
    x = Ragged.from_list([[1, 2], [], None], device=device)
    assert x.max(-1).singletons().tolist() == [[2], [], []]
    assert x.mask(x.sum(-1, keepdims=True) > 5).tolist() == [[None, None], [], None]
    cells = Masked.from_list([[1.0, NAN], None], device=device)
    assert cells.nan_to_none().tolist() == [[1, None], [None, None]]


def test_padding_on_the_left(device):
    x = Ragged.from_list([[[1, 2, 3], [None, 4]], None, [[5], None]], device=device)
    assert x.to_padded(2, -1, side="left").tolist() == [
        [[2, 3], [-1, 4]],
        None,
        [[-1, 5], [-1, -1]],
    ]
    for side, width in itertools.product(("left", "right"), (None, 0, 2, 5)):
        is_fill = x.to_padded(width, -1, side=side) == -1
        assert x.padding_mask(width, side=side).tolist() == is_fill.tolist()
    records = zip_fields({"a": x[2], "b": x[2] * 0.5}).to_padded(2, {"a": 9}, side="left")
    assert records.tolist() == [{"a": [9, 5], "b": [0, 2.5]}, {"a": [9, 9], "b": [0, 0]}]
    assert collate([[]]).to_padded(1, 7, side="left").tolist() == [[7]]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize(
    "dtype", [torch.uint16, torch.uint64, torch.float8_e5m2, torch.complex32], ids=str
)
def test_dtypes_that_torch_cannot_flip(device, dtype):
    x = Ragged.from_counts(torch.tensor([1, 2, 3]).to(dtype).to(device), tensor([2, 1], device))
    padded = x.to_padded(3, side="left")
    assert padded.tolist() == [[0, 1, 2], [0, 0, 3]]
    assert Ragged.from_padded(padded, x.num(), side="left").tolist() == x.tolist()
    assert Ragged(padded, tensor([0, 1], device))[..., ::-1].tolist() == [[[2, 1, 0]]]


@pytest.mark.parametrize("dtype", [torch.float8_e5m2, torch.float8_e4m3fn], ids=str)
def test_equal_items_of_float8(device, dtype):
    values = torch.tensor([1, 1, 2, 0.0, -0.0, 2, 0.5]).to(dtype).to(device)
    x = Ragged.from_counts(values, tensor([3, 4], device))
    assert x.run_lengths().tolist() == [[2, 1], [2, 1, 1]]
    assert x.unique().tolist() == [[1, 2], [0, 2, 0.5]]
    assert x.isin(x[:, :1]).tolist() == [[True, True, False], [True, True, False, False]]
    assert x.isin([2.0]).tolist() == [[False, False, True], [False, False, True, False]]


def test_one_graph_serves_every_batch(device):
    def job(x):
        x = x[x.gt(0)]  # a size that depends on data
        return (
            *(x.unique(), x.run_lengths(), x.isin([1.0, 5.0]), x.isin(x[:, :1]), x.log_softmax()),
            *(x.quantile(0.5), x.var(-1, weights=x), x.mask(x.gt(1)).singletons(1)),
            *(x.to_padded(side="left"), x.padding_mask(side="left")),
            x.combinations(2, replacement=True)[1],
        )

    compiled, counter = compile_counting(job)
    for lists in ([[1, 1, -2, 5], [], [3, 2, 3]], [[]], [[4]], [[2, 2]] * 5):
        x = mark_dynamic(Ragged.from_list(lists, torch.float32, device=device))
        for actual, expected in zip(compiled(x), job(x), strict=True):
            assert_same(actual, expected.tolist(), 1e-5)
    assert counter.frame_count == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x[..., None].unique(), TypeError, r"unique needs .* of shape \(1,\)"),
        (lambda x: zip_fields({"a": x}).run_lengths(), TypeError, "run_lengths needs numbers"),
        (lambda x: x.isin(["a"]), TypeError, "cannot look for numbers among strings"),
        (lambda x: x.isin(3), TypeError, "isin's values must be a tensor"),
        (lambda x: x.isin([[1]]), ValueError, "one list per list: expected 2, but got 1"),
        (lambda x: x.isin([[[1]], []]), ValueError, "can have 1 list levels here, but have 2"),
        (lambda x: x.quantile(50), ValueError, "q must be from 0 to 1, but is 50"),
        (lambda x: x.quantile(NAN), ValueError, "q must be from 0 to 1, but is nan"),
        (lambda x: x.quantile("median"), TypeError, "q must be a number"),
        (lambda x: x.quantile(0.5, 0), ValueError, "last axis or all of them, but axis is 0"),
        (lambda x: x.log_softmax(), TypeError, "log_softmax needs real floating-point"),
        (lambda x: x.var(0, weights=x), ValueError, "var takes weights along the last axis"),
        (lambda x: x.mean(0, weights=x, width=2), ValueError, "weights or a width"),
        (lambda x: x.mean(weights=[1, 2]), TypeError, "mean's weights needs numbers, but got list"),
        (lambda x: x.mean(weights=x * 1j), TypeError, "weights must be real"),
        (lambda x: x.mask(x), TypeError, "keep must be bool, but is torch.int64"),
        (lambda x: x.mask(torch.ones(3).bool()), ValueError, "keep must have one entry per row"),
        (lambda x: x.mask(x.singletons(1) > 0), ValueError, "more list levels"),
        (lambda x: x.to_padded(side="top"), ValueError, "'left' or 'right', but is 'top'"),
        (lambda x: x.padding_mask(-1), RuntimeError, "width must not be negative, but is -1"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(Ragged.from_list([[1, 2], [3]]))
