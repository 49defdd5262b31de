"""Histograms, against NumPy's."""

import bisect
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch
from support import INF, NAN, compile_counting, ops, ragged, random_lists, tensor
from torch.testing import assert_close

from torch_ops import Masked, Ragged, collate, histogram, mark_dynamic


def test_the_last_bin_holds_its_edge_and_nan_is_in_none(device):
    values = tensor([0, 1, 2, NAN, -0.5, INF], device)
    assert histogram(values, 2, (0, 2)).tolist() == [1, 2]
    assert histogram(values, [-INF, 0, 0, INF]).tolist() == [1, 0, 4]
    assert ops.bin_index(values, None, tensor([-INF, 0, 0, INF], device)).tolist() == [
        2,
        2,
        2,
        -1,
        0,
        2,
    ]
    assert histogram(values, 5).tolist() == [1, 1, 0, 1, 1]  # over the finite items


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.uint64])
@pytest.mark.parametrize("bins", [1, 7, 100, 1024, 3000])
def test_counts_are_numpys_even_on_the_edges(device, dtype, bins):
    generator = np.random.default_rng(bins)
    on_edges = np.linspace(0.1, 9.7, bins + 1)
    values = np.concatenate([generator.uniform(0, 10, 70_000), on_edges]).astype(dtype)
    x, uneven = torch.from_numpy(values).to(device), np.sort(generator.uniform(0, 10, bins + 1))
    for arguments in ((bins, (0.1, 9.7)), (bins,), (uneven,), (bins, (3, 3))):
        assert histogram(x, *arguments).tolist() == np.histogram(values, *arguments)[0].tolist()
    assert torch.equal(histogram(x, torch.from_numpy(uneven).to(device)), histogram(x, uneven))


@pytest.mark.parametrize("bins", [3, 40, 100, 1024])
def test_float32_values_against_edges_that_they_cannot_hold(device, bins):
    edges = np.linspace(0.1, 9.7, bins + 1)
    nearest = edges.astype(np.float32)
    values = np.tile([np.nextafter(nearest, side) for side in (0, nearest, 10)], 50).ravel()
    x, weights = torch.from_numpy(values).to(device), np.arange(len(values)) % 7.0
    assert histogram(x, edges).tolist() == np.histogram(values.astype(float), edges)[0].tolist()
    expected = np.histogram(values.astype(float), edges, weights=weights)[0]
    assert histogram(x, edges, weights=torch.from_numpy(weights).to(device)).tolist() == [*expected]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_range_wider_than_the_largest_float(device, dtype):
    values = tensor([-1, -0.9, 0.1, 0.6, 1], device, dtype) * torch.finfo(dtype).max
    assert histogram(values, 4).tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.half, torch.float32], ids=str)
def test_the_default_range_is_that_of_the_visible_finite_items(device, dtype):
    values = torch.zeros(100_000, dtype=dtype, device=device)
    values[[0, 50_000, 70_000, -1]] = tensor([7, 1, 9, 7], device).to(dtype)
    if dtype.is_floating_point:
        values[[1, 30_000, -2]] = tensor([NAN, INF, -INF], device, dtype)
    lists = (tensor([1, 1, 9, 99_999], device), 2, torch.arange(100_000, device=device) != 70_000)
    assert ops.equal_edges(values, *lists).tolist() == [0, 0.5, 1]
    assert ops.equal_edges(values, lists[0][2:3], 2).tolist() == [0, 0.5, 1]  # of no items
    assert ops.equal_edges(values[2:9], None, 2).tolist() == [-0.5, 0, 0.5]


LARGE = 1_700_000_000_000_000_000


def exact_counts(values, edges):
    """Python compares integers and floats exactly."""
    inside = [value for value in values if edges[0] <= value <= edges[-1]]
    counts = Counter(min(bisect.bisect(edges, value), len(edges) - 1) - 1 for value in inside)
    return [counts[place] for place in range(len(edges) - 1)]


