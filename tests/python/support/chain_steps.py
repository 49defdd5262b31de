"""The steps that test_chains.py strings together: each public operation beside its Python model.

The model holds nested lists of 0-d tensors, so autograd gives its gradients. A step is a function
of a random generator and the current `Model`. It returns a function of our column and the next
`Model`, or None where it does not apply. A new operation belongs here.
"""

import itertools
from dataclasses import dataclass, replace

import torch
from torch.utils._pytree import tree_leaves, tree_map

import torch_ops
from support import model
from torch_ops import Masked, Ragged, Record, Strings

CUT = 0.1234  # no value lands within rounding of it


@dataclass(frozen=True)
class Model:
    lists: list
    depth: int
    device: str
    field_depth: int | None = None  # for records: the list levels of their field "a"

    def then(self, lists, deeper=0, **changes):
        return replace(self, lists=lists, depth=self.depth + deeper, **changes)

    def column(self, lists, dtype, depth):
        if depth > 0:
            return Ragged.from_list(lists, dtype, depth=depth, device=self.device)
        column = Masked.from_list(lists, dtype, device=self.device)
        return column if None in lists else column.values


STEPS = []


def step(function):
    STEPS.append(function)
    return function


def numeric(function):
    def of_numbers(rng, m):
        return function(rng, m) if m.field_depth is None else None

    of_numbers.__name__ = function.__name__
    return step(of_numbers)


def at(axis, function, lists):
    """`function` of each list along `axis` that is present."""
    if lists is None:
        return None
    return function(lists) if axis == 0 else [at(axis - 1, function, entry) for entry in lists]


def each(function, items):
    return [None if item is None else function(item) for item in items]


def present(items):
    return [item for item in items if item is not None]


def number(value):
    return torch.tensor(value, dtype=torch.float64)


def stacked(items):
    return torch.stack(items) if items else number([])


def maybe(rng, value):
    return None if rng.random() < 0.15 else value


def random_slice(rng, steps=(None,)):
    return slice(
        rng.choice((None, 0, 1, 2, -3)), rng.choice((None, 2, 4, -1, 9)), rng.choice(steps)
    )


@step
def slice_rows(rng, m):
    rows = random_slice(rng, (None, None, 2, -1))
    return lambda x: x[rows], m.then(m.lists[rows])


@step
def slice_items(rng, m):
    axis, items = rng.randint(1, m.depth), random_slice(rng, (None, None, 2, -1, -2))
    key = (*[slice(None)] * axis, items)
    return lambda x: x[key], m.then(at(axis, lambda entry: entry[items], m.lists))


