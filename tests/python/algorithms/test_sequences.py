"""Neighbours, running values, windows and searches, against plain Python and Polars."""

import bisect
import itertools
import math

import pytest
import torch
from support import (
    INF,
    NAN,
    assert_same,
    compile_counting,
    offsets_of,
    ops,
    ragged,
    random_lists,
    tensor,
)
from support.chain_steps import at, each, present
from support.modelling import assert_same_with_gradients, lists_of
from torch.autograd import gradcheck, gradgradcheck

from torch_ops import Masked, Ragged, Strings, concatenate, mark_dynamic, pack, take


def shifted(items, n):
    return [items[i - n] if 0 <= i - n < len(items) else None for i in range(len(items))]


def running(function):
    def of_list(items):
        results = itertools.accumulate(present(items), function)
        return each(lambda _: next(results), items)

    return of_list


REDUCERS = {
    "sum": sum,
    "count": len,
    "mean": lambda items: sum(items) / len(items) if items else NAN,
    "min": lambda items: min(items, default=None),
    "max": lambda items: max(items, default=None),
}


def rolled(name, size):
    return lambda v: [
        REDUCERS[name](present(v[max(i + 1 - size, 0) : i + 1])) for i in range(len(v))
    ]


def windows(items, size, step):
    starts = [i for i in range(0, len(items), step) if i == 0 or i - step + size < len(items)]
    return [items[i : i + size] for i in starts]


CASES = {
    **{f"shift {n}": (lambda x, n=n: x.shift(n), lambda v, n=n: shifted(v, n)) for n in (1, -2, 0)},
    **{
        f"roll {n}": (
            lambda x, n=n: x.roll(n),
            lambda v, n=n: [v[(i - n) % len(v)] for i in range(len(v))],
        )
        for n in (1, -3, 2**40)
    },
    "diff": (
        lambda x: x.diff(2, axis=-1),
        lambda v: [None if None in p else p[0] - p[1] for p in zip(v, shifted(v, 2), strict=True)],
    ),
    "fill_forward": (
        lambda x: x.fill_forward(),
        lambda v: list(itertools.accumulate(v, lambda a, b: a if b is None else b)),
    ),
    "cummax": (lambda x: x.cummax(), running(max)),
    "cummin": (lambda x: x.cummin(reverse=True), lambda v: running(min)(v[::-1])[::-1]),
    "cumprod": (lambda x: x.cumprod(), running(lambda a, b: a * b)),
    "decay": (lambda x: x.cumsum(decay=-0.5), running(lambda a, b: b - 0.5 * a)),
    "rank": (lambda x: x.rank(), lambda v: each(lambda a: sum(b < a for b in present(v)), v)),
    **{
        f"rolling {name} {size}": (lambda x, a=(name, size): x.rolling(*a), rolled(name, size))
        for name in REDUCERS
        for size in (1, 3, 2**50)
    },
}


