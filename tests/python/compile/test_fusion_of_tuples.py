"""Generated kernels that run through combinations and products, with no tuple in memory."""

import ctypes
import itertools
import os
import random

import adl
import pytest
import torch
from functorch.compile import make_boxed_func
from support import NAN, Calling, Rewriting, compile_counting, offsets_of, ops
from support.deployment import export
from support.memory import beside_a_guard_page
from support.programs import numbers_of
from support.tuple_programs import JOBS, TupleProgram, columns
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from benchmarks.events import simulated_table
from torch_ops import Ragged, cartesian, mark_dynamic
from torch_ops._compile.fusion import build

ENUMERATING = {"argcombinations", "combination_index", "argcartesian", "cartesian_index"}
PROGRAMS = int(os.environ.get("TORCH_OPS_FUZZ_PROGRAMS", "24"))


def seen(results):
    results = results if isinstance(results, (tuple, list)) else [results]
    return [part for result in results for part in numbers_of(result)]


@pytest.mark.parametrize("name", JOBS)
def test_no_tuple_is_enumerated(device, name):
    job, backend = JOBS[name], Rewriting()
    compiled, _ = compile_counting(job, backend)
    for seed, rows in enumerate((40, 0, 1, 9)):
        inputs = mark_dynamic(columns(random.Random(seed), device, rows))
        result = seen(compiled(*inputs))
        assert_close(result, seen(job(*inputs)), equal_nan=True)
        assert_close(seen(compiled(*inputs)), result, rtol=0, atol=0, equal_nan=True)
    assert [ENUMERATING & set(calls) for calls in backend.calls] == [set()]


@pytest.mark.usefixtures("always_fusing")
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_random_programs(device, seed, caplog):
    rng = random.Random(seed)
    program = TupleProgram(rng)
    inputs = columns(rng, device, 12, program.shape, program.has_gaps, program.has_missing_lists)
    compiled, _ = compile_counting(program, "inductor" if seed % 12 == 5 else Rewriting())

    def observed(function):
        numbers = [part for part in tree_leaves(inputs) if part.is_floating_point()]
        for part in numbers:
            part.requires_grad_(seed % 3 == 0)
        parts = seen(function(*inputs))
        smooth = [part for part in parts if part.requires_grad]
        seeds = [torch.arange(x.numel()).to(x).view_as(x).cos() * x.isfinite() for x in smooth]
        return parts, smooth and torch.autograd.grad(smooth, numbers, seeds, materialize_grads=True)

    actual, expected = observed(compiled), observed(program)
    assert "not fused" not in caplog.text
    assert_close(actual, expected, equal_nan=True, msg=lambda text: f"{program}\n{text}")


@pytest.mark.parametrize("number", [5, 6, 7, 8])
def test_a_query_needs_no_memory_per_tuple(device, number):
    if number == 7 and device == "cpu":
        pytest.skip("the CPU leaves atan2 to Inductor's vector code")
    events = adl.load(simulated_table(4, (30, 30, 30)), device)
    query, sizes = adl.QUERIES[number - 1], []

    class Watching(torch.fx.Interpreter):
        def run_node(self, node):
            result = super().run_node(node)
            sizes.extend(part.numel() for part in tree_leaves(result) if torch.is_tensor(part))
            return result

    class Interpreting(Rewriting):
        def rewrite(self, module, inputs):
            super().rewrite(module, inputs)
            return make_boxed_func(lambda *arguments: Watching(module).run(*arguments))

    assert_close(compile_counting(query, Interpreting())[0](events), query(events))
    assert max(sizes) <= sum(events[kind].num().sum() for kind in ("jets", "muons", "electrons"))


def test_one_list_with_very_many_tuples_among_short_ones(device):
    x = Ragged(torch.rand(709, dtype=torch.float64, device=device), offsets_of([4, 700, 5], device))

    def job(x):
        a, b, c = x.combinations(3)
        return (a * b * c).sum(1)

    first, second, third = ((x**power).sum(1) for power in (1, 2, 3))
    exact = (first**3 - 3 * first * second + 2 * third) / 6  # Newton's identities
    assert_close(compile_counting(job, Rewriting())[0](x), exact)


