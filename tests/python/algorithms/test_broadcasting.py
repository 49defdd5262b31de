"""How operands meet: `map`, `torch.where`, `keepdims`, one row for all, and ragged indices."""

import pytest
import torch
from support import INF, NAN, assert_same, ragged, tensor
from support.model import REDUCERS

from torch_ops import MAX_DEPTH, Masked, Ragged, cartesian, collate, take, zip_fields


@pytest.fixture
def R(device):
    return lambda lists, *arguments: Ragged.from_list(lists, *arguments, device=device)


@pytest.mark.parametrize("grad", [True, False])
def test_map_gives_each_operand_its_own_shape(device, R, grad):
    points = Ragged.from_counts(tensor([[1.0, 2], [3, 4], [5, 6]], device), tensor([2, 1], device))
    pooled = Masked.from_list([[1.0, 2.0], None, [5.0, 6.0]], device=device)

    def first_times(p, scale):
        assert (p.shape, scale.shape) == ((3, 2), (3,))
        return p[:, 0] * scale

    with torch.set_grad_enabled(grad):
        for scale in (R([[10, 10], [100]]), tensor([10, 100], device)):
            assert points.map(first_times, scale).tolist() == [[10, 30], [500]]
        for scale in (tensor([10, 7, 100], device), Masked.from_list([10, 7, 100], device=device)):
            assert pooled.map(first_times, scale).tolist() == [10, None, 500]
        assert pooled.map(torch.add, tensor([10, 20], device)).tolist() == [
            [11, 22],
            None,
            [15, 26],
        ]


def test_where_is_missing_only_by_the_chosen_branch(device, R):
    assert torch.where(R([[True, False]]), R([[7, None]]), R([[None, 8]])).tolist() == [[7, 8]]
    x = R([[1, None, 3], None, [], [None]])
    assert torch.where(x.is_none(1), 0, x).tolist() == [[1, 0, 3], None, [], [0]]
    assert torch.where(x > 1, x, x.max(-1)).tolist() == [[3, None, 3], None, [], [None]]
    flags, a, b = R([[True, False], [True]]), R([None, [1]]), R([[2, 3], None])
    assert torch.where(flags, a, b).tolist() == [[None, 3], [1]]
    for rows, expected in (([False, True], [[2, 3], [1]]), ([True, False], [None, None])):
        assert torch.where(tensor(rows, device), a, b).tolist() == expected
    assert torch.where(Masked.from_list([None, True], device=device), a, 5).tolist() == [None, [1]]
    deep = R([[[1], None], None])
    assert torch.where(R([[False, False], [True]]), deep, 9).tolist() == [[[9], []], [None]]
    with pytest.raises(RuntimeError, match="same length"):
        torch.where(flags, R([[1], [2]]), b)


def test_where_on_masked_values(device):
    m = Masked.from_list([1, None, None], device=device)
    flags = tensor([False, True, False], device)
    assert torch.where(flags, 0, m).tolist() == [1, 0, None]
    assert torch.where(condition=flags, input=m, other=0).tolist() == [0, None, 0]
    assert tensor([4, 5, 6], device).where(flags, m).tolist() == [1, 5, None]
    vectors = Masked.from_list([[1, -2], None], device=device)
    assert torch.where(vectors > 0, vectors * 2, 0).sum(0).tolist() == [2, 0]
    assert torch.where(vectors.is_none()[:, None], 5, vectors).sum(0).tolist() == [6, 3]
    assert torch.where(tensor([True, False], device), vectors, 0).tolist() == [[1, 0], [None, 0]]


def test_what_keepdims_left_broadcasts(device, rng, R):
    x = ragged(rng, [[1.0, None, 3.0], None, [], [4.0]], device, torch.float64)
    assert (x / x.sum(-1, keepdims=True)).tolist() == [[0.25, None, 0.75], None, [], [1]]
    assert (x.max(-1, keepdims=True) - x).tolist() == [[2, None, 0], None, [], [0]]
    assert (x / x.sum(keepdims=True)).tolist() == [[0.125, None, 0.375], None, [], [0.5]]
    assert (x - x[x.argmin(-1, keepdims=True)]).tolist() == [[0, None, 2], None, [], [0]]
    kept = (x.sum(-1, keepdims=True).fill_none(0) + 12).map(torch.sqrt).cpu().to(device)
    assert (x[:2] * kept[:2].compact()).tolist() == [[4, None, 12], None]
    square = R([[1, 2], [3, 4]])
    assert (square - square.min(0, keepdims=True)).tolist() == [[0, 0], [2, 2]]
    nested = R([[[1, 2], [3, 4]], [[5]]])
    assert (nested - nested.min(1, keepdims=True)).tolist() == [[[0, 0], [2, 2]], [[0]]]
    assert (nested - nested.min(2, keepdims=True)).tolist() == [[[0, 1], [0, 1]], [[0]]]
    sums = R([None, [3, 4]]).sum(-1, keepdims=True)
    for not_kept in (
        R([[1], [2]]),
        sums.fill_none([], axis=0),
        torch.where(sums.is_none(), 1, sums),
        Ragged.from_offsets(sums.content, sums.offsets),
    ):
        with pytest.raises(RuntimeError, match="same length"):
            square + not_kept


