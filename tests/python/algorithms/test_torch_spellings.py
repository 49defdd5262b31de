"""torch's methods, functions and layers on containers, against the same on plain tensors."""

import copy

import pytest
import torch
from support import NAN, assert_same, compile_counting, tensor
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from torch_ops import Masked, Ragged
from torch_ops._methods.tensor_methods import TensorMethods

WITH_ARGUMENTS = {
    **dict.fromkeys(("maximum", "minimum", "atan2", "hypot"), (torch.tensor(0.75),)),
    "clamp": (0, 1),
    **dict.fromkeys(("clamp_min", "clamp_max"), (1,)),
    "masked_fill": (torch.tensor(False), 3),
    "nan_to_num": (7, 8),
}
METHODS = [name for name in vars(TensorMethods) if name[0] != "_" and hasattr(torch.Tensor, name)]


@pytest.mark.parametrize("name", [name for name in METHODS if name != "dim"])
def test_pointwise_methods_and_casts(device, name):
    numbers = [0.5, -2.5, 1.5, 0.0] + [NAN, torch.inf] * (name not in ("int", "long"))
    values = tensor(numbers, device)
    arguments = [a.to(device) if torch.is_tensor(a) else a for a in WITH_ARGUMENTS.get(name, ())]
    expected = getattr(values, name)(*arguments)
    x = Ragged.from_list([[[None, *numbers]], None], device=device)
    for column in (x, x.flatten().flatten()):
        result = getattr(column, name)(*arguments)
        assert result.dtype == expected.dtype
        assert result.count().item() == len(numbers)
        assert_same(result[..., 1:].tolist(), with_rows_of(column, expected.tolist()), 1e-6)
    assert x.to(torch.float64).dtype == torch.float64


def with_rows_of(column, items):
    return [[items], None] if isinstance(column, Ragged) else items


def regular(device, *trailing):
    dense = torch.randn(2, 3, 4, *trailing, device=device)
    inner = Ragged.from_counts(dense.flatten(0, 2), tensor([4] * 6, device))
    return dense, Ragged.from_counts(inner, tensor([3, 3], device))


REDUCERS = "sum prod mean var std logsumexp amin amax argmin argmax any all nansum nanmean"


@pytest.mark.parametrize("name", REDUCERS.split())
def test_reducers_count_dims_as_torch_does(device, name):
    function = getattr(torch, name)
    for dense, x in (regular(device), regular(device, 5)):
        for dim in (0, 1, 2, 2 - dense.dim(), -1):
            for keepdim in (False, True):
                expected = function(dense, dim, keepdim=keepdim).tolist()
                assert_same(function(x, dim, keepdim=keepdim), expected, 1e-5)
                assert_same(function(x, axis=dim, keepdims=keepdim), expected, 1e-5)
                if hasattr(x, name):
                    assert_same(getattr(x, name)(dim=dim, keepdim=keepdim), expected, 1e-5)


ON_NUMBERS = {
    "max": lambda x: (*torch.max(x, 1), torch.max(x), torch.max(x, -x), torch.min(x, -1).indices),
    "sort": lambda x: (*torch.sort(x, descending=True), torch.argsort(x), *torch.topk(x, 2)),
    "var": lambda x: (torch.var(x, False), torch.std(x, 2, False), torch.var(x, 2, correction=2)),
    "sum": lambda x: (torch.sum(x), torch.sum(x, -1, dtype=torch.int32), torch.count_nonzero(x, 2)),
    "quantile": lambda x: (torch.quantile(x, 0.3), torch.quantile(x, 0.6, -1, keepdim=True)),
    "isin": lambda x: (torch.isin(x.round(), torch.ones(1, device=x.device), invert=True),),
}
ON_VECTORS = {
    "by position": lambda x: (x.sum(1, True), x.var(2, False), x.std(2, False, True), x.flip(1, 2)),
    "dtype": lambda x: (x.sum(2, dtype=torch.int32), x.softmax(-1, dtype=torch.float64)),
    "rounded": lambda x: (x.div(0.3, rounding_mode="floor"),),
    "softmax": lambda x: (torch.softmax(x, 2), functional.softmax(x, dim=-1), x.softmax(dim=-2)),
    "log_softmax": lambda x: (nn.LogSoftmax(2)(x), torch.log_softmax(x, -1, torch.float64)),
    "cumsum": lambda x: (torch.cumsum(x, 2), x.cumsum(dim=-1)),
    "cat": lambda x: [torch.cat([x, x * 2], dim) for dim in (0, 1, 2, -1)],
    "flip": lambda x: (torch.flip(x, (0, 2)), torch.flip(x, [1, -1])),
    "normalize": lambda x: (functional.normalize(x, dim=-1), functional.glu(x)),
    "matmul": lambda x: (
        x.matmul(torch.ones(6, 2, device=x.device)),
        x @ torch.arange(6.0, device=x.device),
        torch.matmul(x, torch.ones(6, device=x.device)),
    ),
}


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize(("calls", "trailing"), [(ON_NUMBERS, ()), (ON_VECTORS, (6,))])
def test_functions(device, calls, trailing, compiled):
    def job(x):
        return {name: call(x) for name, call in calls.items()}

    dense, x = regular(device, *trailing)
    results = (compile_counting(job, "aot_eager")[0] if compiled else job)(x)
    for name, expected in job(dense).items():
        for ours, theirs in zip(results[name], expected, strict=True):
            assert_same(ours, theirs.tolist(), 1e-5, name)


