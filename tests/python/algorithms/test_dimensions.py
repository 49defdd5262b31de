"""Code for a dense batch gives the same numbers on lists, or raises. No size decides that."""

import random

import pytest
import torch
from support import NAN, assert_same, compile_counting, tensor

from torch_ops import MAX_DEPTH, Masked, Ragged, concatenate

SHAPES = [(3, 3, 3), (2, 2, 2, 2), (3, 3), (2, 4, 5), (4, 2, 3, 5), (1, 1, 1), (1, 3, 2), (4, 2)]
REDUCERS = "sum mean prod amax amin var std logsumexp"


@pytest.fixture
def v(device):
    values = tensor([[1.0, 2], [3, 4], [5, 6]], device)
    return Ragged.from_counts(values, tensor([2, 1], device))


def as_lists(dense):
    """With a row of NaN on each side, which no list holds."""
    rows, length = dense.shape[:2]
    junk = torch.full_like(dense[0, :1], NAN)
    offsets = torch.arange(rows + 1, device=dense.device) * length + 1
    return Ragged.from_offsets(torch.cat((junk, dense.flatten(0, 1), junk)), offsets)


def as_masked(dense):
    return Masked.from_values(dense, torch.ones(len(dense), dtype=torch.bool, device=dense.device))


def as_cells(dense):
    return Masked.from_values(dense, torch.ones_like(dense, dtype=torch.bool))


def random_step(rng, shape, device, on_lists):
    """A function that keeps the shape, written as for a tensor."""
    rank, rows, item = len(shape), shape[0], shape[2:]
    dim = rng.randrange(-rank, rank)
    name, scan = rng.choice(REDUCERS.split()), rng.choice(("softmax", "log_softmax", "cumsum"))
    dims = rng.choice((dim, dim, tuple(range(rng.randrange(1, rank), rank)), tuple(range(rank))))
    dims = dim if name == "prod" else dims
    options = {"correction": 0} if name in ("var", "std") else {}
    inner = rng.choice([own for own in range(-rank, rank) if own % rank > 0])
    sizes = [rng.choice((size, size, 1)) for size in item]
    shapes = (sizes[rng.randint(0, len(item)) :], (rng.choice((rows, 1)), 1, *sizes))
    other = torch.rand(rng.choice(shapes), dtype=torch.float64, device=device) + 0.5

    def reduced(x, **more):
        return getattr(x, name)(dims, **options, **more)

    steps = {
        "keepdim": lambda x: x - reduced(x, keepdim=True) * 0.5,
        "function": lambda x: x + getattr(torch, name)(x, dims, keepdim=True, **options).tanh(),
        "all": lambda x: x - x.mean() * x.amax(),
        "tensor": lambda x: (x * other).sin() + other,
        "reflected": lambda x: other / (2 + x.tanh()),
        "where": lambda x: torch.where(x > other - 1, x, other),
        "condition": lambda x: torch.where(other > 1, x, -x).clamp(max=other),
        "pooled": lambda x: x * x.amax(1)[:, None].sigmoid() + x.sum(1)[:, None],
        "argmax": lambda x: x + x.argmax(dim, keepdim=True) * (x > 0).any(inner, keepdim=True),
    }
    if on_lists:
        steps |= {
            scan: lambda x: getattr(x, scan)(inner),
            "flip": lambda x: x.flip(dim) - x.flip((0, -1)) * 0.25,
            "order": lambda x: torch.sort(x)[0] + x.argsort(-1),
        }
    chosen = rng.choice(list(steps))
    return f"{chosen} {name} {dims} {dim} {inner} {tuple(other.shape)}", steps[chosen], reduced


def total(result):
    return result.square().sum()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("wrap", [as_lists, as_masked, as_cells])