def test_large_integers_are_not_rounded(device):
    x, edges = tensor([LARGE + 1, LARGE + 100], device), [LARGE, LARGE + 50, LARGE + 200]
    for bins in (edges, np.array(edges), tensor(edges, device), [-INF, LARGE + 50, INF], 2):
        assert histogram(x, bins).tolist() == [1, 1]
    for ends in ((LARGE, LARGE + 200), (*np.array(edges)[::2],), (x.min(), x.max())):
        assert histogram(x, 2, ends).tolist() == [1, 1]
    assert histogram(x, 1, (0.5, LARGE + 99)).tolist() == [1]
    assert [histogram(x[:1], bins).tolist() for bins in (2, 3)] == [[0, 1], [0, 1, 0]]
    assert ops.histogram(x, None, ops.equal_edges(x, None, 1)).tolist() == [2]
    hashes = tensor([0, 2**63 - 1, 2**63, 2**64 - 1], device, torch.uint64)
    assert histogram(hashes, 2, (0, 2**64)).tolist() == [2, 2]
    for falling in (x.flip(0), hashes[1:3].view(torch.int64).flip(0).view(torch.uint64)):
        with pytest.raises(ValueError, match="must not decrease"):
            histogram(x, falling)


@pytest.mark.parametrize(
    "dtype", [torch.int64, torch.uint64, torch.float64, torch.float32], ids=str
)
def test_any_numbers_against_any_edges(device, rng, dtype):
    def near(centres, count):
        return [
            rng.choice(centres) + rng.randint(-3, 3) * rng.choice((1, 512)) for _ in range(count)
        ]

    def held(numbers, dtype):
        if dtype.is_floating_point:
            return tensor([float(number) for number in numbers], device, dtype)
        info = torch.iinfo(dtype)
        return tensor([min(max(n, info.min), info.max) for n in numbers], device, dtype)

    for _ in range(40):
        centres = rng.sample([-(2**63), -LARGE, 0, 2**53, LARGE, 2**63, 2**64], rng.randint(1, 3))
        x, numbers = held(near(centres, 60), dtype), sorted(near(centres, rng.choice((2, 9, 1500))))
        mixed = sorted(rng.choice((n, n, n + 0.5)) for n in numbers)
        tensors = [held(numbers, kind) for kind in (torch.int64, torch.uint64, torch.float64)]
        for edges in (numbers, mixed, [-INF, *mixed, INF], *tensors):
            listed = edges if isinstance(edges, list) else edges.tolist()
            expected = exact_counts(x.tolist(), listed)
            weights = torch.ones(60, device=device, requires_grad=True)
            assert histogram(x, edges).tolist() == expected
            histogram(x, edges, weights=weights).sum().backward()
            assert weights.grad.tolist() == [listed[0] <= v <= listed[-1] for v in x.tolist()]
        if dtype.is_floating_point:
            continue
        values, bins = x.tolist(), rng.choice((1, 2, 7, 1500))
        for ends in (None, (numbers[0], numbers[-1])):
            low, high = ends or (min(values), max(values))
            if low < high and max(-low, high) >= 2**52:
                edges = [low + Fraction(high - low, bins) * edge for edge in range(bins + 1)]
                assert histogram(x, bins, ends).tolist() == exact_counts(values, edges)


def test_large_integers_compiled(device):
    def job(x, edges, unsigned, low):
        bins = [(edges,), (unsigned,), ([-INF, low + 50, INF],), (2,), (2, (low, low + 200))]
        return torch.stack([histogram(x, *arguments) for arguments in bins])

    compiled, _ = compile_counting(job)
    x = Ragged.from_list([[LARGE + 1, None], [LARGE + 100]], device=device)
    edges = tensor([LARGE, LARGE + 50, LARGE + 200], device)
    for low in (LARGE, LARGE - 1):  # the second is a symbol
        assert compiled(x, edges, edges.to(torch.uint64), low).tolist() == [[1, 1]] * 5


