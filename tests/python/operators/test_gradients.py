import contextlib

import pytest
import torch
from support import INF, NAN, assert_same, offsets_of, ops, ragged, random_lists, tensor
from support.samples import LINEAR, NOT_LINEAR, SAMPLES, Inputs, overload
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import gradcheck, gradgradcheck
from torch.utils._pytree import tree_flatten, tree_leaves

import torch_ops
from torch_ops import Masked, Ragged

SKIPS_NAN = ["sum", "prod", "mean", "var", "std", "logsumexp", "min", "max", "ptp"]


def finite(result):
    """Empty lists give NaN and infinities, which have no numerical derivative."""
    result = tree_leaves(result)[0]
    return torch.where(result.isfinite(), result, 0)


def as_function(name, device, columns=(), rows=6):
    """The operator as a function of its first tensor."""
    inputs = Inputs(device, rows, requires_grad=True, columns=columns)
    (first, *rest), structure = tree_flatten(SAMPLES[name](inputs))
    options = {"correction": 0.5} if name in ("var", "std") else {}

    def function(values):
        return finite(overload(name)(*structure.unflatten([values, *rest]), **options))

    return function, (first,)


@pytest.mark.parametrize("columns", [(), (2,)], ids=str)
@pytest.mark.parametrize("name", LINEAR + NOT_LINEAR)
def test_gradcheck_in_both_modes_and_under_vmap(device, name, columns):
    function, inputs = as_function(name, device, columns)
    assert gradcheck(function, inputs, check_forward_ad=True)
    expected = torch.autograd.functional.jacobian(function, *inputs)
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(transform(function)(inputs[0].detach()), expected)


@pytest.mark.parametrize("name", LINEAR + NOT_LINEAR)
def test_second_derivatives(device, name):
    assert gradgradcheck(*as_function(name, device), check_fwd_over_rev=True)


@pytest.mark.parametrize("name", [*SKIPS_NAN, "softmax", "log_softmax", "cumsum"])
def test_without_offsets(device, name):
    values = torch.randn(5, 2, dtype=torch.float64, device=device, requires_grad=True)
    assert gradcheck(lambda v: finite(getattr(ops, name)(v, None)), (values,))


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "cumsum"])
def test_complex(device, name):
    values = torch.randn(6, dtype=torch.complex128, device=device, requires_grad=True)

    def function(values):
        return getattr(ops, name)(values, tensor([1, 3, 6], device))

    assert gradcheck(function, (values,), check_forward_ad=True)
    assert gradgradcheck(function, (values,))