def test_a_slow_function_of_one_member_is_computed_for_each_item(device):
    shapes = []

    class Watching(Rewriting):
        def rewrite(self, module, inputs):
            compiled = super().rewrite(module, inputs)
            found = module.graph.find_nodes(op="call_function", target=torch.ops.aten.asinh.default)
            shapes.extend(tuple(node.meta["val"].shape) for node in found)
            return compiled

    def job(x):
        a, b = x.combinations(2)
        return (torch.asinh(a * 2) - b).max(axis=1).fill_none(0), (7 // a.long()).sum(1)

    values = torch.tensor([0, 1, 2, 3, 0, 0.0], device=device)  # no 0 is a first member
    x = Ragged(values, offsets_of([1, 4, 1], device))
    assert_close(compile_counting(job, Watching())[0](x), job(x))
    assert shapes == [(6,)]


def test_bad_offsets_touch_nothing_out_of_bounds(device):
    def job(values, offsets, other, positions):
        results = []
        for index, bounds in (
            ops.combination_index(offsets, 3, check=False),
            ops.cartesian_index([offsets, other], check=False),
        ):
            total = sum(ops.take(values, member, check=False)[0] for member in index.unbind(1))
            layout = torch.arange(len(offsets), device=offsets.device)
            picked = ops.locate_items(bounds, positions, layout, check=False)
            results += [
                ops.sum(total, bounds, check=False),
                ops.take(total, picked, check=False)[0],
            ]
        return results

    rng, backend = random.Random(0), Rewriting()
    good = (torch.rand(200), offsets_of([10] * 20), offsets_of([5] * 20), torch.arange(20))
    compiled, _ = compile_counting(job, backend)
    for attempt in range(60):
        parts = [part.clone() for part in good]
        for part in parts[1:] * rng.choice((1, 5)):
            part[rng.randrange(len(part))] = rng.choice((-1, 0, 200, 230, 77, -(2**63), -(2**31)))
        parts[3][rng.randrange(20)] = 2**63 - 1
        parts = [beside_a_guard_page(part, attempt % 2).to(device) for part in parts]
        assert [len(result) for result in compiled(*parts)] == [20] * 4
    good = [part.to(device) for part in good]
    assert_close(compiled(*good), job(*good))
    assert not ENUMERATING & set(backend.calls[0])


def test_too_many_tuples_to_count_are_refused(device):
    def job(offsets):
        return ops.combination_index(offsets, 8, check=False)[1]

    with pytest.raises(RuntimeError, match="too large to index"):
        compile_counting(job, Rewriting())[0](offsets_of([2**30], device))


def test_the_first_of_too_many_tuples_to_count(device):
    def job(x):
        members, _ = x.combinations(8, capacity=2000, check=False)
        return members[7].sum(1)

    x = Ragged(torch.arange(700.0, device=device), offsets_of([700], device))
    first = itertools.islice(itertools.combinations(range(700), 8), 2000)
    assert compile_counting(job, Rewriting())[0](x).item() == sum(members[7] for members in first)


def test_positions_beyond_a_table_take_zeros(device):
    def job(table, offsets):
        positions, bounds = ops.argcombinations(offsets, 2, check=False)
        taken = ops.take(table, positions.unbind(1)[1], check=False)[0]
        return ops.sum(taken, bounds, check=False), taken.cos()

    inputs = (torch.arange(1.0, 4, device=device), offsets_of([2, 6], device))
    assert_close(compile_counting(job, Rewriting())[0](*inputs), job(*inputs))


def test_a_nested_product_of_one_column(device):
    def job(x):
        return [(cartesian([part], nested=True)[0] * 2).sum(1) for part in (x, x[x > 0])]

    x, _ = columns(random.Random(0), device, 9)
    assert_close(compile_counting(job, Rewriting())[0](x), job(x))


def test_a_checked_call_keeps_its_error(device):
    compiled, _ = compile_counting(lambda bad: ops.combination_index(bad, 2)[1], Rewriting())
    with pytest.raises(RuntimeError, match="combination_index: offsets must not decrease"):
        compiled(offsets_of([4, -2], device))


def test_a_package_takes_any_batch(device, tmp_path):
    def job(x, y):
        return [*JOBS["a pick at argmax"](x, y), JOBS["nested pairs"](x, y)]

    program = export(Calling(job), *columns(random.Random(0), device, 9))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "a.pt2"))
    package = torch._inductor.aoti_load_package(path)
    for rows in (30, 1):
        inputs = columns(random.Random(rows), device, rows)
        assert_close(seen(package(*inputs)), seen(job(*inputs)), equal_nan=True)


def test_a_nan_is_the_best_tuple_as_in_eager(device):
    x = Ragged(torch.tensor([1, 2, NAN, 4, 5, 6.0], device=device), offsets_of([4, 2], device))
    job = JOBS["a pick at argmax"]
    assert_close(seen(compile_counting(job, Rewriting())[0](x, x)), seen(job(x, x)), equal_nan=True)


WALK = """
using namespace fused;
template <int N, class Tuple>
void write(Tuple tuple, int steps, int count, i64* out) {
  for (; count > 0; --count, tuple.advance(steps)) {
    for (int k = 0; k < N; ++k) *out++ = tuple.at[k];
  }
}
extern "C" void walk(int kind, int rank, int steps, int count, int a, int b, int c, i64* out) {
  if (kind == 0) write<1>(Combination<1>(rank, a), steps, count, out);
  if (kind == 1) write<2>(Combination<2>(rank, a), steps, count, out);
  if (kind == 2) write<4>(Combination<4>(rank, a), steps, count, out);
  if (kind == 3) write<3>(Cartesian<3>(rank, i64(a), i64(b), i64(c)), steps, count, out);
}
"""


def test_each_lane_of_a_team_steps_to_its_own_tuples(tmp_path):
    """As on a GPU, where a lane takes every 8th or 32nd. The CPU's kernels take each."""
    (tmp_path / "walk.so").write_bytes(build.build(WALK, None))
    walk = ctypes.CDLL(str(tmp_path / "walk.so")).walk
    for sizes in ((4, 1, 1), (13, 3, 1), (9, 1, 40), (5, 7, 2)):
        kinds = [list(itertools.combinations(range(sizes[0]), n)) for n in (1, 2, 4)]
        for kind, tuples in enumerate([*kinds, list(itertools.product(*map(range, sizes)))]):
            for rank, steps in itertools.product(range(len(tuples)), (1, 2, 8, 32)):
                expected = torch.tensor(tuples[rank::steps])
                out = torch.empty_like(expected)
                walk(kind, rank, steps, len(out), *sizes, ctypes.c_void_p(out.data_ptr()))
                assert torch.equal(out, expected)
