"""What compilation makes of chains of operators. These count calls, and time nothing."""

import itertools
import operator
import random
from collections import Counter

import adl
import pytest
import torch
from support import (
    INF,
    NAN,
    Rewriting,
    assert_same,
    compile_counting,
    operators_run,
    ops,
    ragged,
    run_python,
    tensor,
)
from torch.utils._pytree import tree_map_only

from benchmarks.events import simulated_table
from torch_ops import (
    Masked,
    Ragged,
    cartesian,
    concatenate,
    dynamic_shapes,
    mark_dynamic,
    take,
    zip_fields,
)
from torch_ops._compile.nodes import is_ours


def columns(device, rows=9, seed=0):
    """Two columns on one set of offsets, with NaN around them, and in `w` where `x` is negative."""
    rng = random.Random(seed)
    lists = [[rng.uniform(-1, 1) for _ in range(rng.randrange(5))] for _ in range(rows)]
    x = ragged(rng, lists, device, torch.float64)
    return zip_fields({"x": x, "w": x.map(torch.sqrt)})


def plain(records):
    """With the strides and the width of offsets that one graph needs."""
    content = tree_map_only(
        torch.Tensor, lambda part: part.new(part.shape).copy_(part), records.content
    )
    return Ragged(content, tensor(records.offsets.tolist(), records.device))


def unpacked(job):
    return lambda records: job(records["x"], records["w"])


def ids_of(x):
    return torch.nan_to_num(x * 3 + 2).long()


def table_like(x):
    return torch.arange(20.0, dtype=x.dtype, device=x.device).view(5, 4) * 0.5 - 6


def scaled_pairs(x, w):
    a, b = zip_fields({"x": x, "w": w}).combinations(2)
    return a["x"] * b["w"]


def used_twice(x, w):
    kept = x[x > 0]
    return kept.sum(axis=-1), kept


