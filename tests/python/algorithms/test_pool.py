"""`pool` gives what `embedding_bag` gives, for any bags."""

import re

import pytest
import torch
from support import (
    INF,
    NAN,
    assert_same,
    compile_counting,
    misaligned,
    offsets_of,
    ops,
    ragged,
    random_lists,
    tensor,
)
from torch.autograd import gradcheck, gradgradcheck
from torch.nn.functional import embedding_bag
from torch.testing import assert_close

import torch_ops
from torch_ops import Masked, Ragged, pool, take

MODES = ("sum", "mean", "max")
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
every_mode = pytest.mark.parametrize("mode", MODES)


def bags_of(lengths, rows, device, origin=0):
    offsets = offsets_of(lengths, device, origin)
    return Ragged.from_offsets(torch.randint(rows, (int(offsets[-1]) + 3,), device=device), offsets)


def by_embedding_bag(table, bags, mode, weights=None):
    start, stop = int(bags.offsets[0]), int(bags.offsets[-1])
    scales = None if weights is None else weights[start:stop]
    ids, offsets = bags.content[start:stop], bags.offsets[:-1] - start
    return embedding_bag(ids, table, offsets, mode=mode, per_sample_weights=scales)


def gradients(result, *inputs):
    upstream = torch.linspace(-1, 2, result.numel()).view(result.shape).to(result)
    return [grad.to_dense() for grad in torch.autograd.grad(result, inputs, upstream)]


@pytest.mark.parametrize(
    ("mode", "expected"), [("sum", [0, 6, 0]), ("mean", [0, 3, 0]), ("max", [0, 4, 0])]
)
def test_empty_and_missing_bags_give_zeros(device, mode, expected):
    table = tensor([1.0, 2, 4], device)
    for lists in ([[], [1, 2], []], [None, [None, 1, -1, 2], [-5, None]]):
        assert pool(table, Ragged.from_list(lists, device=device), mode).tolist() == expected


@every_mode
@pytest.mark.parametrize("width", [1, 2, 3, 4, 63, 300])
def test_values_and_gradients_agree_with_embedding_bag(device, rng, mode, width):
    # Lengths on either side of a node of each tier, on both devices.
    sizes = (0, 1, 2, 5, 31, 32, 33, 63, 127, 128, 129, 255, 256, 1023, 1025, 4096, 9000)
    for sparse in (False, True):
        bags = bags_of([rng.choice(sizes) for _ in range(24)], 500, device, rng.randint(0, 200))
        table = torch.randn(500, width, dtype=torch.float64, device=device, requires_grad=True)
        inputs = [table]
        if mode == "sum":  # the only one in which torch takes weights
            inputs.append(torch.randn_like(bags.content, dtype=table.dtype, requires_grad=True))
        actual = pool(table, bags, mode, *inputs[1:], sparse=sparse)
        expected = by_embedding_bag(table, bags, mode, *inputs[1:])
        assert_close(actual, expected)
        assert_close(gradients(actual, *inputs), gradients(expected, *inputs))


@every_mode
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_dtype_accumulates_widely_and_alignment_changes_no_bit(device, mode, dtype):
    bags = bags_of([3, 0, 20_000, 1, 700], 90, device)
    narrow_ids = Ragged.from_offsets(bags.content.int(), bags.offsets.int())
    for width in (1, 4, 8, 125):
        table = torch.rand(90, width, device=device).to(dtype)
        actual = pool(table, bags, mode)
        assert_close(actual, by_embedding_bag(table.double(), bags, mode).to(dtype))
        assert torch.equal(pool(misaligned(table), narrow_ids, mode), actual)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_results_round_as_torch_does(device, dtype):
    """Every value of the type, times factors that lead to ties, subnormals and overflow."""
    table = torch.arange(-(2**15), 2**15, device=device).short().view(dtype)
    ids = torch.arange(len(table), device=device)
    for factor in (1, 0.5, 1.5, 0.333, 2**-10, 1.001):
        weights = torch.full_like(table, factor)
        expected = (table.float() * weights.float()).to(dtype)
        for width in (1, 32):
            rows = len(table) // width
            actual = pool(table.view(rows, width), ids[:rows], "sum", weights[:rows])
            assert_close(actual.flatten(), expected, rtol=0, atol=0, equal_nan=True)


