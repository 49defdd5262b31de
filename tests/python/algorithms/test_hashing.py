"""`hash_buckets` and `cross`, against the xxhash package."""

import itertools

import pytest
import torch
from support import compile_counting, ops, ragged, random_lists, strided, tensor
from support.keys import KEY_DTYPES, bucket, ends_of

from torch_ops import Masked, Ragged, Strings, cross, dynamic_shapes, from_arrow, hash_buckets


def mapped(function, lists, depth):
    if depth < 0:
        return function(lists)
    return None if lists is None else [mapped(function, x, depth - 1) for x in lists]


def test_the_buckets_can_never_change(device):
    words = Strings.from_list(["", "a"], device=device)
    assert hash_buckets(words, 1000).tolist() == [921, 955]
    assert hash_buckets(tensor([7, -1], device), 1000, seed=2**64 - 1).tolist() == [305, 537]
    assert cross([words[1:], tensor([17], device)], 1000, seed=5).tolist() == [694]


@pytest.mark.parametrize("seed", [0, 1, 2**63, 2**64 - 1])
@pytest.mark.parametrize("buckets", [1, 2, 1000, 2**32, 2**62 + 1, 2**63 - 1])
def test_strings_of_every_length(device, rng, buckets, seed):
    words = [rng.randbytes(length) for length in (*range(131), 4096, 70_001, 0, 31, 3)] + [None]
    column = Strings.from_list(words, device=device)
    expected = [bucket([word], buckets, seed) for word in words]
    assert hash_buckets(column, buckets, seed=seed).tolist() == expected
    assert hash_buckets(column[1::3], buckets, seed=seed).tolist() == expected[1::3]
    narrow = Strings.from_offsets(column.data, column.offsets.int(), column.valid)
    assert hash_buckets(narrow[5:], buckets, seed=seed).tolist() == expected[5:]


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_an_integer_is_eight_bytes_at_any_width(device, rng, dtype):
    low, high = ends_of(dtype)
    numbers = [low, high, 0, 1, *(rng.randint(low, high) for _ in range(200))]
    values = tensor(numbers, device, dtype)
    expected = tensor([bucket([number], 999_983, 3) for number in numbers], device)
    assert hash_buckets(strided(values), 999_983, seed=3).equal(expected)
    assert hash_buckets(values.view(4, -1).T, 999_983, seed=3).equal(expected.view(4, -1).T)
    rows = Masked.from_values(values.view(2, -1), tensor([False, True], device))
    assert hash_buckets(rows, 999_983, seed=3).tolist() == [[-1] * 102, expected[102:].tolist()]


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("dtype", [torch.int64, str], ids=str)
def test_lists(device, rng, depth, dtype):
    for _ in range(10):
        lists = random_lists(rng, depth, (lambda: rng.choice("abc")) if dtype is str else None)
        column = ragged(rng, lists, device, dtype, depth)
        expected = mapped(lambda key: bucket([key], 97), lists, depth)
        assert hash_buckets(column[1:], 97).tolist() == expected[1:]


def test_columns_of_nothing(device):
    blank = from_arrow(pytest.importorskip("pyarrow").array([None, None]), device=device)
    assert hash_buckets(blank, 5).tolist() == [-1, -1]
    assert cross([tensor([1, 2], device), blank], 5).tolist() == [-1, -1]
    empty = Ragged.from_list([[], None], device=device)
    assert hash_buckets(empty, 5).tolist() == cross([empty, empty], 5).tolist() == [[], None]
    assert cross([Strings.from_list([], device=device)] * 2, 5).tolist() == []


@pytest.mark.parametrize("count", [1, 2, 3, 16])
def test_cross_of_flat_columns(device, rng, count):
    def word():
        return rng.randbytes(rng.choice((0, 3, 40)))

    rows = [
        random_lists(rng, 0, word if place % 2 else None, missing=0.03, rows=120)
        for place in range(count)
    ]
    columns = [
        Strings.from_list(keys, device=device)
        if place % 2
        else Masked.from_list(keys, torch.int8, device=device)
        for place, keys in enumerate(rows)
    ]
    expected = [bucket(keys, 10**6, 2**63 + 5) for keys in zip(*rows, strict=True)]
    assert cross(columns, 10**6, seed=2**63 + 5).tolist() == expected
    assert cross([x[::2] for x in columns], 10**6, seed=2**63 + 5).tolist() == expected[::2]


def test_cross_tells_order_and_boundaries_apart(device):
    a, b = (Strings.from_list(x, device=device) for x in (["ab", "a", "c"], ["c", "bc", "ab"]))
    assert len(set(cross([a, b], 2**62).tolist())) == 3