@pytest.mark.parametrize("dtype", [torch.int16, torch.float32], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_at_any_depth_and_on_a_flat_column(device, rng, name, dtype):
    ours, model = CASES[name]
    for depth, missing in itertools.product((1, 2), (0, 0.2)):
        lists = random_lists(rng, depth, missing=missing, rows=6, longest=8)
        assert_same(ours(ragged(rng, lists, device, dtype, depth)), at(depth, model, lists), 1e-6)
    flat = random_lists(rng, 0, rows=9)
    assert_same(ours(Masked.from_list(flat, dtype, device=device)), model(flat), 1e-6)
    for nothing in ([], [[]], [None, [None]]):
        assert_same(ours(Ragged.from_list(nothing, device=device)), at(1, model, nothing))


@pytest.mark.parametrize("name", [name for name in CASES if "count" not in name and name != "rank"])
def test_gradients(device, name):
    x = lists_of([4, 0, 6], 2, device=device, missing=[0, 6, 7])

    def function(values):
        result = CASES[name][0](Ragged(Masked(values, x.content.valid), x.offsets))
        return result.flatten(axis=None).nan_to_num()

    assert gradcheck(function, x.content.values, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(function, x.content.values, fast_mode=True)


@pytest.mark.parametrize("columns", [(), (3,), (11,)], ids=str)
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_running_values_pass_through_many_tiles_in_order(device, dtype, reverse, columns):
    lengths = [3, 300_000 // math.prod(columns), 0, 9000, 1]
    values = torch.randn(sum(lengths), *columns, dtype=dtype, device=device)
    decay = 1 + torch.randn_like(values) / 500
    x, d = (Ragged(part, offsets_of(lengths, device)) for part in (values, decay))

    def by_list(function):
        parts = zip(*(part.double().split(lengths) for part in (values, decay)), strict=True)
        turn = (lambda part: part.flip(0)) if reverse else (lambda part: part)
        return torch.cat([turn(function(turn(v), turn(f))) for v, f in parts]).to(dtype)

    for actual, function in (
        (x.cummax(reverse=reverse), lambda v, f: v.cummax(0).values),
        (x.cummin(reverse=reverse), lambda v, f: v.cummin(0).values),
        (d.cumprod(reverse=reverse), lambda v, f: f.cumprod(0)),
        (
            x.cumsum(reverse=reverse, decay=d),
            lambda v, f: f.cumprod(0) * (v / f.cumprod(0)).cumsum(0),
        ),
    ):
        torch.testing.assert_close(actual.content, by_list(function))


def test_nan_and_infinity(device):
    def lists(items):
        return Ragged.from_list([items], device=device)

    assert_same(lists([INF, 1, 2]).rolling("sum", 2), [[INF, INF, 3]])
    assert_same(lists([1, NAN, 2, 3]).rolling("max", 2), [[1, NAN, NAN, 3]])
    assert_same(lists([1e30, 1, 1, 1]).rolling("sum", 2)[:, 2:], [[2, 2]])
    assert_same(lists([1, NAN, 5]).cummax(), [[1, NAN, NAN]])
    assert_same(lists([NAN, 2, -0.0, 0.0]).rank(), [[3, 2, 0, 0]])
    assert_same(lists([NAN, 1, 2]).cumsum(decay=lists([NAN, 0, 1])), [[NAN, 1, 3]])
    # Neither a decay that underflows nor one that overflows may change what comes through.
    assert lists([INF] + [0] * 40_000).cumsum(decay=0.5).content.isinf().all()
    assert not lists([0.0] * 40_000).cumsum(decay=2).content.any()


def test_a_decay_per_item_list_or_column(device):
    x = Ragged.from_list([[1.0, 1.0, 1.0], [2.0, 2.0]], device=device)
    gaps = Ragged.from_list([[0, 1, None], [0, 2]], device=device).diff()
    assert x.cumsum(decay=0.5**gaps).tolist() == [[1, 1.5, None], [2, 2.5]]
    assert x.cumsum(decay=tensor([1, -1], device)).tolist() == [[1, 2, 3], [2, 0]]
    wide = x[..., None].expand(-1, -1, 2).cumsum(decay=tensor([0, 1], device))
    assert wide[1].tolist() == [[2, 2], [2, 4]]
    assert x.bfloat16().cumsum(decay=0.5).dtype == torch.bfloat16
    values, decay = (torch.randn(5, 2, dtype=torch.float64, device=device) for _ in range(2))
    decay[1] = 0
    for reverse, exclusive in itertools.product((False, True), repeat=2):

        def function(v, d, options={"reverse": reverse, "exclusive": exclusive}):  # noqa: B006
            return ops.decayed_sum(v, d, x.offsets, **options) + ops.cumprod(
                d, x.offsets, **options
            )

        inputs = (values.requires_grad_(), decay.requires_grad_())
        assert gradcheck(function, inputs, check_forward_ad=True)
        assert gradgradcheck(function, inputs)


@pytest.mark.parametrize("dim", [0, 1, 2, -1])
def test_torchs_names_give_torchs_results(device, dim):
    x = lists_of([4, 4], 3, device=device).detach().round().requires_grad_()  # with ties
    functions = [lambda y: torch.roll(y, 1, dim), lambda y: y.roll((2, -1), (dim, 2))]
    if dim != 0:
        functions += [
            lambda y: torch.cumprod(y, dim),
            lambda y: torch.cummax(y, dim).values * torch.cummin(y, dim).indices,
            lambda y: torch.diff(y, 2, dim),
        ]
    for function in functions:
        actual, expected = function(x).to_regular(), function(x.to_regular())
        torch.testing.assert_close(actual, expected)
        gradients = (
            torch.autograd.grad(y.square().sum(), x.content, retain_graph=True)
            for y in (actual, expected)
        )
        torch.testing.assert_close(*gradients)


def test_strings_records_and_lists_move_too(device):
    rows = [[{"tag": "b", "hits": [1]}, None, {"tag": "a", "hits": [2, 3]}], [None]]
    x = Ragged.from_list(rows, device=device)
    assert x.shift().tolist() == [shifted(row, 1) for row in rows]
    assert x.fill_forward()["hits"].tolist() == [[[1], [1], [2, 3]], [None]]
    assert x["hits"].shift(-2, axis=1).tolist() == [[[2, 3], None, None], [None]]
    assert x["tag"].rank().tolist() == [[1, None, 0], [None]]
    assert x.rolling("count", 2).tolist() == [[1, 1, 1], [0]]
    assert x.windows(2).tolist() == [windows(row, 2, 1) for row in rows]


@pytest.mark.parametrize("name", REDUCERS)
@pytest.mark.parametrize(("size", "unit"), [(1, 1), (4, 1), (2.5, 1), (0.3, 0.125), (10**30, 1)])
def test_rolling_by_time(device, rng, name, size, unit):
    lists = random_lists(rng, 1, rows=30, longest=12)

    def random_times(items):
        rising = itertools.accumulate(rng.choice((0, 1, 1, 2, 7)) for _ in items)
        return [None if rng.random() < 0.1 else (t - 9) * unit for t in rising]

    def model(items, times):
        def inside(i):
            pairs = zip(items[: i + 1], times, strict=False)
            return present([v for v, t in pairs if t is not None and times[i] - size < t])

        return [None if t is None else REDUCERS[name](inside(i)) for i, t in enumerate(times)]

    times = at(1, random_times, lists)
    by = ragged(rng, times, device, torch.int64 if unit == 1 else torch.float32)
    expected = [v and model(v, t) for v, t in zip(lists, times, strict=True)]
    assert_same(ragged(rng, lists, device).rolling(name, size, by), expected, 1e-9)


def test_rolling_by_time_has_gradients_and_exact_times(device):
    x = lists_of([3, 2], device=device)
    by = Ragged.from_list([[0, 1, 3], [0, 0]], device=device) + 2**62
    v = x.content
    expected = torch.stack((v[2], v[2] + v[3], v[4], v[5], v[5] + v[6]))
    assert_same_with_gradients(x.rolling("sum", 2, by).flatten(), expected, [v])


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("depth", [1, 2])
def test_searchsorted(device, rng, side, depth):
    lists = random_lists(rng, depth, rows=12, longest=7)
    x, search = ragged(rng, lists, device, depth=depth).sort(), getattr(bisect, f"bisect_{side}")

    def place(items, query):
        return search(sorted(present(items)), query)

    halves = x[..., ::-1].compact() / 2
    expected = at(depth, lambda v: each(lambda q: place(v, q / 2), v[::-1]), x.tolist())
    assert_same(x.searchsorted(halves, side), expected)
    assert_same(x.searchsorted(1, side), at(depth, lambda v: place(v, 1), lists))
    per_list = at(depth, lambda v: place(v, len(v)), lists)
    assert_same(torch.searchsorted(x, x.num(depth), side=side), per_list)


def test_searchsorted_in_a_flat_column_and_with_exact_times(device):
    flat = Masked.from_list([1, 3, 3, None], device=device)
    assert flat.searchsorted(3, "right").tolist() == 3
    assert flat.searchsorted(Ragged.from_list([[9, None], []], device=device)).tolist() == [
        [3, None],
        [],
    ]
    times = Ragged.from_list([[2**40, 2**40 + 1]], device=device)
    assert times.searchsorted(tensor([[2.0**40]], device), "right").tolist() == [[1]]
    assert Ragged.from_list([[0.1]], device=device).searchsorted(0.1, "right").tolist() == [1]


def test_an_as_of_lookup_matches_polars(device):
    pl = pytest.importorskip("polars")
    users, times = torch.randint(20, (2, 300)), torch.randint(1000, (2, 300)).sort().values
    prices = pl.DataFrame({"user": users[0].numpy(), "t": times[0].numpy(), "price": range(300)})
    orders = pl.DataFrame({"user": users[1].numpy(), "t": times[1].numpy()})
    joined = orders.join_asof(prices, on="t", by="user", check_sortedness=False)
    known, wanted, price = (
        Ragged.from_index(values, users[side], 20).to(device)
        for values, side in ((times[0], 0), (times[1], 1), (torch.arange(300), 0))
    )
    found = take(price, known.searchsorted(wanted, "right") - 1, axis=1)
    assert found.flatten().tolist() == joined.sort("user", maintain_order=True)["price"].to_list()


def test_take_within_lists(device):
    x = Ragged.from_list([[["a", "b"], None], [], [["c"]]], device=device)[:]
    inner = Ragged.from_list([[[1, -1, None], [0]], [], [[0, 0]]], device=device)
    assert take(x, inner, axis=-1).tolist() == [[["b", None, None], None], [], [["c", "c"]]]
    assert take(x, tensor([0, -1, 0], device), axis=1).tolist() == [["a", "b"], None, ["c"]]
    assert take(x[2:], tensor([0], device), axis=2).tolist() == [["c"]]
    with pytest.raises(IndexError, match="out of range for a length of 0"):
        take(x, tensor([0, 0, 0], device), axis=1)
    assert take(x, tensor([2, 0, 0], device), axis=1, check=False).tolist() == [None, None, ["c"]]


@pytest.mark.parametrize(("size", "step"), [(1, 1), (3, 1), (3, 2), (3, 3), (2, 5), (2**62, 1)])
def test_windows(device, rng, size, step):
    for depth in (1, 2):
        lists = random_lists(rng, depth, rows=8, longest=8)
        x, expected = (
            ragged(rng, lists, device, depth=depth),
            at(depth, lambda v: windows(v, size, step), lists),
        )
        assert x.windows(size, step).tolist() == expected
        assert x.windows(size, step, capacity=999).tolist() == expected


def test_split_where_and_pack(device, rng):
    def split(items):
        cuts = [i for i, item in enumerate(items) if i == 0 or (item or 0) > 3]
        return [items[a:b] for a, b in itertools.pairwise([*cuts, len(items)])]

    for depth in (1, 2):
        lists = random_lists(rng, depth, rows=8, longest=8)
        x = ragged(rng, lists, device, depth=depth)
        assert x.split_where(x.compact() > 3).tolist() == at(depth, split, lists)
        assert x.split_where(x > 3, capacity=99).tolist() == at(depth, split, lists)
    x = Ragged.from_list([[0], [1, 2, 3], [], None, [4], [5, 6]], device=device)[1:]
    assert pack(x, 4).tolist() == [[[1, 2, 3], [4]], [[5, 6]]]
    assert pack(x, 2).tolist() == [[[1, 2]], [[3], [4]], [[5, 6]]]
    assert pack(x[1:3], 2).tolist() == []


def test_constants_and_rows_in_concatenate(device):
    ids = Ragged.from_list([[1, 2], [], [3]], torch.int32, device=device)
    wrapped = concatenate([101, ids, 102], axis=1)
    assert (wrapped.tolist(), wrapped.dtype) == (
        [[101, 1, 2, 102], [101, 102], [101, 3, 102]],
        torch.int32,
    )
    assert concatenate([ids, ids.max(-1), 0.5], -1).tolist() == [
        [1, 2, 2, 0.5],
        [None, 0.5],
        [3, 3, 0.5],
    ]
    words = Ragged.from_list([[["a"], []], []], device=device)
    names = Strings.from_list(["x", "y"], device=device)
    assert concatenate(["<", words, names], 2).tolist() == [[["<", "a", "x"], ["<", "x"]], []]
    x, token = lists_of([2, 2], 3, device=device), torch.randn(3, device=device).double()
    expected = torch.cat([token.requires_grad_().expand(2, 1, 3), x.to_regular()], 1)
    for first in (token, token.expand(2, 3), token.view(1, 1, 3), token.expand(2, 1, 3)):
        assert_same_with_gradients(torch.cat([first, x], 1).to_regular(), expected, [token])
    with pytest.raises(ValueError, match="must fit in torch.int32"):
        concatenate([2**40, ids], 1)


def test_a_flat_masked_sorts_and_gives_quantiles(device):
    x = Masked.from_list([3.0, None, 1.0, 2.0], device=device)
    assert (x.sort().tolist(), x.argsort().tolist()) == ([1, 2, 3, None], [2, 3, 0, 1])
    assert [part.tolist() for part in x.topk(2)] == [[3, 2], [0, 3]]
    assert (x.cumsum().tolist(), x.flip().tolist()) == ([3, None, 4, 6], [2, 1, None, 3])
    assert (x.quantile(0.5).item(), x.quantile([0, 0.25]).tolist()) == (2, [1, 1.5])


def test_counts_from_unique(device):
    x = Ragged.from_list([[NAN, 2, None, NAN, 2, 0.0, -0.0], None, []], device=device)
    values, counts = x.unique(return_counts=True)
    assert_same(values, [[NAN, 2, NAN, 0], None, []])
    assert (values * 0 + counts).num().tolist() == [4, None, 0]
    assert counts.tolist() == [[1, 2, 1, 2], None, []]
    words = Ragged.from_list([["b", "a", "b"]], device=device)
    assert words.unique(return_counts=True)[1].tolist() == [[2, 1]]


def test_errors_name_the_cause(device):
    x = Ragged.from_list([[1, 2], [5, 4, 6]], device=device)
    for function, error, message in (
        (lambda: x.rolling("sum", 2, by=x), ValueError, "by must not fall.* list 1 is not"),
        (lambda: x.searchsorted(3), RuntimeError, "must be sorted.* list 1 is not"),
        (lambda: x.mask(x > 1)[:1].searchsorted(3), RuntimeError, "missing items last"),
        (lambda: x.rolling("sum", 0), ValueError, "size must be at least 1, but is 0"),
        (lambda: x.rolling("sum", 0, by=x), ValueError, "size must be positive"),
        (lambda: x.rolling("std", 2), ValueError, "reducer must be one of"),
        (lambda: x.windows(0), ValueError, "size must be at least 1"),
        (lambda: x.windows(2, -1), ValueError, "step must be at least 1"),
        (lambda: pack(x, 0), ValueError, "length must be at least 1"),
        (lambda: x.split_where(x), TypeError, "one bool per item"),
        (lambda: torch.roll(x, 1), TypeError, "would mix the lists"),
        (lambda: x.cummax(-1)[0], TypeError, r"write torch\.cummax"),
    ):
        with pytest.raises(error, match=message):
            function()
    long = Ragged.from_counts(torch.zeros(4_000_000, device=device), tensor([4_000_000], device))
    with pytest.raises(MemoryError, match="hold 4,000,002,000,000 items"):
        long.windows(2_000_000)


def test_torchs_diff_of_truths(device):
    x = Ragged.from_list([[True, False, False], []], device=device)
    assert torch.diff(x, dim=1).tolist() == [[True, False], []]


def test_vectors_need_a_direction_for_diff_and_a_key_for_sort(device):
    dense = torch.arange(12.0, device=device).view(2, 3, 2) ** 2
    x = Ragged.from_padded(dense, torch.tensor([3, 3], device=device))
    assert x.diff(axis=-1)[:, 1:].tolist() == dense.diff(dim=1).tolist()
    assert torch.diff(x).tolist() == dense.diff().tolist()
    with pytest.raises(TypeError, match=r"x.diff\(axis=-1\) along the lists"):
        x.diff()
    for order in (x.sort, x.argsort, lambda dim: x.topk(1, dim)):
        with pytest.raises(TypeError, match=r"single numbers, but the items have the shape \(2,\)"):
            order(1)


@pytest.mark.parametrize("size", [0.1, 0.2, 0.3, 0.7, 2.5])
def test_a_window_of_float_times_holds_what_the_comparison_says(device, size):
    times = [step / 10 for step in range(-300, 300) for _ in range(1 + (step % 7 == 0))]
    by = Ragged.from_list([times, times[5:9]], torch.float64, device=device)
    expected = [
        [sum(k for k in range(i + 1) if own[k] > t - size) for i, t in enumerate(own)]
        for own in by.tolist()
    ]
    assert by.local_index().rolling("sum", size, by=by).tolist() == expected


def test_rolling_does_not_wrap_unsigned_numbers(device):
    x = Ragged.from_list([[2**63 + 5, 1]], torch.uint64, device=device)
    with pytest.raises(TypeError, match="fit in int64"):
        x.rolling("max", 2)
    assert x.rolling("mean", 2).tolist() == [[2.0**63, 2.0**62]]


def test_constants_of_an_unknown_size_pass_through_inductor(device):
    def job(x):
        return x.shift(), x.cumsum(decay=0.5), x.searchsorted(2.0), x.split_where(x > 1)

    x = Ragged.from_list([[1.0, 2.0, 3.0], [], [4.0]], device=device)
    results = compile_counting(job, "inductor")[0](mark_dynamic(x))
    assert [part.tolist() for part in results] == [part.tolist() for part in job(x)]


def test_inductor_puts_nothing_in_a_constant_of_no_rows(device):
    def job(x):
        sums = x.cumsum(decay=0.5)
        return sums, sums.sort().searchsorted(2.0)

    compiled = compile_counting(job, "inductor")[0]
    for rows in (3, 0):
        x = Masked.from_list([1.0] * rows, torch.float32, device=device)
        assert [y.tolist() for y in compiled(mark_dynamic(x))] == [y.tolist() for y in job(x)]


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32, torch.float64])
def test_lists_that_are_written_in_runs(device, rng, dtype):
    lists = [[rng.randrange(99) for _ in range(n)] for n in (31, 32, 0, 39, 5, 9000)]
    x = Ragged.from_list(lists, dtype, device=device)
    for n in (0, 1, -3, 35, -5000, 2**62):
        moved = [[v[k - n] if 0 <= k - n < len(v) else None for k in range(len(v))] for v in lists]
        assert x.shift(n).tolist() == moved
        assert x.roll(n).tolist() == [[v[(k - n) % len(v)] for k in range(len(v))] for v in lists]
    ordered = list(map(sorted, lists))
    places = [
        [bisect.bisect_left(own, k) for k in v] for v, own in zip(lists, ordered, strict=True)
    ]
    assert x.rank().tolist() == places
    assert x[:, :0].searchsorted(x).tolist() == [[0] * len(v) for v in lists]


def test_a_masked_decay_of_flat_vectors_has_one_for_each_row(device):
    x = Masked(torch.ones(2, 2, device=device), tensor([True, True], device))
    decay = Masked.from_list([None, 0.5], device=device)
    assert x.cumsum(decay=decay[:, None]).tolist() == [[1, 1], [1.5, 1.5]]
    with pytest.raises(ValueError, match=r"write decay\[:, None\]"):
        x.cumsum(decay=decay)
