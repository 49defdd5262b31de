"""Keys that a vocabulary has not seen: buckets, `extend`, counts, and how they are stored."""

import copy
import pickle

import pytest
import torch
from support import ROOT, compile_counting, saved_and_loaded, tensor
from support.keys import KEY_DTYPES, bucket, edge_values

from torch_ops import Masked, Ragged, Strings, Vocabulary, dynamic_shapes

both_sorts = pytest.mark.parametrize("keys", [list("abcde"), [50, 40, 30, -20, 10]], ids=str)


@both_sorts
@pytest.mark.parametrize("null", [-1, -2, 0])
def test_unknown_buckets(device, keys, null):
    a, b, c, d, _ = keys
    vocab = Vocabulary.fit([a, b], unknown_buckets=50, null=null).to(device)
    codes = vocab(Ragged.from_list([[d], [b, c, None], None, [d, a]], device=device)[1:])
    assert codes.tolist() == [[1, 2 + bucket([c], 50), null], None, [2 + bucket([d], 50), 0]]
    assert vocab.decode(codes).tolist() == [[b, None, a if null == 0 else None], None, [None, a]]
    assert (len(vocab), c in vocab) == (2, False)
    assert vocab.decode(tensor([51, 1], device, torch.int8)).tolist() == [None, b]
    with pytest.raises(IndexError, match="52 is out of range"):
        vocab.decode(tensor([52], device))
    only_buckets = Vocabulary(unknown_buckets=50, device=device)
    assert only_buckets([c, None]).tolist() == [bucket([c], 50), -1]


@both_sorts
def test_extend(device, keys):
    a, b, c, d, e = keys
    vocab = Vocabulary.fit([b, a, b], unknown_buckets=7).to(device)
    before = vocab.counts
    assert vocab.extend([[c, a, None], [d, d, e, e, e, c, a]], "frequency", 2, 4) is vocab
    assert (vocab.tolist(), vocab.counts.tolist()) == ([b, a, e, c], [2, 3, 3, 2])
    assert vocab([a, b, c, d]).tolist() == [1, 0, 10, 2 + bucket([d], 7)]
    assert (vocab.device.type, vocab.counts.device.type) == (device, device)
    assert before.tolist() == [2, 1]
    assert vocab.extend([]).tolist() == [b, a, e, c]
    assert Vocabulary().extend([c, c, a]).tolist() == [c, a]


@both_sorts
def test_extend_keeps_missing_and_duplicate_entries(device, keys):
    a, b = keys[:2]
    vocab = Vocabulary([a, None, a], device=device).extend([None, b, a])
    assert (vocab.tolist(), vocab([a, b]).tolist(), vocab.counts) == ([a, None, a, b], [2, 3], None)
    parked = Vocabulary.fit([a]).to("meta").extend([b, a]).to_empty(device=device)
    assert (parked([b]).tolist(), parked.counts.tolist()) == ([1], [2, 1])


def test_extend_widens_the_keys(device):
    vocab = Vocabulary(
        Masked.from_values(tensor([3, -1], device).char(), tensor([True, False], device))
    )
    assert vocab.extend([2**64 - 1]).tolist() == [3, None, 2**64 - 1]
    with pytest.raises(ValueError, match="must all fit in int64 or all in uint64"):
        vocab.extend([-1])
    assert vocab([3, 2**64 - 1]).tolist() == [0, 2]


