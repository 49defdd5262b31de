"""Sorting and grouping records, and tables and histograms of several dimensions."""

import numpy as np
import pytest
import torch
from support import INF, NAN, assert_same, compile_counting, tensor
from support.modelling import assert_same_with_gradients, lists_of

from torch_ops import Masked, Ragged, Record, histogram


def random_rows(rng, count):
    def row(number):
        return {
            "name": rng.choice(["b", "a", "é", "", None]),
            "day": rng.choice([2**62, 2**62 + 1, -1, None]),
            "share": rng.choice([0.5, 0.0, -0.0, NAN, None]),
            "hits": list(range(number % 3)),
            "number": number,
        }

    return [row(number) for number in range(count)]


KEYS = [["name"], ["day"], ["share", "name"], ["name", "day", "share"], ["number"]]


@pytest.mark.parametrize("keys", KEYS, ids=str)
def test_sort_by_and_group_by_match_polars(device, rng, keys):
    pl = pytest.importorskip("polars")
    tables = [random_rows(rng, count) for count in (9, 70, 1, 25)]
    descending = [rng.random() < 0.5 for _ in keys]
    lists = Ragged.from_list([*tables, None, []], device=device)[1:]
    sorted_lists, (key_lists, group_lists) = lists.sort_by(keys, descending), lists.group_by(keys)
    assert [x[3:].tolist() for x in (sorted_lists, key_lists, group_lists)] == [[None, []]] * 3
    for place, rows in enumerate(tables[1:]):
        frame, table = pl.DataFrame(rows), Record.from_list(rows, device=device)
        expected = frame.sort(keys, descending=descending, nulls_last=True, maintain_order=True)
        for ours in (table.sort_by(keys, descending), sorted_lists[place]):
            assert_same(ours, expected.to_dicts())
        expected = frame.group_by(keys, maintain_order=True).agg(all=pl.struct(pl.all(), *keys))
        for found, groups in (table.group_by(keys), (key_lists[place], group_lists[place])):
            assert_same(found, expected.select(keys).to_dicts())
            numbers = [[row["number"] for row in group] for group in expected["all"]]
            assert_same(groups, [[rows[number] for number in group] for group in numbers])


def test_missing_records_no_rows_and_gradients(device):
    table = Record.from_list([{"k": 2, "v": 1.0}, None, {"k": 2, "v": 3.0}], device=device)
    table["v"].requires_grad_()
    keys, groups = table.group_by("k")
    assert (keys.tolist(), groups.num().tolist()) == ([{"k": 2}, {"k": None}], [2, 1])
    (groups["v"].mean(axis=1)[0] + table.sort_by("v", True)["v"][0]).backward()
    assert table["v"].grad.tolist() == [0.5, None, 1.5]
    assert [x.tolist() for x in (*table[:0].group_by("k"), table[:0].sort_by("k"))] == [[]] * 3


def test_bad_keys():
    table = Record.from_list([{"k": 1, "hits": [1]}])
    for function, error, message in (
        (lambda: table.sort_by("hits"), TypeError, "by the field 'hits' needs numbers"),
        (lambda: table.group_by([]), ValueError, "one or more different fields"),
        (lambda: table.group_by("key"), KeyError, "no field 'key'"),
        (lambda: table.sort_by(["k"], [True, False]), ValueError, "a flag per key, 1, but has 2"),
        (lambda: table["hits"].sort_by("k"), TypeError, "needs records"),
    ):
        with pytest.raises(error, match=message):
            function()


def test_the_sessions_example_matches_polars(device):
    pytest.importorskip("polars")
    import sessions

    log = sessions.made_up_log(2000)
    expected = sessions.with_polars(log).to_dicts()
    table = sessions.load(log, device)
    for function in (sessions.features, compile_counting(sessions.features)[0]):
        assert_same(function(table), expected, 1e-9)


@pytest.mark.parametrize("flow", [False, True])
def test_histograms_of_several_dimensions_and_weights(device, flow):
    pt, eta = (lists_of([300, 0, 200], device=device, missing=[place]) for place in (0, 1))
    weights = lists_of([300, 0, 200], 3, device=device).compact()
    points = torch.stack([pt, eta], -1).flatten(axis=None).detach().cpu().numpy()
    factors = weights.flatten()[2:]
    edges = [np.linspace(-1, 1, 5), np.array([-2, 0, 0.5])]
    wide = [np.array([-INF, *own, INF]) for own in edges] if flow else edges

    def ours(weights):
        return histogram((pt, eta), [4, edges[1]], [(-1, 1), None], weights=weights, flow=flow)

    assert ours(None).tolist() == np.histogramdd(points, wide)[0].tolist()
    places = [
        np.searchsorted(own, part, "right") - 1 for own, part in zip(wide, points.T, strict=True)
    ]
    first, second = (
        tensor(place[:, None] == np.arange(len(own) - 1), device, torch.float64)
        for place, own in zip(places, wide, strict=True)
    )
    expected = torch.einsum("ni,nj,nv->ijv", first, second, factors)
    assert_same_with_gradients(ours(weights[..., 0]), expected[..., 0], [weights.content])
    assert_same_with_gradients(ours(weights), expected, [weights.content])


def test_flow_at_the_edges(device):
    x = Masked.from_list([-INF, 0, 2, 2.5, INF, NAN, None], device=device)
    assert histogram(x, 2, (0, 2), flow=True).tolist() == [1, 1, 1, 2]
    large = 2**62 + tensor([-1, 0, 9, 10], device)
    for bins in (large[1:3], large[1:3].tolist()):
        assert histogram(large, bins, flow=True).tolist() == [1, 2, 1]
    jets, met = Ragged.from_list([[0, 1], [1]], device=device), tensor([0, 1], device)
    assert histogram((met, jets), 2).tolist() == [[1, 1], [0, 1]]
    with pytest.raises(ValueError, match="an entry for each of its 2 columns"):
        histogram((met, jets), [0, 1, 2])


def test_a_table_takes_several_ragged_indices(device):
    table = torch.arange(24.0, device=device).view(2, 3, 4).requires_grad_()
    i = Ragged.from_list([[9], [1, None, 0], [], [-1]], device=device)[1:]
    j = Ragged.from_list([[2, 7, -3], [], [1]], device=device)

    def look_up(table, i, j):
        return table[i, j, 1], table[i, j.num() - 1, j % 4], table[i, 0]

    for function in (look_up, compile_counting(look_up, "aot_eager")[0]):
        results = function(table, i, j)
        assert [x.tolist() for x in results[:2]] == [
            [[21, None, 1], [], [17]],
            [[22, None, 9], [], [13]],
        ]
        assert results[2].shape == (3, None, 4)
        (grad,) = torch.autograd.grad(results[0].sum(), table)
        assert grad.flatten().nonzero().flatten().tolist() == [1, 17, 21]
    with pytest.raises(IndexError, match="3 is out of range for a length of 3"):
        table[i, j + 1]
