"""Containers under torch.compile. Single operators are in test_every_operator.py."""

import pytest
import torch
from support import assert_same, compile_counting, ops, random_lists, tensor
from torch._dynamo.utils import counters

import torch_ops
from torch_ops import Masked, Ragged, Strings, Vocabulary, index_in, mark_dynamic, take


def numbers(rng, device, rows, depth=1, missing=0.2):
    """With something missing at every level, so that all sizes have the same structure."""
    lists = random_lists(rng, depth, lambda: float(rng.randint(-9, 9)), missing, rows)
    tail = [[1.0, None], None] if depth == 1 else [[[1.0, None], None], None]
    return Ragged.from_list(lists + tail, depth=depth, device=device)


def as_lists(result):
    return (
        [as_lists(part) for part in result]
        if isinstance(result, (tuple, list))
        else result.tolist()
    )


def assert_one_graph(function, batches, backend="aot_eager"):
    compiled, counter = compile_counting(function, backend, dynamic=True)
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        for batch in batches:
            assert_same(as_lists(compiled(*batch)), as_lists(function(*batch)), 1e-5)
    assert counter.frame_count == 1


FLAT = {
    "last axis": lambda x: (
        x.sum(-1),
        x.max(-1, initial=0),
        x.argmin(-1, keepdims=True),
        x.var(-1, correction=0),
    ),
    "all items": lambda x: (x.mean(), x.argmax(), x.min(keepdims=True)),
    "axis 0": lambda x: (x.sum(0), x.argmax(0), x.max(0, width=5)),
    "per item": lambda x: (x.softmax(), x.cumsum(), x.local_index(), x.broadcast(x.num())),
    "missing": lambda x: (
        x.drop_none(),
        x.fill_none(0),
        x.is_none(1),
        x.firsts(),
        x.drop_none(1, capacity=200),
    ),
    "flatten": lambda x: (x.flatten(), x.flatten(None), x.flatten(0), x.compact()),
    "dense": lambda x: (
        x.pad_none(2),
        x.pad_none(3, clip=True).to_regular(),
        x.to_padded(),
        x.to_padded(2, -1),
    ),
    "from_padded": lambda x: Ragged.from_padded(x.to_padded(4), x.num().fill_none(0)),
    "arithmetic": lambda x: (
        2 - x * x.sum(-1),
        x.is_none() * x,
        x * x.is_none(),
        torch.cos(x),
        x.map(torch.exp),
        x + x.compact(),
    ),
    "comparisons": lambda x: (
        x > 1,
        x == 1,
        (x > 0) & x.lt(5),
        ~x.ge(2),
        torch.where(x > 0, x, -x),
    ),
    "selection": lambda x: (
        x[x > 0],
        x[x.num() > 1],
        x[x.argmax(-1, keepdims=True)],
        x[x.num().fill_none(0) % 2],
    ),
    "slices": lambda x: (x[1:], x[:-1].sum(-1), x[::2], x[:, 1:]),
    "order": lambda x: (x.sort(), x.argsort(descending=True)),
    "joining": lambda x: (
        torch_ops.concatenate([x, x]),
        torch_ops.concatenate([x, x[x > 0]], axis=1),
    ),
    "tuples": lambda x: (x.combinations(2), torch_ops.cartesian([x, x[x > 0]], nested=True)),
    "chain": lambda x: x[x.num() > 1].drop_none().pad_none(3)[:, :2].sum(0),
}

NESTED = {
    "reducers": lambda x: (x.sum(0), x.argmax(1), x.max(2), x.sum()),
    "structure": lambda x: (
        x.flatten(2),
        x.drop_none(),
        x.pad_none(2, axis=2),
        x.num(2),
        x.firsts(),
    ),
    "regular": lambda x: x.pad_none(2, 1, clip=True).pad_none(2, 2, clip=True).to_regular(),
    "selection": lambda x: (x[x > 0], x[x.sum(-1) > 0], x * x.sum(-1)),
}


@pytest.mark.parametrize("name", FLAT)
def test_lists(device, rng, name):
    backend = "inductor" if device == "cuda" or name == "chain" else "aot_eager"
    assert_one_graph(FLAT[name], [(numbers(rng, device, rows),) for rows in (9, 14, 30)], backend)


@pytest.mark.parametrize("name", NESTED)
def test_nested_lists(device, rng, name):
    backend = "inductor" if device == "cuda" else "aot_eager"
    assert_one_graph(
        NESTED[name], [(numbers(rng, device, rows, 2),) for rows in (9, 14, 30)], backend
    )


def test_strings_and_their_views(device, rng):
    vocab = Vocabulary(["a", "bb", "c" * 50], device=device)

    def job(words, codes):
        view = words[1::2]
        return (
            index_in(view, words[2:]),
            index_in([words, view], [vocab.entries, words]),
            vocab.decode(vocab(words[codes[:, 0]])).compact(),
            tuple(words.unique()),
            words.argsort(),
            (words == "a", words.fill_none("?"), words != words),
            torch_ops.align_codes(codes, [words], [vocab]),
        )

    batches = [
        (
            Strings.from_list([None, *rng.choices(["a", "bb", "?", ""], k=rows)], device=device),
            torch.randint(rows, (rows + 3, 1), device=device),
        )
        for rows in (9, 14, 30)
    ]
    assert_one_graph(job, batches, "inductor")


