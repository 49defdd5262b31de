"""What a column means is all in its value: no copy loses it, and no write makes it stale."""

import copy
import dataclasses
import gc
import io
import pickle
import time

import pytest
import torch
from support import COPIES, compile_counting, exported, tensor
from torch.utils._pytree import tree_leaves, tree_structure
from torch.utils.data import DataLoader

from torch_ops import Masked, Ragged, Record, Strings, concatenate, zip_fields
from torch_ops._columns import windows

ID = 2**24 + 1  # float32 would round it
ITEMS = 1 << 21


def through_a_worker(x):
    (sent,) = DataLoader([x.cpu()], batch_size=None, num_workers=1, collate_fn=lambda row: row)
    return sent.to(x.device)


WAYS = COPIES | {"worker": through_a_worker, "replace": dataclasses.replace}


@pytest.mark.parametrize("way", WAYS)
def test_no_type_and_a_fixed_size_survive(device, way):
    def R(lists):
        return Ragged.from_list(lists, device=device)

    x = R([[1, 3], [4, 4]])
    fields = {"empty": R([[], []]), "nulls": R([[None], []]), "k": x.sum(axis=-1, keepdims=True)}
    copied = WAYS[way](Record.from_fields(fields))
    assert concatenate([copied["empty"], R([[ID]])]).tolist() == [[], [], [ID]]
    assert concatenate([copied["nulls"], R([["a"]])]).tolist() == [[None], [], ["a"]]
    assert (x / copied["k"]).tolist() == [[0.25, 0.75], [0.5, 0.5]]
    assert (x - WAYS[way](x.min(axis=0, keepdims=True))).tolist() == [[0, 0], [3, 1]]


