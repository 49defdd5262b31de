"""Operands of several kinds in one call give torch's numbers, or an error that names the cause."""

import pytest
import torch
from support import compile_counting, tensor
from torch.nn import functional

import torch_ops
from torch_ops import Masked, Ragged


def masked(values):
    return Masked(values, torch.ones(len(values), dtype=torch.bool, device=values.device))


@pytest.fixture
def square(device):
    return tensor([[1.0, 2], [3, 4]], device)


@pytest.fixture
def lists(device):
    return Ragged.from_list([[1.0, 2.0], [3.0]], device=device)


def test_a_dimension_counts_among_those_of_the_broadcast_operands(square):
    expected = functional.cosine_similarity(square, square[:, None], dim=-1)
    found = functional.cosine_similarity(masked(square[None]), square[:, None], dim=-1)
    torch.testing.assert_close(found.fill_none(9), expected)
    for pair in ((masked(square), square[:, None]), (masked(square[:, None]), masked(square))):
        with pytest.raises(ValueError, match="all 3 dimensions"):
            functional.cosine_similarity(*pair, dim=-1)


def test_a_fill_lines_up_as_an_operand_does(device, square):
    x = Ragged.from_list([[1.0, None, 3.0], [None, 5.0]], device=device)
    assert x.fill_none(x.mean(1).unsqueeze(1)).tolist() == [[1, 2, 3], [5, 5]]
    cells = masked(square).mask(square < 2)
    assert cells.fill_none(cells.amax(0)).tolist() == [[1, None], [1, None]]
    with pytest.raises(ValueError, match="dimensions"):
        x.fill_none(square)
    with pytest.raises(ValueError, match="dimensions"):
        x.firsts().fill_none(square)


@pytest.mark.parametrize("reduction", ["sum", "mean"])
@pytest.mark.parametrize("form", [lambda x: x, lambda x: x.view(-1), lambda x: masked(x.content)])
def test_the_weight_of_an_l1_loss(lists, form, reduction):
    def loss(x):
        return functional.l1_loss(x, x * 2, weight=x, reduction=reduction)

    compiled, _ = compile_counting(lambda x: loss(form(x)), "aot_eager")
    for found in (loss(form(lists)), compiled(lists)):
        torch.testing.assert_close(found, loss(lists.content))


def test_merged_rows_in_any_place(lists):
    rows, flat = lists.view(-1), masked(lists.content)
    assert torch.add(flat, rows).tolist() == torch.add(rows, flat).tolist() == [2, 4, 6]
    assert functional.mse_loss(flat, rows * 2, reduction="sum") == 14
    for call in (lambda: functional.mse_loss(lists, rows), lambda: rows + lists):
        with pytest.raises(TypeError, match="merge both, or neither"):
            call()
    with pytest.raises(TypeError, match="but got Merged"):
        torch_ops.take(flat, rows.long())


def test_one_weight_for_all_vectors(device, square):
    x = Ragged.from_counts(torch.arange(6.0, device=device).view(3, 2), tensor([2, 1], device))
    weight = tensor(2.0, device)
    assert x.mean(1, weights=weight).tolist() == x.mean(1).tolist()
    assert masked(square).mean(0, weights=weight).tolist() == [2, 3]


def test_map_fits_a_mask_of_cells_to_its_result(square):
    narrow = masked(square[:, :1]).mask(square[:, :1] > 1)
    assert narrow.map(torch.mul, square).tolist() == [[None, None], [9, 12]]
    with pytest.raises(ValueError, match="cannot be resized"):
        masked(square).mask(square > 1).map(lambda values: values[:, :1])


def test_torchs_isin_takes_lists_as_one_set(lists):
    assert torch.isin(lists, (4 - lists)[:1]).tolist() == [[False, True], [True]]


@pytest.mark.parametrize(
    "call",
    [
        lambda a, m: torch.index_select(a, 0, m),
        lambda a, m: masked(a).repeat_interleave(m, 0),
        lambda a, m: torch.topk(a, m.max()),
        lambda a, m: torch.full_like(masked(a), m.max()),
        lambda a, m: functional.cross_entropy(a, m.values, weight=m.float()),
    ],
)
def test_a_masked_option_is_refused(device, square, call):
    with pytest.raises(TypeError, match="call fill_none"):
        call(square, masked(tensor([1, 0], device)))


def test_gradients_of_single_numbers(lists):
    values = lists.content.clone().requires_grad_()
    filled = values.masked_fill(values > 1, masked(values).max())
    assert torch.autograd.grad(filled.sum(), values)[0].tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="no gradient by q"):
        lists.quantile(values[0] / 2)


def test_an_input_by_keyword_that_is_not_the_first_argument(lists):
    wanted = lists + 0.5
    assert torch.searchsorted(lists, input=wanted).tolist() == [[1, 2], [1]]
    assert torch.searchsorted(sorted_sequence=lists, input=wanted).tolist() == [[1, 2], [1]]
    assert torch.unsqueeze(input=lists, dim=-1).shape == (2, None, 1)
