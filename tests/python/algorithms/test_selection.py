"""Elementwise operations, selection, joining, sorting and combinations."""

import itertools
import operator

import numpy as np
import pytest
import torch
from support import NAN, assert_same, ops, ragged, random_lists, tensor

import torch_ops
from torch_ops import Masked, Ragged, Strings


@pytest.fixture
def ak():
    return pytest.importorskip("awkward")


def like(rng, lists, depth, item, missing=0.15):
    """Lists of the same lengths down to `depth`, with other items and other things missing."""
    if depth < 0:
        return None if rng.random() < missing else item(lists)
    if lists is None:
        return []
    return [
        None if depth > 0 and rng.random() < missing else like(rng, entry, depth - 1, item, missing)
        for entry in lists
    ]


def column(rng, lists, device, dtype=torch.int64, depth=1):
    return (
        Masked.from_list(lists, dtype, device=device)
        if depth == 0
        else ragged(rng, lists, device, dtype, depth)
    )


BINARY = [
    operator.add,
    operator.sub,
    operator.mul,
    operator.floordiv,
    operator.mod,
    operator.and_,
    operator.lt,
    operator.eq,
    operator.ge,
]


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
def test_operators_agree_with_awkward(ak, device, rng, depth):
    for function in BINARY * 3:
        lists = random_lists(rng, depth, lambda: rng.choice((-3, 2, 5)), rows=5)
        other_depth = rng.randint(0, depth)
        others = like(rng, lists, other_depth, lambda _: rng.choice((-2, 2, 7)))
        x, y = (
            column(rng, lists, device, depth=depth),
            column(rng, others, device, depth=other_depth),
        )
        for a, b in ((x, y), (y, x), (x, 2), (5, x), (x, x)):
            with np.errstate(all="ignore"):
                expected = function(
                    *(v if isinstance(v, int) else ak.to_packed(v.to_awkward()) for v in (a, b))
                )
            assert_same(function(a, b), expected.tolist(), context=f"{function} {lists} {others}")


def test_tensors_named_forms_and_map(device):
    x = Ragged.from_list([[1.0, None], None, [4.0]], device=device)
    per_list = tensor([10, 20, 30], device)
    for product in (
        x * per_list,
        per_list * x,
        x.mul(per_list),
        torch.mul(per_list, x),
        x.map(torch.mul, per_list),
    ):
        assert product.tolist() == [[10, None], None, [120]]
    assert torch.sqrt(x).tolist() == x.map(torch.sqrt).tolist() == [[1, None], None, [2]]
    assert torch.where(x.gt(2), x, -x).tolist() == [[-1, None], None, [4]]
    assert torch.clamp(x, max=2).tolist() == [[1, None], None, [2]]
    assert (~(x > 2)).tolist() == (x > 2).logical_not().tolist() == [[True, None], None, [False]]
    assert (np.float32(2) * x).dtype == torch.float32
    assert (x.astype(torch.int8) / 2).dtype == torch.float32
    with pytest.raises(TypeError, match="logcumsumexp does not take a container.*to_padded"):
        torch.logcumsumexp(x, 1)
    with pytest.raises(RuntimeError, match="a row per item"):
        x.map(lambda v: v[:1])


def test_a_number_per_item_scales_vectors(device):
    vectors = Ragged.from_counts(torch.ones(3, 3, device=device), tensor([2, 1], device))
    weights = Ragged.from_list([[1.0, 2.0], [3.0]], device=device)
    assert (vectors * weights).sum(axis=-1).tolist() == [[3] * 3, [3] * 3]
    pooled = Masked.from_list([[1.0, 2.0], None], device=device)
    assert (pooled + tensor([10, 20], device)).tolist() == [[11, 22], None]


def test_operands_must_line_up(device):
    x = Ragged.from_list([[1], [2, 3]], device=device)
    with pytest.raises(
        RuntimeError, match="list 0 of one operand has 1 items and that of the other has 2"
    ):
        x + Ragged.from_list([[1, 2], [3]], device=device)
    for other in (x[:1], tensor([1, 2, 3], device)):
        with pytest.raises(ValueError, match="operands must have as many rows"):
            x + other
    with pytest.raises(TypeError, match="must be a number, a tensor or a container, but is list"):
        x + [1, 2]  # noqa: RUF005
    longer = Ragged(tensor([1, 2, 3, 4], device), x.offsets)
    assert (x + longer).tolist() == [[2], [4, 6]]


