"""Reshaping and missing values on containers."""

import pytest
import torch
from support import NAN, assert_same, ragged, random_lists, tensor

from torch_ops import MAX_DEPTH, Masked, Ragged, Strings


def awkward_operations(ak, depth):
    """Pairs of ours and Awkward's."""
    yield lambda x: x.flatten(None), lambda a: ak.flatten(a, None)
    yield lambda x: x.drop_none(), ak.drop_none
    yield lambda x: x.fill_none(7), lambda a: ak.fill_none(a, 7)
    yield lambda x: x.compact(), lambda a: a
    for axis in range(depth + 1):
        # Awkward 2.15 drops the next level's None as well, unless it has done so already.
        yield (
            lambda x, k=axis: x.drop_none(depth).drop_none(k),
            lambda a, k=axis: ak.drop_none(ak.drop_none(a, depth), k),
        )
        for name in ("is_none", "flatten", "local_index", *(("num", "firsts") if axis else ())):
            yield (
                lambda x, n=name, k=axis: getattr(x, n)(axis=k),
                lambda a, n=name, k=axis: getattr(ak, n)(a, axis=k),
            )
        for target, clip in ((2, False), (2, True), (0, True)):
            yield (
                lambda x, t=target, k=axis, c=clip: x.pad_none(t, k, clip=c),
                lambda a, t=target, k=axis, c=clip: ak.pad_none(a, t, k, clip=c),
            )
    for rows in (
        slice(1, None),
        slice(None, -1),
        slice(None, None, 2),
        slice(None, None, -1),
        slice(4, 2),
        (slice(None), slice(1, -1)),
    ):
        yield lambda x, r=rows: x[r], lambda a, r=rows: a[r]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_agrees_with_awkward(device, rng, depth):
    ak = pytest.importorskip("awkward")
    for _ in range(10):
        lists = random_lists(rng, depth, missing=rng.choice((0, 0.2)))
        x = ragged(rng, lists, device, depth=depth)
        array = Ragged.from_list(lists, torch.int64, depth=depth).to_awkward()
        assert x.tolist() == array.tolist() == lists
        for number, (ours, theirs) in enumerate(awkward_operations(ak, depth)):
            assert_same(ours(x), theirs(array).tolist(), context=f"operation {number} of {lists}")


def test_known_answers(device):
    empty = Ragged.from_list([[], []], device=device)
    assert empty.to_regular().shape == (2, 0)
    assert empty[:0].to_regular().shape == (0, 0)
    assert empty.pad_none(2, clip=True).tolist() == [[None, None], [None, None]]
    offset = Ragged.from_offsets(tensor([1, 2, 3, 4], device), tensor([1, 3, 4], device))
    assert offset.flatten().tolist() == [2, 3, 4]
    nested = Ragged.from_list([None, [None, [None, 1]]], device=device)
    assert [nested.drop_none(axis).tolist() for axis in (0, 1)] == [
        [[None, [None, 1]]],
        [None, [[None, 1]]],
    ]
    assert_same(Ragged.from_list([[NAN, None]], device=device).drop_none(), [[NAN]])


def test_strings_inside_lists(device, rng):
    x = ragged(rng, [["a", None, "bc"], None, []], device, str)
    assert x.drop_none().tolist() == [["a", "bc"], []]
    assert x.fill_none("?").fill_none([], axis=0).tolist() == [["a", "?", "bc"], [], []]
    assert x.pad_none(1).tolist() == [["a", None, "bc"], None, [None]]
    assert x.firsts().tolist() == ["a", None, None]
    with pytest.raises(TypeError, match="sum needs numbers, but got Strings"):
        x.sum()


def test_to_regular(device, rng):
    values = torch.arange(16, device=device).view(8, 2)
    dense = Ragged.from_offsets(values, tensor([1, 4, 7], device)).to_regular()
    assert torch.equal(dense, values[1:7].view(2, 3, 2))
    assert dense.data_ptr() == values[1].data_ptr()
    for lists in (
        [[[1], [2]], [[3], [None]]],
        [None, [[1, 2]], [[3, 4]]],
        [[None, [1]], [[2], [3]]],
    ):
        dense = ragged(rng, lists, device, depth=2).to_regular()
        assert isinstance(dense, Masked)
        assert dense.tolist() == lists
    inner = ragged(rng, [[[1, 2]], [], [[3, 4], [5, 6]]], device, depth=2).to_regular(-1)
    assert (inner.content.shape, inner.sum(1).tolist()) == ((3, 2), [[1, 2], [0, 0], [8, 10]])
    for lists in ([[1], [2], [], [3, 4]], [None, [1], [], [3, 4]]):
        with pytest.raises(RuntimeError, match="same length, but list 2 of offsets has 0 items"):
            ragged(rng, lists, device).to_regular()


