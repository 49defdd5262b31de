"""Work that must not be done. These count bytes, and time nothing."""

import copy
import io
import random

import pytest
import torch
from support import Rewriting, assert_same, compile_counting, tensor
from support.chains import Chain
from support.memory import NewBytes
from torch.utils._pytree import tree_leaves

from torch_ops import Masked, Ragged, Strings, Vocabulary, cartesian, concatenate, take, zip_fields
from torch_ops._columns import windows

ITEMS = 1 << 21


def in_fours(content):
    return Ragged.from_offsets(content, torch.arange(0, len(content) + 1, 4, device=content.device))


def tags_on(device):
    data = torch.randint(97, 100, (ITEMS,), dtype=torch.uint8, device=device)
    return in_fours(Strings.from_offsets(data, torch.arange(ITEMS + 1, device=device)))


ON_NUMBERS = {
    "arithmetic": lambda x: torch.where(x > 0, x - x.max(-1), x.map(torch.exp)).astype(torch.half),
    "reducers": lambda x: (x.max(0), x.sum(0), x.sum(-1), x.softmax(), x.cumsum()),
    "selection": lambda x: (x[x > 0], x[:, :2], x[::2], x[::-1], x[x.argsort()], x.sort()),
    "structure": lambda x: (
        x.local_index(-1),
        x.pad_none(5, -1),
        x.firsts(),
        x.num(-1),
        x.flatten(None),
    ),
    "missing": lambda x: (x.is_none(-1), x.fill_none(0), x.drop_none(), x.broadcast(x.num())),
    "joining": lambda x: (concatenate([x, x]), concatenate([x, x], -1), cartesian([x, x])),
    "records": lambda x: zip_fields({"a": x, "b": x}).with_field("c", x).combinations(2),
    "take": lambda x: take(torch.ones(2, device=x.device), (x > 0).astype(torch.int64)),
}


def assert_costs_as_a_compact_copy(function, large):
    sizes, results = [], []
    for x in (large[7:107], large[7:107].compact()):
        with NewBytes() as counter:
            result = function(x)
        sizes.append(counter.total)
        is_column = lambda part: hasattr(part, "tolist")  # noqa: E731
        results.append([part.tolist() for part in tree_leaves(result, is_column)])
    assert_same(*results, 1e-3)
    assert sizes[0] <= 2 * sizes[1] + 4096


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_small_slice_costs_as_a_compact_copy(device, name, depth):
    values = torch.randn(ITEMS, device=device)
    large = in_fours(Masked.from_values(values, values < 1))
    assert_costs_as_a_compact_copy(ON_NUMBERS[name], large if depth == 1 else in_fours(large))


def test_a_small_slice_of_strings(device):
    vocab = Vocabulary(["a", "b"], device=device)

    def job(x):
        return vocab(x), x == "a", x == x, concatenate([x, x]), x.fill_none("?"), x.sort()

    assert_costs_as_a_compact_copy(job, tags_on(device))


@pytest.mark.gpu
def test_only_the_window_of_a_slice_is_moved():
    part = zip_fields({"tags": tags_on("cpu")}, 0)[7:107]
    for moved in (part.cuda(), part.pin_memory()):
        assert moved.tolist() == part.tolist()
        assert sum(leaf.nbytes for leaf in tree_leaves(moved)) < 10_000


@pytest.mark.gpu
def test_a_slice_can_be_captured_in_a_cuda_graph():
    part = in_fours(torch.ones(ITEMS, device="cuda"))[:3]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sums = (part * 2).sum(-1)
    graph.replay()
    assert sums.tolist() == [8] * 3


def test_a_window_follows_its_offsets(device):
    x = in_fours(torch.arange(ITEMS, device=device))
    part = x[1:2]
    assert (part + 1).offsets is (part * 2).offsets
    x.offsets[1] = 6
    assert (part + 1).tolist() == [[7, 8]]


def test_the_longest_list_of_a_window_follows_its_offsets(device):
    x = in_fours(torch.arange(ITEMS, device=device))
    part = x[1:3]
    assert part.max(0).tolist() == [8, 9, 10, 11]
    x.offsets[2] = 7
    assert part.to_padded().tolist() == [[4, 5, 6, 0, 0], [7, 8, 9, 10, 11]]
    result = part + 0
    result.offsets[1] = 2
    assert result.sum(0).tolist() == [10, 12, 8, 9, 10, 11]
    assert (part + 0).tolist() == [[4, 5, 6], [7, 8, 9, 10, 11]]
    assert x[5:5].to_padded().shape == (0, 0)


def test_a_slice_is_saved_and_copied_without_its_window(device):
    part, file = in_fours(torch.arange(ITEMS, device=device))[1:2], io.BytesIO()
    result = part + 1
    torch.save((part, result), file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for pair in (loaded, copy.deepcopy((part, result))):
        assert [x.to_padded().tolist() for x in pair] == [[[4, 5, 6, 7]], [[5, 6, 7, 8]]]


def test_chains_through_windows(device, monkeypatch):
    monkeypatch.setattr(windows, "_FEWEST_ON_CPU", 0)
    monkeypatch.setattr(windows, "_FEWEST_ON_GPU", 0)
    rng = random.Random("windows")
    for _ in range(150):
        chain = Chain(rng, device)
        x = chain.x
        padding = x.offsets[-1:].expand(x.rows + 2)
        valid = None if x.valid is None else torch.cat((x.valid, x.valid.new_ones(x.rows + 2)))
        chain.check(chain.run(Ragged(x.content, torch.cat((x.offsets, padding)), valid)[: x.rows]))


def test_a_value_per_list_hides_empty_lists_without_a_copy(device):
    def job(x):
        return x - x.max(-1), (x - x.firsts()) / (x.ptp(-1) + 1), x * x[[1, 2, 0, 3]].min(-1)

    x = Ragged.from_list([[1.0, 4.0], [], [2.0], None], device=device)
    for run in (job, compile_counting(job, Rewriting())[0]):
        assert [result.tolist() for result in run(x)] == [
            [[-3, 0], None, [0], None],
            [[0, 0.75], None, [0], None],
            [None, [], [2], None],
        ]
    assert [result.offsets is x.offsets for result in job(x)] == [True, True, False]
    with_nan = Ragged.from_counts(tensor([torch.nan], device), tensor([1], device))
    assert (with_nan - with_nan.max(-1, skip_nan=True)).count().item() == 0


def test_a_saved_result_takes_no_offsets_along():
    peaks, file = in_fours(torch.ones(40_000)).max(-1), io.BytesIO()
    torch.save(peaks, file)
    assert len(file.getvalue()) < 60_000
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=True).tolist() == [1] * 10_000
