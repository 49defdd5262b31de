"""What holds for all operators alike."""

import pytest
import torch
from support import ROOT, compile_counting, misaligned, ops, strided
from support.samples import SAMPLES, Inputs, observe, overload, reads_back, takes_check
from torch.testing import assert_close
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only

every_operator = pytest.mark.parametrize("name", SAMPLES)


def assert_equal(actual, expected, tolerance=0):
    assert_close(
        actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_device=False
    )


def sample(name, device, rows=7, **options):
    torch.manual_seed(rows)
    return SAMPLES[name](Inputs(device, rows, **options))


def test_samples_cover_every_overload_and_the_reference_names_each():
    prefix = "torch_ops::"
    names = {
        name.removeprefix(prefix)
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith(prefix)
    }
    assert names == {*SAMPLES, "fused"}  # whose kernels only compile/test_fusion.py can make
    assert all(torch.Tag.pt2_compliant_tag in overload(name).tags for name in names)
    reference = (ROOT / "docs" / "operators.md").read_text()
    assert [name for name in names if f"`{name.partition('.')[0]}" not in reference] == []


def test_released_schemas_are_unchanged():
    released = (ROOT / "tests" / "data" / "schemas.txt").read_text().splitlines()
    assert set(released) - {str(overload(name)._schema) for name in SAMPLES} == set()


@every_operator
def test_opcheck(device, name):
    arguments = sample(name, device, requires_grad=True)
    if name.startswith("build_index"):
        # One key leaves threads nothing to race for, so that the bytes can be compared.
        rows = len(arguments[-1])
        arguments = (arguments[0], *(part[rows - 1 :].clone() for part in arguments[1:]))
    if name == "build_integer_index":
        arguments = tuple(part[:1].clone() for part in arguments)
    torch.library.opcheck(overload(name), arguments, atol=1e-9, rtol=1e-9)


# Dynamo takes no sparse tensor. test_pool.py compiles that operator, in a backward graph.
@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "sparse_pool"])
def test_one_graph_serves_three_sizes(device, name):
    call = observe(name)
    compiled, counter = compile_counting(call, dynamic=True)
    compilations = []
    # Sizes that happen to be equal in the first call would be tied together for good.
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        for rows in (7, 12, 40):
            expected = call(*sample(name, device, rows))
            assert_equal(compiled(*sample(name, device, rows)), expected)
            compilations.append(counter.frame_count)
    # A 0-d float64 argument, which only to_padded has, can make Dynamo restart its first trace.
    assert compilations == [1] * 3 or (name.startswith("to_padded") and compilations == [2] * 3)


@every_operator
@pytest.mark.parametrize("layout", ["strided", "misaligned", torch.int32, torch.uint32], ids=str)
def test_layout_changes_no_bit(device, name, layout):
    def rearrange(part, argument):
        is_bounds = (
            any(word in argument.name for word in ("offsets", "starts", "stops", "outer", "inner"))
            or argument.name == "other"
        )
        if argument.is_write or part.dim() == 0:
            return part
        if isinstance(layout, str):
            return strided(part) if layout == "strided" else misaligned(part)
        return part.to(layout) if is_bounds else part

    for columns in ((), (2, 2)):
        schema = overload(name)._schema.arguments
        changed = [
            tree_map_only(
                torch.Tensor, lambda part, argument=argument: rearrange(part, argument), value
            )
            for value, argument in zip(
                sample(name, device, 40, columns=columns), schema, strict=False
            )
        ]
        actual, expected = (
            observe(name)(*changed),
            observe(name)(*sample(name, device, 40, columns=columns)),
        )
        assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_dtype=False)


