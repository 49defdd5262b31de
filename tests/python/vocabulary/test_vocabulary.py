import copy
import csv
import pickle
import weakref
from collections import Counter

import pytest
import torch
from support import ROOT, saved_and_loaded, tensor
from support.keys import assert_is_the_sample, column

from torch_ops import Masked, Ragged, Strings, Vocabulary, from_arrow

WORDS = ["pear", "fig", None, "apple", "fig", "apple", "kiwi", "apple", "kiwi"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["pear", "fig", "apple", "kiwi"]),
        ({"sort_by": "frequency"}, ["apple", "fig", "kiwi", "pear"]),
        ({"sort_by": "value"}, ["apple", "fig", "kiwi", "pear"]),
        ({"min_frequency": 2}, ["fig", "apple", "kiwi"]),
        ({"max_size": 2}, ["fig", "apple"]),
        ({"max_size": 0}, []),
        (
            {"reserved": ["<unk>", "fig"], "max_size": 4, "sort_by": "value"},
            ["<unk>", "fig", "apple", "kiwi"],
        ),
    ],
    ids=str,
)
def test_fit(device, options, expected):
    lists = Ragged.from_list([["junk"], WORDS[:4], None, WORDS[4:]], device=device)[1:]
    batches = (column(WORDS[at : at + 2], device) for at in range(0, 12, 2))
    for data in (column(WORDS, device), lists, batches):
        vocab = Vocabulary.fit(data, **options)
        assert (vocab.tolist(), vocab.device.type) == (expected, device)
    assert Vocabulary.fit(WORDS, **options).tolist() == expected


def test_fit_in_batches_agrees_with_a_counter(device, rng):
    words = [f"w{int(1 / rng.random())}" for _ in range(5000)]
    vocab = Vocabulary.fit(
        (column(words[at : at + 700], device) for at in range(0, 5000, 700)), "frequency", 2
    )
    assert vocab.tolist() == [word for word, count in Counter(words).most_common() if count >= 2]


def test_fit_does_not_keep_batches():
    alive = []

    def batches():
        for _ in range(5):
            batch = column(WORDS, "cpu")
            alive.append(weakref.ref(batch.data))
            assert all(earlier() is None for earlier in alive[:-2])
            yield batch

    assert len(Vocabulary.fit(batches())) == 4
    assert len(Vocabulary.fit([])) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Vocabulary.fit(WORDS, "size"), "sort_by must be one of"),
        (lambda: Vocabulary.fit(WORDS, min_frequency=0), "min_frequency must be at least 1"),
        (
            lambda: Vocabulary.fit(WORDS, max_size=1, reserved=["a", "b"]),
            "max_size must hold the 2",
        ),
        (lambda: Vocabulary.fit(WORDS, reserved=["a", "a"]), "must be distinct"),
        (lambda: Vocabulary.fit("word"), "single string"),
        (lambda: Vocabulary.fit([torch.ones(2)]), "must be Strings"),
        (lambda: Vocabulary.fit({"column": WORDS}), "but got dict"),
        (lambda: Vocabulary({"a": 1}), "but got dict"),
        (lambda: Vocabulary("word"), "single string"),
        (lambda: Vocabulary(["a", 1]), "must be str, bytes or None"),
        (lambda: Vocabulary(["a"], unknown="a"), "unknown must be an integer"),
        (lambda: Vocabulary(["a"])("a"), "see Strings.from_list"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_codes_and_decoding(device):
    vocab = Vocabulary(["<unk>", "a", "b"], unknown=0, null=-1, device=device)
    codes = vocab(Ragged.from_list([["b", "?", None], None, []], device=device))
    assert codes.tolist() == [[2, 0, -1], None, []]
    assert vocab.decode(codes).tolist() == [["b", "<unk>", None], None, []]
    assert vocab.decode(Masked.from_list([1, None], device=device)).tolist() == ["a", None]
    assert (
        vocab.decode(codes.content).data.data_ptr() == vocab.decode(codes).content.data.data_ptr()
    )
    assert (len(vocab), "a" in vocab, b"b" in vocab, "?" in vocab, None in vocab) == (
        3,
        True,
        True,
        False,
        False,
    )
    with pytest.raises(IndexError, match="3 is out of range for a length of 3"):
        vocab.decode(tensor([3], device))
    assert vocab.decode(tensor([3], device), check=False).tolist() == [None]


def sample(device):
    return Vocabulary(["red", None, "", b"\xff\0", "grün"], unknown=-2, null=-3, device=device)


def test_copies_and_moves(device):
    model = torch.nn.Sequential(sample("cpu")).to(device).half().type(torch.float64)
    assert model[0].device.type == device
    loaded = torch.nn.Sequential(Vocabulary(device=device))
    loaded.load_state_dict(saved_and_loaded(model.state_dict()))
    for other in (
        model,
        loaded,
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        model.cpu(),
    ):
        assert_is_the_sample(other[0])


def test_a_model_made_on_the_meta_device_loads(device):
    with torch.device("meta"):
        first, second = Vocabulary(), Vocabulary(["a"])
    first.load_state_dict(sample(device).state_dict(), assign=True)
    second.to_empty(device=device).load_state_dict(sample("cpu").state_dict())
    third = Vocabulary(device="meta")
    third.load_state_dict(sample("cpu").state_dict())
    assert_is_the_sample(third.to_empty(device=device))
    assert_is_the_sample(first)
    assert_is_the_sample(second)


def test_format_1_still_loads(device):
    vocab = Vocabulary(device=device)
    vocab.load_state_dict(
        torch.load(ROOT / "tests" / "data" / "vocabulary_v1.pt", weights_only=True)
    )
    assert_is_the_sample(vocab)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"format": torch.tensor(4)}, "it has format 4"),
        ({"offsets": torch.tensor([0, 2, 1])}, "must not decrease"),
        ({"offsets": torch.tensor([0, 1, 9])}, "must not exceed"),
        ({"offsets": torch.tensor([0, 1, 1])}, "must run from 0 to"),
        ({"data": torch.ones(2)}, "data must be 1-D uint8"),
        ({"data": "ab"}, "'data' must be a tensor"),
        ({"valid": torch.ones(3, dtype=torch.bool)}, "valid must have one entry per row"),
        ({"codes": torch.tensor([1])}, "'codes' must be 1-D int64 with at least 5"),
        ({"offsets": None}, "'offsets' must be a tensor"),
    ],
)
@pytest.mark.parametrize("strict", [True, False])
def test_a_damaged_state_leaves_the_module_as_it_was(device, damage, message, strict):
    state = {
        key: value
        for key, value in (Vocabulary(["a", "b"]).state_dict() | damage).items()
        if value is not None
    }
    vocab = sample(device)
    with pytest.raises(RuntimeError, match=message):
        vocab.load_state_dict(state, strict=strict)
    assert_is_the_sample(vocab)