def test_a_bag_of_a_million_is_accurate_and_the_same_on_any_number_of_threads(device):
    table = torch.rand(1000, 4, device=device, requires_grad=True)
    bags = bags_of([2, 1_100_000, 3], 1000, device)
    results = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        pooled = pool(table, bags)
        results.append([pooled, *gradients(pooled, table)])
    assert_close(results[0], results[1], rtol=0, atol=0)
    assert_close(
        results[0][0].double(), by_embedding_bag(table.double(), bags, "sum"), rtol=1e-6, atol=0
    )


@every_mode
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_any_depth_with_missing_values_and_junk_around(device, rng, mode, depth):
    table = torch.randn(7, 2, 3, dtype=torch.float64, device=device, requires_grad=True)
    for _ in range(15):
        lists = random_lists(rng, depth, lambda: rng.randint(-2, 6))
        ids = ragged(rng, lists, device, depth=depth)
        weights = ids.compact() * 0.5 - 1.25
        actual = pool(table, ids, mode, weights)

        def expected(entry, level):
            if level > 1:
                return entry and [expected(inner, level - 1) for inner in entry]
            rows = [table[i] * (i * 0.5 - 1.25) for i in entry or [] if i is not None and i >= 0]
            reducer = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[mode]
            return reducer(torch.stack(rows or [table[0] * 0]), 0).tolist()

        assert_same(actual, [expected(entry, depth) for entry in lists], 1e-12)


@every_mode
def test_both_gradients_twice(device, mode):
    ids = Ragged.from_list([[0, 2, None, 2], [], [-1, 1], [3, 0]], device=device)
    table = torch.randn(5, 2, dtype=torch.float64, device=device, requires_grad=True)
    weights = torch.randn(8, dtype=torch.float64, device=device, requires_grad=True)
    for check in (gradcheck, gradgradcheck):
        assert check(lambda t, w: pool(t, ids, mode, w), (table, weights))


def test_max_takes_the_first_of_equals_and_propagates_nan(device):
    table = tensor([[1.0, -INF, 2], [1, -INF, NAN], [0, -INF, NAN]], device).requires_grad_()
    for repeats in (1, 5000):
        ids = tensor([-1, 0, 1, 2] * repeats, device)
        values, positions = ops.pool_argmax(table, ids, offsets_of([0, len(ids)], device))
        assert_same(values, [[0, 0, 0], [1, -INF, NAN]])
        assert positions.tolist() == [[-1, -1, -1], [1, 1, 2]]
        assert torch.autograd.grad(values.sum(), table)[0].tolist() == [
            [1, 1, 0],
            [0, 0, 1],
            [0] * 3,
        ]


@every_mode
def test_nan_in_what_is_skipped_reaches_nothing(device, mode):
    table = tensor([[NAN], [2.0]], device).requires_grad_()
    valid = tensor([True, False, True, True, True], device)
    ids = Ragged(Masked(tensor([0, 0, -1, 1, 0], device), valid), tensor([1, 4], device))
    weights = tensor([NAN, NAN, NAN, 3, NAN], device).requires_grad_()
    result = pool(table, ids, mode, weights)
    result.sum().backward()
    assert result.tolist() == [[6]]
    assert (table.grad.tolist(), weights.grad.tolist()) == ([[0], [3]], [0, 0, 0, 2, 0])


def test_missing_weights_skip_their_ids_and_bags(device):
    table = tensor([1.0, 2, 4], device)
    ids = Ragged.from_list([[0, 1], [2], [1, 2]], device=device)
    weights = Ragged.from_list([[None, 3], None, [1, 2]], device=device)
    assert pool(table, ids, "mean", weights).tolist() == [6, 0, 5]