def test_random_code_means_what_it_does_on_the_dense_tensor(device, wrap, shape):
    rng = random.Random(str(shape))
    for _ in range(25):
        dense = torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
        ours, theirs, names = wrap(dense), dense, []
        for _ in range(3):
            name, step, reduced = random_step(rng, shape, device, wrap is as_lists)
            names.append(name)
            ours, theirs = step(ours), step(theirs)
        assert_same(ours, theirs.tolist(), 1e-9, names)
        assert_same(reduced(ours), reduced(theirs).tolist(), 1e-9, names)
        grads = [torch.autograd.grad(total(result), dense)[0] for result in (ours, theirs)]
        if grads[1].isfinite().all():
            assert_same(grads[0], grads[1].tolist(), 1e-7, names)


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled(device, dynamic):
    def block(x, gain, gate):
        normed = x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * gain
        mixed = normed.softmax(1) * gate[:, None, :] - normed.amax((1, 2), keepdim=True)
        return mixed.flip(-1), mixed.argmax(-1), mixed.prod(-1), mixed.var(), mixed.amin(1)

    dense, gain, gate = (torch.randn(shape, device=device) for shape in ((3, 3, 3), 3, (3, 3)))
    results = compile_counting(block, "aot_eager", dynamic=dynamic)[0](as_lists(dense), gain, gate)
    for ours, theirs in zip(results, block(dense, gain, gate), strict=True):
        assert_same(ours, theirs.tolist(), 1e-5)


def test_only_the_keyword_axis_leaves_the_dense_dimensions_out(v):
    assert v.sum(-1).tolist() == v.sum(dim=2).tolist() == [[3, 7], [11]]
    assert v.sum(axis=-1).tolist() == v.sum(1).tolist() == [[4, 6], [5, 6]]
    assert (v.sum().tolist(), v.sum(axis=None).tolist()) == (21, [9, 12])
    assert v.flip(-1).tolist() == [[[2, 1], [4, 3]], [[6, 5]]]
    assert v.flip(axis=-1).tolist() == v.flip().tolist() == [[[3, 4], [1, 2]], [[5, 6]]]
    assert v.cumsum(axis=-1).tolist() == v.cumsum().tolist() == [[[1, 2], [4, 6]], [[5, 6]]]
    assert [part.tolist() for part in v.topk(1, -1)] == [[[[2], [4]], [[6]]], [[[1], [1]], [[1]]]]
    assert v.mean(weights=tensor([1, 3], v.device)).item() == pytest.approx((10 + 33) / 10)
    assert v.flatten(0, 1).tolist() == v.flatten().tolist() == v.content.tolist()
    assert v[..., None].flatten(-2).tolist() == v.tolist()


def test_a_null_does_not_change_what_is_added(device):
    rows = Masked.from_list([[1, 2], None, [5, 6]], device=device)
    assert (rows.sum(-1).tolist(), rows.sum(0).tolist()) == ([3, None, 11], [6, 8])
    assert (rows.sum().tolist(), rows.sum(axis=-1).tolist()) == (14, [6, 8])
    assert (rows.argmax(-1).tolist(), rows.argmax().tolist()) == ([1, None, 1], 5)
    cells = Ragged.from_list([[1, None], [None, None], [5, 6]], device=device).to_regular()
    assert (cells.sum(-1).tolist(), cells.amax(-1).tolist()) == ([1, 0, 11], [1, None, 6])
    assert (cells.sum(0, keepdim=True).tolist(), cells.sum().tolist()) == ([[6, 6]], 12)
    with_nan = Masked.from_list([[NAN, 2], None, [NAN, NAN]], device=device)
    assert with_nan.amax(-1, skip_nan=True).tolist() == [2, None, None]