def test_padding_and_back(device, rng):
    x = ragged(rng, [[1, None, 3], None, [4]], device)
    assert x.to_padded(2, -1).tolist() == [[1, -1], [-1, -1], [4, -1]]
    assert x.to_padded().tolist() == [[1, 0, 3], [0, 0, 0], [4, 0, 0]]
    assert ragged(rng, [[[1], []], None], device, depth=2).to_padded(2, 9).tolist() == [
        [[1, 9], [9, 9]],
        None,
    ]
    vectors = Ragged.from_counts(torch.randn(5, 4, device=device), tensor([2, 0, 3], device))
    padded = vectors.to_padded(4, torch.arange(4.0, device=device))
    assert padded[1, 3].tolist() == [0, 1, 2, 3]
    assert Ragged.from_padded(padded, vectors.num()).tolist() == vectors.tolist()
    with pytest.raises(
        RuntimeError, match="not be longer than the padded width, 2, but list 2 has 3"
    ):
        Ragged.from_padded(padded[:, :2], vectors.num())
    with pytest.raises(ValueError, match="fill must fit in torch.int64"):
        x.to_padded(2, 0.5)


BOUNDED = {
    "drop_none": (lambda x, **options: x.drop_none(axis=1, **options), 3),
    "pad_none": (lambda x, **options: x.pad_none(2, **options), 7),
    "mask": (lambda x, **options: x.select(x.fill_none(0) > 1, **options), 2),
    "rows": (lambda x, **options: x.select(tensor([0, 0, 3], x.device), **options), 7),
    "combinations": (lambda x, **options: first_member(x.combinations(2, **options)), 3),
    "from_padded": (
        lambda x, **options: Ragged.from_padded(x.to_padded(), x.num().fill_none(0), **options),
        4,
    ),
}


def first_member(result):
    return (result[0][0], result[1]) if isinstance(result[0], tuple) else result[0]


@pytest.mark.parametrize("name", BOUNDED)
def test_capacity(device, rng, name):
    method, size = BOUNDED[name]
    x = ragged(rng, [[1, None, 3], None, [], [4]], device)
    for capacity in (size, size + 5):
        assert method(x, capacity=capacity).tolist() == method(x).tolist()
    with pytest.raises(
        RuntimeError, match=f"needs room for {size} items, but the capacity or width is 1"
    ):
        method(x, capacity=1)
    clipped, needed = method(x, capacity=1, check=False)
    assert needed.item() == size
    assert clipped.flatten().tolist() == method(x).flatten().tolist()[:1]


def test_flatten_with_a_capacity_fills_spare_rows_with_zeros(device, rng):
    x = ragged(rng, [[1, None], [3]], device)
    assert x.flatten(None, capacity=4).tolist() == [1, 3, 0, 0]
    assert x.fill_none(2).flatten(capacity=4).tolist() == [1, 2, 3, 0]


def test_a_missing_list_loses_its_items(device):
    x = Ragged.from_offsets(
        tensor([1, 2, 3], device), tensor([0, 2, 3], device), tensor([False, True], device)
    )
    assert (x.tolist(), x.offsets.tolist(), x.sum().item()) == ([None, [3]], [0, 0, 1], 3)


def test_uint32_offsets_are_widened(device):
    x = Ragged.from_offsets(tensor([1, 2], device), tensor([0, 2], device, torch.uint32))
    assert (x.offsets.dtype, x.tolist()) == (torch.int64, [[1, 2]])


def test_rows_and_repr(device):
    x = Ragged.from_list([[0.5, None], None, list(range(9))], device=device)
    assert (len(x), x[0].tolist(), x[1], x[-1, 8].tolist()) == (3, [0.5, None], None, 8)
    assert [row is None for row in x] == [False, True, False]
    assert repr(x.cpu()) == (
        "Ragged([[0.5, None], None, [0, 1, 2, 3, 4, 5, ...]], shape=(3, None), dtype=torch.float32)"
    )
    assert repr(Strings.from_list(["a", None, b"\xff"])) == "Strings(['a', None, b'\\xff'])"
    assert repr(x.cpu().max()) == "Masked(8, dtype=torch.float32)"
    assert "meta" in repr(x.to("meta"))
    with pytest.raises(IndexError, match="row 3 is out of range for 3 rows"):
        x[3]
    with pytest.raises(TypeError, match="truth value of a Ragged is ambiguous"):
        bool(x == x)


def test_nesting_has_a_limit():
    lists = [1]
    for _ in range(MAX_DEPTH):
        lists = [lists]
    deepest = Ragged.from_list(lists)
    assert (deepest.depth, (deepest + deepest).sum(0).tolist(), deepest.sum().item()) == (
        MAX_DEPTH,
        (deepest * 2).tolist()[0],
        1,
    )
    endless = []
    endless.append(endless)
    for make in (
        lambda: Ragged.from_list(endless),
        lambda: Ragged.from_offsets(deepest, torch.tensor([0, 1])),
    ):
        with pytest.raises(ValueError, match=f"at most {MAX_DEPTH} deep"):
            make()


def test_fill_values(device):
    x = Ragged.from_list([[None, None], [1, None], []], torch.uint8, device=device)
    assert x.fill_none(tensor([7, 8, 9], device, torch.uint8)).tolist() == [[7, 7], [1, 8], []]
    assert x.fill_none(x.max(-1)).tolist() == [[None, None], [1, 1], []]
    assert x.fill_none(0.5).tolist() == [[0.5, 0.5], [1, 0.5], []]
    for outside in (-1, torch.tensor(-1), tensor([7, 8, 300], device)):
        with pytest.raises(ValueError, match="must fit in torch.uint8"):
            x.fill_none(outside)