@pytest.mark.parametrize("depth", [1, 2])
def test_selection_agrees_with_awkward(ak, device, rng, depth):
    def positions(entry):
        return [
            None if rng.random() < 0.2 else rng.randrange(-len(entry), len(entry))
            for _ in range(rng.randint(0, 3) if entry else 0)
        ]

    for _ in range(15):
        lists = random_lists(rng, depth, rows=5)
        x = ragged(rng, lists, device, depth=depth)
        for level in range(depth + 1):
            flags = like(rng, lists, level, lambda _: rng.random() < 0.5)
            picks = like(rng, lists, level - 1, positions, missing=0)
            for chooser in (
                column(rng, flags, device, torch.bool, level),
                column(rng, picks, device, depth=level),
            ):
                assert_same(
                    x[chooser],
                    select(lists, chooser.tolist(), level, chooser.dtype),
                    context=f"{lists} {chooser}",
                )
                if level < 2:  # deeper, Awkward refuses some choosers with missing lists
                    in_awkward = ak.to_packed(x.to_awkward())[ak.to_packed(chooser.to_awkward())]
                    assert_same(x[chooser], in_awkward.tolist(), context=f"{lists} {chooser}")
        plain = x.drop_none()
        for ours in (plain > 0, plain.argsort(), plain.num() > 1):
            assert plain[ours].tolist() == plain.to_awkward()[torch_ops.to_awkward(ours)].tolist()


def select(lists, chooser, level, dtype):
    if lists is None or chooser is None:
        return None
    if level > 0:
        return [
            select(entry, part, level - 1, dtype)
            for entry, part in zip(lists, chooser, strict=True)
        ]
    if dtype == torch.bool:
        return [
            entry if keep else None
            for entry, keep in zip(lists, chooser, strict=True)
            if keep is not False
        ]
    return [None if at is None else lists[at] for at in chooser]


def test_indices_out_of_range(device):
    x = Ragged.from_list([[1, 2], [3]], device=device)
    assert (x[:, -1].tolist(), x[[[-2], [0, 0]]].tolist(), x[[]].tolist()) == (
        [2, 3],
        [[1], [3, 3]],
        [],
    )
    for key in ([[0], [1]], [[-3], []], [2], [-3], (slice(None), 1), [True]):
        with pytest.raises(IndexError, match="out of range|one entry per row"):
            x[key]


def test_take_on_containers(device):
    codes = Ragged.from_offsets(tensor([99, 1, -1, 0], device), tensor([1, 3, 4], device))
    assert torch_ops.take(tensor([10, 20], device), codes).tolist() == [[20, None], [10]]
    assert torch_ops.take(Ragged.from_list([[1], []], device=device), codes).tolist() == [
        [[], None],
        [[1]],
    ]
    with pytest.raises(IndexError, match="out of range"):
        torch_ops.take(tensor([10], device), codes)


@pytest.mark.parametrize("depth", [1, 2])
def test_concatenate_agrees_with_awkward(ak, device, rng, depth):
    for axis in [*range(depth + 1)] * 6:
        lists = random_lists(rng, depth, missing=0.15 * (axis < 2), rows=4)
        others = like(
            rng, lists, axis - 1, lambda _, k=axis: random_lists(rng, depth - k), missing=0
        )
        columns = [ragged(rng, each, device, depth=depth) for each in (lists, others, lists)]
        expected = ak.concatenate([each.to_awkward() for each in columns], axis=axis)
        assert torch_ops.concatenate(columns, axis).tolist() == expected.tolist()


def test_concatenate_strings_and_mistakes(device):
    words = Strings.from_list(["a", None, "bc"], device=device)
    assert torch_ops.concatenate([words[2:], words[::2], words]).tolist() == [
        "bc",
        "a",
        "bc",
        "a",
        None,
        "bc",
    ]
    x = Ragged.from_list([[1], [2]], device=device)
    with pytest.raises(TypeError, match="cannot concatenate strings with lists"):
        torch_ops.concatenate([words, x])
    with pytest.raises(ValueError, match="as many rows"):
        torch_ops.concatenate([x, x[:1]], axis=1)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    ("dtype", "items"),
    [
        (torch.float32, (NAN, -0.0, 0.0, 1.5, -2.0, float("inf"))),
        (torch.float16, (NAN, 1.0, -1.0)),
        (torch.int64, (-(2**63), -1, 0, 2**63 - 1, 2**63 - 2)),
        (torch.uint64, (0, 2**63, 2**64 - 1)),
        (torch.bool, (False, True)),
        (str, ("", "a", "ab", "b")),
    ],
)
def test_sort_is_stable_with_nan_largest_and_missing_last(device, rng, dtype, items, descending):
    def order(entry):
        present = [at for at, item in enumerate(entry) if item is not None]
        present.sort(
            key=lambda at: (1, 0) if entry[at] != entry[at] else (0, entry[at]), reverse=descending
        )
        return present + [at for at, item in enumerate(entry) if item is None]

    lists = random_lists(rng, 1, lambda: rng.choice(items), rows=40, longest=9)
    lists.append([rng.choice(items) for _ in range(5000)])
    x = ragged(rng, lists, device, dtype)
    assert x.argsort(descending=descending).tolist() == [entry and order(entry) for entry in lists]
    assert_same(
        x.sort(descending=descending),
        [entry and [entry[at] for at in order(entry)] for entry in lists],
    )


