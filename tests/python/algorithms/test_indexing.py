"""Tuples of keys at any depth, against Awkward and against Python's own slices."""

import random

import awkward as ak
import pytest
import torch
from support import assert_same, compile_counting, ragged, random_lists, tensor

from torch_ops import Masked, Ragged, Record, Strings, mark_dynamic, zip_fields

ENDS = (None, None, 0, 1, 2, 5, -1, -2, -5)


def random_key(rng, axes):
    def one():
        draw = rng.random()
        if draw < 0.3:
            return rng.choice((0, 0, -1, 1))
        if draw < 0.5:
            return slice(None)
        return slice(rng.choice(ENDS), rng.choice(ENDS), rng.choice((None, 1, 2, 3, -1, -2)))

    keys = [one() for _ in range(rng.randint(1, axes))]
    if rng.random() < 0.3:
        # Awkward would broadcast a list with any integer.
        keys = [slice(1) if isinstance(key, int) else key for key in keys]
        keys[rng.randrange(len(keys))] = rng.choice(([0], [-1, 0, 0], [1, 0]))
    elif rng.random() < 0.2:
        keys.insert(rng.randint(0, len(keys)), None)
    if rng.random() < 0.4:
        keys.insert(rng.randint(0, len(keys)), ...)
    return tuple(keys)


def outcome(x, key):
    try:
        result = x[key]
    except IndexError:
        return IndexError
    return result.tolist() if hasattr(result, "tolist") else result


@pytest.mark.parametrize("seed", range(4))
def test_random_keys_agree_with_awkward(device, seed):
    rng, answered = random.Random(seed), 0
    for _ in range(150):
        depth, missing = rng.randint(1, 3), rng.choice((0, 0.15))
        lists = random_lists(rng, depth, missing=missing, rows=rng.randint(2, 5))
        x = ragged(rng, lists, device, depth=depth)
        key = random_key(rng, depth + 1)
        try:
            expected = outcome(ak.to_packed(x.to_awkward()), key)
        except ValueError as error:
            if "negative dimensions" not in str(error):
                raise
            continue  # Awkward 2.12 fails on some empty slices
        assert outcome(x, key) == expected, f"{lists}[{key}]"
        answered += expected is not IndexError
    assert answered > 75


def test_dense_dimensions_are_indexed_as_a_tensors(device, rng):
    dense = torch.arange(120, device=device).view(2, 3, 4, 5)
    x = Ragged.from_counts(dense.flatten(0, 1), tensor([3, 3], device))
    masked = Masked.from_values(dense, dense[..., 0] % 3 > 0)
    for _ in range(200):
        key = random_key(rng, 4)
        expected = dense.cpu().numpy()[key].tolist()
        assert outcome(x, key) == expected, key
        filled = masked.fill_none(-1).cpu().numpy()[key].tolist()
        assert masked[key].fill_none(-1).tolist() == filled, key


def test_strings_records_and_masks(device):
    words = Ragged.from_list([[["a", "b"], ["c"]], None, [["d", None]]], device=device)
    assert words[..., -1].tolist() == [["b", "c"], None, [None]]
    assert words[0, 0, 1] == "b"
    assert words[1, 0, 1] is None
    jets = zip_fields({"tags": words, "place": words.local_index()}, depth=1)
    assert jets[:, :1, 0].tolist() == [
        [{"tags": "a", "place": 0}],
        None,
        [{"tags": "d", "place": 0}],
    ]
    assert jets[::-2, "tags", 0, ::-1].tolist() == [[None, "d"], ["b", "a"]]
    assert jets[0, 1, 0]["tags"] == "c"
    pairs = Ragged.from_list([[1, 2], None, [3, 4]], device=device)
    assert pairs[:, [False, True]].tolist() == [[2], None, [4]]
    assert pairs[:, [1, None]].tolist() == [[2, None], None, [4, None]]
    assert (words.local_index() + pairs[:, None, :1].sum(-1)).tolist() == [
        [[1, 2], [1]],
        None,
        [[3, 4]],
    ]


