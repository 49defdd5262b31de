"""Lookup, distinct values and order, against Python's dict and sort."""

from collections import Counter

import pytest
import torch
from support import misaligned, ops, tensor

import torch_ops
from torch_ops import Ragged, Strings, Vocabulary, index_in

COLLIDING_SEED = -1


def expected_codes(queries, vocab, unknown=-1, null=-1):
    rows = {key: row for row, key in enumerate(vocab) if key is not None}
    return [null if query is None else rows.get(query, unknown) for query in queries]


def flip(key, at):
    return key[:at] + bytes([key[at] ^ 1]) + key[at + 1 :]


def near_misses(rng, keys):
    """The keys, and for each some strings that differ from it as little as they can."""
    queries = [None, *keys]
    for key in filter(None, keys):
        queries += [
            key + b"\0",
            key[:-1],
            flip(key, rng.randrange(len(key))),
            flip(key, len(key) - 1),
        ]
    rng.shuffle(queries)
    return queries


def in_unused_storage(strings, tail):
    data = torch.cat(
        (strings.data.new_full((3,), 65), strings.data, strings.data.new_full((tail,), 65))
    )
    return Strings.from_offsets(data, strings.offsets + 3, strings.valid)


# A buffer of over 2 MiB takes the GPU's general path, and a smaller one its single launch.
both_paths = pytest.mark.parametrize("tail", [0, 3 << 20], ids=["small", "general"])


def assert_all_ways_agree(queries, vocab, device, tail):
    expected = expected_codes(queries, vocab, -2, -3)
    ours, theirs = (
        in_unused_storage(Strings.from_list(x, device=device), tail) for x in (queries, vocab)
    )
    assert index_in(ours, theirs, unknown=-2, null=-3).tolist() == expected
    assert Vocabulary(theirs, unknown=-2, null=-3)(ours).tolist() == expected


@pytest.mark.parametrize(
    ("queries", "vocab", "expected"),
    [
        (["y", "x"], ["x", "x", "y"], [2, 1]),
        (["bee"], ["ant", "cat"], [-1]),
        (["", "a", "a\0"], ["a\0", "a", ""], [2, 1, 0]),
        (["", None], [None], [-1, -1]),
        (["\u00e9", "e\u0301", "\u00c9"], ["\u00e9"], [0, -1, -1]),
        ([], ["a"], []),
        (["a", ""], [], [-1, -1]),
    ],
)
def test_known_answers(device, queries, vocab, expected):
    ours, theirs = (
        Strings.from_list(queries, device=device),
        Strings.from_list(vocab, device=device),
    )
    assert index_in(ours, theirs).tolist() == Vocabulary(theirs)(ours).tolist() == expected


def test_a_slice(device):
    queries = Strings.from_list(["p", "q", None, ""], device=device)[1:]
    assert index_in(queries, Strings.from_list(["", "q"], device=device)).tolist() == [1, -1, 0]


@both_paths
def test_arbitrary_bytes_of_every_length(device, rng, tail):
    lengths = [*range(71), 72, 73, 95, 96, 97, 128, 767, 768, 769]
    vocab = [bytes(rng.choices((0, 1, 255), k=length)) for length in lengths for _ in range(4)] + [
        None
    ]
    rng.shuffle(vocab)
    assert_all_ways_agree(near_misses(rng, vocab), vocab, device, tail)


@pytest.mark.parametrize("shift", range(9))
def test_every_alignment(device, rng, shift):
    keys = [rng.randbytes(length) for length in range(71)]
    vocab = Vocabulary(keys, device=device)
    spaced = [part for key in keys for part in (key, b"\xff" * (-len(key) % 8 + 8))]
    column = Strings.from_list(spaced, device=device)
    queries = Strings.from_offsets(misaligned(column.data, shift), column.offsets)[::2]
    assert vocab(queries).tolist() == list(range(71))


@pytest.mark.parametrize("words", [1, 2])
def test_an_index_as_a_package_aligns_it_is_not_copied(device, words):
    vocab = Strings.from_list(["a", "b" * 30, "c"], device=device)
    column = vocab.data, vocab.offsets
    index = misaligned(ops.build_index(*column), words)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        assert ops.lookup(*column, *column, index).tolist() == [0, 1, 2]
    assert any(event.name == "aten::clone" for event in profile.events()) == (words == 1)