def quotients(x, w):
    kept = ids_of(x)[ids_of(x) != 0]
    return ops.sum(7 // kept.content, kept.offsets)


def some_fields(x, w):
    """Not the first, from which the size is read."""
    records = zip_fields({"id": ids_of(x), "x": x, "unused": x > 0, "w": w})
    picked = records[x.num() > 1]
    joined = concatenate([picked, picked[:, 1:]], axis=1)
    return joined["w"] * 2 + joined["x"], records[:, ::2].num()


def at_its_peak(x):
    return x[x.argmax(axis=-1, keepdims=True)] + 1


def standardized(x):
    return (x - x.mean(axis=-1)) / x.std(axis=-1)


# Each job, and all the operators that it may still call. A check is marked with "!".
JOBS = {
    "filter, sum": (lambda x, w: w[x > 0].sum(axis=-1), "sum"),
    "two cuts": (lambda x, w: w[x > 0][w[x > 0] < 0.8].sum(axis=-1), "sum"),
    "filter, max": (lambda x, w: w[x > 0].max(axis=-1).fill_none(0), "max"),
    "filter, lengths": (lambda x, w: w[x > 0].num(), "drop_none_offsets"),
    "filtered product": (lambda x, w: (x[x > 0] * w[x > 0].log()).mean(axis=-1), "mean"),
    "filtered records": (
        lambda x, w: unpacked(torch.mul)(zip_fields({"x": x, "w": w})[x > 0]).sum(axis=-1),
        "weighted_sum",
    ),
    "filter, centre": (
        lambda x, w: abs(w[x > 0] - w[x > 0].mean(axis=-1)).sum(axis=-1),
        "mean broadcast sum",
    ),
    "filter used twice": (used_twice, "drop_none sum"),
    "filter, argmax": (lambda x, w: w[x > 0].argmax(axis=-1), "drop_none argmax"),
    "filter, pick at argmax": (
        lambda x, w: x[x < 0.5][abs(x[x < 0.5]).argmax(axis=-1, keepdims=True)].firsts(),
        "argmax",
    ),
    "filter, integer division": (quotients, "drop_none sum!"),
    "product, sum": (lambda x, w: (x * w).sum(axis=-1), "weighted_sum"),
    "filtered product, sum": (lambda x, w: (x * w)[x > 0].sum(axis=-1), "weighted_sum"),
    "computed factor": (lambda x, w: (x * w.exp()).sum(axis=-1), "sum"),
    "equal work": (lambda x, w: x.sum(axis=-1) * 2 + x.sum(axis=-1), "sum"),
    "two broadcasts": (lambda x, w: standardized(x), "mean std broadcast"),
    "less the maximum": (lambda x, w: (x - x.max(axis=-1)) * w, "max broadcast"),
    "pick at argmax": (lambda x, w: w[x.argmax(axis=-1, keepdims=True)].firsts(), "argmax"),
    "pick where found": (
        lambda x, w: w[x.argmin(axis=-1, keepdims=True).drop_none()] + 1,
        "argmin drop_none locate_items",
    ),
    "pick at argsort": (lambda x, w: w[x.argsort()] + 1, "argsort locate_items"),
    "pick in missing lists": (
        lambda x, w: at_its_peak(x.mask(x.num() != 2)),
        "hide_lists copy_ranges argmax hide_lists copy_ranges locate_items",
    ),
    "equal filters": (lambda x, w: x[x > 0] * w[x > 0], "drop_none drop_none"),
    "pick at argcombinations": (
        lambda x, w: w[x.argcombinations(2)[1]] + 1,
        "argcombinations locate_items",
    ),
    "a user's positions": (
        lambda x, w: w[x.local_index() // 2] + 1,
        "local_index argmax locate_items!",
    ),
    "rows": (lambda x, w: x[x.num() > 1].sum(axis=-1), "drop_none_index copy_ranges sum"),
    "some fields": (
        some_fields,
        "drop_none_index copy_ranges copy_ranges concatenate_lists copy_ranges",
    ),
    "combinations": (scaled_pairs, "combination_index"),
    "cartesian": (lambda x, w: torch.sub(*cartesian([x, w])), "cartesian_index"),
    "take, sum": (lambda x, w: take(table_like(x), ids_of(x)).sum(axis=-1), "take! pool"),
    "take, weights": (
        lambda x, w: (take(table_like(x), ids_of(x), check=False) * x).sum(axis=-1),
        "pool",
    ),
    "take, mean": (
        lambda x, w: take(table_like(x), ids_of(x), check=False).mean(axis=-1),
        "pool sum count",
    ),
    "index, max": (
        lambda x, w: table_like(x)[ids_of(x)].max(axis=-1),
        "locate_rows! pool any max count",
    ),
}


INTEGER_JOBS = ("filter, argmax", "filter, integer division", "filter, lengths")


def as_lists(result):
    parts = result if isinstance(result, tuple) else (result,)
    return [part.tolist() for part in parts]


@pytest.fixture
def unfused(monkeypatch):
    """What is left where no kernel can be generated. test_fusion.py has the rest."""
    monkeypatch.setattr("torch_ops._compile.fusion.regions.kernel_of", lambda *region: None)


@pytest.mark.usefixtures("unfused")
@pytest.mark.parametrize("name", JOBS)
def test_what_is_left_of_each_job(device, name):
    job, left = unpacked(JOBS[name][0]), JOBS[name][1]
    backend = Rewriting()
    compiled, _ = compile_counting(job, backend, dynamic=False)
    assert_same(as_lists(compiled(columns(device))), as_lists(job(columns(device))), 1e-12)
    assert backend.calls[0] == Counter(left.split())


def test_only_the_fields_that_are_used_are_copied():
    copied = []

    class CountingColumns(Rewriting):
        def rewrite(self, module, inputs):
            compiled = super().rewrite(module, inputs)
            for node in filter(is_ours, module.graph.nodes):
                if isinstance(node.args[0], list):
                    copied.append((node.target._opname, len(node.args[0])))
            return compiled

    compile_counting(unpacked(some_fields), CountingColumns())[0](columns("cpu"))
    assert copied == [*[("copy_ranges", 2)] * 2, ("concatenate_lists", 2), ("copy_ranges", 1)]


def test_fields_that_stay_keep_their_own_layout(device):
    def job(records, rows):
        sliced, picked = records[:, 1:], records[rows]
        joined = concatenate([records, records], axis=1)
        return sliced["wide"].sum(axis=1), picked["plain"].sum(axis=1), joined["turned"].sum(axis=1)

    numbers = torch.arange(24.0, device=device)
    fields = {
        "repeated": numbers[:1].expand(6),
        "narrow": numbers[:12].view(6, 2),
        "wide": numbers.view(6, 4),
        "turned": numbers.view(4, 6).T,
        "plain": numbers[:6],
    }
    offsets = tensor([0, 3, 6], device)
    records = zip_fields({name: Ragged(values, offsets) for name, values in fields.items()})
    arguments = (records, tensor([1, 1, 0], device))
    assert as_lists(compile_counting(job)[0](*arguments)) == as_lists(job(*arguments))


def test_each_size_is_read_from_a_tensor_of_its_own():
    """Otherwise Inductor fails now and then, depending on which nodes it traces again."""
    sources = []

    class FindingReads(Rewriting):
        def rewrite(self, module, inputs):
            compiled = super().rewrite(module, inputs)
            read = torch.ops.aten._local_scalar_dense.default
            for node in module.graph.find_nodes(op="call_function", target=read):
                source = node.args[0]
                sources.append(source.args[0] if source.target is operator.getitem else source)
            return compiled

    def job(x):
        sizes = [ops.max(x.num(), None)[0].item() for _ in range(2)]
        numbers = [ops.local_index(x.offsets, size, check=False) for size in sizes]
        return x.to_padded(), x.padding_mask(), *numbers

    compile_counting(job, FindingReads())[0](columns("cpu")["x"])
    assert len(set(sources)) == 4


@pytest.mark.parametrize("part", range(3))
def test_inductor_gives_the_same_results_at_any_size(device, part):
    jobs = [unpacked(job) for job, _ in JOBS.values()][part::3]

    def all_jobs(batches):
        return [job(batch) for job, batch in zip(jobs, batches, strict=True)]

    compiled, counter = compile_counting(all_jobs, dynamic=True)
    for rows in (9, 0, 1, 70):
        batches = mark_dynamic([plain(columns(device, rows, seed)) for seed in range(len(jobs))])
        for ours, theirs in zip(compiled(batches), all_jobs(batches), strict=True):
            assert_same(as_lists(ours), as_lists(theirs), 1e-9)
    assert counter.frame_count == 1


@pytest.mark.parametrize("name", [name for name in JOBS if name not in INTEGER_JOBS])
def test_gradients_are_the_same(device, name):
    x = columns(device)["x"]
    inputs = [x.content.detach().requires_grad_(), x.content.detach().abs().requires_grad_()]

    def loss(*values):
        result = JOBS[name][0](*(Ragged(part, x.offsets) for part in values))
        result = result[0] if isinstance(result, tuple) else result
        result = result.flatten(None) if isinstance(result, Ragged) else result
        result = result.fill_none(0) if isinstance(result, Masked) else result
        return result.nan_to_num().sin().sum() + values[0][:0].sum()

    compiled, _ = compile_counting(loss, Rewriting())
    grads = [
        torch.autograd.grad(f(*inputs), inputs, materialize_grads=True) for f in (compiled, loss)
    ]
    torch.testing.assert_close(*grads, equal_nan=True)


def test_a_gathered_sum_is_pooled_in_the_backward_pass_too(device):
    ids = ids_of(columns(device)["x"])
    table = torch.randn(5, 8, device=device, requires_grad=True)

    def loss(table):
        return take(table, ids).sum(axis=-1).sin().sum()

    backend = Rewriting()
    grads = [
        torch.autograd.grad(f(table), table) for f in (compile_counting(loss, backend)[0], loss)
    ]
    torch.testing.assert_close(*grads)
    forward, backward = backend.calls
    assert (forward["pool"], backward["pool"], backward["take"] + backward["sum"]) == (1, 1, 0)


@pytest.mark.usefixtures("unfused")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_pooling_keeps_what_the_operators_make_of_any_index(device, dtype):
    """Ids out of range are rows of zeros that count, unless they are masked."""
    table = tensor([[-1] * 8, [-2] * 8, [INF, NAN, *[60000] * 6]], device, dtype)
    ids = tensor([0, -1, 1, 9, -1, 2, 2, 0, 1], device, torch.int8)
    weights = tensor([1, NAN, 2, 1, INF, 1, 0.5, -1, 1], device, dtype)
    offsets = tensor([0, 2, 2, 4, 5, 7, 8], device)

    def reduced(table, ids, weights, offsets):
        results = []
        cases = itertools.product((ops.sum, ops.mean, ops.max), (False, True), range(3))
        for place, (reducer, is_weighted, mask) in enumerate(cases):
            rows, found = ops.take(table * (1 - place / 64), ids, check=False)
            rows = rows * weights[:, None] if is_weighted else rows
            results.append(reducer(rows, offsets, (None, found, ids != 1)[mask], check=False))
        return results

    backend, inputs = Rewriting(), (table, ids, weights, offsets)
    results = compile_counting(reduced, backend)[0](*inputs)
    torch.testing.assert_close(results, reduced(*inputs), equal_nan=True)
    assert backend.calls[0]["pool"] == 18


def test_gathers_of_every_dtype_and_shape(device):
    dtypes = (torch.bool, torch.uint8, torch.int32, torch.bfloat16, torch.float64, torch.complex64)
    tables = [(torch.rand(4, device=device) * 9).to(dtype) for dtype in dtypes]
    tables += [torch.rand(shape, device=device) for shape in ((0,), (4, 0), (4, 20), (1, 2, 3))]
    tables.append(torch.rand(3, 4, device=device).T)
    index = torch.randint(-2, 6, (40,), device=device)

    def gathered(tables, index):
        indices = (index + 0 * index, index.view(5, 8).to(torch.int8), index[3] + 1)
        return [ops.take(table, each, check=False) for table in tables for each in indices]

    results = compile_counting(gathered)[0](tables, index)
    torch.testing.assert_close(results, gathered(tables, index), rtol=0, atol=0)


@pytest.mark.parametrize(
    "job",
    [
        lambda x, w: take(table_like(x), ids_of(x) + 4).sum(axis=-1),
        lambda x, w: take(table_like(x)[:, 0], ids_of(x) + 4) + x,
        lambda x, w: w[x.argsort() + 1] + 1,
        lambda x, w: w[:, 1:][x.argmax(axis=-1, keepdims=True)].firsts(),
        lambda x, w: x[x > 0] + w[x > 0.5],
    ],
)
def test_errors_are_the_same(device, job):
    messages = []
    for function in (unpacked(job), compile_counting(unpacked(job), Rewriting())[0]):
        with pytest.raises((IndexError, RuntimeError), match="torch_ops::") as error:
            function(columns(device))
        messages.append(str(error.value))
    assert messages[0] == messages[1]


def test_equal_results_do_not_share_memory(device):
    twice, _ = compile_counting(lambda x: (x.sum(axis=-1), x.sum(axis=-1)[1:]))
    first, second = twice(Ragged.from_list([[1], [2, 3]], device=device))
    first.zero_()
    assert second.tolist() == [5]


@pytest.mark.parametrize(
    ("number", "calls", "checks"), [(4, 2, 0), (5, 3, 0), (6, 5, 0), (7, 11, 0), (8, 20, 2)]
)
def test_how_many_calls_a_query_makes(number, calls, checks):
    events, backend = adl.load(simulated_table(300), "cpu"), Rewriting()
    query = adl.QUERIES[number - 1]
    torch.testing.assert_close(compile_counting(query, backend)[0](events), query(events))
    names = list(backend.calls[0].elements())
    assert (len(names), sum(name.endswith("!") for name in names)) == (calls, checks)


class PositiveSum(torch.nn.Module):
    def forward(self, x):
        return x[x > 0].sum(axis=-1)


def test_the_switch_holds_despite_the_caches(device, monkeypatch):
    x = Ragged.from_list([[1, -2, 3], []], device=device)
    rewritten = {"fused" if device == "cuda" else "sum"}
    for setting, expected in (("1", rewritten), ("0", {"drop_none", "sum"}), ("1", rewritten)):
        monkeypatch.setenv("TORCH_OPS_REWRITES", setting)
        torch.compiler.reset()
        compiled = torch.compile(PositiveSum(), fullgraph=True)
        assert compiled(x).tolist() == [4, 0]
        assert operators_run(lambda: compiled(x)) == expected  # noqa: B023


def test_a_package_is_rewritten_too(device, tmp_path):
    inputs = (Ragged.from_list([[1, -2, 3], [], [5]], device=device),)
    program = torch.export.export(PositiveSum(), inputs, dynamic_shapes=dynamic_shapes(inputs))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "a.pt2"))
    package = torch._inductor.aoti_load_package(path)
    assert package(*inputs).tolist() == [4, 0, 5]
    assert operators_run(lambda: package(*inputs)) == {"fused" if device == "cuda" else "sum"}


IMPORTS = """
import sys, torch, torch_ops
assert not [name for name in sys.modules if name.startswith(("torch._inductor", "torch._dynamo"))]
import torch._inductor.config as config
seen = []
config.post_grad_custom_pre_pass = seen.append
x = torch_ops.Ragged.from_list([[1, 2]])
compiled = torch.compile(lambda x: x[x > 1].sum(axis=-1), fullgraph=True)
print(compiled(x).item(), *[n.target for n in seen[0].nodes if "torch_ops" in str(n.target)])
"""


def test_importing_leaves_the_compiler_alone_and_a_users_own_pass_still_runs():
    assert run_python("-c", IMPORTS).split() == ["2", "torch_ops.sum.default"]