def test_tensors_are_bags_of_one_or_of_a_row(device):
    table = tensor([1.0, 2, 4], device)
    assert pool(table, tensor([2, -1, 0], device)).tolist() == [4, 0, 1]
    assert pool(table, Masked.from_list([None, 1], device=device)).tolist() == [0, 2]
    ids = tensor([[0, 1], [2, 2]], device, torch.uint8)
    assert pool(table, ids, "sum", tensor([[1, 2], [3, 4]], device)).tolist() == [5, 28]
    assert pool(table, Masked(ids, tensor([False, True], device)), "max").tolist() == [0, 4]


@every_mode
@pytest.mark.parametrize("sparse", [False, True])
def test_batches_with_nothing_in_them(device, mode, sparse):
    table = torch.ones(3, 2, device=device, requires_grad=True)
    for lists in ([], [[]], [None, [None]]):
        result = pool(table, Ragged.from_list(lists, device=device), mode, sparse=sparse)
        assert result.tolist() == [[0, 0]] * len(lists)
        assert gradients(result, table)[0].tolist() == [[0, 0]] * 3
    ids = Ragged.from_list([[-1]], device=device)
    assert pool(table[:0], ids, mode).tolist() == [[0, 0]]
    assert pool(table[:, :0], ids, mode).shape == (1, 0)


def test_a_slice_gives_the_rows_of_the_whole(device):
    table = torch.randn(50, 3, dtype=torch.float64, device=device)
    bags = bags_of([5] * 3000, 50, device)
    weights = torch.rand_like(bags.content, dtype=table.dtype)
    assert_close(pool(table, bags[40:44], "sum", weights), pool(table, bags, "sum", weights)[40:44])
    assert_close(pool(table, bags[40:44]), take(table, bags[40:44]).sum(axis=-1))


@every_mode
def test_many_features_equal_one_at_a_time(device, rng, mode):
    """More than share a launch, of every kind of lane and height of tree."""
    tables, ids, weights = [], [], []
    for feature in range(40):
        dtype = torch.float32 if feature % 8 else torch.float16
        width = 4 if feature % 5 else rng.choice((1, 3, 64))
        tables.append(torch.randn(30, width, device=device, dtype=dtype, requires_grad=True))
        ids.append(bags_of([rng.choice((0, 3, 200, 5000)) for _ in range(feature % 4)], 30, device))
        weights.append(torch.rand(len(ids[-1].content), device=device) if feature % 3 else None)
    singly = [
        pool(*feature[:2], mode, feature[2]) for feature in zip(tables, ids, weights, strict=True)
    ]
    together = pool(tables, ids, mode, weights)
    assert_close(together, singly, rtol=0, atol=0)
    for table, ours, theirs in zip(tables, together, singly, strict=True):
        assert_close(gradients(ours, table), gradients(theirs, table), rtol=0, atol=0)
    with torch.no_grad():
        assert_close(pool(tables, ids, mode, weights), singly, rtol=0, atol=0)
    assert pool([], []) == []


def test_a_sparse_gradient_has_each_used_row_once(device):
    table = torch.zeros(2**33, 0, device=device, requires_grad=True)
    ids = Ragged.from_list([[2**32 + 1, 7, -1], [7, None]], device=device)
    (grad,) = torch.autograd.grad(pool(table, ids, sparse=True).sum(), table)
    assert grad.is_coalesced()
    assert grad.indices().tolist() == [[7, 2**32 + 1]]


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("is_penalty_sparse", [False, True])
def test_a_sparse_gradient_has_the_second_derivative_of_a_dense_one(
    device, mode, is_penalty_sparse
):
    table = torch.randn(6, 3, dtype=torch.float64, device=device, requires_grad=True)
    ids = Ragged.from_list([[1, 4, None, 1], [], [5, 0]], device=device)
    factors = torch.randn(6, dtype=torch.float64, device=device, requires_grad=True)
    weights = Ragged(factors, ids.offsets) if mode == "sum" else None

    def second(sparse):
        loss = pool(table, ids, mode, weights=weights, sparse=sparse).sin().sum()
        (grad,) = torch.autograd.grad(loss, table, create_graph=True)
        rows = grad.values() if sparse and is_penalty_sparse else grad.to_dense()
        found = torch.autograd.grad(rows.square().sum(), (table, factors), materialize_grads=True)
        return [part.to_dense() for part in found]

    torch.testing.assert_close(second(True), second(False))