def test_a_bound_per_list(device, rng):
    def bounds(lists):
        return [None if rng.random() < 0.1 else rng.randint(-5, 5) for _ in lists]

    def cut(entry, start, stop, step):
        return None if None in (entry, start, stop) else entry[start:stop:step]

    for _ in range(60):
        lists, step = random_lists(rng, 2, rows=4), rng.choice((1, 1, 2, -1, -3))
        x, starts, stops = ragged(rng, lists, device, depth=2), bounds(lists), bounds(lists)
        start, stop = (Masked.from_list(part, device=device) for part in (starts, stops))
        expected = list(map(cut, lists, starts, stops, [step] * 4))
        assert x[:, start:stop:step].tolist() == x.slice(start, stop, step, 1).tolist() == expected

        inner = [entry and bounds(entry) for entry in lists]
        expected = [
            entry and [cut(part, a, b, step) for part, b in zip(entry, own, strict=True)]
            for entry, a, own in zip(lists, starts, inner, strict=True)
        ]
        assert x[..., start : ragged(rng, inner, device) : step].tolist() == expected


def test_a_masked_index_into_a_tensor(device):
    table = tensor([[1, 2], [3, 4]], device)
    assert table[Masked.from_list([-1, None], device=device)].tolist() == [[3, 4], None]
    assert table[Masked.from_list([True, None], device=device), 1].tolist() == [2, None]
    assert table[Masked.from_list([[1, 0], None], device=device), 0].tolist() == [
        [3, 1],
        [None] * 2,
    ]
    x = Ragged.from_list([[5, 9], []], device=device)
    assert (table[x.argmax()].tolist(), table[x[1:].argmax()].tolist()) == ([3, 4], None)
    with pytest.raises(IndexError, match="out of range"):
        table[Masked.from_list([2, None], device=device)]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        ((..., 0, ...), IndexError, "one `...`, but has 2"),
        ((0, 0, 0), IndexError, "names axis 2, but the last is 1"),
        (([0], [0]), IndexError, "one tensor or list, but has 2"),
        ((slice(None), [[0], [0]]), IndexError, "only integers can come before a Ragged index"),
        ((slice(None), 1), IndexError, "out of range"),
        ((slice(None), 0.5), TypeError, "cannot be indexed with float"),
        ((slice(None), slice(0.5)), TypeError, "bound must be an integer, but is float"),
        ((slice(None), slice(0, 1, 0)), ValueError, "step must not be 0"),
        ((slice(None), slice(torch.ones(2))), TypeError, "must hold integers"),
        ((slice(None), slice(torch.arange(3))), IndexError, "one entry per list: expected 2"),
        (slice(torch.arange(2)), IndexError, r"write x\[:, :n\]"),
    ],
)
def test_mistakes(key, error, message):
    with pytest.raises(error, match=message):
        Ragged.from_list([[1, 2], [3]])[key]


def test_huge_ends_and_steps(device):
    x = Ragged.from_list([[1, 2, 3], []], device=device)
    for key in (slice(-(10**30), 10**30, 10**30), slice(10**30, -(10**30), -(10**30))):
        assert x[:, key].tolist() == [[1, 2, 3][key], []]


def test_one_graph_serves_every_batch(device):
    def job(x, n):
        return (
            x[::-1, ::-2, 1:],
            x[..., ::-1],
            x.slice(stop=n),
            x[:, :1, None],
            x[x.gt(0)][..., ::2],
        )

    compiled, counter = compile_counting(job, "aot_eager")
    for lists in ([[[1, 2], [3]], [[4, 5, 6]]], [[]], [[[7]], [], [[8, 9], []]]):
        x = Ragged.from_list(lists, torch.int64, depth=2, device=device)
        batch = mark_dynamic((x, x.num()))
        for actual, expected in zip(compiled(*batch), job(*batch), strict=True):
            assert_same(actual, expected.tolist())
    assert counter.frame_count == 1


@pytest.mark.parametrize("prepare", [mark_dynamic, lambda batch: batch], ids=["marked", "plain"])
def test_inductor_slices_rows_wherever_they_start(device, prepare):
    def job(x):
        return x[1:], x[-4:], x[1:3], x[2:]["lists"].sum(axis=-1)

    compiled = torch.compile(job, fullgraph=True, dynamic=True)
    for rows in (6, 3, 1, 0):
        lists = Ragged.from_list([[1.0] * n for n in range(rows)], torch.float32, device=device)
        words = Strings.from_list([None if n == 2 else "a" * n for n in range(rows)], device=device)
        x = Record({"lists": lists, "words": words, "n": torch.arange(rows, device=device)})
        for actual, expected in zip(compiled(prepare(x)), job(x), strict=True):
            assert_same(actual, expected.tolist())