@pytest.mark.parametrize(
    ("name", "items", "expected"),
    [
        ("prod", [0, 4, 5], [20, 0, 0]),
        ("prod", [0, 4, 0], [0, 0, 0]),
        ("max", [3, 3], [0.5, 0.5]),
        ("min", [1, 2, 1, 1, 1], [0.25, 0, 0.25, 0.25, 0.25]),
        ("max", [1, NAN], [NAN, NAN]),
        ("ptp", [2, 2], [0, 0]),
        ("std", [2, 2], [0, 0]),
        ("logsumexp", [3e4, 3e4], [0.5, 0.5]),
        ("logsumexp", [INF, 1], [NAN, 0]),
        ("logsumexp", [3e38, -3e38], [1, 0]),
        ("softmax", [INF, 1], [NAN, NAN]),
        ("var", [2.0**66, -(2.0**66), 0], [2.0**66, -(2.0**66), 0]),
        ("var", [2.0**127] * 4, [0] * 4),
        ("std", [2.0**127] * 4, [0] * 4),
        ("var", [1, INF], [-INF, NAN]),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_known_gradients(device, name, items, expected, dtype):
    values = tensor(items, device, dtype).requires_grad_()
    result = getattr(ops, name)(values, tensor([0, len(items)], device))
    (-(result[0] if isinstance(result, tuple) else result)).sum().backward()
    assert_same(-values.grad, expected)


@pytest.mark.parametrize("name", [*SKIPS_NAN, "softmax", "log_softmax", "cumsum"])
def test_nan_in_skipped_items_reaches_no_gradient(device, name):
    def gradient(items, offsets, valid=None, **options):
        values = tensor(items, device).requires_grad_()
        result = getattr(ops, name)(values, tensor(offsets, device), valid, **options)
        (result[0] if isinstance(result, tuple) else result).square().sum().backward()
        return values.grad.tolist()

    a, b = gradient([1.0, 3.0], [0, 2])
    spoiled = [NAN, 1.0, NAN, 3.0, NAN]
    assert_same(
        gradient(spoiled, [1, 4], tensor([True, True, False, True, True], device)),
        [0, a, 0, b, 0],
        1e-6,
    )
    if name in SKIPS_NAN:
        assert_same(gradient(spoiled, [1, 4], skip_nan=True), [0, a, 0, b, 0], 1e-6)


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_an_overflowing_spread_gives_no_nan_gradient(device, name, dtype):
    top = torch.finfo(dtype).max
    lists = [[top, -top, top], [top, top, -top, -top], [2 * top**0.5, 0.0], [top, -top] * 5000]
    values = tensor([item for items in lists for item in items], device, dtype).requires_grad_()
    getattr(ops, name)(values, offsets_of(map(len, lists), device)).sum().backward()
    assert not values.grad.isnan().any()


@pytest.mark.parametrize(("name", "slope"), [("var", 2), ("std", 0.5**0.5)])
def test_a_list_whose_spread_is_unused_gets_zero(device, name, slope):
    values = tensor([1.0, NAN, 0.0, 2.0, 4.0], device).requires_grad_()
    getattr(ops, name)(values, offsets_of([1, 2, 2], device))[2].backward()
    assert_same(values.grad, [0, 0, 0, -slope, slope], 1e-6)


@contextlib.contextmanager
def compiled_autograd(backend="aot_eager"):
    """Yields a counter of the backward graphs that are compiled."""
    torch._dynamo.reset()
    torch._dynamo.compiled_autograd.reset()
    counter = CompileCounterWithBackend(backend)
    compiler = torch.compile(backend=counter, fullgraph=True, dynamic=True)
    with torch._dynamo.compiled_autograd._enable(compiler, dynamic=True):
        yield counter


def gradients_of(calls):
    """Each call is a function and its input."""
    for function, values in calls:
        values = values.detach().requires_grad_()
        result = function(values)
        result.backward(torch.linspace(1, 2, result.numel()).to(result).view(result.shape))
        yield values.grad


@pytest.mark.parametrize("name", [*LINEAR, *NOT_LINEAR, "attention"])
def test_compiled_autograd_serves_any_size_with_one_graph(device, name):
    calls = [as_function(name, device, rows=rows) for rows in (7, 12, 40)]
    calls = [(function, values) for function, (values,) in calls]
    expected = list(gradients_of(calls))
    with (
        torch.fx.experimental._config.patch(use_duck_shape=False),
        compiled_autograd() as counter,
    ):
        torch.testing.assert_close(list(gradients_of(calls)), expected, equal_nan=True)
    assert counter.frame_count == 1


def test_compiled_autograd_tells_formulas_and_options_apart(device):
    """Neighbouring calls save tensors of the same shapes."""
    offsets, values = offsets_of([3, 4], device), tensor([1.0, 2, 4, 3, NAN, 5, 9], device)
    functions = [
        lambda v: ops.sum(v, offsets),
        lambda v: ops.mean(v, offsets),
        lambda v: ops.sum_across(v, offsets, 2),
        lambda v: ops.min(v, offsets)[0],
        lambda v: ops.max(v, offsets)[0],
        lambda v: ops.cumsum(v, offsets),
        lambda v: ops.cumsum(v, offsets, reverse=True),
        lambda v: ops.var(v, offsets),
        lambda v: ops.var(v, offsets, correction=0),
        lambda v: ops.prod(v, offsets),
        lambda v: ops.prod(v, offsets, skip_nan=True),
    ]
    calls = [(function, values) for function in functions] * 2
    expected = list(gradients_of(calls))
    with compiled_autograd() as counter:
        torch.testing.assert_close(list(gradients_of(calls)), expected, equal_nan=True)
    assert counter.frame_count == len(functions)


def test_compiled_autograd_under_inductor(device):
    offsets, index = offsets_of([3, 0, 4], device), tensor([0, 2, 2, -1, 1, 0, 3], device)

    def chain(table):
        return ops.sum(ops.softmax(ops.take(table, index)[0], offsets).square(), offsets)

    calls = [(chain, torch.randn(4, 2, device=device))]
    expected = list(gradients_of(calls))
    with compiled_autograd("inductor"):
        torch.testing.assert_close(list(gradients_of(calls)), expected)


METHODS = {
    "sum, axis 0": lambda x: x.sum(0),
    "max, axis 1": lambda x: x.max(1),
    "mean, all": lambda x: x.mean(),
    "flatten": lambda x: x.flatten(None),
    "pad_none": lambda x: x.pad_none(3, axis=2),
    "to_regular": lambda x: x.pad_none(2, 1, clip=True).pad_none(2, 2, clip=True).to_regular(),
    "to_padded": lambda x: x.to_padded(2),
    "drop_none": lambda x: x.drop_none(),
    "fill_none": lambda x: x.fill_none(1.5),
    "firsts": lambda x: x.firsts(2),
    "arithmetic": lambda x: torch.log(x * x + 1) / x.num(2).astype(torch.float64) * x.sum(-1),
    "mask": lambda x: x[x > 0],
    "rows": lambda x: x[[1, 0, 1]],
    "sort": lambda x: x.sort(),
    "combinations": lambda x: torch.mul(*x.combinations(2, axis=2)),
    "concatenate": lambda x: torch_ops.concatenate([x, x * 2], axis=2),
}


@pytest.mark.parametrize("name", METHODS)
def test_container_methods(device, rng, name):
    x = ragged(rng, random_lists(rng, 2, rng.random, rows=4), device, torch.float64, depth=2)
    inner = x.content

    def function(values):
        leaf = Masked(values - 0.5, inner.content.valid)
        result = METHODS[name](Ragged(Ragged(leaf, inner.offsets, inner.valid), x.offsets, x.valid))
        result = result.flatten(None) if isinstance(result, Ragged) else result
        return result.fill_none(0) if isinstance(result, Masked) else result

    assert gradcheck(function, (inner.content.values.clone().requires_grad_(),))


def test_hidden_nan_reaches_no_parameter(device):
    values = Masked(
        tensor([NAN, 2.0, NAN, 3.0, NAN], device), tensor([1, 1, 0, 1, 1], device).bool()
    )
    x = Ragged.from_offsets(values, tensor([1, 4], device))
    weight = tensor(1.0, device).requires_grad_()
    for result in (
        x * weight,
        x * weight.expand(1),
        x.map(lambda v: v * weight * (v - 1) / (v - 1)),
    ):
        assert torch.autograd.grad(result.sum(), weight)[0].item() == 5


def test_take_repeats_bit_for_bit_and_matches_indexing(device):
    table = torch.randn(300, 8, device=device, requires_grad=True)
    index = (torch.rand(20_000, device=device) ** 4 * 301).long() - 1
    grad = torch.randn(len(index), 8, device=device)
    first, second = (
        torch.autograd.grad(ops.take(table, index)[0], table, grad)[0] for _ in range(2)
    )
    assert torch.equal(first, second)
    expected = table.new_zeros(301, 8).double().index_add_(0, index + 1, grad.double())[1:]
    torch.testing.assert_close(first.double(), expected, rtol=1e-4, atol=1e-4)


def test_what_cannot_be_differentiated_says_so(device):
    values, offsets = torch.ones(2, device=device, requires_grad=True), offsets_of([2], device)
    with pytest.raises(RuntimeError, match="initial gets no gradient"):
        ops.max(values.detach(), offsets, None, values.sum())
    with pytest.raises(RuntimeError, match="fill gets no gradient"):
        ops.to_padded(values.detach(), offsets, 3, values.sum())
    with pytest.raises(NotImplementedError, match="complex values have no gradient"):
        ops.max(values * 1j, offsets)[0].abs().sum().backward()


def test_changing_a_saved_input_is_caught(device):
    offsets = offsets_of([1, 1], device)
    result = ops.sum(torch.ones(2, device=device, requires_grad=True), offsets)
    ops.flatten_offsets_into(offsets, offsets_of([2, 0], device), offsets.clone())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()
