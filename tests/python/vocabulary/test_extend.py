"""`extend` changes no code, is safe beside lookups, and costs what it adds."""

import copy
import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import compile_counting, ops, saved_and_loaded
from support.keys import bucket

from torch_ops import Ragged, Vocabulary, align_categoricals, dynamic_shapes
from torch_ops._vocabulary import table

both_sorts = pytest.mark.parametrize("key", [str, int])


@pytest.fixture
def _tiny_segments(monkeypatch):
    """So that a few dozen keys are spread as millions are."""
    monkeypatch.setattr(table, "_SMALL", 1)
    monkeypatch.setattr(table, "_RATIO", 2)
    monkeypatch.setattr(table, "_CREDIT_PER_KEY", 0)


def reloaded(vocab):
    other = Vocabulary(device=vocab.device)
    other.load_state_dict(saved_and_loaded(vocab.state_dict()))
    return other


@both_sorts
@pytest.mark.usefixtures("_tiny_segments")
@pytest.mark.parametrize(
    "options",
    [{}, {"unknown": 0, "null": 999}, {"unknown_buckets": 7}, {"unknown_buckets": 3, "null": 999}],
    ids=str,
)
def test_no_code_changes(device, key, options):
    rng, universe = random.Random(0), list(map(key, range(80)))
    vocab, counts = Vocabulary.fit(universe[:9], **options).to(device), Counter(universe[:9])
    buckets, most_segments = vocab.unknown_buckets, 0
    codes = {x: 9 + bucket([x], buckets) if buckets else vocab.unknown for x in universe}
    codes |= {x: code for code, x in enumerate(universe[:9])} | {None: vocab.null}
    for step in range(25):
        batch = rng.choices(universe, k=rng.randrange(5))
        with torch.inference_mode(step % 3 == 0):
            vocab.extend(batch)
        for x in batch:
            codes[x] = codes[x] if x in counts else len(counts) + buckets
            counts[x] += 1
        most_segments = max(most_segments, len(vocab._table.segments))
        parked = copy.deepcopy(vocab).to("meta").to_empty(device=device)
        for other in (vocab, reloaded(vocab), pickle.loads(pickle.dumps(vocab)), parked):
            assert other(list(codes)).tolist() == list(codes.values())
            assert (other.tolist(), other.counts.tolist()) == (list(counts), list(counts.values()))
        names = {codes[x]: x for x in counts}
        every = range(len(vocab) + buckets)
        decoded = vocab.decode(torch.tensor(every, device=device))
        assert decoded.tolist() == [names.get(code) for code in every]
        assert [x in vocab for x in batch] == [True] * len(batch)
    assert most_segments > 2
    with pytest.raises(IndexError, match=f"{len(every)} is out of range"):
        vocab.decode(torch.tensor([len(every)], device=device))
    if key is int:
        entries = vocab.entries
        assert ops.lookup_integers(entries, entries, vocab.index).tolist() == list(
            range(len(vocab))
        )


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"unknown": 1}, "unknown"),
        ({"null": 2}, "null"),
        ({"unknown_buckets": 5, "null": 6}, "null"),
    ],
)
def test_a_new_key_never_takes_a_special_code(options, name):
    vocab = Vocabulary.fit(["a"], **options)
    with pytest.raises(ValueError, match=f"which is that of {name}"):
        vocab.extend(["a", "b", "c"])
    assert (vocab.extend(["a"]).tolist(), vocab.counts.tolist()) == (["a"], [2])
    with pytest.raises(ValueError, match="would get the code 1"):
        Vocabulary(["a"], unknown=1).extend(["b"])


@both_sorts
def test_threads_extend_and_look_up_at_once(device, key):
    vocab = Vocabulary.fit([key(0)], unknown_buckets=5).to(device)
    expected = vocab([key(0), key(-1)]).tolist()

    def grow(first):
        for number in range(first, 200, 2):
            vocab.extend([key(number), key(0)])

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(grow, first) for first in (1, 2)]
        while not all(writer.done() for writer in writers):
            assert vocab([key(0), key(-1)]).tolist() == expected
            other = reloaded(vocab)
            assert other.counts[0] == len(other)
        for writer in writers:
            writer.result()
    assert sorted(vocab([key(number) for number in range(1, 200)]).tolist()) == list(range(6, 205))


@both_sorts
def test_a_loop_does_linear_work(monkeypatch, key):
    indexed, build = [], table.build_index
    monkeypatch.setattr(table, "build_index", lambda keys: indexed.append(len(keys)) or build(keys))
    monkeypatch.setattr(table, "_SMALL", 16)
    vocab = Vocabulary.fit([key(-1)] if key is str else torch.tensor([2**63], dtype=torch.uint64))
    for first in range(0, 10_000, 20):
        batch = list(map(key, range(first, first + 20)))
        assert vocab.extend(batch)(batch[-1:]).tolist() == [first + 20]
    assert sum(indexed) < 25 * len(vocab)  # a table for each call would take 250 times


@both_sorts
@pytest.mark.usefixtures("_tiny_segments")
def test_a_grown_vocabulary_compiles_exports_and_aligns(device, key, tmp_path):
    class RoundTrip(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.vocab = Vocabulary(map(key, range(5)), unknown_buckets=3, null=99, device=device)
            self.vocab.extend([key(5)])

        def forward(self, x):
            return self.vocab(x), self.vocab.decode(self.vocab(x)[:, :2])

    model, keys = RoundTrip(), [key(5), key(1), None, key(9)]
    x, codes = Ragged.from_list([keys, keys], device=device), [8, 1, 99, 5 + bucket([key(9)], 3)]
    runs = [compile_counting(model, "aot_eager")[0]]
    for strict in (False, True):
        program = torch.export.export(
            model, (x,), dynamic_shapes=dynamic_shapes((x,)), strict=strict
        )
        torch.export.save(program, tmp_path / "model.pt2")
        runs.append(torch.export.load(tmp_path / "model.pt2").module())
    for run in runs:
        assert [result.tolist() for result in run(x)] == [[codes] * 2, [keys[:2]] * 2]
    pa = pytest.importorskip("pyarrow")
    others = [Vocabulary([key(1)], unknown=n, null=n + 1, device=device) for n in (-1, 4, 4)]
    vocabs = [model.vocab, *others, Vocabulary(null=3, device=device)]
    for array in (pa.array(keys), pa.array(keys).dictionary_encode(), pa.nulls(4)):
        expected = [vocab(array.to_pylist()).tolist() for vocab in vocabs]
        assert align_categoricals([array] * len(vocabs), vocabs).T.tolist() == expected


def test_compiled_code_outlasts_many_extensions_behind_the_buckets(device):
    vocab = Vocabulary(["a", "b"], unknown_buckets=3).to(device)
    compiled, _ = compile_counting(vocab, "aot_eager")
    for number in range(12):
        vocab.extend([f"new {number}"])
        words = Ragged.from_list([["b", f"new {number}"]], device=device)
        assert compiled(words).tolist() == [[1, 5 + number]]