@both_paths
@pytest.mark.parametrize("length", [3000, 40_000, 2_200_000])
def test_long_keys_that_differ_in_one_middle_byte(device, rng, length, tail):
    key = rng.randbytes(length)
    vocab = [key, b"short", flip(key, length // 2), key, flip(key, length // 3)]
    assert_all_ways_agree([*vocab, flip(key, length // 2 + 1), key[:-1], None], vocab, device, tail)


def test_more_huge_strings_than_the_gpu_lists(device, rng):
    data = Strings.from_list([rng.randbytes(40_000)], device=device).data
    starts = torch.arange(4500, device=device)
    windows = Strings.from_ranges(data, starts, starts + 33_000)
    assert torch.equal(
        Vocabulary(windows[:50])(in_view_of_large_buffer(windows)),
        torch.where(starts < 50, starts, -1),
    )


def in_view_of_large_buffer(strings):
    return Strings.from_ranges(
        torch.cat((strings.data, strings.data.new_zeros(3 << 20))), strings.starts, strings.stops
    )


def test_a_vocabulary_too_large_for_the_cache(device):
    def as_strings(numbers):
        return Strings.from_offsets(
            numbers.view(torch.uint8), 8 * torch.arange(len(numbers) + 1, device=device)
        )

    size = 2**19 + 1000
    vocab = Vocabulary(as_strings(2 * torch.arange(size, device=device)))
    queries = torch.randint(2 * size, (300_000,), device=device)
    assert torch.equal(vocab(as_strings(queries)), torch.where(queries % 2 == 0, queries // 2, -1))


def test_a_few_long_strings_among_many_short_ones(device, rng):
    vocab = [rng.randbytes(length) for length in (*range(30), 100, 700, 800, 5000, 40_000)]
    queries = near_misses(rng, vocab) + rng.choices(vocab[:12], k=70_000)
    rng.shuffle(queries)
    assert_all_ways_agree(queries, vocab, device, 0)


def test_a_large_vocabulary_with_duplicates(device, rng):
    vocab = [b"id%d" % rng.randrange(60_000) for _ in range(80_000)]
    assert_all_ways_agree([b"id%d" % number for number in range(70_000)], vocab, device, 0)


@both_paths
def test_results_are_exact_when_all_hashes_collide(device, rng, tail):
    keys = [rng.randbytes(rng.choice((0, 1, 5, 24, 25, 100, 1000))) for _ in range(150)]
    queries = near_misses(rng, keys)
    ours, theirs = (
        in_unused_storage(Strings.from_list(queries, device=device), tail),
        Strings.from_list(keys, device=device),
    )
    index = ops.build_index(theirs.data, theirs.offsets, seed=COLLIDING_SEED)
    entries = index[0, 4 + 4 * len(keys) :].view(torch.int32)
    assert entries[: len(set(keys))].all(), "every key should have probed from the first bucket"
    codes = ops.lookup(ours.data, ours.offsets, theirs.data, theirs.offsets, index, ours.valid)
    assert codes.tolist() == expected_codes(queries, keys)


def test_an_index_of_another_format_is_rebuilt_and_a_foreign_one_refused(device):
    s = Strings.from_list(["a", "b"], device=device)
    columns = (s.data, s.offsets, s.data, s.offsets)
    assert ops.lookup(*columns, torch.ones(2, 9, dtype=torch.int64, device=device)).tolist() == [
        0,
        1,
    ]
    with pytest.raises(RuntimeError, match="must come from build_index on this vocabulary of 2"):
        ops.lookup(*columns, ops.build_index(s.data, s.offsets[:2]))


VIEWS = [
    slice(2, None),
    slice(None, -3),
    slice(1, None, 3),
    slice(None, None, -2),
    slice(5, 2),
    [4, 4, 0, -1],
]


@pytest.mark.parametrize("key", VIEWS, ids=str)
def test_views_move_no_bytes(device, rng, key):
    words = [rng.choice((None, "", "a", "bb", "c" * 90)) for _ in range(20)]
    picked = words[key] if isinstance(key, slice) else [words[row] for row in key]
    column = Strings.from_list(words, device=device)
    view = column[key]
    assert view.data.data_ptr() == column.data.data_ptr()
    assert view.tolist() == view.compact().tolist() == picked
    assert len(view.compact().data) == sum(map(len, filter(None, picked)))
    assert index_in(view, column).tolist() == expected_codes(picked, words)
    assert index_in(column, view).tolist() == expected_codes(words, picked)


def test_a_broadcast_view(device):
    column = Strings.from_list(["a", "bc"], device=device)
    repeated = Strings.from_ranges(
        column.data, column.starts[1:].expand(5000), column.stops[1:].expand(5000)
    )
    assert index_in(repeated, column).tolist() == [1] * 5000
    assert index_in(column, repeated).tolist() == [-1, 4999]


def test_hundreds_of_columns_with_large_ones_among_them(device, rng):
    def words(count):
        return [
            None if rng.random() < 0.1 else f"w{rng.randrange(2 * count)}" for _ in range(count)
        ]

    pairs = [(words(rng.randint(0, 40)), words(rng.randint(0, 40))) for _ in range(330)]
    pairs[7], pairs[200], pairs[201] = (
        (words(70_000), words(20)),
        (words(50), words(3000)),
        (words(5000), words(1024)),
    )
    queries, vocabs = (
        [Strings.from_list(pair[side], device=device) for pair in pairs] for side in (0, 1)
    )
    expected = [expected_codes(*pair) for pair in pairs]
    assert [codes.tolist() for codes in index_in(queries, vocabs)] == expected
    lists = [
        [getattr(s, part) for s in side]
        for side in (queries, vocabs)
        for part in ("data", "offsets")
    ]
    indexes = [ops.build_index(s.data, s.offsets, s.valid) for s in vocabs]
    assert [
        codes.tolist() for codes in ops.lookup_many(*lists, indexes, [s.valid for s in queries])
    ] == expected


@pytest.mark.gpu
def test_small_tables_take_one_launch():
    columns = [
        Strings.from_list([f"{row:0128}" for row in range(rows)], device="cuda")
        for rows in (35, 6, 4) * 20
    ]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        index_in(columns, columns)
        torch.cuda.synchronize()
    on_device = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
    assert len(on_device) == 1, on_device


@pytest.mark.parametrize("count", [0, 1, 300, 30_000])
def test_unique_and_argsort(device, rng, count):
    prefixes = (b"", b"shared prefix that is longer than a piece", b"x" * 900)
    words = [
        None
        if rng.random() < 0.05
        else rng.choice(prefixes) + bytes(rng.choices((0, 1, 255), k=rng.randint(0, 9)))
        for _ in range(count)
    ]
    column = Strings.from_list(words, device=device)
    tally = Counter(word for word in words if word is not None)
    strings, counts, inverse = column.unique()
    assert strings.tolist(as_bytes=True) == list(tally)
    assert counts.tolist() == list(tally.values())
    assert inverse.tolist() == expected_codes(words, list(tally))
    assert column.argsort().tolist() == sorted(
        range(count), key=lambda row: (words[row] is None, words[row] or b"")
    )


def test_capacities(device):
    column = Strings.from_list(["b", "aa", "b", "c"], device=device)
    strings, counts, _ = column.unique(capacity=4)
    assert (strings.tolist(), counts.tolist()) == (["b", "aa", "c", None], [2, 1, 1, 0])
    (_, _, inverse), needed = column.unique(capacity=2, check=False)
    assert (inverse.tolist(), needed.item()) == ([0, 1, 0, -1], 3)
    assert column[::2].compact(capacity=3).data.tolist() == [98, 98, 0]
    with pytest.raises(RuntimeError, match="needs room for 5"):
        column.compact(capacity=4)


def test_comparing_with_a_string(device):
    x = Ragged.from_list([["a", None, "b"], None], device=device)
    assert (x == "a").tolist() == [[True, None, False], None]
    assert (x.content != "a").tolist() == [False, None, True]
    assert (x == Ragged.from_list([["a", "a", "c"], []], device=device)).tolist() == [
        [True, None, False],
        None,
    ]
    assert (x.content[::-1] != x.content).tolist() == [True, None, True]
    assert x.count(-1).tolist() == [2, None]


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64], ids=str)
def test_aligning_codes(device, dtype):
    dictionaries = [
        Strings.from_list(words, device=device) for words in (["b", None, "a"], ["new", "x"])
    ] * 40
    vocabs = [Vocabulary(words, device=device) for words in (["a", "b"], ["x"])] * 40
    codes = tensor([[0, 1], [1, 0], [2, -1], [-5, 1]], device, dtype).repeat(1, 40)
    expected = [row * 40 for row in ([1, 0], [-1, -1], [0, -1], [-1, 0])]
    assert torch_ops.align_codes(codes, dictionaries, vocabs).tolist() == expected
    assert (
        torch_ops.align_codes(codes, dictionaries, [vocab.entries for vocab in vocabs]).tolist()
        == expected
    )
    codes[1, 71] = 2
    with pytest.raises(IndexError, match=r"\[151\] = 2 is out of range for a length of 2"):
        torch_ops.align_codes(codes, dictionaries, vocabs)
    assert torch_ops.align_codes(codes, dictionaries, vocabs, check=False)[1, 71] == -1


def test_aligning_arrow_and_pandas_categoricals(device):
    pa, pd = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    vocabs = {
        "color": Vocabulary(["red", "blue"], device=device),
        "size": Vocabulary(["S"], device=device),
    }
    frame = pd.DataFrame(
        {"size": ["L", "S", None], "color": ["blue", None, "red"]}, dtype="category"
    )
    table = pa.concat_tables(
        [pa.Table.from_pandas(frame.iloc[rows]) for rows in (slice(1), slice(1, 3))]
    )
    for source in (frame, table, frame.astype(object)):
        assert torch_ops.align_categoricals(source, vocabs).tolist() == [[1, -1], [-1, 0], [0, -1]]
    assert torch_ops.align_categoricals([frame["size"].array], [vocabs["size"]]).tolist() == [
        [-1],
        [0],
        [-1],
    ]