def test_a_tensor_with_one_row_broadcasts(device):
    x = Ragged.from_counts(torch.ones(3, 2, device=device), tensor([2, 0, 1], device))[::2]
    gain = tensor([2.0, 3.0], device).requires_grad_()
    assert (x * gain[None]).tolist() == [[[2, 3], [2, 3]], [[2, 3]]]
    assert torch.autograd.grad((x[1:] * gain[None]).sum().sum(), gain)[0].tolist() == [1, 1]


def test_a_ragged_index_before_a_slice(R):
    x, index = R([[[1, 2], [3, 4]], [[5, 6]]]), R([[1, 0], [0]])
    assert x[index, :1].tolist() == [[[3], [1]], [[5]]]
    assert x[[[1, 0], [0]], -1].tolist() == [[4, 2], [6]]
    assert R([[[]], [[1], None]])[1:][R([[True, True]]), 0].tolist() == [[1, None]]
    with pytest.raises(IndexError, match="names axis 2, but the last is 1"):
        index[index, :1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("repeats", [1, 40])
def test_a_tensor_indexed_by_lists(device, rng, R, repeats):
    table = torch.arange(6.0, device=device).view(3, 2).requires_grad_()
    index = ragged(rng, [[0, -1], [1]] * repeats, device)
    assert table[index].tolist() == [[[0, 1], [4, 5]], [[2, 3]]] * repeats
    assert isinstance(table[index].content, torch.Tensor)
    assert table[index, 1].tolist() == [[1, 5], [3]] * repeats
    assert (
        torch.autograd.grad(table[index].sum(axis=None)[0], table)[0].tolist() == [[repeats, 0]] * 3
    )
    assert table[R([[None, 0], None])].tolist() == [[None, [0, 1]], None]
    assert table[Masked.from_list([None, 0], device=device)].tolist() == [None, [0, 1]]
    with torch.device(device):  # a mode, under which torch indexes from another place
        assert table[index].tolist() == [[[0, 1], [4, 5]], [[2, 3]]] * repeats
    with pytest.raises(IndexError, match="out of range"):
        table[R([[3]])]
    with pytest.raises(TypeError):
        table.detach()[index] = 0


def test_lists_still_iterate_and_stack():
    import numpy as np

    x = Ragged.from_list([[1, 2], [3, 4]])
    assert [row.tolist() for row in reversed(x)] == [[3, 4], [1, 2]]
    assert np.array(x).tolist() == x.tolist()


@pytest.mark.parametrize("name", [name for name in REDUCERS if name[:3] not in "arg cou any all"])
@pytest.mark.parametrize("outside", [[1.0], [NAN, 0.0], [INF, 2.0]], ids=str)
def test_rows_outside_a_slice_get_no_gradient(device, name, outside):
    x, alone = (
        Ragged.from_list(lists, device=device)
        for lists in ([[outside], [[2.0, 4.0]]], [[[2.0, 4]]])
    )
    grads = []
    for column, rows in ((x, slice(1, None)), (alone, slice(None))):
        values = column.content.content.requires_grad_()
        total = getattr(column[rows], name)(axis=-1).fill_none(0).sum()
        grads.append(torch.autograd.grad(total, values)[0].tolist())
    assert_same(grads[0], [0] * len(outside) + grads[1])
    assert name != "var" or grads[1] == [-2, 2]


def test_no_operation_passes_the_depth_limit():
    lists = [0]
    for _ in range(MAX_DEPTH):
        lists = [lists]
    deepest = Ragged.from_list(lists)
    for call in (
        lambda: collate([deepest]),
        lambda: take(deepest, Ragged.from_list([[0]])),
        lambda: cartesian([deepest, deepest], nested=True),
        lambda: zip_fields({"a": deepest}),
    ):
        with pytest.raises(ValueError, match=f"at most {MAX_DEPTH} deep"):
            call()


def test_endless_requests_are_refused_at_once():
    wide, record = [[]], {}
    wide.extend([wide] * 1000)
    record.update(a=record, b=record)
    for make in (Ragged.from_list, Masked.from_list, collate):
        for endless in (wide, [[record]]):
            with pytest.raises(ValueError, match=f"at most {MAX_DEPTH} deep"):
                make(endless)
    with pytest.raises(ValueError, match="at most 10000 members, but n is 1000000"):
        Ragged.from_list([[1]]).combinations(10**6)


def test_a_python_list_never_drops_a_gradient():
    weight = torch.ones((), requires_grad=True)
    for call in (
        lambda: Ragged.from_list([[1.0], [None, weight]]),
        lambda: Masked.from_list([[1.0], [weight]]),
        lambda: collate([[1.0], [weight]]),
    ):
        with pytest.raises(ValueError, match="loses gradients"):
            call()
