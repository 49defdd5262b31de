"""A column with no values, whose type nothing told us, takes the type of whatever it meets."""

import io

import pytest
import torch
from support import compile_counting, tensor
from torch.utils.data import DataLoader

from torch_ops import (
    Masked,
    Ragged,
    Record,
    Strings,
    Vocabulary,
    collate,
    concatenate,
    from_arrow,
    from_awkward,
    take,
)

pa = pytest.importorskip("pyarrow")

ID = 2**24 + 1  # float32 would round it


def from_worker(lists):
    (batch,) = DataLoader(lists, len(lists), num_workers=1, collate_fn=collate)
    return batch


def saved(lists):
    file = io.BytesIO()
    torch.save(Ragged.from_list(lists), file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


SOURCES = {
    "from_list": Ragged.from_list,
    "collate": collate,
    "worker": from_worker,
    "saved": saved,
    "arrow": lambda lists: from_arrow(pa.array(lists)),
    "awkward": lambda lists: from_awkward(pytest.importorskip("awkward").Array(lists)),
    "through awkward": lambda lists: from_awkward(SOURCES["awkward"](lists).to_awkward()),
}


@pytest.mark.parametrize("lists", [[[], []], [[None], []]], ids=["no items", "nulls"])
@pytest.mark.parametrize("source", SOURCES)
def test_takes_the_type_that_it_meets(device, source, lists):
    blank = SOURCES[source](lists).to(device)
    for items in ([ID], ["ash"], [[ID]], [{"id": ID}]):
        other = Ragged.from_list([items, []], device=device)
        for x in (blank, blank[[0, 1]].compact(), blank * 2, concatenate([blank[:1], blank[1:]])):
            assert concatenate([x, other]).tolist() == [*lists, items, []]
            assert concatenate([other, x], axis=1).tolist() == [items + lists[0], []]
    ids, words = tensor([ID, 2], device), Strings.from_list(["a", "b"], device=device)
    assert (blank + ids).dtype == torch.where(blank > 0, blank, ids).dtype == torch.int64
    padded = blank.pad_none(1).to_regular()
    assert concatenate([padded, ids[None, :1]]).tolist() == [[None], [None], [ID]]
    spare = blank.flatten(None, capacity=2) + Masked.from_list([1, None], device=device)
    assert concatenate([spare, ids[1:]]).tolist() == [1, None, 2]
    for result in (take(ids, blank), take(words, blank), blank == "a", ~blank, ids[blank]):
        assert result.tolist() == lists
    for value in ("n/a", ID, True, []):
        assert blank.fill_none(value).tolist() == [[value] * len(lists[0]), []]
    assert blank.to_padded(1, ID).tolist() == [[ID], [ID]]
    assert blank["id"].tolist() == blank.with_field("id", 1).tolist() == lists
    assert blank.fill_none({"id": ID}).tolist() == [[{"id": ID}] * len(lists[0]), []]


def test_a_column_of_nulls(device):
    nulls = from_arrow(pa.array([None]), device=device)
    words = Strings.from_list(["ash"], device=device)
    assert concatenate([nulls, words]).tolist() == [None, "ash"]
    assert (nulls == words).tolist() == (words != nulls).tolist() == [None]
    assert concatenate([nulls, Ragged.from_list([[1]], device=device)], 1).tolist() == [[1]]
    assert Vocabulary(pa.array([None])).tolist() == [None]
    assert nulls.to_arrow().type == pa.null()


def test_alone_it_computes_as_floats(device):
    blank = Ragged.from_list([[], []], device=device)
    assert blank.fill_none(0).softmax().sum(-1).dtype == blank.to_padded(2).dtype == torch.float32
    for x in (
        torch.where(blank > 0, blank, 0),
        blank * (blank > 0),
        blank * tensor([1, 2], device),
    ):
        assert x.softmax().dtype == x.logsumexp(-1).dtype == torch.float32


def test_other_ways_to_have_no_type():
    ids = Ragged.from_list([[ID]])
    for blank in (collate([torch.tensor([])]), from_arrow(Ragged.from_list([[]]).to_arrow())):
        assert concatenate([blank, ids]).tolist() == [[], [ID]]
    records = [Record.from_list(rows) for rows in ([], [None], [{"id": ID}])]
    assert concatenate(records).tolist() == [None, {"id": ID}]


def test_a_type_that_was_told_is_kept(device):
    ids = Ragged.from_list([[1]], device=device)
    for told in (
        Ragged.from_list([[]], torch.float32, device=device),
        Ragged.from_list([[None]], device=device).astype(torch.float32),
        from_arrow(pa.array([[None]], pa.list_(pa.float32())), device=device),
    ):
        assert concatenate([told, ids]).dtype == torch.float32
    nulls = Masked.from_list([None], device=device)
    assert (
        concatenate([Masked.from_values(nulls.values, ~nulls.valid), ids[0]]).dtype == nulls.dtype
    )


def test_compiled(device):
    def job(x, ids, words):
        return concatenate([x[1:], ids]), x == "a", concatenate([x.pad_none(1), words])

    inputs = [Ragged.from_list(lists, device=device) for lists in ([[], []], [[ID]], [["a"]])]
    results = compile_counting(job, "aot_eager")[0](*inputs)
    assert [x.tolist() for x in results] == [[[], [ID]], [[], []], [[None], [None], ["a"]]]


def test_choosing_sorting_and_grouping_leave_the_type_open(device):
    nulls = Ragged.from_list([[None], []], device=device)
    flags = torch.tensor([True, False], device=device)
    large = Ragged.from_list([[2**24 + 1]], device=device)
    for x in (
        torch.where(flags, nulls, nulls),
        nulls.sort_by("a"),
        nulls.group_by("a")[1].flatten(2),
    ):
        assert concatenate([x, large]).tolist() == [[None], [], [2**24 + 1]]
    keys, groups = Ragged.from_list([[], []], device=device).group_by(["a", "b"])
    assert keys["b"].tolist() == groups.tolist() == [[], []]


@pytest.mark.parametrize("copied", [lambda x: x.clone(), torch.clone, lambda x: x.contiguous()])
def test_a_copy_of_no_items_has_no_type(device, copied):
    nothing, large = Ragged.from_list([[]], device=device).flatten(), 2**24 + 1
    joined = concatenate([copied(nothing), torch.tensor([large], device=device)])
    assert joined.tolist() == [large]
