"""`nn.Embedding` and `nn.EmbeddingBag` take containers, and their options hold."""

import copy

import pytest
import torch
from support import assert_same, compile_counting, ragged, random_lists, tensor
from torch import nn
from torch.testing import assert_close

from torch_ops import Masked, Ragged, Vocabulary


def test_padding_and_a_sparse_gradient(device):
    table = tensor([[1.0], [2], [4]], device)
    layer = nn.EmbeddingBag.from_pretrained(table, False, mode="sum", padding_idx=0, sparse=True)
    result = layer(Ragged.from_list([[0, 2, 2], [0]], device=device))
    result.sum().backward()
    grad = layer.weight.grad.coalesce()
    assert result.tolist() == [[8], [0]]
    assert (grad.indices().tolist(), grad.values().tolist()) == ([[2]], [[2]])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("padding_idx", [None, 1, -2])
@pytest.mark.parametrize("mode", ["sum", "mean", "max", None])
def test_layers_agree_with_their_calls_on_tensors(device, rng, mode, padding_idx, sparse):
    options = {"padding_idx": padding_idx, "sparse": sparse, "device": device}
    ours = nn.EmbeddingBag(6, 3, mode=mode, **options) if mode else nn.Embedding(6, 3, **options)
    nn.init.normal_(ours.weight)  # a padding row need not be zero
    theirs = copy.deepcopy(ours)
    theirs.sparse = False
    lists = random_lists(rng, 1, lambda: rng.randrange(6), missing=0, rows=20)
    ids, packed = ragged(rng, lists, device), Ragged.from_list(lists, device=device)
    if mode is None:
        actual, expected = ours(ids).flatten().fill_none(0), theirs(packed.content)
    else:
        weights = packed * 0.5 if mode == "sum" else None
        actual = ours(ids, per_sample_weights=weights)
        expected = theirs(
            packed.content, packed.starts, None if weights is None else weights.content
        )
    assert_close(actual, expected)
    for result in (actual, expected):
        result.square().sum().backward()
    assert ours.weight.grad.is_sparse == sparse
    assert_close(ours.weight.grad.to_dense(), theirs.weight.grad)


def test_unknown_and_missing_ids_give_missing_vectors(device, rng):
    layer = nn.Embedding.from_pretrained(tensor([[1.0], [2], [4]], device), padding_idx=1)
    ids = ragged(rng, [[[2, -1], None, [None, 1]], None, []], device, depth=2)
    assert layer(ids).tolist() == [[[[4], None], None, [None, [2]]], None, []]
    assert layer(Masked.from_list([None, 0], device=device)).tolist() == [None, [1]]
    assert layer(Ragged.from_list([[]], device=device)).sum(axis=-1).tolist() == [[0]]
    pairs = Ragged.from_counts(tensor([[0, -1]], device), tensor([1], device))
    assert layer(pairs).tolist() == [[[[1], None]]]


@pytest.mark.parametrize("layer", [nn.Embedding, nn.EmbeddingBag])
def test_what_cannot_hold_raises(device, layer):
    ids = Ragged.from_list([[0, 3]], device=device)
    with pytest.raises(IndexError, match=r"ids\[1\] = 3 is out of range for a length of 3"):
        layer(3, 2, device=device)(ids)
    for option in ("max_norm", "scale_grad_by_freq"):
        with pytest.raises(NotImplementedError, match=option):
            layer(4, 2, device=device, **{option: 1})(ids)


def test_lists_bring_their_own_offsets():
    with pytest.raises(ValueError, match="offsets must be None"):
        nn.EmbeddingBag(4, 2)(Ragged.from_list([[0]]), torch.tensor([0]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_both_layers_compile(device, dynamic):
    vocab = Vocabulary(["pad", "a", "b"], unknown_buckets=2, device=device)
    bag = nn.EmbeddingBag(5, 2, mode="sum", padding_idx=0, sparse=True, device=device)
    each = nn.Embedding(5, 2, padding_idx=0, device=device)

    def job(words, weights):
        codes = vocab(words)
        return bag(codes, per_sample_weights=weights) * each(codes).max(axis=-1).fill_none(0)

    words = Ragged.from_list([["a", "pad", "new"], [], [None, "b"]], device=device)
    weights = Ragged.from_list([[1.0, 2, 3], [], [4, 5]], device=device)
    results = [
        function(words, weights)
        for function in (job, compile_counting(job, "aot_eager", dynamic=dynamic)[0])
    ]
    assert_same(results[1], results[0].tolist())
    assert_close(*[torch.autograd.grad(r.sum(), (bag.weight, each.weight)) for r in results])
