"""Lists from an unsorted index and back, and the example of graphs."""

import adl
import graph
import numpy as np
import pytest
import torch
from support import Rewriting, compile_counting, ragged, random_lists, tensor
from support.memory import NewBytes
from torch.testing import assert_close

from torch_ops import Masked, Ragged, Record, Vocabulary, mark_dynamic, pool


def test_a_table_is_grouped_by_a_key(device):
    rows = [
        {"city": "b", "tags": [1]},
        {"city": None, "tags": []},
        None,
        {"city": "a", "tags": [2]},
    ]
    table = Record.from_list([*rows, rows[0]], device=device)
    cities = Vocabulary.fit(table["city"])
    groups = Ragged.from_index(table, cities(table["city"]), len(cities))
    assert groups.tolist() == [[rows[0], rows[0]], [rows[3]]]
    assert groups["tags"].sum(-1).sum(-1).tolist() == [2, 2]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64], ids=str)
def test_groups_are_stable(device, dtype):
    index = torch.randint(100, (3000,), device=device)
    groups = Ragged.from_index(torch.arange(3000, device=device), index.to(dtype), 300)
    assert groups.tolist() == [(index == k).nonzero().flatten().tolist() for k in range(300)]


def test_parents(device, rng):
    for _ in range(10):
        lists = random_lists(rng, 2)
        x = ragged(rng, lists, device, depth=2)
        expected = [row for row, entry in enumerate(lists) for _ in entry or ()]
        assert x.parents().tolist() == expected
        assert x.parents(capacity=len(expected) + 1).tolist() == [*expected, -1]


def test_entries_beyond_the_rows(device):
    values, index = tensor([5, 6, 7], device), tensor([0, 2, -9], device)
    assert Ragged.from_index(values, index, 2, check=False).tolist() == [[5], []]
    assert Ragged.from_index(values, Masked(index, index != 2), 2).tolist() == [[5], []]
    assert Ragged.from_index(values[:0], index[:0], 0).tolist() == []
    with pytest.raises(IndexError, match=r"from_index's index must be less than rows.*= 2"):
        Ragged.from_index(values, index, 2)
    with pytest.raises(IndexError, match="out of range"):
        compile_counting(lambda v, i: Ragged.from_index(v, i, 2), "aot_eager")[0](values, index)


@pytest.mark.parametrize(
    ("index", "rows", "error", "message"),
    [
        (torch.zeros(2), 1, TypeError, "must be 1-D signed integers, but is 1-D torch.float32"),
        (torch.arange(3), 3, ValueError, "one entry per row of the content: expected 2, but got 3"),
        ([0, 1], 2, TypeError, "index must be a tensor"),
        (Ragged.from_list([[0], [1]]), 2, TypeError, "has lists: flatten it"),
        (torch.arange(2), -1, ValueError, "rows must not be negative, but is -1"),
        (torch.arange(2), 2.0, TypeError, "rows must be an integer, but is float"),
    ],
)
def test_mistakes(index, rows, error, message):
    with pytest.raises(error, match=message):
        Ragged.from_index(torch.ones(2), index, rows)


def assert_same_with_gradients(actual, expected, inputs):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    upstream = torch.randn_like(expected)
    grads = [torch.autograd.grad(result, inputs, upstream) for result in (actual, expected)]
    assert_close(*grads, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_values_that_are_only_reduced_are_not_copied(device, mode):
    values, index = torch.randn(3000, 128, device=device), torch.randint(9, (3000,), device=device)

    def job(values, index):
        result = getattr(Ragged.from_index(values, index, 9), mode)(axis=1)
        return result.values if mode == "max" else result

    with NewBytes() as counter:
        pooled = pool(values, Ragged.from_index(torch.arange(3000, device=device), index, 9), mode)
    assert counter.total < values.nbytes / 4
    assert_close(pooled, job(values, index), atol=1e-4, rtol=1e-4)
    backend = Rewriting()
    assert_close(compile_counting(job, backend)[0](values, index), pooled)
    assert (backend.calls[0]["pool"], backend.calls[0]["take"]) == (1, 0)


def test_groups_keep_their_values_when_the_source_changes(device):
    with torch.inference_mode():
        values = torch.ones(2, 64, device=device)
        groups = Ragged.from_index(values, tensor([0, 0], device), 1)
        values.zero_()
        assert groups.sum(1).tolist() == [[2] * 64]


def test_the_graph_layer_matches_index_add(device):
    layer = graph.GraphAttention(8).to(device)

    def job(nodes, source, target):
        return layer(nodes, Ragged.from_index(source, target, nodes.shape[0]))

    compiled, counter = compile_counting(job)
    for count, edges in ((20, 50), (3, 0), (1, 1)):
        nodes = torch.randn(count, 8, device=device, requires_grad=True)
        batch = mark_dynamic(
            (nodes, *(torch.randint(count, (edges,), device=device) for _ in "st"))
        )
        for function in (job, compiled):
            inputs = [batch[0], *layer.parameters()]
            assert_same_with_gradients(function(*batch), layer.with_index_add(*batch), inputs)
    assert counter.frame_count == 1


def test_the_adl_queries_end_in_plots(device, real_data, tmp_path):
    import pyarrow.parquet as pq

    events = adl.load(pq.read_table(real_data / "hzz_2421.parquet"), device)
    histograms = adl.histograms(events)
    assert len(histograms) == 9
    for label, entries in (("1: MET", adl.query1(events)), ("6: b-tag", adl.query6(events)[1])):
        counts, ends = histograms[label]
        assert counts.tolist() == np.histogram(entries.cpu(), 100, ends)[0].tolist()
        assert counts.sum() > 0
    adl.plot(histograms, tmp_path / "adl.png")
    assert (tmp_path / "adl.png").read_bytes().startswith(b"\x89PNG")