def test_nothing_outside_can_put_the_index_out_of_step():
    source = column(["a", "b"], "cpu")
    model = torch.nn.ModuleList([Vocabulary(source), torch.nn.Linear(1, 1)])
    averaged = torch.optim.swa_utils.AveragedModel(model, use_buffers=True)
    for _ in range(2):
        averaged.update_parameters(model)
    source.data.zero_()
    model.state_dict()["0.data"].zero_()
    for vocab in (model[0], averaged.module[0]):
        assert vocab(column(["b", "a"], "cpu")).tolist() == [1, 0]


def test_the_hash_seed_is_not_drawn_from_torch():
    state = torch.get_rng_state()
    first, second = Vocabulary(["a"]), Vocabulary(["a"])
    assert torch.equal(state, torch.get_rng_state())
    assert not torch.equal(first.index, second.index)


def test_bird_strikes(device, real_data):
    with open(real_data / "birdstrikes.csv", newline="") as file:
        models = column([row["Aircraft Make Model"] for row in csv.DictReader(file)], device)
    for min_frequency, expected in ((1, (212, 15)), (5, (100, 116))):
        vocab = Vocabulary.fit(models[:8000], min_frequency=min_frequency)
        assert (len(vocab), int((vocab(models[8000:]) < 0).sum())) == expected


def test_movies(device, real_data):
    table = pytest.importorskip("pyarrow.parquet").read_table(
        real_data / "wiki_movies_2000_2023.parquet"
    )
    cast = from_arrow(table["cast"], device=device)
    vocab = Vocabulary.fit(cast[:4800], min_frequency=2)
    unknown = vocab(cast[4800:]) < 0
    empty = unknown.num() == 0
    assert (len(vocab), unknown.rows, int(unknown.count()), int(unknown.sum())) == (
        6254,
        1295,
        7656,
        2800,
    )
    assert (int(empty.sum()), int((unknown.all(-1) & ~empty).sum())) == (12, 75)


def test_the_meta_device_keeps_the_words(device):
    with torch.device("meta"):
        made_there = sample(None)
    for vocab in (made_there, sample("meta"), sample(device).to("meta"), copy.deepcopy(made_there)):
        assert vocab.device.type == "meta"
        assert_is_the_sample(vocab.to_empty(device=device))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"_offsets": torch.tensor([0, 9, 2])}, "must not exceed"),
        ({"_valid": torch.ones(1, dtype=torch.bool)}, "one entry per row"),
        ({"_data": None}, "NoneType"),
        ({"unknown": "a"}, "unknown must be an integer"),
    ],
)
def test_a_damaged_pickle_is_refused(damage, message):
    with pytest.raises(ValueError, match=f"cannot load the pickled Vocabulary: .*{message}"):
        Vocabulary().__setstate__(Vocabulary(["a", "b"]).__getstate__() | damage)


def test_share_memory(device):
    vocab = torch.nn.Sequential(sample(device)).share_memory()[0]
    (segment,) = vocab._table.segments
    strings = segment.keys
    assert all(
        part.is_shared() for part in (strings.data, strings.offsets, strings.valid, segment.index)
    )
    assert_is_the_sample(vocab)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_distributed_checkpoint(device, tmp_path):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict

    def model(vocab):
        return torch.nn.ModuleDict({"vocab": vocab, "head": torch.nn.Linear(1, 1)}).to(device)

    dcp.save(get_model_state_dict(model(sample(device))), checkpoint_id=tmp_path)
    restored = model(Vocabulary())
    state = get_model_state_dict(restored)
    for key, stored in dcp.FileSystemReader(tmp_path).read_metadata().state_dict_metadata.items():
        if state[key].shape != stored.size:
            state[key] = state[key].new_empty(stored.size)
    dcp.load(state, checkpoint_id=tmp_path)
    set_model_state_dict(restored, state)
    assert_is_the_sample(restored["vocab"])


def test_the_result_of_unique_loads_safely(device):
    for unique in (
        saved_and_loaded(column(["red", None, "", "grün", "red"], device).unique()),
        torch.load(ROOT / "tests" / "data" / "unique_v1.pt", weights_only=True),
    ):
        assert (unique.strings.tolist(), unique.counts.tolist()) == (["red", "", "grün"], [2, 1, 1])


def test_fit_does_linear_work(monkeypatch):
    rows, unique = [], Strings.unique
    monkeypatch.setattr(Strings, "unique", lambda x: rows.append(x.rows) or unique(x))
    batches = ([f"{batch} {row}" for row in range(100)] for batch in range(300))
    assert len(Vocabulary.fit(batches)) == 30_000
    assert 30_000 < sum(rows) < 5 * 30_000