def test_eager_calls_make_no_graph(device):
    counters.clear()
    words = Strings.from_list(["a", "b"], device=device)
    assert index_in([words], [words])[0].tolist() == Vocabulary.fit(words)(words).tolist() == [0, 1]
    assert not counters["frames"]
    assert not counters["stats"]


def test_a_strided_view(device):
    compiled, _ = compile_counting(lambda values, offsets: ops.sum(values[::2], offsets))
    assert compiled(torch.arange(6, device=device), tensor([0, 2, 3], device)).tolist() == [2, 4]


def test_mark_dynamic_covers_empty_and_single_batches(device):
    vocab, scores = Vocabulary(["a", "b"], device=device), tensor([1.0, 2.0], device)
    compiled, counter = compile_counting(lambda x: take(scores, vocab(x)).drop_none().sum(-1))
    for lists, expected in (([["a", "b"], ["?"]], [3, 0]), ([["b"]], [2]), ([[]], [0]), ([], [])):
        assert (
            compiled(mark_dynamic(Ragged.from_list(lists, str, device=device))).tolist() == expected
        )
    assert counter.frame_count == 1


def test_backward_through_sizes_that_depend_on_data(device):
    def loss(values, offsets):
        x = Ragged.from_offsets(values, offsets)
        return (x[x > 0].pad_none(2).fill_none(1).prod(-1) * x.max(-1).fill_none(0)).sum()

    compiled, counter = compile_counting(loss, dynamic=True)
    for items in ([1.0, -2, 3, 4, 5], [-1.0, -2, -3, -4, -5, -6]):
        values, offsets = tensor(items, device).requires_grad_(), tensor([0, 3, 3, 5], device)
        grads = [
            torch.autograd.grad(function(values, offsets), values) for function in (compiled, loss)
        ]
        torch.testing.assert_close(*grads)
    assert counter.frame_count == 1


def test_shared_offsets_are_guarded(device):
    compiled, _ = compile_counting(lambda a, b: a + b, "aot_eager")
    x = Ragged.from_list([[1, 2], [3]], device=device)
    assert compiled(x, x * 2).tolist() == [[3, 6], [9]]
    with pytest.raises(RuntimeError, match="lists must have the same length"):
        compiled(x, Ragged.from_list([[1], [2, 3]], device=device))


@pytest.mark.gpu
def test_a_pipeline_replays_in_a_cuda_graph():
    vocab, scores = Vocabulary(["a", "b", "c"], device="cuda"), tensor([1.0, 10.0, 100.0], "cuda")

    def job(x):
        kept, needed = take(scores, vocab(x), check=False).drop_none(capacity=5, check=False)
        return kept.sum(-1), needed

    static = Ragged.from_list([["a", "?"], ["b", "c"], []], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sums, needed = job(static)
    new = Ragged.from_list([["?"], [], ["c", "?", "c"]], device="cuda")
    for target, source in zip(*map(torch.utils._pytree.tree_leaves, (static, new)), strict=True):
        target.copy_(source)
    graph.replay()
    assert (sums.tolist(), needed.item()) == ([0, 0, 200], 2)


@pytest.mark.gpu
def test_reduce_overhead_mode():
    if torch.cuda.get_allocator_backend() != "native":
        pytest.skip("torch supports this mode only with its own allocator")
    vocab, scores = Vocabulary(["a", "b"], device="cuda"), tensor([1.0, 2.0], "cuda")
    torch._dynamo.reset()
    counters.clear()
    compiled = torch.compile(
        lambda x: take(scores, vocab(x)).max(-1), fullgraph=True, mode="reduce-overhead"
    )
    for word, expected in (("a", 1), ("b", 2), ("?", None), ("a", 1)):
        result = compiled(Ragged.from_list([[word, "?"], []], device="cuda"))
        assert isinstance(result, Masked)
        assert result.tolist() == [expected, None]
    assert counters["inductor"]["cudagraph_skips"] == 0


def test_a_row_mask_is_checked_when_compiled():
    compiled, _ = compile_counting(lambda x, mask: x[mask][::2], dynamic=True)
    x = Ragged.from_list([[1, 2], [3], [4], [5]])
    assert compiled(x, torch.tensor([True, False, True, True])).tolist() == [[1, 2], [5]]
    with pytest.raises(RuntimeError, match="one entry per row"):
        compiled(x, torch.tensor([True, False]))


@pytest.mark.parametrize(
    ("items", "values"),
    [(["a", "b"], []), (["a", "b"], ["a", None]), ([1, 2], [None]), ([1, 2], [2, None])],
)
def test_isin_traces_with_no_values_or_missing_ones(device, items, values):
    x = Ragged.from_list([items], device=device)
    compiled, _ = compile_counting(lambda x: x.isin(values), "aot_eager")
    assert compiled(x).tolist() == [[item in values for item in items]]