@pytest.mark.parametrize(
    "name", [name for name in SAMPLES if "_into" not in name and name != "sparse_pool"]
)
def test_vmap_gives_what_each_sample_gives(device, name):
    """First over the floats, which most operators take in one call, and then over all tensors."""
    arguments, call = sample(name, device, columns=(2,)), observe(name)
    for only_floats in (True, False):
        leaves, structure = tree_flatten(arguments)
        chosen = [
            place
            for place, leaf in enumerate(leaves)
            if isinstance(leaf, torch.Tensor)
            and (not only_floats or (leaf.is_floating_point() and leaf.dim() > 0))
        ]

        def of_chosen(*parts, chosen=chosen, leaves=leaves, structure=structure):
            given = dict(zip(chosen, parts, strict=True))
            return call(*structure.unflatten([given.get(*pair) for pair in enumerate(leaves)]))

        if chosen:
            pairs = [
                (x, x / 2 if x.is_floating_point() else x) for x in map(leaves.__getitem__, chosen)
            ]
            expected = [of_chosen(*parts) for parts in zip(*pairs, strict=True)]
            actual = torch.vmap(of_chosen, -1)(*[torch.stack(pair, -1) for pair in pairs])
            assert_equal(actual, tree_map(lambda *parts: torch.stack(parts), *expected), 1e-9)


@every_operator
def test_meta_gives_the_shapes_and_dtypes(name):
    arguments = sample(name, "cpu", columns=(2,))
    if torch.Tag.cudagraph_unsafe in overload(name).tags and name not in (
        "attention",
        "attention_backward",
        "attention_hessian",
        "sparse_pool",
        "text_parse.strict",
    ):
        assert hasattr(getattr(ops, name.partition(".")[0]), "capacity")
        return
    on_meta = overload(name)(*tree_map_only(torch.Tensor, lambda part: part.to("meta"), arguments))
    described = [
        tree_map_only(torch.Tensor, lambda t: (t.shape, t.dtype, t.stride()), result)
        for result in (on_meta, overload(name)(*arguments))
    ]
    assert described[0] == described[1]


@pytest.mark.gpu
@every_operator
@pytest.mark.parametrize(("rows", "columns"), [(7, ()), (50_000, ()), (3000, (5,)), (300, (300,))])
def test_gpu_agrees_with_cpu(name, rows, columns):
    on_cpu = sample(name, "cpu", rows, columns=columns)
    on_gpu = tree_map_only(torch.Tensor, lambda part: part.cuda(), on_cpu)
    assert_equal(observe(name)(*on_gpu), observe(name)(*on_cpu), 1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in SAMPLES if not reads_back(name)])
@pytest.mark.parametrize("rows", [7, 20_000])
def test_captures_in_a_cuda_graph(name, rows):
    """Capture fails on any synchronization, and on any use of the default stream."""
    expected = observe(name)(*sample(name, "cuda", rows))
    arguments = sample(name, "cuda", rows)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = observe(name)(*arguments)
    graph.replay()
    assert_equal(result, expected)


@pytest.mark.gpu
@every_operator
def test_uses_only_the_current_stream(name):
    """The inputs are filled in late on a side stream, so work on any other would read zeros."""
    expected = observe(name)(*sample(name, "cuda", 20_000))
    ready = sample(name, "cuda", 20_000)
    late = tree_map_only(torch.Tensor, torch.zeros_like, ready)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        for target, source in zip(tree_leaves(late), tree_leaves(ready), strict=True):
            if isinstance(target, torch.Tensor):
                target.copy_(source)
        result = observe(name)(*late, **({"check": False} if takes_check(name) else {}))
    torch.cuda.synchronize()
    assert_equal(result, expected)


@pytest.mark.gpu
@every_operator
def test_synchronizes_at_most_once(name, capfd):
    """Under `torch.ops`, C++ warnings go to standard error and not to Python."""
    for check in (True, False) if takes_check(name) else (None,):
        arguments = sample(name, "cuda")
        capfd.readouterr()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            overload(name)(*arguments, **({} if check is None else {"check": check}))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        count = capfd.readouterr().err.count("called a synchronizing")
        # A tokenizer must learn how much room to work in, for each of a pair, and then its size.
        waits = {"tokenize": 3}.get(name, 1)
        assert count == (waits if check or reads_back(name) else 0)
