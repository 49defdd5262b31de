"""Programs on the tuples of two columns of lists: chosen ones, and random ones."""

import torch

from torch_ops import Masked, Ragged, argcartesian, cartesian, zip_fields

from . import NAN, offsets_of
from .programs import BINARY, REDUCERS, UNARY, filled


def columns(rng, device, rows, shape=(), has_gaps=False, has_missing_lists=False):
    """With late offsets of both widths, NaN around the lists, and tuples for several tiles."""
    result = []
    for dtype, margin in ((torch.int32, 2), (torch.int64, 0)):
        lengths = [rng.choice((0, 0, 1, 2, 3, 4, 7, 26)) for _ in range(rows)]
        values = torch.randn(sum(lengths) + 2 * margin, *shape, dtype=torch.float64, device=device)
        values[:margin] = values[len(values) - margin :] = NAN
        content = (
            Masked(values, torch.rand(len(values), device=device) < 0.8) if has_gaps else values
        )
        offsets = offsets_of(lengths, device, margin).to(dtype)
        valid = (offsets.diff() > 0) | (torch.rand(rows, device=device) < 0.5)
        result.append(Ragged(content, offsets, valid if has_missing_lists else None))
    return result


def _combined(n, **options):
    def job(x, y):
        members = x.combinations(n, **options)
        return sum((k + 2) * member for k, member in enumerate(members)).max(axis=1)

    return job


def _product(x, y):
    a, b, c = cartesian([x, y, x])
    return (a * b - c).mean(axis=1)


def _nested_pairs(x, y):
    a, b = cartesian([x, y], nested=True)
    return (abs(a - b) < 0.3).any(axis=2)


def _nested_triples(x, y):
    a, b, c = cartesian([y, x, y], nested=True)
    return (a * b - c).sum(axis=3)


def _nested_positions(x, y):
    i, j = argcartesian([x, y], nested=True)
    return (i * 100 + j * j).sum(axis=2)


def _positions(x, y):
    i, j = x.argcombinations(2)
    return (x[i] * (j - i)).sum(axis=1)


def _filtered(x, y):
    a, b = x.combinations(2)
    return (a + b)[a < b].std(axis=1)


def _centred(x, y):
    a, b = cartesian([x, y])
    return abs(a * b - (a * b).mean(axis=1)).sum(axis=1)


def _pick(x, y):
    a, b = cartesian([x, y])
    best = (a * b).argmax(axis=1, keepdims=True)
    return a[best].firsts(), (a - b)[best].firsts()


def _pick_where_found(x, y):
    a, b, c = x.combinations(3)
    return (a + b * c)[abs(a + b + c).argmin(axis=1, keepdims=True).drop_none()]


def _pick_after_a_cut(x, y):
    a, b = x.combinations(2)
    pairs = zip_fields({"a": a, "gap": b - a})[b > 0]
    return pairs[pairs["gap"].argmin(axis=1, keepdims=True)].firsts()["a"]


JOBS = {
    **{f"combinations of {n}": _combined(n) for n in (1, 2, 3, 5)},
    "with replacement": _combined(3, replacement=True),
    "a capacity": _combined(2, capacity=20_000),
    "a product of three": _product,
    "nested pairs": _nested_pairs,
    "nested triples": _nested_triples,
    "nested positions": _nested_positions,
    "positions": _positions,
    "a filter": _filtered,
    "two passes": _centred,
    "a pick at argmax": _pick,
    "a pick where one is found": _pick_where_found,
    "a pick after a cut": _pick_after_a_cut,
    "only their number": lambda x, y: x.combinations(2)[0].num(),
}

_TUPLES = {
    "pairs": lambda x, y: x.combinations(2),
    "triples": lambda x, y: y.combinations(3),
    "with replacement": lambda x, y: x.combinations(2, replacement=True),
    "with a capacity": lambda x, y: cartesian([x, y], capacity=9000),
    "product": lambda x, y: cartesian([x, y]),
    "product of a cut": lambda x, y: cartesian([x[x.local_index() != 1], y * 2]),
    "nested": lambda x, y: cartesian([x, y], nested=True),
    "nested three": lambda x, y: cartesian([y[:, :5], x, y], nested=True),
    "pairs of pairs": lambda x, y: torch.add(*y[:, :6].combinations(2)).combinations(2),
}


class TupleProgram:
    """A call takes what `columns` gives. Each step adds a value per tuple to the members."""

    def __init__(self, rng):
        self.kind, self.shape = rng.choice(list(_TUPLES)), rng.choice(((), (), (), (3,), (16,)))
        self.has_gaps, self.has_missing_lists = rng.random() < 0.3, rng.random() < 0.3
        self.axis = {"nested": 2, "nested three": 3}.get(self.kind, 1)
        self.steps = [
            (rng.choice(UNARY), rng.choice(BINARY), rng.randrange(9), rng.random() < 0.2)
            for _ in range(rng.randint(1, 3))
        ]
        ends = [
            "reduced",
            "reduced",
            "kept",
            *["filtered", "picked", "cut and picked"] * (not self.shape),
        ]
        self.ends = [(rng.choice(ends), rng.choice(REDUCERS)) for _ in range(rng.randint(1, 2))]

    def __call__(self, x, y):
        values = list(_TUPLES[self.kind](x, y))
        for unary, binary, other, is_centred in self.steps:
            result = binary(unary(values[other % len(values)]), values[-1] * 0.9 + 0.1)
            values.append(result - filled(result.mean(axis=self.axis)) if is_centred else result)
        return [self._end(*end, values[0], values[-1]) for end in self.ends]

    def _end(self, end, reducer, member, result):
        if end in ("filtered", "cut and picked"):
            member, result = member[member > 0.123], result[member > 0.123]
        if end.endswith("picked"):
            return (member * result)[result.argmax(axis=self.axis, keepdims=True)]
        return result if end == "kept" else getattr(result, reducer)(axis=self.axis)

    def __repr__(self):
        return (
            f"{self.kind} of {self.shape}, {self.ends}, {self.has_gaps=}, {self.has_missing_lists=}"
        )
