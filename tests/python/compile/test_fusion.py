"""Generated kernels: what they replace, and what they make of odd values and bad offsets."""

import itertools
import random
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import torch
from support import (
    INF,
    NAN,
    Calling,
    Rewriting,
    compile_counting,
    offsets_of,
    operators_run,
    ops,
    tensor,
)
from support.deployment import export
from support.lengths import SHAPES
from support.memory import beside_a_guard_page
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only

from benchmarks import layers
from benchmarks.chains import CHAINS
from torch_ops import Ragged, take
from torch_ops._compile.fusion import build

pytestmark = pytest.mark.usefixtures("always_fusing")


def fused(function, *inputs, **options):
    """The function with its kernels generated, once it is known that it has no other operator."""
    backend = Rewriting()
    compiled, _ = compile_counting(function, backend, **options)
    compiled(*inputs)
    assert set(backend.calls[0]) == {"fused"}
    return compiled


def lists_of(lengths, device, *dense):
    values = torch.rand(sum(lengths), *dense, device=device)
    return Ragged(values, offsets_of(lengths, device))


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_kernel_for_lists_of_any_length(device, name):
    job, backend = CHAINS[name].job, Rewriting()
    compiled, _ = compile_counting(job, backend, dynamic=True)
    for lengths in (*SHAPES.values(), [], [0], [1], [3_000_000]):
        x = lists_of(lengths, device)
        w = x.map(torch.rand_like)
        result, exact = compiled(x, w), job(x.double(), w.double())
        assert_close(result, exact.float(), rtol=2e-5, atol=2e-4, equal_nan=True)
        assert_close(compiled(x, w), result, rtol=0, atol=0, equal_nan=True)
    assert all(calls == Counter(fused=1) for calls in backend.calls)


class Keeping(Rewriting):
    def __init__(self):
        super().__init__()
        self.nodes = []

    def rewrite(self, module, inputs):
        compiled = super().rewrite(module, inputs)
        self.nodes += [node for node in module.graph.nodes if node.op == "call_function"]
        return compiled


@pytest.mark.parametrize("name", layers.LAYERS)
def test_a_layer_trains_with_no_tensor_of_items_by_width(device, name):
    layer, backend = layers.LAYERS[name], Keeping()
    inputs = layer.inputs(offsets_of([70, 0, 1, 3000, 45], device))
    actual, expected = (
        layers.step(partial(function, *inputs.ours), inputs.learned, True)
        for function in (compile_counting(layer.ours, backend)[0], layer.ours)
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()
    made = [node.meta["val"] for node in backend.nodes if torch.is_tensor(node.meta.get("val"))]
    wide = sum(part.numel() == 3116 * layers.WIDTH for part in made)
    if name != "set norm":
        assert wide == 0
    elif device == "cuda":  # the CPU leaves `erf` to Inductor
        assert wide == 1  # which is the gradient


ODD_FLOATS = [0.0, -0.0, 1.5, -2.0, 3e4, 6e-8, INF, -INF, NAN]
REDUCERS = "sum prod mean var std logsumexp count count_nonzero any all min max ptp argmin argmax"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("skips", [False, True])
def test_reducers_agree_on_values_that_are_not_finite(device, dtype, skips):
    lists = [items for n in range(4) for items in itertools.product(ODD_FLOATS, repeat=n)]
    lists += [(1.0,) * 300 + items + (1.0,) * 900 for items in lists[:91]]
    values = tensor([item for items in lists for item in items], device, dtype)
    offsets = offsets_of(list(map(len, lists)), device)
    valid = torch.rand(len(values), device=device) < 0.8 if skips else None

    def job(values, offsets, valid):
        results = {}
        for name in REDUCERS.split():
            skips_nan = skips and name not in ("count_nonzero", "any", "all")
            options = {"skip_nan": True} if skips_nan else {}
            results[name] = getattr(ops, name)(-values, offsets, valid, check=False, **options)
        results["softmax"] = ops.softmax(-values, offsets, valid, check=False)
        for largest in (False, True):
            extreme = results["max" if largest else "min"][0]
            results[f"ties {largest}"] = ops.extreme_backward(
                results["count"].to(dtype),
                -values,
                extreme,
                offsets,
                valid,
                largest=largest,
                skip_nan=skips,
            )
        return results

    inputs = (values, offsets, valid)
    tolerance = {"rtol": 1e-4, "atol": 1e-5} if dtype == torch.float32 else {}
    assert_close(fused(job, *inputs)(*inputs), job(*inputs), equal_nan=True, **tolerance)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64])