def test_plain_lists_as_input(device):
    vocab = Vocabulary(["a", "ü"], null=-2, device=device)
    assert vocab(["ü", b"a", "?", None, float("nan")]).tolist() == [1, 0, -1, -2, -2]
    assert vocab([["ü"], None, ()]).tolist() == [[1], None, []]
    assert (vocab([]).tolist(), vocab((None,)).tolist()) == ([], [-2])
    assert vocab(["a"]).device.type == device
    assert torch.compile(vocab, backend="eager")(["ü", None]).tolist() == [1, -2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Vocabulary(unknown_buckets=-1), "unknown_buckets must be from 0 to .* but is -1"),
        (lambda: Vocabulary(unknown_buckets=1.5), "unknown_buckets must be an integer"),
        (lambda: Vocabulary.fit(["a"], unknown=0, unknown_buckets=2), "either unknown or"),
        (lambda: Vocabulary(["a", "b"]).extend(["c"], max_size=1), "must hold the 2 entries"),
        (lambda: Vocabulary(["a"]).extend([1]), "one sort of key, but got strings and then int"),
        (lambda: Vocabulary(["a"]).extend("word"), "single string"),
        (lambda: setattr(Vocabulary(["a"]), "counts", torch.tensor([1, 2])), r"of shape \(1,\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def described(vocab):
    counts = None if vocab.counts is None else vocab.counts.tolist()
    dtype = getattr(vocab.entries, "dtype", None)
    return vocab.tolist(), dtype, counts, vocab.unknown, vocab.null, vocab.unknown_buckets


def samples():
    """What tests/data/vocabularies_v2.pt holds."""
    return torch.nn.ModuleDict(
        {
            "words": Vocabulary.fit(["red", "grün", "", "grün"], unknown_buckets=10, null=-3),
            "ids": Vocabulary(Masked.from_list([300, None, -7], torch.int16), unknown=-2),
            "large": Vocabulary.fit([2**64 - 1, 5, 5], unknown_buckets=3),
        }
    )


def assert_are_the_samples(model):
    assert {name: described(vocab) for name, vocab in model.items()} == {
        "words": (["red", "grün", ""], None, [1, 2, 1], -1, -3, 10),
        "ids": ([300, None, -7], torch.int16, None, -2, -1, 0),
        "large": ([2**64 - 1, 5], torch.uint64, [1, 2], -1, -1, 3),
    }
    assert model["words"](["", "a", None]).tolist() == [2, 3 + 5, -3]
    assert model["ids"]([-7, 0]).tolist() == [2, -2]
    assert model["large"]([5, -1]).tolist() == [1, 2 + bucket([-1], 3)]


def unfitted(device):
    return torch.nn.ModuleDict({name: Vocabulary(["old"], device=device) for name in samples()})


def test_format_2_still_loads(device):
    stored = torch.load(ROOT / "tests" / "data" / "vocabularies_v2.pt", weights_only=True)
    for key, part in (
        samples().state_dict().items()
    ):  # so a distributed checkpoint needs no resizing
        assert part.shape == stored[key].shape
    model = unfitted(device)
    model.load_state_dict(stored)
    assert_are_the_samples(model)
    assert {vocab.index.device.type for vocab in model.values()} == {device}


def test_format_3_is_pinned():
    vocab = Vocabulary.fit(["a", "a"], unknown_buckets=10, null=-3).extend(["bc"])
    assert {key: part.tolist() for key, part in vocab.state_dict().items()} == {
        "format": 3,
        "data": list(b"abc"),
        "offsets": [0, 1, 3],
        "valid": [True, True],
        "codes": [-1, -3, 10, 0, 3, 2, 1],
    }


def test_pickles_with_buckets_counts_and_integers_still_load(device):
    stored = pickle.loads((ROOT / "tests" / "data" / "vocabularies_v2.pickle").read_bytes())
    assert_are_the_samples(stored["cpu"].to(device))
    assert_are_the_samples(stored["meta"].to_empty(device=device))
    assert stored["cpu"]["words"].extend(["new"])(["a", "new"]).tolist() == [3 + 5, 3 + 10]


@pytest.mark.parametrize("dtype", KEY_DTYPES, ids=str)
def test_every_dtype_is_stored(device, dtype):
    for keys in (edge_values(dtype), []):
        vocab, loaded = Vocabulary.fit(tensor(keys, device, dtype)), Vocabulary(device=device)
        state = saved_and_loaded(vocab.state_dict())
        loaded.load_state_dict(state)
        for part in (*state.values(), *vocab.state_dict().values()):
            part.zero_()
        on_meta = pickle.loads(pickle.dumps(copy.deepcopy(vocab).to("meta")))
        for other in (pickle.loads(pickle.dumps(vocab)), on_meta.to_empty(device=device)):
            assert described(other) == described(vocab)
        assert described(loaded) == described(vocab) == (keys, dtype, [1] * len(keys), -1, -1, 0)


def test_copies_and_moves(device):
    model = samples().to(device).half().type(torch.float64)
    on_meta = copy.deepcopy(model).to("meta")
    assert all(part.is_meta for part in on_meta.state_dict().values())
    for other in (
        model,
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(on_meta).to_empty(device=device),
        copy.deepcopy(model).share_memory(),
    ):
        assert_are_the_samples(other)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_loads_into_another_format(tmp_path):
    import torch.distributed.checkpoint as dcp

    dcp.save(samples().state_dict(), checkpoint_id=tmp_path)
    model = unfitted("cpu")
    sizes = dcp.FileSystemReader(tmp_path).read_metadata().state_dict_metadata
    state = {key: part.new_empty(sizes[key].size) for key, part in model.state_dict().items()}
    dcp.load(state, checkpoint_id=tmp_path)
    model.load_state_dict(state)
    assert_are_the_samples(model)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("format", 4, "it has format 4, but this torch_ops reads formats 1 to 3"),
        ("format", 1, r"'codes' must be an int64 tensor of shape \(2,\)"),
        ("codes", [-1, -1, 0, 10, 0], "key type must be from 0 to 9, but is 10"),
        ("codes", [-1, -1, 0, -1, 0], "key type must be from 0 to 9, but is -1"),
        ("codes", [-1, -1, 0, 0, 0], "offsets must"),
        ("codes", [-1, -1, -4, 4, 0], "unknown_buckets must be from 0"),
        ("codes", [0, -1, 4, 4, 0], "either unknown or unknown_buckets"),
        ("codes", [-1, -1, 0, 4, 0, 1, 1], "an odd number before counts"),
        ("codes", [-1, -1, 4, 4, 6], "from 0 to 2 entries can follow the buckets, but 3"),
        ("codes", [-1, -1, 4, 4, -2], "from 0 to 2 entries can follow the buckets, but -1"),
        ("codes", [-1, -1, 0, 4, 1, 1], r"counts must be an int64 tensor of shape \(2,\)"),
        ("codes", [-1, -1, 0, 4, 1, 1, -5], "counts must not be negative, but one is -5"),
        ("data", torch.zeros(15, dtype=torch.uint8), "8 bytes for each torch.int64"),
        ("data", [1, 2], "'data' must be 1-D uint8"),
        ("offsets", [0], "'offsets' must be an int64 tensor of shape"),
        ("valid", [True], "valid must have one entry per row"),
    ],
)
def test_a_damaged_state_leaves_the_module_as_it_was(key, value, message):
    state, model = Vocabulary([1, 2]).state_dict() | {key: torch.as_tensor(value)}, samples()
    with pytest.raises(RuntimeError, match=message):
        model["words"].load_state_dict(state)
    assert_are_the_samples(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"_data": torch.ones(2)}, "must be a 1-D tensor of integers"),
        ({"_valid": torch.ones(1, dtype=torch.bool)}, "one entry per row"),
        ({"_counts": torch.tensor([1])}, "counts must be an int64 tensor"),
        ({"_late": 3}, "can follow the buckets"),
        ({"unknown_buckets": -1}, "unknown_buckets must be from 0"),
    ],
)
def test_a_damaged_pickle_is_refused(damage, message):
    with pytest.raises(ValueError, match=f"cannot load the pickled Vocabulary: .*{message}"):
        Vocabulary().__setstate__(Vocabulary([1, 2]).__getstate__() | damage)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.vocabs = samples()
        self.vocabs["large"] = Vocabulary.fit([2**63 - 1, 5], unknown_buckets=3)

    def forward(self, words, ids):
        tags, large = self.vocabs["words"](words), self.vocabs["large"]
        return tags, self.vocabs["ids"](ids), large(ids), large.decode(large(ids))