def test_missing_and_empty_lists_along_several_dimensions(device):
    items = Masked.from_list([[1, 2], None, [5, 6], [7, 8]], device=device)
    valid = tensor([True, True, False, True], device)
    x = Ragged.from_counts(items, tensor([3, 0, 1, 0], device), valid)
    assert x.sum((1, 2)).tolist() == [14, 0, None, 0]
    assert x.amax((-2, -1), keepdim=True).tolist() == [[[6]], [None], None, [None]]
    assert x.prod(-1).tolist() == [[2, None, 30], [], None, []]
    deep = Ragged.from_counts(x, tensor([1, 3], device))
    assert deep.sum((1, 2, 3)).tolist() == [14, 0]
    assert (deep - deep.amin((1, 2), keepdim=True))[0].tolist() == [[[0, 0], None, [4, 4]]]


def test_a_tensor_lines_up_by_its_number_of_dimensions(device, v):
    assert (v * tensor([1, 10], device)).tolist() == [[[1, 20], [3, 40]], [[5, 60]]]
    gate = tensor([[1, 0], [0, 1]], device)
    assert (v * gate[:, None, :]).tolist() == (v * gate).tolist() == [[[1, 0], [3, 0]], [[0, 6]]]
    assert (v / v.num()[:, None]).tolist() == [[[0.5, 1], [1.5, 2]], [[5, 6]]]
    assert (v - v.amax(axis=None)).tolist() == [[[-4, -4], [-2, -2]], [[0, 0]]]
    chosen = torch.where(tensor([[True], [False]], device), v, v.mask(v.num() > 1))
    assert chosen.tolist() == [[[1, 2], [3, 4]], None]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda v: v[..., 0] * torch.ones(2, 2), ValueError, r"\(rows, None\).*x\[\.\.\., None\]"),
        (lambda v: v * torch.ones(2, 2, 2), ValueError, "3, with 1 at each list level"),
        (lambda v: concatenate([v, v]) * torch.ones(4), ValueError, r"t\[:, None\]"),
        (lambda v: v.sum((0, 2)), ValueError, "one at a time"),
        (lambda v: v.sum((1, -2)), ValueError, "different dimensions"),
        (lambda v: v.sum(1, axis=1), TypeError, "sum takes axis or dim"),
        (lambda v: v.sum(initial=1), TypeError, "sum.* unexpected keyword argument 'initial'"),
        (lambda v: v.var(True), TypeError, "dim must be one integer"),
        (lambda v: v.flatten(1), ValueError, r"flatten\(axis="),
        (lambda v: v.max(1)[0], TypeError, r"torch\.max\(x, dim\)"),
        (lambda v: tuple(v.min(dim=-1)), TypeError, r"torch\.min\(x, dim\)"),
        (lambda v: v.sort(-1)[1], TypeError, r"torch\.sort\(x, dim\)"),
        (lambda v: torch.quantile(v[..., 0], torch.ones(2), 1), ValueError, "puts them last"),
        (lambda v: v[torch.tensor(True)], TypeError, "a row number or a mask"),
        (lambda v: v[0, torch.tensor(False)], TypeError, "a row number or a mask"),
        (lambda v: v[(None,) * 40], ValueError, f"at most {MAX_DEPTH} deep"),
        (lambda v: v[(slice(None), *(None,) * 40)], ValueError, f"at most {MAX_DEPTH} deep"),
    ],
)
def test_what_would_mean_something_else_raises(call, error, message):
    with pytest.raises(error, match=message):
        call(Ragged.from_counts(torch.ones(3, 2), torch.tensor([2, 1])))


def test_the_first_of_a_pair_is_refused_in_compiled_code_too(v):
    with pytest.raises(Exception, match=r"torch\.max\(x, dim\)"):
        compile_counting(lambda x: x.max(1)[0], "eager")[0](v)
    assert v.max(axis=1)[0].tolist() == v.amax(1)[0].tolist() == [3, 4]


@pytest.mark.parametrize("function", [torch.logcumsumexp, torch.kthvalue])
def test_no_refusal_advises_what_would_mix_lists(function):
    with pytest.raises(TypeError, match="to_padded") as error:
        function(Ragged.from_list([[5, 1], [2, 3]]), 1)
    assert "map" not in str(error.value)
