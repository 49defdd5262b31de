"""The reducers in plain Python, on nested lists: the reference that kernels are tested against."""

import math
from fractions import Fraction

from support import INF, NAN

POSITIONS = ("argmin", "argmax")


def _order(item):
    return (item.real, item.imag)


def _best(items, choose):
    """The place of the first NaN, else of the first extreme."""
    nans = [place for place, item in enumerate(items) if item != item]
    return nans[0] if nans else choose(range(len(items)), key=lambda place: _order(items[place]))


def _extreme(choose):
    return lambda items: items[_best(items, choose)] if items else None


def _mean(items):
    if not items:
        return NAN
    exact = all(isinstance(item, int) for item in items)
    return float(Fraction(sum(items), len(items))) if exact else sum(items) / len(items)


def _var(items, correction=1):
    mean = _mean(items)
    squares = sum(abs(item - mean) ** 2 for item in items)
    freedom = len(items) - correction
    return NAN if not items else squares / freedom if freedom > 0 else squares * INF


def _logsumexp(items):
    peak = _extreme(max)(items) if items else -INF
    if not math.isfinite(peak):
        return peak
    return peak + math.log(sum(math.exp(item - peak) for item in items))


REDUCERS = {
    "sum": sum,
    "prod": math.prod,
    "mean": _mean,
    "var": _var,
    "std": lambda items, correction=1: math.sqrt(_var(items, correction)),
    "logsumexp": _logsumexp,
    "min": _extreme(min),
    "max": _extreme(max),
    "ptp": lambda items: _extreme(max)(items) - _extreme(min)(items) if items else None,
    "argmin": lambda items: _best(items, min) if items else None,
    "argmax": lambda items: _best(items, max) if items else None,
    "count": len,
    "count_nonzero": lambda items: sum(item != 0 for item in items),
    "any": lambda items: any(item != 0 for item in items),
    "all": lambda items: all(item != 0 for item in items),
}


def _merge(name, numbered, depth, skip_nan=False, **options):
    """Reduces (position, entry) pairs whose entries are `depth` lists deep, aligned on the left."""
    present = [(at, entry) for at, entry in numbered if entry is not None]
    if depth > 0:
        return [
            _merge(
                name,
                [(at, entry[i]) for at, entry in present if i < len(entry)],
                depth - 1,
                skip_nan,
                **options,
            )
            for i in range(max((len(entry) for _, entry in present), default=0))
        ]
    present = [(at, item) for at, item in present if not (skip_nan and item != item)]
    result = (name if callable(name) else REDUCERS[name])([item for _, item in present], **options)
    return present[result][0] if name in POSITIONS and result is not None else result


def reduce(name, lists, depth, axis, keepdims=False, **options):
    """`name` is a key of REDUCERS, or a function like those."""
    if axis is None:
        for _ in range(depth):
            lists = [item for entry in lists for item in entry or ()]
        result = _merge(name, enumerate(lists), 0, **options)
        for _ in range((depth + 1) * keepdims):
            result = [result]
        return result
    if axis == 0:
        result = _merge(name, enumerate(lists), depth, **options)
        return [result] if keepdims else result
    return [
        None if entry is None else reduce(name, entry, depth - 1, axis - 1, keepdims, **options)
        for entry in lists
    ]


WITHOUT_SKIP_NAN = ("count_nonzero", "any", "all")