def batch(device, copies):
    words = Strings.from_list(["grün", None, "teal"] * copies, device=device)
    return words, Ragged.from_list([[5, None, -7], [], [300, 2]] * copies, device=device)


def test_compiled_and_exported(device, tmp_path):
    model, example = Encoder().to(device), batch(device, 2)
    compiled, counter = compile_counting(model, dynamic=True)
    program = torch.export.export(model, example, dynamic_shapes=dynamic_shapes(example))
    torch.export.save(program, tmp_path / "encoder.pt2")
    exported = torch.export.load(tmp_path / "encoder.pt2").module()
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        for inputs in (batch(device, 3), batch(device, 5)):
            expected = [x.tolist() for x in model(*inputs)]
            for other in (compiled, exported):
                assert [x.tolist() for x in other(*inputs)] == expected
    assert counter.frame_count == 1


@pytest.mark.parametrize("dtype", [torch.uint32, torch.uint64], ids=str)
def test_wide_unsigned_keys_compile_and_export(device, dtype):
    """torch cannot save such a program, so this one stays in memory."""
    keys = tensor([torch.iinfo(dtype).max, 5], device, dtype)
    vocab, queries = (
        Vocabulary(keys[:1], unknown_buckets=3),
        Ragged.from_counts(keys, tensor([2], device)),
    )
    compiled, _ = compile_counting(vocab, "aot_eager")
    for model in (compiled, torch.export.export(vocab, (queries,)).module()):
        assert model(queries).tolist() == [[0, 1 + bucket([5], 3)]]


@both_sorts
def test_a_compiled_vocabulary_sees_what_extend_adds(device, keys):
    vocab = Vocabulary(keys[:2], unknown_buckets=9, device=device)
    compiled, _ = compile_counting(vocab, "aot_eager")
    queries = Ragged.from_list([keys], device=device)
    for size in (2, 3, 4):
        unseen = [2 + bucket([key], 9) for key in keys[size:]]
        assert compiled(queries).tolist() == [[0, 1, *range(11, 9 + size), *unseen]]
        vocab.extend(keys[: size + 1])
