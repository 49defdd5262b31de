"""torch.func, second derivatives and forward mode, through the containers."""

import random

import pytest
import torch
from support import NAN, compile_counting, offsets_of, ops, tensor
from support.chains import Chain, with_numbers
from support.modelling import lists_of, numbers
from torch import func, nn
from torch.testing import assert_close

from torch_ops import Masked, Ragged, attention, pool

REDUCERS = {
    "sum": torch.sum,
    "prod": torch.prod,
    "mean": torch.mean,
    "var": torch.var,
    "std": torch.std,
    "logsumexp": lambda items: items.logsumexp(0),
    "max": torch.amax,
    "min": torch.amin,
    "ptp": lambda items: items.amax() - items.amin(),
}
HESSIANS = {
    "backward twice": lambda f: lambda v: torch.autograd.functional.hessian(f, v),
    "jacrev twice": lambda f: func.jacrev(func.jacrev(f)),
    "forward over reverse": func.hessian,
    "reverse over forward": lambda f: func.jacrev(func.jacfwd(f)),
}


@pytest.mark.parametrize("way", HESSIANS)
@pytest.mark.parametrize("skip_nan", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("name", REDUCERS)
def test_second_derivatives_with_zeros_ties_and_hidden_nan(device, name, axis, skip_nan, way):
    grid = [[0, 2, NAN, 3], [2, 2, 1, 0.5], [0, NAN, 4, 0]]
    values = tensor([NAN, *grid[0], *grid[1], *grid[2], NAN], device, torch.float64)
    valid, offsets = ~values.isnan(), offsets_of([4, 4, 4], device, origin=1)
    groups = torch.arange(1, 13, device=device).view(3, 4).movedim(axis, 1)
    groups = [group[valid[group]] for group in groups]
    # At these targets the first derivative is zero, which must not be taken for a constant.
    targets = torch.stack([REDUCERS[name](values[group]) for group in groups])
    targets[1:] += 1

    def ours(v):
        x = Ragged(v if skip_nan else Masked(v, valid), offsets)
        return (getattr(x, name)(axis=axis, skip_nan=skip_nan) - targets).square().sum()

    def theirs(v):
        results = torch.stack([REDUCERS[name](v[group]) for group in groups])
        return (results - targets).square().sum()

    assert_close(HESSIANS[way](ours)(values), torch.autograd.functional.hessian(theirs, values))


@pytest.mark.parametrize("way", HESSIANS)
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "cumsum"])
def test_second_derivatives_within_lists(device, name, way):
    x = lists_of([3, 0, 2], 2, device=device, missing=[1])
    groups = [[2, 4], [5, 6]]

    def ours(v):
        return getattr(with_numbers(x, v), name)(1).sin().sum()

    def theirs(v):
        return sum(getattr(v[group], name)(0).sin().sum() for group in groups)

    values = numbers(x).detach()
    assert_close(HESSIANS[way](ours)(values), torch.autograd.functional.hessian(theirs, values))


@pytest.mark.parametrize("seed", range(4))
def test_random_chains_under_torch_func(device, seed):
    rng = random.Random(f"transformed {seed}")
    checked = 0
    while checked < 12:
        chain = Chain(rng, device)
        if not (chain.is_smooth and any(item.requires_grad for item in chain.items())):
            continue

        def results(values, chain=chain):
            result = chain.run(with_numbers(chain.x, values))
            result = result if chain.model.field_depth is None else result["a"]
            result = result.flatten(None) if isinstance(result, Ragged) else result
            return result.drop_none() if isinstance(result, Masked) else result

        values = chain.values.detach()
        expected = torch.autograd.functional.jacobian(results, values)
        transform = (func.jacrev, func.jacfwd)[checked % 2]
        assert_close(transform(results)(values), expected, msg=f"{chain.names}")
        checked += 1


class Scorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.mix = nn.Embedding(9, 4), nn.Linear(4, 4)

    def forward(self, ids):
        x = self.mix(self.table(ids))
        x = attention(x, x, x) - x.max(axis=1)
        return (
            (x.std(axis=1) + pool(self.table.weight, ids, weights=x[..., 0])).sum(-1).fill_none(0)
        )


