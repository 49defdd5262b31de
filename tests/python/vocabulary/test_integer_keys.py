"""Integers as keys: lookup, vocabularies of them, and categoricals."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from support import ops, ragged, random_lists, strided, tensor
from support.keys import KEY_DTYPES, edge_values

from torch_ops import (
    Masked,
    Ragged,
    Strings,
    Vocabulary,
    align_categoricals,
    align_codes,
    index_in,
)


def rows_in(queries, keys, unknown=-1, null=-1):
    rows = {key: row for row, key in enumerate(keys)}
    return [null if query is None else rows.get(query, unknown) for query in queries]


def test_keys_never_pass_through_a_float_or_another_sign(device):
    keys = tensor([2**60, 2**64 - 1], device, torch.uint64)
    queries = tensor([2**60 + 1, 2**60, -1], device)
    assert index_in(queries, keys).tolist() == Vocabulary(keys)(queries).tolist() == [-1, 0, -1]


def test_every_pair_of_dtypes(device):
    for ours, theirs in itertools.product(KEY_DTYPES, KEY_DTYPES):
        queries, keys = edge_values(ours), edge_values(theirs)
        columns = tensor(queries, device, ours), strided(tensor(keys, device, theirs))
        expected = rows_in(queries, keys)
        assert index_in(*columns).tolist() == expected, (ours, theirs)
        assert Vocabulary(columns[1])(columns[0]).tolist() == expected, (ours, theirs)


@pytest.mark.parametrize(("size", "seed"), [(0, 0), (1, 0), (300, 0), (300, -1), (40_000, 5)])
def test_duplicates_and_missing_keys(device, rng, size, seed):
    """Seed -1 makes all hashes collide, and 40,000 keys are prefetched."""
    keys, queries = (
        random_lists(rng, 0, lambda: rng.randint(-size, size) << 32, rows=rows)
        for rows in (size, size + 50)
    )
    ours, theirs = (Masked.from_list(x, torch.int64, device=device) for x in (queries, keys))
    expected = rows_in(queries, keys, -2, -3)
    assert index_in(ours, theirs, -2, -3).tolist() == expected
    index = ops.build_integer_index(theirs.values, theirs.valid, seed=seed)
    for usable in (index, index.new_zeros(2, 3)):  # the second is of another version
        codes = ops.lookup_integers(
            ours.values, theirs.values, usable, ours.valid, theirs.valid, unknown=-2, null=-3
        )
        assert codes.tolist() == expected


def test_queries_of_any_shape(device):
    vocab = Vocabulary([10, 7], null=-2, device=device)
    grid = tensor([[7, 8, 10], [10, 10, 7]], device)
    assert vocab(grid.T).tolist() == [[1, 0], [-1, 0], [0, 1]]
    assert vocab(grid[0, 0]).tolist() == 1
    rows = Masked.from_values(grid, tensor([True, False], device))
    assert vocab(rows).tolist() == [[1, -1, 0], [-2, -2, -2]]
    assert vocab.decode(vocab(grid)).tolist() == [[7, None, 10], [10, 10, 7]]
    assert Vocabulary.fit(rows).tolist() == [7, 8, 10]


@pytest.mark.parametrize("depth", [1, 2])
def test_lists_there_and_back(device, rng, depth):
    def kept(x):
        return list(map(kept, x)) if isinstance(x, list) else x if x in (3, -4, 0) else None

    vocab = Vocabulary(tensor([3, -4, 0], device, torch.int8))
    for _ in range(10):
        lists = random_lists(rng, depth)
        codes = vocab(ragged(rng, lists, device, torch.int32, depth))
        decoded = vocab.decode(codes)
        assert (decoded.tolist(), decoded.dtype) == (kept(lists), torch.int8)
        assert index_in(ragged(rng, lists, device, depth=depth), vocab.entries).tolist() == (
            codes.tolist()
        )


def test_columns_of_both_sorts_in_one_call(device):
    words, ids = Strings.from_list(["a", "b"], device=device), tensor([5, 6], device)
    results = index_in([ids, words, ids[1:], words[1:]], [ids[1:], words[1:], ids, words], 9)
    assert [codes.tolist() for codes in results] == [[9, 0], [9, 0], [1], [1]]


def test_a_column_of_nothing_takes_the_sort_that_it_meets(device):
    ids, blank = tensor([5], device), Masked.from_list([None], device=device)
    assert index_in(blank, ids, null=-2).tolist() == [-2]
    assert index_in(ids, blank, unknown=-2).tolist() == [-2]
    assert Vocabulary(ids)(Ragged.from_list([[], None], device=device)).tolist() == [[], None]
    assert Vocabulary(device=device, unknown=4)(ids).tolist() == [4]
    assert Vocabulary(ids[:0])(["a", None]).tolist() == [-1, -1]
    assert Vocabulary.fit([blank, ids, blank]).tolist() == [5]


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_fit_agrees_with_a_counter(device, rng, dtype):
    values = edge_values(dtype)
    keys = [None if rng.random() < 0.1 else rng.choice(values) for _ in range(200)]
    counter = Counter(key for key in keys if key is not None)
    column = Masked.from_list(keys, dtype, device=device)
    orders = {
        "appearance": list(counter),
        "frequency": [key for key, _ in counter.most_common()],
        "value": sorted(counter),
    }
    for sort_by, order in orders.items():
        for data in (column, [column[at : at + 30] for at in range(0, 240, 30)]):
            vocab = Vocabulary.fit(data, sort_by, 3)
            assert vocab.tolist() == [key for key in order if counter[key] >= 3]
            assert vocab.counts.tolist() == [counter[key] for key in vocab]
            assert (vocab.entries.dtype, vocab.device.type) == (dtype, device)


def test_fit_takes_ids_from_anywhere(device):
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    ids = [7, None, 3, 7]
    for data in (
        ids,
        iter([np.int8(7), pd.NA, 3, 7]),
        [[7], [], [None, 3, 7]],
        np.array([7, 3, 7], np.uint16),
        pa.array(ids),
        pa.array(ids).dictionary_encode(),
        pd.Series(ids, dtype="Int32"),
        Ragged.from_list([[9], [7, None], None, [3, 7]], device=device)[1:],
    ):
        vocab = Vocabulary.fit(data, reserved=[0, 3], max_size=3)
        assert (vocab.tolist(), vocab.counts.tolist()) == ([0, 3, 7], [0, 1, 2])
    for source in (ids, pa.array(ids), pd.Series(ids, dtype="Int32")):
        assert Vocabulary(source).tolist() == ids


def test_batches_of_several_dtypes(device):
    small, large = tensor([200, 1], device, torch.uint8), tensor([2**63, 1], device, torch.uint64)
    negative = tensor([-56, 1], device, torch.int8)
    for batches, expected, dtype in (
        ([small, negative], [200, 1, -56], torch.int64),
        ([small.long(), large], [200, 1, 2**63], torch.uint64),
        ([large[1:], negative], [1, -56], torch.int64),
    ):
        vocab = Vocabulary.fit(batches)
        assert (vocab.tolist(), vocab.entries.dtype) == (expected, dtype)
    with pytest.raises(ValueError, match=f"all in uint64, but run from -56 to {2**63}"):
        Vocabulary.fit([large, negative])


def test_membership(device):
    vocab = Vocabulary([2**64 - 1, None, 0, 7], device=device)
    assert all(key in vocab for key in (2**64 - 1, 0, np.int8(7), tensor(7, device)))
    assert not any(key in vocab for key in (-1, None, 2**64, 7.5, "7", b"\0" * 8))
    assert 7 not in Vocabulary(["7"], device=device)
    assert repr(vocab) == "Vocabulary(4 integers, unknown=-1, null=-1)"


def test_align_codes_of_both_sorts(device):
    words, years = Strings.from_list(["b", "?"], device=device), tensor([2001, 1999], device)
    known = Strings.from_list(["a", "b"], device=device), tensor([1999], device, torch.int16)
    codes = tensor([[0, 0], [1, 1], [-1, -1]], device)
    fitted = [Vocabulary(keys) for keys in known]
    for vocabs in (known, fitted, (known[0], fitted[1]), (fitted[0], known[1])):
        assert align_codes(codes, [words, years], vocabs).tolist() == [[1, -1], [-1, 0], [-1, -1]]


def test_categoricals_of_numbers(device):
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    frame = pd.DataFrame(
        {
            "year": pd.Categorical([2001, None, 1999, 1850], [2001, 1850, 1999]),
            "color": pd.Categorical(["red", "red", None, "teal"]),
            "seen": pd.Categorical([True, False, None, True]),
            "blank": pd.Categorical([None] * 4),
        }
    )
    keys = {"year": [1999, 2001], "color": ["red"], "seen": torch.tensor([True]), "blank": [1]}
    vocabs = {name: Vocabulary(own, device=device) for name, own in keys.items()}
    expected = [[1, -1, 0, -1], [0, 0, -1, -1], [0, -1, -1, 0], [-1] * 4]
    assert align_categoricals(frame, vocabs).T.tolist() == expected
    chunks = [pa.array(part, pa.uint16()) for part in ([2001, None], [None], [1999, 5])]
    for parts in (chunks, [chunk.dictionary_encode() for chunk in chunks]):
        codes = align_categoricals([pa.chunked_array(parts)], [vocabs["year"]])
        assert codes.flatten().tolist() == [1, -1, -1, 0, -1]
    with pytest.raises(TypeError, match="must be strings or integers, but are double"):
        align_categoricals([pd.Categorical([1999.0])], [vocabs["year"]])


IDS, WORDS = torch.tensor([1, 2]), Strings.from_list(["a"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: index_in(IDS / 2, IDS), "queries must be integers.* Tensor of torch.float32"),
        (lambda: index_in(IDS, IDS / 2), "categories must be Strings or integers, but are Tensor"),
        (lambda: index_in(IDS, WORDS), "queries must be Strings.* Tensor of torch.int64"),
        (lambda: index_in(WORDS, IDS), "queries must be integers.* but got Strings"),
        (lambda: index_in(IDS, IDS[None]), "categories must be 1-D, but are 2-D"),
        (lambda: index_in([1, 2], IDS), "each column of queries must be .* but got int"),
        (lambda: Vocabulary(IDS[None]), "entries must be 1-D, but are 2-D"),
        (lambda: Vocabulary(IDS / 2), "must be Strings or integers"),
        (lambda: Vocabulary([1, "a"]), "all strings or all integers, but 'str'"),
        (lambda: Vocabulary([1.5]), "all strings or all integers, but 'float'"),
        (lambda: Vocabulary([-1, 2**63]), "must all fit in int64 or all in uint64"),
        (lambda: Vocabulary(IDS)(["a"]), "input must be integers"),
        (lambda: Vocabulary.fit([IDS, WORDS]), "one sort of key, but got integers and then str"),
        (lambda: Vocabulary.fit(IDS, reserved=["?"]), "one sort of key"),
        (lambda: Vocabulary.fit(IDS, reserved=[0, 0]), "reserved integers must be distinct"),
        (lambda: ops.index_in_integers(IDS / 2, IDS), "values must be of an integer type"),
        (lambda: ops.index_in_integers(IDS, IDS, IDS[:1] > 0), "valid must have the shape of"),
        (lambda: ops.unique_integers(IDS[None]), "values must be 1-D"),
        (
            lambda: ops.lookup_integers(IDS, IDS, ops.build_integer_index(IDS[:1])),
            "index must come from build_integer_index on this vocabulary of 2 integers",
        ),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()
