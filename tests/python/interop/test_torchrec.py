"""Conversions, against TorchRec itself."""

import pytest
import torch
from torch.testing import assert_close

from torch_ops import Ragged, Vocabulary, collate, from_torchrec, pool, to_torchrec


@pytest.fixture
def torchrec():
    return pytest.importorskip("torchrec", reason="see requirements-torchrec.txt")


def test_a_jagged_tensor_shares_its_values_both_ways(torchrec):
    ids = Ragged.from_list([[9], [1, 2], [], [3], [8]])[1:4]
    jagged = to_torchrec(ids, ids.compact() * 0.5)
    assert isinstance(jagged, torchrec.JaggedTensor)
    assert [part.tolist() for part in jagged.to_dense()] == [[1, 2], [], [3]]
    assert jagged.values().data_ptr() == ids.content[1:].data_ptr()
    back = from_torchrec(jagged)
    assert (back.tolist(), back.content.data_ptr()) == (ids.tolist(), jagged.values().data_ptr())
    assert from_torchrec(jagged, weights=True).tolist() == [[0.5, 1], [], [1.5]]


def test_a_keyed_tensor_goes_there_and_back_without_a_copy(torchrec):
    keyed = torchrec.KeyedJaggedTensor.from_lengths_sync(
        ["a", "none", "b"], torch.arange(5), torch.tensor([2, 0, 0, 0, 1, 2]), torch.rand(5)
    )
    ids, weights = from_torchrec(keyed), from_torchrec(keyed, weights=True)
    lists = {key: feature.tolist() for key, feature in ids.items()}
    assert lists == {"a": [[0, 1], []], "none": [[], []], "b": [[2], [3, 4]]}
    again = to_torchrec(ids, weights)
    assert (again.keys(), again.stride()) == (keyed.keys(), 2)
    assert again.values().data_ptr() == keyed.values().data_ptr()
    assert_close((again.weights(), again.offsets()), (keyed.weights(), keyed.offsets()))
    reordered = to_torchrec({key: ids[key] for key in ("b", "a")})
    assert reordered.values().tolist() == [2, 3, 4, 0, 1]


@pytest.mark.parametrize("weighted", [False, True])
def test_codes_feed_an_embedding_bag_collection(torchrec, weighted):
    columns = {
        "tags": Ragged.from_list([["a", "new"], [], ["b", "a", "b"]]),
        "clicks": Ragged.from_list([[10**12], [7, 8], []]),
        "nothing": Ragged.from_list([[], [], []]),
    }
    vocabs = {key: Vocabulary.fit(x[1:], unknown_buckets=3) for key, x in columns.items()}
    codes = {key: vocabs[key](x) for key, x in columns.items()}
    scales = {key: (x * 0.5 + 1).map(torch.Tensor.requires_grad_) for key, x in codes.items()}
    tables = [
        torchrec.EmbeddingBagConfig(len(vocab) + 3, 4, key, feature_names=[key])
        for key, vocab in vocabs.items()
    ]
    collection = torchrec.EmbeddingBagCollection(tables, is_weighted=weighted)
    pooled = collection(to_torchrec(codes, scales if weighted else None))
    for key, ids in codes.items():
        table = collection.embedding_bags[key].weight
        expected = pool(table, ids, "sum", scales[key] if weighted else None)
        assert_close(pooled[key], expected)
        inputs = [table, scales[key].content][: 1 + weighted]
        grads = [
            torch.autograd.grad(r.sum(), inputs, retain_graph=True) for r in (pooled[key], expected)
        ]
        assert_close(*grads)


def test_inverse_indices_give_each_sample_its_list(torchrec):
    def keyed(indices):
        return torchrec.KeyedJaggedTensor(
            ["a", "b"],
            torch.tensor([2, 3, 4, 5, 6]),
            torch.arange(5.0),
            torch.tensor([1, 1, 1, 2]),
            stride_per_key_per_rank=[[3], [1]],
            inverse_indices=(["b", "a"], torch.tensor([[0, 0, 0], indices], dtype=torch.int32)),
        )

    ids, weights = from_torchrec(keyed([2, 0, 1])), from_torchrec(keyed([2, 0, 1]), weights=True)
    assert (ids["a"].tolist(), ids["b"].tolist()) == ([[4], [2], [3]], [[5, 6]] * 3)
    assert weights["a"].tolist() == [[2], [0], [1]]
    for index in (3, -1):
        with pytest.raises(IndexError, match=f"inverse index {index} of 'a' is out of range"):
            from_torchrec(keyed([0, index, 0]))


def test_masks_that_hide_nothing_are_dropped(torchrec):
    pa = pytest.importorskip("pyarrow")
    ids = collate([[None], [2**24 + 1], [], None], schema=pa.list_(pa.int64()))[1:3]
    assert from_torchrec(to_torchrec(ids, ids * 0 + 0.5), weights=True).tolist() == [[0.5], []]
    empty = Ragged.from_list([[], []], torch.float32)
    assert to_torchrec({"empty": empty, "ids": ids}).values().tolist() == [2**24 + 1]


IDS = Ragged.from_list([[1, 2], [3]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: to_torchrec(Ragged.from_list([[1, None]])), "nothing missing"),
        (lambda: to_torchrec({"a": Ragged.from_list([["x"]])}), "'a' must be one level of lists"),
        (lambda: to_torchrec({"a": IDS, "b": IDS[:1]}), "must have as many rows"),
        (lambda: to_torchrec({"a": IDS}, {"b": IDS}), "the keys of the features"),
        (lambda: to_torchrec(IDS, IDS[::-1]), "lists must have the same length"),
        (lambda: to_torchrec(Ragged.from_list([[1], None])), "nothing missing"),
        (lambda: to_torchrec({"a": IDS, "b": IDS * 0.5}), "all integers or all floats"),
        (lambda: to_torchrec({}), "at least one feature"),
        (lambda: from_torchrec(IDS), "expected a JaggedTensor"),
        (lambda: from_torchrec(to_torchrec(IDS), weights=True), "has none"),
    ],
)
def test_mistakes(torchrec, call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()