def crossed(rows, depths):
    """Of one row of each column. A shallower column's key goes with all that lies below it."""
    deepest = max(depths)
    if deepest == 0:
        return bucket(rows, 97)
    if None in rows:
        return None
    lists = [x if depth else [x] for x, depth in zip(rows, depths, strict=True)]
    return [bucket(keys, 97) for keys in itertools.product(*lists)]


@pytest.mark.parametrize("depths", [(1,), (1, 0), (0, 1), (1, 1), (1, 0, 1, 1)], ids=str)
def test_cross_of_lists(device, rng, depths):
    for _ in range(8):
        rows, columns = [], []
        for place, depth in enumerate(depths):
            item = (lambda: rng.choice("abc")) if place % 2 else None
            rows.append(random_lists(rng, depth, item, rows=6))
            lists = ragged(rng, [rows[-1]], device, str if item else torch.int64, depth + 1)
            columns.append(lists[0])
        expected = [crossed(row, depths) for row in zip(*rows, strict=True)]
        assert cross(columns, 97).tolist() == expected


def test_cross_of_nested_lists(device):
    sessions = Ragged.from_list([[["a", "b"], []], [["c"]]], device=device)
    items = Ragged.from_list([[[1], [2]], [[3, 4]]], device=device)
    hours, users = Ragged.from_list([[9, 10], [17]], device=device), tensor([5, 6], device)
    assert cross([users, sessions, hours, items], 97).tolist() == [
        [[bucket([5, "a", 9, 1], 97), bucket([5, "b", 9, 1], 97)], []],
        [[bucket([6, "c", 17, 3], 97), bucket([6, "c", 17, 4], 97)]],
    ]


IDS = torch.tensor([1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hash_buckets(IDS, 0), "hash_buckets: buckets must be from 1 to .* but is 0"),
        (lambda: hash_buckets(IDS, 2**63), "buckets must be from 1 to"),
        (lambda: hash_buckets(IDS, 5, seed=-1), "seed must be from 0 to .* but is -1"),
        (lambda: cross([IDS], 5, seed=2**64), "cross: seed must be from 0 to"),
        (lambda: hash_buckets(IDS / 2, 5), "must be Strings or integers.* of torch.float32"),
        (lambda: hash_buckets(["a"], 5), "but got list"),
        (lambda: cross(IDS, 5), "columns must be a list, but is Tensor"),
        (lambda: cross([], 5), "at least one column"),
        (lambda: cross([IDS] * 17, 5), "1 to 16 columns, but has 17"),
        (lambda: cross([IDS, IDS[:1]], 5), "as many rows as the first, 2, but has 1"),
        (lambda: cross([IDS, IDS[:, None]], 5), r"data\[1\] must be 1-D"),
        (lambda: ops.hash_buckets.integers(IDS, 0), "buckets must be at least 1, but is 0"),
        (lambda: ops.hash_buckets(IDS.byte(), IDS * 2, 5), "offsets must not exceed"),
        (lambda: ops.cross([IDS.byte()], 5, [IDS * 2]), r"offsets\[0\] must not exceed"),
        (lambda: ops.cross([IDS], 5, [None, None]), "offsets must have one entry per column"),
        (lambda: ops.cross([IDS], 5, None, [IDS]), r"stops\[0\] go together"),
        (lambda: ops.cross([IDS], 5, [IDS], [IDS], [IDS]), "exclude each other"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


class Features(torch.nn.Module):
    def forward(self, tags, ids, hours):
        return (
            hash_buckets(tags, 1000, seed=2**64 - 1),
            hash_buckets(hours, 24),
            cross([tags, hours, ids], 10**6, seed=7),
        )


def batch(rng, device, rows):
    tags = [["a", None], *random_lists(rng, 1, lambda: rng.choice("abc") * 9, 0, rows - 1)]
    ids = [[4, 5, 6], *random_lists(rng, 1, missing=0, rows=rows - 1)]
    hours = torch.arange(rows, dtype=torch.int16, device=device)
    return Ragged.from_list(tags, device=device), Ragged.from_list(ids, device=device), hours


def test_compiled_and_exported(device, rng, tmp_path):
    example = batch(rng, device, 7)
    compiled, counter = compile_counting(Features(), "aot_eager", dynamic=True)
    program = torch.export.export(Features(), example, dynamic_shapes=dynamic_shapes(example))
    torch.export.save(program, tmp_path / "features.pt2")
    exported = torch.export.load(tmp_path / "features.pt2").module()
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        for rows in (7, 20):
            inputs = batch(rng, device, rows)
            expected = [x.tolist() for x in Features()(*inputs)]
            for model in (compiled, exported):
                assert [x.tolist() for x in model(*inputs)] == expected
    assert counter.frame_count == 1