def test_no_tensor_carries_an_attribute_and_ordinary_batches_keep_their_structure():
    x = Ragged.from_counts(torch.ones(ITEMS), torch.full((ITEMS // 4,), 4))
    part = x[:3]
    results = (part, part + 1, x.max(axis=-1), x.sum(keepdims=True), Ragged.from_list([[None]]))
    assert [vars(leaf) for leaf in tree_leaves(results) if vars(leaf)] == []
    assert tree_structure(x).context == [["content", "offsets"], ["valid"]]
    assert list(x.max(-1).__getstate__()) == ["values", "valid"]


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_does_not_take_real_values_for_nulls(strict):
    def job(x, words):
        return concatenate([x, words])

    nulls, real, words = map(Ragged.from_list, ([[None], [None]], [[2.5], [None]], [["a"], []]))
    program = exported(job, nulls, words, strict=strict)
    assert program(nulls, words).tolist() == [[None], [None], ["a"], []]
    with pytest.raises(ValueError, match="Nulls"):
        program(real, words)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_write_to_a_reducers_mask(device, compiled):
    def job(x):
        peaks = x.max(axis=-1)
        keep = peaks.valid
        keep &= x.num() > 1
        return x.mask(keep).sum(), (x - peaks).sum(), (x - peaks).count()

    x = Ragged.from_list([[1, 2], [], [40]], device=device)
    results = (compile_counting(job)[0] if compiled else job)(x)
    assert [result.item() for result in results] == [3, -1, 2]


def test_a_write_that_torch_does_not_see(device):
    x = Ragged.from_counts(torch.arange(ITEMS, device=device), tensor([4] * 64, device))
    part, peaks = x[1:3], x.max(axis=-1)
    earlier = part + 1
    x.offsets.data[2] = 6
    peaks.valid.data[1:] = False
    assert (part + 1).tolist() == [[5, 6], [7, 8, 9, 10, 11, 12]]
    assert earlier.tolist() == [[5, 6, 7, 8], [9, 10, 11, 12]]
    assert part.to_padded().shape == (2, 6)
    assert (x - peaks).count().item() == 4


def test_a_slice_keeps_nothing_of_the_calls_on_it():
    def in_fours(content):
        return Ragged.from_offsets(content, torch.arange(0, len(content) + 1, 4))

    def living():
        gc.collect()
        tensors = sum(type(x) is torch.Tensor for x in gc.get_objects())
        return tensors, len(windows._SLICES), len(windows._REBASED)

    inner = in_fours(torch.ones(1 << 14))
    part = in_fours(inner)[:3]
    before = living()
    for _ in range(50):
        fresh = Ragged(inner.content, inner.offsets.clone())
        assert (Ragged(fresh, part.offsets) + 1).sum().item() == 96
    del fresh
    assert living() == before


def test_results_of_a_nested_slice_share_their_offsets(device):
    inner = Ragged.from_counts(torch.ones(ITEMS, device=device), tensor([4] * 64, device))
    part = Ragged.from_counts(inner, tensor([4] * 16, device))[2:4]
    a, b = part + 1, part * 2
    assert (a.offsets is b.offsets, a.content.offsets is b.content.offsets) == (True, True)


def test_a_column_of_no_items_serves_as_a_tensor(device):
    nothing = Ragged.from_list([[], []], device=device).flatten()
    assert (nothing.numel(), nothing.shape, nothing.sum().item()) == (0, (0,), 0)
    for result in (torch.unique(nothing), nothing * 2, tensor([7], device)[nothing]):
        assert (type(result), result.tolist()) == (torch.Tensor, [])
    assert concatenate([nothing[:5], tensor([ID], device)]).tolist() == [ID]
    assert Ragged.from_list([nothing, [ID]]).tolist() == [[], [ID]]


@pytest.mark.parametrize("base", [Ragged, Masked])
def test_a_subclass_indexes_a_tensor(base):
    class Own(base):
        def __getitem__(self, key):
            return super().__getitem__(key)

    index = base.from_list([[1], [0]])
    assert torch.tensor([7, 8])[Own(**index.__getstate__())].tolist() == [[8], [7]]


def damaged():
    offsets, data = torch.tensor([0, 9, 2]), torch.zeros(2, dtype=torch.uint8)
    lists = Ragged(torch.ones(2), offsets)
    return [
        lists,
        Strings(data, offsets),
        Strings(data, offsets[:2], None, offsets[1:]),
        Ragged(lists, torch.tensor([0, 2])),
        Record({"a": torch.ones(2), "b": torch.ones(3)}),
        Masked(torch.ones(2), torch.ones(3, dtype=torch.bool)),
    ]


@pytest.mark.parametrize("place", range(len(damaged())))
def test_a_damaged_container_does_not_load(place):
    for way in ("pickle", "torch.save"):
        with pytest.raises(ValueError, match=r"a saved \w+ is damaged"):
            COPIES[way](damaged()[place])


def test_containers_load_where_their_tensors_are_filled_later_or_never():
    x, old, new = Ragged.from_list([["a"], [None, "bc"]] * 99), io.BytesIO(), io.BytesIO()
    torch.save(x, old, _use_new_zipfile_serialization=False)
    torch.save(x, new)
    assert torch.load(io.BytesIO(old.getvalue()), weights_only=False).tolist() == x.tolist()
    assert torch.load(io.BytesIO(new.getvalue()), "meta").rows == x.rows
    shapes = torch.utils._pytree.tree_map(lambda part: part.numel(), x)
    assert pickle.loads(pickle.dumps(shapes)).offsets == copy.deepcopy(shapes).offsets == 199


def test_joined_views_of_strings_do_not_multiply_their_buffers(device):
    words = [f"word {row:07}" for row in range(100_000)]
    columns = [Strings.from_list(words, device=device) for _ in range(3)]
    batches = torch.randperm(len(words), device=device)[:6000].split(100)
    expected = [words[row] for rows in batches for row in rows.tolist()]
    for sources in (columns[:1] * 3, columns):
        parts = [sources[place % 3][rows] for place, rows in enumerate(batches)]
        joined = parts[0]
        for part in parts[1:]:
            joined = concatenate([joined, part])
        for result in (concatenate(parts), joined):
            assert result.tolist() == expected
            assert len(result.data) <= len(columns[0].data)


def test_many_joined_slices_do_not_multiply_their_content(device):
    x = Ragged.from_counts(torch.arange(4000, device=device), tensor([4] * 1000, device))
    joined = concatenate([x[row : row + 2] for row in range(0, 1000, 2)])
    assert (joined.tolist(), len(joined.content)) == (x.tolist(), 4000)


def test_the_cost_of_a_record_is_linear_in_its_fields():
    def seconds(count):
        fields = {f"f{place}": torch.ones(2) for place in range(count)}
        offsets, inner = torch.tensor([0, 2]), [torch.arange(3) for _ in fields]
        lists = [Ragged(Ragged(x, own), offsets) for x, own in zip(fields.values(), inner)]  # noqa: B905
        start = time.process_time()
        records = Record.from_fields(fields)
        concatenate([records, records[1:]]).fill_none({}).with_field("more", 1)
        zip_fields(dict(zip(fields, lists, strict=True)))
        return time.process_time() - start

    assert min(seconds(8000) for _ in range(2)) < 16 * min(seconds(1000) for _ in range(2))


def test_joined_rows_of_a_kept_level_still_broadcast(device):
    x = Ragged.from_list([[1.0, 3.0], [4.0, 4.0, 2.0]], device=device)
    totals = x.sum(axis=-1, keepdims=True)
    assert (x * concatenate([totals[:1], totals[1:]])).tolist() == [[4, 12], [40, 40, 20]]
    with pytest.raises(RuntimeError, match="same length"):
        x * concatenate([totals[:1], x[:1]])