@pytest.mark.parametrize("depth", [1, 2])
def test_tuples_agree_with_awkward(ak, device, rng, depth):
    for n in (1, 2, 3, 4, 2, 3):
        lists = random_lists(rng, depth, rows=5, longest=6)
        others = like(rng, lists, depth - 1, lambda _: random_lists(rng, 0), missing=0)
        x, y = (ragged(rng, each, device, depth=depth) for each in (lists, others))
        a, b = x.to_awkward(), y.to_awkward()
        pairs = [
            (getattr(x, name)(n, depth), getattr(ak, name)(a, n, axis=depth))
            for name in ("argcombinations", "combinations")
        ]
        for name, nested in itertools.product(("argcartesian", "cartesian"), (False, True)):
            ours = getattr(torch_ops, name)([x, y, x][: 2 + n % 2], depth, nested=nested)
            pairs.append((ours, getattr(ak, name)([a, b, a][: 2 + n % 2], depth, nested=nested)))
        for ours, theirs in pairs:
            assert [member.tolist() for member in ours] == [
                member.tolist() for member in ak.unzip(theirs)
            ]


@pytest.mark.parametrize(("length", "n"), [(400, 2), (60, 3), (14, 7), (70, 69)])
def test_combinations_of_one_long_list(device, length, n):
    positions, _ = ops.argcombinations(tensor([0, length], device), n)
    assert list(map(tuple, positions.tolist())) == list(itertools.combinations(range(length), n))


def test_results_too_large_to_index_are_refused(device):
    huge = tensor([0, 2**40, 2**41], device)
    for call in (
        lambda: ops.argcombinations(huge, 2),
        lambda: ops.argcombinations(tensor([0, 10**6], device), 500_000),
        lambda: ops.argcartesian([huge, huge]),
        lambda: ops.pad_index(huge, 2**62),
        lambda: ops.pad_index(huge, 2**62, clip=True),
        lambda: ops.expand_ranges(huge * 0, huge + 2**62),
    ):
        with pytest.raises(RuntimeError, match="too large to index"):
            call()
    assert ops.argcombinations.capacity(huge, 2, 4)[2].item() == 2**63 - 1


def test_masked_operands_broadcast_as_tensors_do(device):
    pooled = Masked.from_list([[1.0, 2.0], None], device=device)
    for row in (tensor([1, 10], device), Masked.from_list([1, 10], device=device)):
        assert (pooled * row).fill_none(0).tolist() == [[1, 20], [0, 0]]
    assert (pooled * Masked.from_list([None, 2], device=device)).tolist()[0] == [None, 4]


def test_map_never_sees_what_is_hidden(device):
    table = tensor([7], device)
    codes = Ragged.from_list([[0, None], [99]], device=device)[:1]
    for grad in (True, False):
        with torch.set_grad_enabled(grad):
            assert codes.map(lambda v: table[v]).tolist() == [[7, None]]


def test_scalar_indices_of_any_type(device):
    x = Ragged.from_list([[[1, 2], [3, 4]], [[5, 6], [7, 8]]], device=device)
    assert [x[row, 1].tolist() for row in (0, np.int64(0), torch.tensor(0))] == [[3, 4]] * 3


def test_a_row_of_masked_vectors(device):
    vectors = Masked.from_list([[1, 2], None], device=device)
    assert repr(vectors.cpu()) == "Masked([[1, 2], None], dtype=torch.int64)"
    assert (vectors[0][1].tolist(), vectors[1][:1].tolist()) == (2, [None])
    assert torch_ops.collate(list(vectors)).tolist() == [[1, 2], None]
    cells = Ragged.from_list([[1, None]], device=device).to_regular()
    assert torch_ops.concatenate([cells, vectors, vectors.values[:1]]).tolist() == [
        [1, None],
        [1, 2],
        [None, None],
        [1, 2],
    ]
    for call in (lambda: cells.sum(axis=0), cells.drop_none, lambda: cells.map(lambda v: v.sum(1))):
        with pytest.raises(ValueError, match="call fill_none first"):
            call()


def test_a_row_mask_keeps_only_the_chosen_items(device):
    x = Ragged.from_list([[1, 2, 3], [4]], device=device)
    assert x[x.num() == 1].content.tolist() == [4]


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_a_wide_unsigned_index(device, dtype):
    x = Ragged.from_list([[1, 2], [3]], device=device)
    index = Ragged.from_list([[1, 0], [0]], dtype, device=device)
    assert torch_ops.take(x, index, axis=1).tolist() == x[index].tolist() == [[2, 1], [3]]
    assert x[index.flatten()].tolist() == [[3], [1, 2], [1, 2]]
    assert torch_ops.take(x.num(), index).tolist() == [[1, 2], [2]]
    with pytest.raises((IndexError, RuntimeError), match="out of range"):
        x[tensor([torch.iinfo(dtype).max], device, dtype)]