@step
def slice_by_lengths(rng, m):
    axis = rng.randint(1, m.depth)
    halves = at(axis, lambda entry: entry[: len(entry) // 2 + 1], m.lists)
    return lambda x: x.slice(stop=x.num(axis) // 2 + 1, axis=axis), m.then(halves)


@step
def last_items(rng, m):
    axis = rng.randint(1, m.depth)
    key = (*[slice(None)] * axis, -1)
    lasts = at(axis, lambda entry: entry[-1] if entry else None, m.lists)
    return lambda x: x.pad_none(1, axis)[key], m.then(lasts, -1)


@step
def flip(rng, m):
    axis = rng.randint(0, m.depth)
    return lambda x: x.flip(axis), m.then(at(axis, lambda entry: entry[::-1], m.lists))


@step
def mask(rng, m):
    axis = rng.randint(0, m.depth)
    flags = at(axis, lambda entry: [maybe(rng, rng.random() < 0.8) for _ in entry], m.lists)
    keep = m.column(flags, torch.bool, axis)

    def hidden(entry, own):
        return [item if flag else None for item, flag in zip(entry, own, strict=True)]

    return lambda x: x.mask(keep), m.then(pairwise(axis, hidden, m.lists, flags))


@step
def singletons(rng, m):
    if m.depth + (m.field_depth or 0) > 2:
        return None
    axis = rng.randint(0, m.depth)
    wrapped = at(axis, lambda entry: [present([item]) for item in entry], m.lists)
    return lambda x: x.singletons(axis), m.then(wrapped, 1)


@step
def from_index(rng, m):
    if m.depth + (m.field_depth or 0) > 2:
        return None
    keys = [maybe(rng, rng.randrange(-1, 3)) for _ in m.lists]
    index = m.column(keys, torch.int64, 0)
    groups = [[row for row, key in zip(m.lists, keys, strict=True) if key == k] for k in range(3)]
    return lambda x: Ragged.from_index(x, index, 3), m.then(groups, 1)


@step
def regroup(rng, m):
    filled = m.then([entry or [] for entry in m.lists])
    return lambda x: Ragged.from_index(x.flatten(), x.parents(), x.rows), filled


@step
def choose_by_mask(rng, m):
    axis = rng.randint(0, m.depth)
    flags = at(axis, lambda entry: [maybe(rng, rng.random() < 0.7) for _ in entry], m.lists)
    mask = m.column(flags, torch.bool, axis)

    def choose(entry, keep):
        return [
            item if flag else None
            for item, flag in zip(entry, keep, strict=True)
            if flag is not False
        ]

    return lambda x: x[mask], m.then(pairwise(axis, choose, m.lists, flags))


@step
def choose_by_index(rng, m):
    axis = rng.randint(0, m.depth)

    def positions(entry):
        count = rng.randint(0, len(entry) + 1) if entry else 0
        return [maybe(rng, rng.randrange(-len(entry), len(entry))) for _ in range(count)]

    picks = at(axis, positions, m.lists)
    index = m.column(picks, torch.int64, axis)
    chosen = pairwise(axis, lambda entry, at: each(entry.__getitem__, at), m.lists, picks)
    if axis == m.depth or rng.random() < 0.5:
        return lambda x: x[index], m.then(chosen)
    return lambda x: x[index, :2], m.then(at(axis + 1, lambda entry: entry[:2], chosen))


def pairwise(axis, function, lists, others):
    if lists is None or others is None:
        return None
    if axis == 0:
        return function(lists, others)
    return [pairwise(axis - 1, function, a, b) for a, b in zip(lists, others, strict=True)]


@step
def take(rng, m):
    if m.depth + (m.field_depth or 0) > 2:
        return None
    picks = [[rng.randrange(-1, len(m.lists)) for _ in range(rng.randint(0, 3))] for _ in range(3)]
    index = m.column(picks, torch.int64, 1)
    taken = [[None if row < 0 else m.lists[row] for row in rows] for rows in picks]
    return lambda x: torch_ops.take(x, index), m.then(taken, 1)


@step
def flatten(rng, m):
    axis = rng.randint(1, m.depth)
    joined = at(axis - 1, lambda entry: [item for part in present(entry) for item in part], m.lists)
    return lambda x: x.flatten(axis), m.then(joined, -1)


@step
def firsts(rng, m):
    axis = rng.randint(1, m.depth)
    heads = at(axis, lambda entry: entry[0] if entry else None, m.lists)
    return lambda x: x.firsts(axis), m.then(heads, -1)


@step
def pad_none(rng, m):
    axis, clip = rng.randint(0, m.depth), rng.random() < 0.5
    padded = at(
        axis, lambda entry: (entry + [None] * 2)[: 2 if clip else max(2, len(entry))], m.lists
    )
    return lambda x: x.pad_none(2, axis, clip=clip), m.then(padded)


@step
def drop_none(rng, m):
    axis = rng.randint(0, m.depth)
    return lambda x: x.drop_none(axis), m.then(at(axis, present, m.lists))


@step
def fill_lists(rng, m):
    axis = rng.randrange(m.depth)
    filled = at(axis, lambda entry: [part or [] for part in entry], m.lists)
    return lambda x: x.fill_none([], axis), m.then(filled)


@step
def compact(rng, m):
    return lambda x: x.compact(), m


@step
def concatenate(rng, m):
    axis = rng.randint(0, m.depth)
    if axis == 0:
        return lambda x: torch_ops.concatenate([x[1:], x]), m.then(m.lists[1:] + m.lists)
    doubled = at(axis - 1, lambda entry: [(part or []) * 2 for part in entry], m.lists)
    return lambda x: torch_ops.concatenate([x, x], axis), m.then(doubled)


@step
def combinations(rng, m):
    axis, member = rng.randint(1, m.depth), rng.randrange(2)
    replacement = rng.random() < 0.3
    choose = itertools.combinations_with_replacement if replacement else itertools.combinations
    pairs = at(axis, lambda entry: [p[member] for p in choose(entry, 2)], m.lists)
    return lambda x: x.combinations(2, axis, replacement=replacement)[member], m.then(pairs)


@step
def cartesian(rng, m):
    if m.depth + (m.field_depth or 0) > 2:
        return None
    member = rng.randrange(2)
    pairs = at(1, lambda entry: [[(a, b)[member] for b in entry[:2]] for a in entry], m.lists)
    return lambda x: torch_ops.cartesian([x, x[:, :2]], nested=True)[member], m.then(pairs, 1)


@numeric
def zip_fields(rng, m):
    depth = rng.randint(1, m.depth)
    names = [f"row {row}" for row in range(len(m.lists))]
    tags = Strings.from_list(names, device=m.device)
    records = [
        at(depth - 1, lambda entry, tag=tag: [{"a": a, "tag": tag} for a in entry], row)
        for row, tag in zip(m.lists, names, strict=True)
    ]
    return (
        lambda x: torch_ops.zip_fields({"a": x, "tag": tags}, depth),
        m.then(records, depth - m.depth, field_depth=m.depth - depth),
    )


@step
def field(rng, m):
    if m.field_depth is None:
        return None
    values = at(m.depth, lambda entry: each(lambda record: record["a"], entry), m.lists)
    return lambda x: x["a"], m.then(values, m.field_depth, field_depth=None)


@step
def with_field(rng, m):
    if m.field_depth is None:
        return None

    def doubled(record):
        (a,) = at(m.field_depth, lambda entry: each(lambda v: v * 2, entry), [record["a"]])
        return {**record, "a": a}

    records = at(m.depth, lambda entry: each(doubled, entry), m.lists)
    return lambda x: x.with_field("a", x["a"] * 2), m.then(records)


def spread_of(function):
    return lambda items: function(stacked(items)) if len(items) > 1 else number(torch.nan)


REDUCERS = {
    "sum": lambda items: stacked(items).sum(),
    "prod": lambda items: stacked(items).prod(),
    "mean": lambda items: stacked(items).mean(),
    "var": spread_of(torch.var),
    "std": spread_of(torch.std),
    "logsumexp": lambda items: stacked(items).logsumexp(0),
    "max": lambda items: stacked(items).amax() if items else None,
    "min": lambda items: stacked(items).amin() if items else None,
    "ptp": lambda items: stacked(items).amax() - stacked(items).amin() if items else None,
}


@numeric
def reduce(rng, m):
    name, axis = rng.choice(list(REDUCERS)), rng.choice((m.depth, rng.randint(0, m.depth)))
    keepdims = rng.random() < 0.4
    reduced = model.reduce(REDUCERS[name], m.lists, m.depth, axis, keepdims)
    return lambda x: getattr(x, name)(axis, keepdims=keepdims), m.then(reduced, keepdims - 1)


def within(m, function):
    """The model after `function` of each innermost list."""
    return m.then(at(m.depth, function, m.lists))


def of_present(function):
    def call(entry):
        results = iter(function(stacked(present(entry))))
        return each(lambda _: next(results), entry)

    return call


@numeric
def softmax(rng, m):
    return lambda x: x.softmax(), within(m, of_present(lambda items: items.softmax(0)))


@numeric
def log_softmax(rng, m):
    expected = within(m, of_present(lambda items: items.log_softmax(0)))
    return lambda x: torch.log_softmax(x, -1), expected


@numeric
def quantile(rng, m):
    q, keepdims = rng.choice((0.0, 0.3, 0.5, 1.0)), rng.random() < 0.5

    def of_items(items):
        return stacked(items).sort(stable=True).values.quantile(q) if items else None

    reduced = model.reduce(of_items, m.lists, m.depth, m.depth, keepdims)
    return lambda x: x.quantile(q, keepdims=keepdims), m.then(reduced, keepdims - 1)


@numeric
def weighted(rng, m):
    name, keepdim = rng.choice(("mean", "var")), rng.random() < 0.5

    def of_items(items):
        values = stacked(items)
        weights = values.cos() + 3
        mean = (values * weights).sum() / weights.sum()
        if name == "mean" or not items:
            return mean
        return (weights * (values - mean) ** 2).sum() / (weights.sum() - 1)

    reduced = m.then(model.reduce(of_items, m.lists, m.depth, m.depth, keepdim), keepdim - 1)
    return lambda x: getattr(x, name)(dim=-1, keepdim=keepdim, weights=x.cos() + 3), reduced


def sides(entry):
    """Numbers with many equals, which rounding cannot change."""
    return each(lambda v: (v > CUT).double(), entry)


@numeric
def distinct(rng, m):
    def firsts(entry):
        return list(map(number, dict.fromkeys(map(float, present(sides(entry))))))

    def runs(entry):
        return [number(len(list(run))) for _, run in itertools.groupby(each(float, sides(entry)))]

    if rng.random() < 0.5:
        return lambda x: x.gt(CUT).double().unique(), within(m, firsts)
    return lambda x: x.gt(CUT).run_lengths().double(), within(m, runs)


@numeric
def isin(rng, m):
    def like_the_first(entry):
        flags = each(float, sides(entry))
        return [
            None if item is None or flag != flags[0] else item
            for item, flag in zip(entry, flags, strict=True)
        ]

    return lambda x: x.mask(x.gt(CUT).isin(x.gt(CUT).slice(stop=1))), within(m, like_the_first)


@numeric
def nan_to_none(rng, m):
    kept = within(m, lambda entry: each(lambda v: v if v > CUT else None, entry))
    return lambda x: x.masked_fill(x.le(CUT), torch.nan).nan_to_none(), kept


@numeric
def linear(rng, m):
    weight = number([[0.5], [-1.0]]).to(m.device)
    expected = within(m, lambda entry: each(lambda v: (0.5 * v).tanh() + (-v).tanh(), entry))
    return (
        lambda x: (
            torch.nn.functional.linear(x[..., None], weight).tanh() @ weight[:, 0].sign().abs()
        ),
        expected,
    )


@numeric
def histogram(rng, m):
    items = [item for item in tree_leaves(m.lists) if item is not None]
    sums = [
        stacked([v for v in items if low <= v < high]).sum()
        for low, high in ((-9e9, CUT), (CUT, 9e9))
    ]
    return lambda x: torch_ops.histogram(x, [-9e9, CUT, 9e9], weights=x), m.then(sums, -m.depth)


@numeric
def cumsum(rng, m):
    return lambda x: x.cumsum(), within(m, of_present(lambda items: items.cumsum(0)))


@numeric
def sort(rng, m):
    descending = rng.random() < 0.5

    def ordered(entry):
        items = list(stacked(present(entry)).sort(descending=descending, stable=True).values)
        return items + [None] * (len(entry) - len(items))

    if rng.random() < 0.3:
        best = within(m, lambda entry: ordered(entry)[:2])
        if rng.random() < 0.5:
            return lambda x: x[x.topk(2, descending)[1]], best
        return lambda x: x.topk(2, descending)[0], best
    if rng.random() < 0.5:
        return lambda x: x[x.argsort(descending=descending)], within(m, ordered)
    return lambda x: x.sort(descending=descending), within(m, ordered)


@numeric
def cut(rng, m):
    kept = within(m, lambda entry: [item for item in entry if item is None or item > CUT])
    return lambda x: x[x.gt(CUT)], kept


@numeric
def arithmetic(rng, m):
    return (
        lambda x: torch.sin(x) / (x * x.compact() + 1),
        within(m, lambda entry: each(lambda v: v.sin() / (v * v + 1), entry)),
    )


@numeric
def with_a_tensor(rng, m):
    shifts = [rng.random() for _ in m.lists]
    per_row, one_row = (number(values).to(m.device) for values in (shifts, [0.5]))
    shifted = [
        at(m.depth - 1, lambda entry, shift=shift: each(lambda v: (v - shift) / 0.5, entry), row)
        for row, shift in zip(m.lists, shifts, strict=True)
    ]
    if rng.random() < 0.5:
        return lambda x: x.map(lambda v, a, b: (v - a) / b, per_row, one_row), m.then(shifted)
    return lambda x: (x - per_row) / one_row, m.then(shifted)


@numeric
def less_its_maximum(rng, m):
    keepdims = rng.random() < 0.5

    def shifted(entry):
        if not present(entry):  # a missing value hides a list, and a missing item only its items
            return entry if keepdims else None
        return each(lambda v: v - stacked(present(entry)).amax(), entry)

    return lambda x: x - x.max(-1, keepdims=keepdims), within(m, shifted)


@numeric
def kept_beside_it(rng, m):
    sums = within(m, lambda entry: each(lambda v: v - stacked(present(entry)).sum(), entry))

    def through_a_record(x):
        both = Record.from_fields({"x": x, "k": x.sum(axis=-1, keepdims=True)})
        both = tree_map(torch.clone, both)
        return both["x"] - both["k"]

    return through_a_record, sums


@step
def join_with_no_type(rng, m):
    blank = Ragged.from_list(rng.choice(([[]], [[None]])), device=m.device)
    joined = m.then(blank.tolist() + m.lists)
    return lambda x: torch_ops.concatenate([tree_map(torch.clone, blank), x]), joined


@numeric
def fill_items(rng, m):
    filled = within(m, lambda entry: [number(0.5) if item is None else item for item in entry])
    if rng.random() < 0.5:
        return lambda x: torch.where(x.is_none(-1), 0.5, x), filled
    return lambda x: x.fill_none(0.5), filled


@numeric
def where(rng, m):
    def chosen(entry):
        return each(lambda v: v if v > CUT else entry[0], entry)

    return lambda x: torch.where(x.gt(CUT), x, x.firsts(-1)), within(m, chosen)


@numeric
def through_padding(rng, m):
    if m.depth > 1:
        return None
    filled = within(m, lambda entry: [number(2.0) if item is None else item for item in entry])
    side = rng.choice(("left", "right"))

    def there_and_back(x):
        padded = x.to_padded(side=side).masked_fill(x.padding_mask(side=side), 2.0)
        return Ragged.from_padded(padded, x.num(), side=side)

    return there_and_back, filled


@step
def shift(rng, m):
    axis, n = rng.randint(0, m.depth), rng.choice((1, -1, 2))

    def shifted(entry):
        return [entry[i - n] if 0 <= i - n < len(entry) else None for i in range(len(entry))]

    def rolled(entry):
        return [entry[(i - n) % len(entry)] for i in range(len(entry))]

    if rng.random() < 0.3:
        return lambda x: x.roll(n, axis), m.then(at(axis, rolled, m.lists))
    return lambda x: x.shift(n, axis=axis), m.then(at(axis, shifted, m.lists))


@step
def fill_forward(rng, m):
    def filled(entry):
        return list(itertools.accumulate(entry, lambda a, b: a if b is None else b))

    return lambda x: x.fill_forward(), within(m, filled)


@numeric
def running(rng, m):
    ours, function = rng.choice(
        (
            (lambda x: x.cummax(), lambda a, b: b if b >= a or b != b else a),
            (lambda x: x.cumprod(), lambda a, b: a * b),
            (lambda x: x.cumsum(decay=x.cos()), lambda a, b: b + b.cos() * a),
        )
    )
    return ours, within(m, of_present(lambda items: itertools.accumulate(items, function)))


@numeric
def rolling(rng, m):
    name = rng.choice(("sum", "mean"))

    def reduced(entry):
        return [REDUCERS[name](present(entry[max(i - 1, 0) : i + 1])) for i in range(len(entry))]

    if rng.random() < 0.5:
        return lambda x: x.rolling(name, 2, by=x.local_index()), within(m, reduced)
    return lambda x: x.rolling(name, 2), within(m, reduced)


@numeric
def rank(rng, m):
    def ranks(entry):
        flags = sides(entry)
        return each(lambda a: number(sum(bool(b < a) for b in present(flags))), flags)

    return lambda x: x.gt(CUT).rank().double(), within(m, ranks)


@step
def cut_into_lists(rng, m):
    if m.depth + (m.field_depth or 0) > 2:
        return None
    pairs = at(m.depth, lambda entry: [entry[i : i + 2] for i in range(0, len(entry), 2)], m.lists)
    if rng.random() < 0.5:
        return lambda x: x.split_where(x.local_index() % 2 == 0), m.then(pairs, 1)

    def overlapping(entry):
        return [entry[i : i + 2] for i in range(max(len(entry) - 1, min(len(entry), 1)))]

    return lambda x: x.windows(2), m.then(at(m.depth, overlapping, m.lists), 1)


@step
def pack(rng, m):
    items = [(row, item) for row, entry in enumerate(m.lists) for item in entry or ()]
    packs = [
        [
            [item for _, item in run]
            for _, run in itertools.groupby(items[i : i + 3], lambda p: p[0])
        ]
        for i in range(0, len(items), 3)
    ]
    return None if m.depth > 2 else (lambda x: torch_ops.pack(x, 3), m.then(packs, 1))


@step
def take_within(rng, m):
    axis = rng.randint(1, m.depth)
    earlier = at(axis, lambda entry: [None, *entry][: len(entry)], m.lists)
    return lambda x: torch_ops.take(x, x.local_index(axis) - 1, axis=axis), m.then(earlier)


@step
def sort_by(rng, m):
    if m.field_depth is None:
        return None

    def backwards(entry):
        return present(entry)[::-1] + [None] * (len(entry) - len(present(entry)))

    def by_place(x):
        return x.with_field("place", x.local_index()).sort_by("place", True)[["a", "tag"]]

    return by_place, within(m, backwards)


@numeric
def through_dense_dimensions(rng, m):
    def ours(x):
        a, b = torch.stack([x, x * 2], -1).view(*x.shape, 1, 2).transpose(-1, -2).chunk(2, -2)
        return (a * b).squeeze(-1).norm(1, -1)

    return ours, within(m, lambda entry: each(lambda v: 2 * v * v, entry))


@numeric
def loss(rng, m):
    expected = within(m, lambda entry: each(lambda v: (v - v.sin()) ** 2, entry))
    return lambda x: torch.nn.functional.mse_loss(x, x.sin(), reduction="none"), expected