@pytest.mark.filterwarnings("ignore:Sparse invariant checks")
@pytest.mark.parametrize(
    "optimizer", [torch.optim.SparseAdam, torch.optim.Adagrad, torch.optim.SGD]
)
def test_optimizers_train_as_with_embedding_bag(device, optimizer):
    start = torch.randn(40, 4, dtype=torch.float64, device=device)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    step = optimizer([ours, theirs], lr=0.1)
    for _ in range(3):
        step.zero_grad()
        for bags in (bags_of([2, 0, 9], 40, device) for _ in range(2)):  # gradients accumulate
            pool(ours, bags, "mean", sparse=True).square().sum().backward()
            flat = bags.flatten()
            embedding_bag(flat, theirs, bags.offsets[:-1], sparse=True).square().sum().backward()
        assert ours.grad.is_sparse
        step.step()
    assert_close(ours, theirs)
    assert not torch.equal(ours, start)


@pytest.mark.parametrize("length", [3, 70_000])
def test_an_id_beyond_the_table_is_named_or_skipped(device, length):
    table = torch.ones(5, 4, device=device, requires_grad=True)
    ids = torch.zeros(length + 2, dtype=torch.int64, device=device)
    ids[0], ids[length // 2 + 1], ids[-1] = 99, 5, 99  # the first and last are in no bag
    bags = Ragged.from_offsets(ids, tensor([1, length + 1], device))
    message = f"[{length // 2 + 1}] = 5 is out of range for a length of 5"
    with pytest.raises(IndexError, match=re.escape(f"torch_ops::pool: ids{message}")):
        pool(table, bags)
    with pytest.raises(IndexError, match=re.escape(f"torch_ops::pool_many: ids[1]{message}")):
        pool([table, table], [ids[1:2], bags])
    for sparse in (False, True):
        result = pool(table, bags, "mean", sparse=sparse, check=False)
        assert result.tolist() == [[1] * 4]
        assert_same(torch.autograd.grad(result.sum(), table)[0].to_dense()[0], [1] * 4, 1e-5)


TABLE, IDS = torch.ones(3, 2), Ragged.from_list([[0, 1], [2]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TABLE, IDS, "min"), "mode must be 'sum', 'mean' or 'max', but is 'min'"),
        ((TABLE.long(), IDS), "table must be float16, bfloat16, float32 or float64, but is int64"),
        ((torch.nn.Embedding(3, 2), IDS), "table must be a tensor, but is Embedding"),
        ((TABLE, IDS * 1.0), "ids must be a signed integer type, but is float32"),
        ((TABLE, Ragged.from_list([["a"]])), "pooling by ids needs numbers"),
        ((TABLE, [[0, 1]]), "pooling by ids needs numbers, but got list"),
        ((TABLE, torch.ones(1, 1, 1).long()), "ids must be lists, 1-D or 2-D"),
        ((TABLE, IDS, "sum", torch.ones(2)), "one entry per row of their content: expected 3"),
        ((TABLE, IDS, "sum", Ragged.from_list([[1], [2, 3]])), "lists must have the same length"),
        ((TABLE, IDS, "sum", Ragged.from_list([[[1]]])), "weights must have the depth of ids, 1"),
        ((TABLE, IDS, "sum", IDS * 1j), "weights must be float32, but is complex64"),
        ((TABLE, torch.ones(2).long(), "sum", torch.ones(3)), "weights must have the shape of ids"),
        (([TABLE], IDS), "ids must be a list like the tables, but is Ragged"),
        (([TABLE], [IDS, IDS]), "ids must have one entry per table, 1, but has 2"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=re.escape(message)):
        pool(*arguments)


@pytest.mark.parametrize("sparse", [False, True])
def test_one_compiled_graph_trains_at_any_size(device, sparse):
    tables = [torch.nn.Parameter(torch.randn(20, 4, device=device)) for _ in range(3)]

    def job(ids, weights):
        kept = ids[ids > 3]  # a size that depends on data
        first, second = pool(tables[:2], [ids, kept], "mean", [weights, None], sparse=sparse)
        return first * second + pool(tables[2], kept, "max", sparse=sparse)

    compiled, counter = compile_counting(job, dynamic=True)
    for lengths in ([3, 0, 9, 1, 2, 1, 7], [5] * 30, [300, 2] * 4):
        ids = bags_of(lengths, 20, device)
        weights = torch.rand(len(ids.content), device=device, requires_grad=True)
        actual, expected = compiled(ids, weights), job(ids, weights)
        assert_close(actual, expected)
        assert_close(gradients(actual, *tables, weights), gradients(expected, *tables, weights))
    assert counter.frame_count == 1


def test_a_sparse_gradient_compiles_without_fullgraph(device):
    table = torch.nn.Parameter(torch.ones(9, 2, device=device))
    torch._dynamo.reset()
    compiled = torch.compile(lambda ids: pool(table, ids, sparse=True).sum(), backend="aot_eager")
    compiled(Ragged.from_list([[7, 2], [7]], device=device)).backward()
    grad = table.grad.coalesce()
    assert (grad.indices().tolist(), grad.values().tolist()) == ([[2, 7]], [[1, 1], [2, 2]])


def test_exported_for_any_batch(device):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.tables = torch.nn.ParameterList(
                torch.randn(20, 4, device=device) for _ in range(2)
            )

        def forward(self, ids):
            first, second = pool(list(self.tables), [ids, ids], "max", [None, ids * 0.5])
            return first + second + pool(self.tables[0], ids, "mean", sparse=True)

    model, example = Model(), bags_of([3, 0, 9], 20, device)
    shapes = torch_ops.dynamic_shapes((example,))
    served = torch.export.export(model, (example,), dynamic_shapes=shapes).module()
    batch = bags_of([2, 400, 0, 1, 1], 20, device)
    assert_close(served(batch), model(batch))


@pytest.mark.gpu
@every_mode
def test_a_training_step_captures_in_a_cuda_graph(mode):
    table = torch.randn(50, 8, device="cuda", requires_grad=True)
    bags = bags_of([3, 0, 9000], 50, "cuda")

    def step():
        return torch.autograd.grad(pool(table, bags, mode, check=False).square().sum(), table)[0]

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(graph, stream=side):
        captured = step()
    bags.content.random_(50)
    graph.replay()
    torch.cuda.synchronize()
    assert torch.equal(captured, step())


@pytest.mark.gpu
def test_scratch_memory_is_a_twentieth_of_the_gathered_rows():
    table, bags = torch.randn(1000, 64, device="cuda"), bags_of([5, 2**20], 1000, "cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    pool(table, bags)
    assert torch.cuda.max_memory_allocated() - before <= 0.05 * 2**20 * 64 * 4


@pytest.mark.parametrize("sparse", [False, True])
def test_what_hidden_ids_hold_changes_no_bit_of_the_gradient(device, sparse):
    table = torch.randn(3, 4, device=device, requires_grad=True)
    ids, valid = torch.randint(3, (3000,), device=device), torch.rand(3000, device=device) < 0.7
    offsets, upstream = torch.arange(0, 3001, 3, device=device), torch.randn(1000, 4, device=device)
    first, second = (
        torch.autograd.grad(
            pool(table, Ragged(Masked(each, valid), offsets), sparse=sparse), table, upstream
        )[0].to_dense()
        for each in (ids, ids.masked_fill(~valid, 0))
    )
    assert torch.equal(first, second)