def test_integers_wrap_and_compare_as_in_eager(device, dtype):
    lengths = [0, 1, 5, 40, 3000, 2]
    a, b = torch.randint(-(2**62), 2**62, (2, sum(lengths)), device=device)
    a, b = ((part > 0) if dtype == torch.bool else part.to(dtype) for part in (a, b))

    def job(a, b, offsets):
        items = [a * b + a, a ^ ~b, torch.maximum(a, b), a > 300, a == -1, a <= b, a * 0.5 > 1]
        names = ("sum", "max", "min", "argmax", "any")
        return [getattr(ops, name)(x, offsets, check=False) for x in items for name in names]

    inputs = (a, b, offsets_of(lengths, device))
    assert_close(fused(job, *inputs)(*inputs), job(*inputs), rtol=0, atol=0)


@pytest.mark.parametrize("dense", [(), (8,)])
def test_bad_offsets_and_ids_touch_nothing_out_of_bounds(device, dense):
    def job(values, table, ids, offsets):
        x = values * ops.take(table, ids, check=False)[0]
        centre = ops.broadcast(ops.mean(x, offsets, check=False), offsets, len(x), check=False)
        shares = ops.softmax(x - centre, offsets, check=False)
        return shares, ops.sum(shares * x, offsets, check=False)

    rng, items = random.Random(0), 5000
    values, table = torch.rand(items, *dense), torch.rand(7, *dense)
    good = (values, table, torch.randint(7, (items,)), offsets_of([items // 50] * 50))
    on_device = tree_map_only(torch.Tensor, lambda part: part.to(device), good)
    compiled = fused(job, *on_device)
    for attempt in range(60):
        ids, offsets = good[2].clone(), good[3].clone()
        for part in (ids, offsets) * rng.choice((1, 5, 50)):
            wild = (-1, 0, items, items + 1, rng.randrange(items), 2**31, 2**63 - 1, -(2**63))
            part[rng.randrange(len(part))] = rng.choice(wild)
        parts = [
            beside_a_guard_page(part, attempt % 2).to(device)
            for part in (values, table, ids, offsets)
        ]
        assert [len(result) for result in compiled(*parts)] == [items, 50]
    assert_close(compiled(*on_device), job(*on_device))


def test_loads_under_a_condition(device):
    """GCC 12 gets this wrong if it may move the loads."""

    def job(a, b, c, d, offsets):
        return ops.sum(torch.where(a > 0.1, b - c, 0) * d, offsets, check=False)

    columns = torch.randn(4, 1546, 16, dtype=torch.float64, device=device)
    inputs = (*columns, offsets_of([40, 604, 56, 846], device))
    assert_close(fused(job, *inputs)(*inputs), job(*inputs))


def spread(x):
    centred = x - x.mean(1)
    return (centred * centred).sum(1)


def test_views_that_are_strided_or_misaligned(device):
    offsets, storage = offsets_of([3, 0, 40], device), torch.rand(2000, device=device)
    for values in (
        storage[1:345].view(43, 8),
        storage[:344].view(8, 43).T,
        storage[:8].expand(43, 8),
    ):
        x = Ragged(values, offsets)
        assert_close(compile_counting(spread, Rewriting())[0](x), spread(x))


def test_one_graph_still_serves_every_width(device):
    compiled, counter = compile_counting(spread, Rewriting(), dynamic=True)
    for width in (8, 12, 67, 2000):
        x = lists_of([3, 0, 40], device, width)
        assert_close(compiled(x), spread(x))
    assert counter.frame_count == 1


@pytest.mark.parametrize("width", [2, 7, 20, 67, 100, 300, 768, 1024, 2000])
def test_any_fixed_width(device, width):
    x = lists_of([3, 0, 40, 700], device, width)
    assert_close(compile_counting(spread, Rewriting())[0](x), spread(x), rtol=1e-4, atol=1e-4)


def test_lists_under_hidden_lists_give_no_gradient(device):
    inner = Ragged(tensor([NAN, INF, 1.0, 2, 4, NAN], device), offsets_of([2, 3, 1], device))
    x, bias = (
        Ragged(inner, tensor([1, 2], device)),
        torch.zeros((), device=device, requires_grad=True),
    )

    def job(x, bias):
        shifted = x + bias
        return (shifted.softmax(-1) * shifted).sum(-1).sum(-1)

    grads = [
        torch.autograd.grad(f(x, bias), bias)[0]
        for f in (compile_counting(job, Rewriting())[0], job)
    ]
    assert_close(grads, [torch.ones_like(bias)] * 2)


def test_content_in_plain_code_and_results_that_own_their_memory(device):
    x = lists_of([3, 0, 40], device, 8)
    weights = torch.rand_like(x.content, requires_grad=True)
    x.content.requires_grad_()

    def job(x, weights):
        return x.exp().content * weights, spread(x), x.map(lambda v: v[:, 0]).content

    compiled = compile_counting(job, Rewriting())[0]
    assert_close(compiled(x, weights), job(x, weights))
    totals = [sum(part.sum() for part in f(x, weights)) for f in (compiled, job)]
    assert_close(*(torch.autograd.grad(total, (x.content, weights)) for total in totals))
    assert compiled(x, weights)[2].data_ptr() != x.content.data_ptr()


def test_an_id_out_of_range_still_raises(device):
    inputs = layers.LAYERS["attention"].inputs(offsets_of([30, 50], device))
    table, query, ids = inputs.ours
    compiled, _ = compile_counting(layers.attention, Rewriting())
    with pytest.raises(IndexError, match="torch_ops::take"):
        compiled(table, query, ids + 5)


def test_autocast(device):
    linear = torch.nn.Linear(8, 16, device=device)
    table, ids = torch.rand(9, 16, device=device), (lists_of([3, 0, 400], device) * 9).long()

    def job(x):
        with torch.autocast(device, torch.bfloat16):
            y = linear(x)
            return (y.softmax(1) * take(table, ids)).sum(1), spread(y)

    x = Ragged(torch.rand(403, 8, device=device), ids.offsets)
    assert_close(compile_counting(job)[0](x), job(x), rtol=0.02, atol=0.01)


@pytest.mark.gpu
def test_a_cuda_graph_replays_on_other_lists():
    torch.compiler.reset()
    compiled = torch.compile(spread, fullgraph=True, mode="reduce-overhead")
    for lengths in ([3, 9000, 7], [9010, 0, 0], [1, 1, 9008], [3000, 3000, 3010]):
        x = lists_of(lengths, "cuda", 8)
        assert_close(compiled(x), spread(x), rtol=1e-4, atol=1e-4)


def test_a_package_holds_its_kernels(device, tmp_path, monkeypatch):
    program = export(Calling(spread), lists_of([3, 0, 5], device, 8))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "a.pt2"))
    monkeypatch.setenv("PATH", "")
    package = torch._inductor.aoti_load_package(path)
    for lengths in ([], [1], [700, 0, 2, 9000]):
        x = lists_of(lengths, device, 8)
        assert_close(package(x), spread(x), rtol=1e-4, atol=1e-4)
    assert operators_run(lambda: package(x)) == {"fused"}


def test_the_cache_spares_a_build_unless_it_is_damaged(device, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "cache_dir", lambda: tmp_path)
    name, builds = "_for_gpu" if device == "cuda" else "_for_host", []
    original = getattr(build, name)
    monkeypatch.setattr(build, name, lambda *given: builds.append(1) or original(*given))
    x, counts = lists_of([3, 0, 40], device, 8), []
    for damage in (lambda stored: stored, lambda stored: stored[:-9], lambda stored: b""):
        assert_close(fused(spread, x)(x), spread(x))
        (entry,) = Path(tmp_path, "torch_ops").iterdir()
        entry.write_bytes(damage(entry.read_bytes()))
        counts.append(len(builds))
    assert counts == [1, 1, 2]


def test_the_operators_run_if_no_kernel_can_be_built(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(build, "get_cpp_compiler", lambda: str(tmp_path / "missing"))
    x, backend = lists_of([3, 0, 40], "cpu", 8), Rewriting()
    assert_close(compile_counting(spread, backend)[0](x), spread(x))
    assert "fused" not in backend.calls[0]
    assert "is not fused" in caplog.text


def test_the_switch_shows_code_that_has_no_name_of_the_users(monkeypatch, capsys):
    monkeypatch.setenv("TORCH_OPS_SHOW_FUSION", "1")
    fused(lambda secret: spread(secret), lists_of([3, 0, 40], "cpu", 8))
    heading, _, code = capsys.readouterr().err.partition("// torch_ops: ")[2].partition("\n")
    assert heading == "mean, broadcast, sub, mul, sum_1 in 2 passes"
    assert "struct Program" in code
    assert "secret" not in code


def test_the_operator_refuses_what_its_kernel_was_not_made_for():
    x, backend = lists_of([3, 0, 40], "cpu", 8), Keeping()
    compile_counting(spread, backend)[0](x)
    (kernel,) = (node.args[0] for node in backend.nodes if node.target is ops.fused.default)
    inputs = [x.offsets, x.content]
    assert_close(ops.fused(kernel, inputs, [43]), [spread(x)])
    for arguments, message in (
        ((kernel, inputs[:1], [43]), "takes 2 inputs and 1 sizes"),
        ((kernel, [x.offsets, x.content.double()], [43]), "must be float32"),
        (("0" * 32 + " 2", inputs, [43]), "must be of format 1"),
        (("1" * 32 + kernel[32:40], inputs, [43]), "is damaged"),
    ):
        with pytest.raises((RuntimeError, ValueError, TypeError), match=message):
            ops.fused(*arguments)