def test_gradients_per_sample(device):
    model = Scorer().to(device, torch.float64)
    ids = Ragged.from_list([[1, 2, 2], [8, 0], [3, 4, 5, 6]], device=device)
    weights = {name: weight.detach() for name, weight in model.named_parameters()}
    rows = [torch.autograd.grad(model(ids)[row], list(model.parameters())) for row in range(3)]
    expected = dict(zip(weights, map(torch.stack, zip(*rows, strict=True)), strict=True))

    def losses(weights, ids=ids):
        return func.functional_call(model, weights, (ids,))

    def of_one(weights, chosen):
        return (losses(weights) * chosen).sum()

    def of_own_lists(weights, content, offsets):
        return losses(weights, Ragged(content, offsets))[0]

    eye = torch.eye(3, device=device, dtype=torch.float64)
    assert_close(func.jacrev(losses)(weights), expected)
    assert_close(func.vmap(func.grad(of_one), (None, 0))(weights, eye), expected)
    assert_close(func.vmap(func.vjp(losses, weights)[1])(eye)[0], expected)
    stacked = ids.to_padded(), torch.stack((ids.num() * 0, ids.num()), 1)
    assert_close(func.vmap(func.grad(of_own_lists), (None, 0, 0))(weights, *stacked), expected)
    assert_close(compile_counting(func.jacrev(losses), "aot_eager")[0](weights), expected)


def test_an_ensemble_calls_each_operator_once(device):
    batch, offsets = torch.randn(5, 6, 2, device=device), offsets_of([2, 0, 4], device)

    def layer(values):
        x = Ragged(values, offsets)
        return ((x - x.max(axis=1)).softmax(1)[:, 1:] * 2).sum(axis=1).fill_none(0)

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        actual = func.vmap(layer)(batch)
    assert_close(actual, torch.stack([layer(values) for values in batch]))
    assert sum(event.name == "torch_ops::softmax" for event in profile.events()) < len(batch)


def test_vmap_refuses_results_of_different_sizes(device):
    masks = tensor([[True, True], [True, False]], device)
    with pytest.raises(RuntimeError, match="depends on each sample's data: pass a capacity"):
        func.vmap(lambda valid: ops.drop_none_index(offsets_of([2], device), valid))(masks)


def test_a_force_field_trains_on_its_forces(device):
    weight = torch.randn(3, dtype=torch.float64, device=device, requires_grad=True)
    places = lists_of([4, 2], 3, device=device)

    def energy(pairs):
        distances = pairs.norm(dim=-1)
        return ((weight[0] * distances).softmax(-1) * (weight[1] * distances).cos()).sum()

    a, b = places.combinations(2)
    (forces,) = torch.autograd.grad(energy(a - b), places, create_graph=True)
    assert forces.shape == places.shape
    total = 0
    for atoms in places:
        first, second = torch.combinations(torch.arange(len(atoms), device=device)).T
        total = total + energy(atoms[first] - atoms[second])
    (expected,) = torch.autograd.grad(total, places.content, create_graph=True)
    assert_close(*(torch.autograd.grad(f.square().sum(), weight) for f in (forces, expected)))


def test_forward_mode_records_nothing_unless_asked(device):
    values, offsets = tensor([1.0, 2.0, 4.0], device), offsets_of([2, 1], device)
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        dual = forward.make_dual(values, values)
        primal, tangent = forward.unpack_dual(ops.weighted_sum(dual, dual, offsets))
    assert (primal.tolist(), tangent.tolist()) == ([5, 16], [10, 32])
    assert not tangent.requires_grad


def test_a_tangent_has_the_lists_and_the_masks_of_its_result(device):
    x, one = Ragged.from_list([[1.0, None, 3.0], [], [4.0]], device=device), tensor(1.0, device)
    _, (lists, peaks) = func.jvp(lambda w: (x * w, (x * w).amax(1)), (2 * one,), (one,))
    assert (lists.tolist(), peaks.tolist()) == (x.tolist(), [3, None, 4])
    with pytest.raises(TypeError, match="jacfwd needs a function that returns tensors"):
        func.jacfwd(lambda w: (x * w).amax(1))(one)


def test_forward_mode_on_tensors_still_compiles(device):
    def both(t):
        return func.jvp(torch.sin, (t,), (t,))[1], func.jacfwd(torch.sin)(t)

    t = torch.rand(3, device=device)
    assert_close(compile_counting(both, "aot_eager")[0](t), (t * t.cos(), t.cos().diag()))


def test_grad_takes_lists_with_their_incoming_gradient(device):
    x = lists_of([2, 0, 2], device=device, missing=[1])
    (first,) = torch.autograd.grad(x * x, x, x[:, :], create_graph=True)
    (second,) = torch.autograd.grad(first, x, torch.ones_like(first))
    assert_close(first.drop_none().flatten(), 2 * x.drop_none().flatten() ** 2)
    assert_close(second.drop_none().flatten(), 4 * x.drop_none().flatten())
    assert numbers(second).isfinite().all()