def test_very_many_bins(device):
    x, bins = Ragged.from_list([[9.0], [0.5, None, 0.5, 1.0], [2.0]], device=device)[1:], 2**21
    for weights, expected in ((None, [2, 1]), (x, [1, 1])):
        totals = histogram(x, bins, (0, 1), weights=weights)
        assert (totals[[bins // 2, -1]].tolist(), totals.sum().item()) == (expected, sum(expected))


def test_weights_per_item_and_per_list(device, rng):
    def pairs(lists, weights):
        if lists is None or weights is None:
            return []
        if not isinstance(lists, list):
            return [(lists, weights)]
        own = weights if isinstance(weights, list) else [weights] * len(lists)
        return [pair for parts in zip(lists, own, strict=True) for pair in pairs(*parts)]

    def weights_for(entry, levels):
        if rng.random() < 0.1 or (entry is None and levels > 0):
            return None
        return [weights_for(part, levels - 1) for part in entry] if levels else rng.randint(-3, 3)

    for _ in range(40):
        depth = rng.randint(1, 3)
        lists, own = random_lists(rng, depth), rng.randint(0, depth)
        listed = [weights_for(entry, own) for entry in lists]
        x = ragged(rng, lists, device, torch.float32, depth)
        weights = ragged(rng, [listed], device, torch.float64, own + 1).flatten()
        values, factors = np.array(pairs(lists, listed)).reshape(-1, 2).T
        expected = np.histogram(values, 4, (-8, 8), weights=factors)[0]
        assert histogram(x, 4, (-8, 8), weights=weights).tolist() == expected.tolist()
        assert histogram(x, 3).tolist() == np.histogram(x.flatten(None).cpu(), 3)[0].tolist()


def test_dense_dimensions_and_no_items(device):
    x = Ragged.from_offsets(
        Masked.from_list([[0, 0], [0, 1], None, [1, 1]]), torch.tensor([1, 3, 4])
    )
    x, per_list = x.to(device), tensor([1, 10], device)
    assert histogram(x, 2, weights=per_list).tolist() == [1, 21]
    assert histogram(x, 2, weights=x + 1).tolist() == [1, 6]
    assert histogram(collate([[]]).to(device), 2).tolist() == [0, 0]


def test_sums_are_accurate_and_repeat_when_all_items_share_a_bin(device):
    values, weights = torch.zeros(1 << 20, device=device), torch.rand(1 << 20, device=device)
    totals = histogram(values, 100, (0, 1), weights=weights.double())
    assert_close(totals[0], weights.double().sum())
    assert torch.equal(histogram(values, 100, (0, 1), weights=weights), totals.float())
    torch.set_num_threads(1)
    assert torch.equal(histogram(values, 100, (0, 1), weights=weights.double()), totals)


def test_compiled_with_a_gradient_for_the_weights(device):
    def job(x, weights, edges):
        by_count = histogram(x, 2, (0, 2), weights=weights)
        return by_count * edges[1:] + histogram(x, edges) + histogram(x[x.gt(0)], 2)

    compiled, counter = compile_counting(job)
    edges = tensor([0.0, 1, 3], device)
    for lists, gradient in (([[0, 2, None], [NAN, 5], [1]], [4, 0, 3]), ([[None]], [0])):
        x = Ragged.from_list(lists, torch.float32, device=device)
        batch = (*mark_dynamic((x, torch.ones(x.rows, device=device, requires_grad=True))), edges)
        assert_close(compiled(*batch), job(*batch))
        for function in (job, compiled):
            assert torch.autograd.grad(function(*batch).sum(), batch[1])[0].tolist() == gradient
    assert counter.frame_count == 1
    with pytest.raises(RuntimeError):
        compiled(*batch[:2], edges.flip(0))


@pytest.mark.parametrize(
    ("arguments", "weights", "error", "message"),
    [
        ((0,), None, ValueError, "at least 1 bin, but bins is 0"),
        ((2.5,), None, TypeError, "a count or a list of edges, but is 2.5"),
        (("auto",), None, TypeError, "a count or a list of edges, but is 'auto'"),
        (([1],), None, RuntimeError, "edges must have at least 2 entries, but has 1"),
        (([0, 2, 1],), None, ValueError, "must not decrease or be NaN, but 1 follows 2"),
        ((torch.tensor([0, NAN]),), None, ValueError, "must not decrease or be NaN"),
        ((torch.ones(3, 2).double(),), None, ValueError, r"1-D, but have shape \(3, 2\)"),
        (([0, 1], (0, 1)), None, ValueError, "edges or a range"),
        ((2, (1, 0)), None, ValueError, r"finite and in order, but is \(1, 0\)"),
        ((2, (0, INF)), None, ValueError, "finite and in order"),
        ((2, 5), None, TypeError, "range must be two numbers, but is 5"),
        ((2,), torch.ones(3), ValueError, "as many rows: expected 2, but got 3"),
        ((2,), torch.ones(2) * 1j, RuntimeError, "weights must be real numbers"),
    ],
)
def test_mistakes(arguments, weights, error, message):
    with pytest.raises(error, match=message):
        histogram(Ragged.from_list([[1, 2], [3]]), *arguments, weights=weights)


def test_several_weights_are_added_as_precisely_as_one(device):
    values, weights = torch.zeros(3, device=device), torch.tensor([1e8, 1, -1e8], device=device)
    one, several = (histogram(values, 1, (0, 1), weights=w) for w in (weights, weights[:, None]))
    assert (several.tolist(), several.dtype) == ([[1]], one.dtype)
