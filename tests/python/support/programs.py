"""Random programs on one set of lists, of the kind that generated kernels run."""

import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from torch_ops import Masked, Ragged, take

from . import NAN, offsets_of

SHAPES = [(), (), (), (3,), (4,), (8,), (2, 8), (3, 5), (64,), (4, 16), (96,)]
REDUCERS = "sum sum mean mean max min logsumexp var std count ptp".split()  # noqa: SIM905
UNARY = [
    lambda x: x * 0.5 - 0.25,
    lambda x: x**2,
    lambda x: (x * x + 1).sqrt(),
    lambda x: 1 / (abs(x) + 1),
    lambda x: torch.exp(-abs(x)),
    lambda x: torch.log(abs(x) + 0.5),
    lambda x: torch.clamp(x, -0.7, 0.9),
    lambda x: functional.leaky_relu(x, 0.2),
    functional.gelu,
    torch.sigmoid,
    torch.tanh,
]
BINARY = [
    lambda a, b: a + b,
    lambda a, b: a - 0.75 * b,
    lambda a, b: a * b,
    lambda a, b: a / (b * b + 1),
    lambda a, b: torch.where(a > 0.123, a, b * 1.5),
]


def random_lengths(rng, longest):
    """Those that a thread, a few lanes, a warp and several tiles take, in any order."""
    lengths = [rng.choice((0, 1, 2, 3, 5, 9, 16, 17, 40)) for _ in range(rng.choice((3, 70)))]
    lengths += [rng.randint(1, longest) for _ in range(3)] + [rng.randint(1, 300), longest]
    rng.shuffle(lengths)
    return lengths


def filled(x):
    return x.fill_none(0.5) if isinstance(x, Masked) else x


def numbers_of(x):
    """All that can be seen of a result, as tensors."""
    if isinstance(x, Ragged):
        return [*numbers_of(x.num()), *numbers_of(x.flatten(axis=1))]
    return [x.fill_none(0), x.valid] if isinstance(x, Masked) else [x]


class Program:
    """`inputs(...)` gives its arguments, and a call gives its results.

    Each value is lists of items of one `shape`. A step reads earlier values and adds one.
    """

    def __init__(self, rng):
        self.rng, self.shape = rng, rng.choice(SHAPES)
        self.has_gaps, self.has_margins = rng.random() < 0.3, rng.random() < 0.3
        self.steps, self.names = [], []
        kinds = [self.unary, self.binary, self.binary, self.centred, self.softmax, self.per_list]
        kinds += [self.gathered, self.position]
        kinds += [self.dense_sum, self.dense_part, self.weights] * bool(self.shape)
        for _ in range(rng.randint(1, 5)):
            self.add(rng.choice(kinds))
        ends = [self.reduced, self.reduced, self.kept, *[self.filtered] * (not self.shape)]
        self.ends = [rng.choice(ends)(self.pick(), self.pick()) for _ in range(rng.randint(1, 2))]

    def pick(self):
        count = 2 + len(self.steps)
        return count - 1 if self.rng.random() < 0.6 else self.rng.randrange(count)

    def add(self, kind):
        self.names.append(kind.__name__)
        self.steps.append(kind(self.pick(), self.pick()))

    def unary(self, a, b):
        function = self.rng.choice(UNARY)
        return lambda v, given: function(v[a])

    def binary(self, a, b):
        function = self.rng.choice(BINARY)
        return lambda v, given: function(v[a], v[b] * 0.9 + 0.1)

    def centred(self, a, b):
        name = self.rng.choice(("mean", "max", "logsumexp", "var"))
        options = {"correction": 0} if name == "var" else {}
        return lambda v, given: v[a] - 0.5 * filled(getattr(v[b], name)(axis=1, **options))

    def softmax(self, a, b):
        name = self.rng.choice(("softmax", "softmax", "log_softmax"))
        return lambda v, given: getattr(v[a], name)(axis=1) * v[b]

    def per_list(self, a, b):
        return lambda v, given: v[a] * given["per_list"]

    def gathered(self, a, b):
        if self.rng.random() < 0.5:
            return lambda v, given: v[a] + given["table"][given["ids"]]
        return lambda v, given: v[a] * take(given["table"] * 2, given["ids"])

    def position(self, a, b):
        return lambda v, given: v[a] * (1 / (given["ids"].local_index() + 1.0) > 0.21) + v[b]

    def dense_sum(self, a, b):
        name = self.rng.choice(("sum", "mean", "amax"))
        return lambda v, given: v[a] * v[b].map(lambda t: getattr(t, name)(-1, keepdim=True) / 4)

    def dense_part(self, a, b):
        return lambda v, given: v[a] + v[b].map(lambda t: t[..., 1:2])

    def weights(self, a, b):
        return lambda v, given: v[a] * given["table"][:1]

    def reduced(self, a, b):
        name = self.rng.choice(REDUCERS)
        self.names.append(name)
        return lambda v: getattr(v[a], name)(axis=1)

    def filtered(self, a, b):
        name = self.rng.choice(REDUCERS)
        self.names.append(f"filtered {name}")
        return lambda v: getattr(v[a][v[b] > 0.123], name)(axis=1)

    def kept(self, a, b):
        return lambda v: v[a]

    def inputs(self, device, dtype, longest):
        lengths = random_lengths(self.rng, longest)
        margin = 3 * self.has_margins
        offsets = offsets_of(lengths, device, margin).to(
            self.rng.choice((torch.int32, torch.int64))
        )
        items = sum(lengths) + 2 * margin
        sizes = {"x": items, "y": items, "per_list": len(lengths), "table": 23}
        given = {name: torch.randn(n, *self.shape).to(device, dtype) for name, n in sizes.items()}
        valid = (torch.rand(items) < 0.8).to(device) if self.has_gaps else None
        given["x"][:margin] = given["y"][items - margin :] = NAN
        if self.has_gaps:
            given["x"][~valid] = NAN
        ids = torch.randint(23, (items,)).to(device)
        return given, ids, valid, offsets

    def __call__(self, given, ids, valid, offsets):
        x = given["x"] if valid is None else Masked(given["x"], valid)
        values = [Ragged(x, offsets), Ragged(given["y"], offsets)]
        given = {**given, "ids": Ragged(ids, offsets)}
        for step in self.steps:
            values.append(step(values, given))
        return [end(values) for end in self.ends]

    def __repr__(self):
        return f"{self.names} on {self.shape}, gaps: {self.has_gaps}, margins: {self.has_margins}"


def observed(function, inputs, with_gradients, has_open_rows=False):
    given = {name: x.detach().requires_grad_(with_gradients) for name, x in inputs[0].items()}
    for part in tree_leaves((given, inputs[1:])) if has_open_rows else ():
        if part is not None:
            torch._dynamo.maybe_mark_dynamic(part, 0)
    seen = [part for result in function(given, *inputs[1:]) for part in numbers_of(result)]
    smooth = [part for part in seen if part.requires_grad]
    if not smooth:
        return seen
    # A result that is not finite, such as the mean of no items, gets no gradient.
    seeds = [torch.arange(x.numel()).to(x).view_as(x).cos() * x.isfinite() for x in smooth]
    return seen + list(torch.autograd.grad(smooth, given.values(), seeds, materialize_grads=True))
