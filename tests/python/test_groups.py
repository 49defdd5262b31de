"""Lists from an unsorted index and back, and the examples of graphs and attention."""

import copy
import pickle

import adl
import attention
import graph
import numpy as np
import pytest
import torch
from support import INF, NAN, compile_counting, ragged, random_lists, tensor
from test_costs import NewBytes
from torch import nn
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from torch_ops import Masked, Ragged, Record, Vocabulary, mark_dynamic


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


def messages_for_groups(device, dtype=torch.float32):
    """With ties, an empty group, rows in none, and numbers that are not finite."""
    values = torch.randint(-3, 4, (3000, 2, 4), device=device).to(dtype)
    values[:3, 0, 0] = tensor([NAN, INF, -INF], device, dtype)
    index = torch.randint(-1, 9, (3000,), device=device)
    index[:3] = tensor([0, 1, 2], device)
    return values, index, 10


REDUCTIONS = {
    "sum": lambda x: x.sum(axis=-1),
    "mean": lambda x: x.mean(dim=1),
    "max": lambda x: x.max(1),
    "min": lambda x: torch.amin(x, -3),
    "kept": lambda x: x.max(axis=1, keepdims=True),
}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_values_that_are_only_reduced_are_not_copied(device, name, dtype, mode):
    with mode():
        values, index, rows = messages_for_groups(device, dtype)
        values = values.repeat(1, 1, 16)
        with NewBytes() as counter:
            result = REDUCTIONS[name](Ragged.from_index(values, index, rows))
        assert counter.total < values.nbytes / 2
        expected = REDUCTIONS[name](Ragged.from_index(values, index, rows).compact())
    assert_close(tree_leaves(result), tree_leaves(expected), equal_nan=True)


@pytest.mark.parametrize(
    "function",
    [
        *REDUCTIONS.values(),
        lambda x: x.max(1, initial=2),
        lambda x: x.sum(1, skip_nan=True),
        lambda x: x.sum(0),
        lambda x: (x - x.mean(1)).flatten(),
        torch.autocast("cpu")(lambda x: x.sum(1)),
        lambda x: pickle.loads(pickle.dumps(x)).content.detach(),
        lambda x: copy.copy(x).content,
        compile_counting(lambda x: x.softmax().sum(1) + x.sum(1), "aot_eager")[0],
    ],
)
def test_it_makes_no_difference_when_the_values_are_copied(device, function):
    values, index, rows = messages_for_groups(device, torch.bfloat16)
    values = values.nan_to_num(0, 0, 0).requires_grad_()
    outcomes = []
    for copy_first in (False, True):
        groups = Ragged.from_index(values, index, rows)
        assert not copy_first or groups.content.requires_grad
        result = tree_leaves(function(groups))[0]
        total = result.nan_to_num(0, 0, 0).sum() + values.sum()
        outcomes.append((result, torch.autograd.grad(total, values)))
    assert_close(*outcomes, equal_nan=True)


def test_the_gradient_follows_the_mode_in_which_groups_were_made(device):
    values, index, rows = messages_for_groups(device)
    values.requires_grad_()
    for mode in (torch.no_grad, torch.inference_mode):
        groups = Ragged.from_index(values, index, rows)
        with mode():
            repr(groups)
            others = Ragged.from_index(values, index, rows)
        assert groups.content.requires_grad
        assert not others.sum(1).requires_grad
        assert not others.content.requires_grad


def test_a_change_to_values_that_are_not_yet_copied_is_refused(device):
    values, index = torch.ones(2, 4, device=device), tensor([0, 0], device)
    waiting, copied = (Ragged.from_index(values, index, 1) for _ in range(2))
    copied.tolist()
    values.zero_()
    assert copied.sum(1).tolist() == [[2] * 4]
    for function in (lambda x: x.sum(1), Ragged.tolist):
        with pytest.raises(RuntimeError, match="given to from_index was changed in place"):
            function(waiting)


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


@pytest.mark.parametrize("counts", [[3, 1, 5], [2, 0, 4, 0]], ids=str)
def test_attention_within_lists_matches_padded_attention(device, counts):
    layer = attention.SelfAttention(16, 2).to(device)
    padded_layer = nn.MultiheadAttention(16, 2, batch_first=True).to(device)
    padded_layer.in_proj_weight, padded_layer.in_proj_bias = layer.project.parameters()
    padded_layer.out_proj = layer.merge
    values = torch.randn(12, 16, device=device, requires_grad=True)
    tokens = Ragged.from_counts(values, tensor([2, *counts], device))[1:]
    padded, is_padding = tokens.to_padded(side="left"), tokens.padding_mask(side="left")
    mixed, _ = padded_layer(*[padded] * 3, key_padding_mask=is_padding, need_weights=False)
    expected = Ragged.from_padded(mixed, tokens.num(), side="left")
    actual = layer(tokens)
    assert actual.num().tolist() == counts
    assert_same_with_gradients(actual.flatten(), expected.flatten(), [values, *layer.parameters()])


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
