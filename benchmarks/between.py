"""The methods that have targets, on lengths between the named shapes and on mixtures of those."""

from itertools import combinations

from .data import Lengths, fixed, mixed, up_to
from .measure import Bench
from .method_table import METHODS, NAMED
from .methods import run_shape

# Several lie just past a length at which some kernel changes its way.
SHAPES: dict[str, tuple[Lengths, tuple[str, ...]]] = {
    "0 to 24": (up_to(24), ("events", "medium")),
    "17": (fixed(17), ("events", "medium")),
    "33": (fixed(33), ("events", "medium")),
    "129": (fixed(129), ("medium", "long")),
    "0 to 600": (up_to(600), ("medium", "long")),
    "1,025": (fixed(1025), ("medium", "long")),
    "0 to 6,000": (up_to(6000), ("medium", "long")),
    "9,000": (fixed(9000), ("long", "skewed")),
    "100,000": (fixed(100_000), ("long", "skewed")),
    **{" + ".join(pair): (mixed(*pair), pair) for pair in combinations(NAMED, 2)},
}

# Along axis 0, a reducer with the least state and two with the most.
NAMES = (
    "sort()",
    "argsort()",
    "topk(8)",
    "cumsum()",
    "x[permutation]",
    "x[:, :2]",
    "concatenate(axis=1)",
    "x - x.max(-1)",
    "sum(0)",
    "var(0)",
    "argmax(0)",
    "to_padded(8)",
)


def run(bench: Bench) -> None:
    by_name = {method.name: method for method in METHODS}
    for shape, (lengths, neighbours) in SHAPES.items() if bench.on_gpu else ():
        run_shape(bench, [by_name[name] for name in NAMES], shape, lengths, neighbours)