def test_the_rows_of_a_masked_are_one_list(device):
    x = Masked.from_list([0.0, None, 0.0], device=device)
    assert torch.softmax(x, 0).tolist() == [0.5, None, 0.5]
    assert torch.flip(torch.cumsum(x + 1, -1), [0]).tolist() == [2, None, 1]
    assert torch.sum(x + 1, dim=0).item() == 2


def tokens(device):
    """Vectors in lists of lists, with NaN in the missing and unused ones; and those that count."""
    values = torch.randn(9, 4, device=device)
    values[[0, 3, 8]] = NAN
    items = Masked.from_values(values.requires_grad_(), torch.arange(9, device=device) != 3)
    lists = Ragged.from_offsets(items, tensor([0, 1, 4, 4, 8], device))
    return Ragged.from_offsets(lists, tensor([1, 3, 4], device)), values, [1, 2, 4, 5, 6, 7]


def network():
    activations = (nn.GELU("tanh"), nn.PReLU(4), nn.LeakyReLU(), nn.SiLU(), nn.ELU(), nn.Tanh())
    more = (nn.Softplus(), nn.Mish(), nn.ReLU6(), nn.LogSigmoid(), nn.Softsign())
    return nn.Sequential(
        *(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4), *activations, nn.LayerNorm(4)),
        *(*more, nn.Dropout(0.0), nn.RMSNorm(4), nn.Threshold(-1, 0), nn.Linear(4, 3), nn.ReLU()),
    )


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_layers_see_only_the_real_items(device, backend):
    x, values, real = tokens(device)
    x, ours = x.flatten(1, 2), network().to(device)
    theirs = copy.deepcopy(ours)
    run = ours if backend is None else compile_counting(ours, backend)[0]
    for training in (True, True, False) if backend is None else (True, True):
        actual = run.train(training)(x).flatten(None)
        expected = theirs.train(training)(values[real])
        assert_close(actual, expected, atol=1e-4, rtol=1e-4)
        grads = [
            torch.autograd.grad(result.square().sum(), [values, *model.parameters()])
            for result, model in ((actual, ours), (expected, theirs))
        ]
        assert_close(*grads, atol=1e-3, rtol=1e-3)
        assert_close(ours.state_dict(), theirs.state_dict())


def test_batch_norm_at_depth_and_with_too_few_items(device):
    x, values, real = tokens(device)
    actual = functional.batch_norm(x, None, None, training=True).flatten(None)
    assert_close(actual, functional.batch_norm(values[real], None, None, training=True))
    norm = nn.BatchNorm1d(4).to(device)
    for few in (x.flatten()[1:2], x.flatten()[:, :1][:1]):
        grads = torch.autograd.grad(norm(few).sum().sum(), [values, *norm.parameters()])
        assert all(grad.isfinite().all() for grad in grads)
    assert (norm.running_mean.tolist(), norm.running_var.tolist()) == ([0] * 4, [1] * 4)


def test_dropout(device):
    x = Ragged.from_counts(torch.ones(1000, device=device), tensor([400, 600], device))
    dropped = nn.Dropout(0.5)(x)
    assert (dropped.unique().sort().tolist(), dropped.num().tolist()) == ([[0, 2]] * 2, [400, 600])
    assert nn.Dropout(0.5).eval()(x).tolist() == x.tolist()


def test_cat_repeats_a_vector_per_list(device):
    x = Ragged.from_counts(tensor([[1], [2], [3]], device), tensor([2, 1], device))
    joined = torch.cat([tensor([[7], [8]], device), x], dim=-1)
    assert joined.tolist() == [[[7, 1], [7, 2]], [[8, 3]]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: torch.fft.fft(x), TypeError, r"fft does not take a container.*to_padded"),
        (lambda x: nn.Linear(3, 1)(x), ValueError, "linear needs items with 1 or more dense"),
        (lambda x: nn.LayerNorm(3)(x), ValueError, "layer_norm needs items with 1 or more dense"),
        (lambda x: nn.BatchNorm1d(3)(x), ValueError, "batch_norm needs items that are vectors"),
        (lambda x: functional.normalize(x[..., None]), ValueError, "dense dimension.*dim is 1"),
        (lambda x: x[..., None] @ x, TypeError, "a container and then a tensor"),
        (lambda x: x.sum(axis=1, dim=1), TypeError, "sum takes axis or dim"),
        (lambda x: x.sum(dim=2), IndexError, "dim must be from -2 to 1 here, but is 2"),
        (lambda x: torch.cumsum(x[..., None], 3), IndexError, "dim must be from -3 to 2"),
        (lambda x: x.softmax((0, 1)), TypeError, "dim must be one integer"),
        (lambda x: torch.softmax(x, 0), ValueError, "along the last axis only"),
        (lambda x: torch.sort(x, 0), ValueError, "last axis only.*but got 0"),
        (lambda x: nn.LeakyReLU(inplace=True)(x), TypeError, "immutable"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(Ragged.from_list([[1.0, 2.0], [3.0]]))


def test_a_compiled_layer_writes_to_no_container():
    x = Ragged.from_list([[-1.0]])
    with torch.no_grad(), pytest.raises(Exception, match="immutable"):
        compile_counting(nn.LeakyReLU(inplace=True), "eager")[0](x)
    assert x.tolist() == [[-1]]


def test_a_mapped_layer_that_works_in_place_leaves_the_column_alone(device):
    x = Ragged.from_list([[-1.0, 2.0], [-3.0]], device=device)
    assert (x.map(nn.ReLU(inplace=True)) + x).tolist() == [[-1, 4], [-3]]
