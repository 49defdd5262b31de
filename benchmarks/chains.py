"""Chains of operators on numbers, compiled into one kernel, against the memory floor."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from torch_ops import Ragged

from .data import Lists, item_count
from .measure import CALL_ALLOWANCE, Bench, require_close

SHAPES = ("events", "medium", "long", "skewed", "sparse")
SCRATCH_SHARE = 0.05
LOOP_FACTOR = 1.2


class Chain(NamedTuple):
    job: Callable[[Ragged, Ragged], Any]
    columns: int
    """That it reads."""
    share: float
    """Of the floor."""
    loops: tuple[int, ...]
    """The µs of a kernel written by hand on an H100, by shape."""


CHAINS = {
    "x[x > 0.5].sum": Chain(
        lambda x, w: x[x > 0.5].sum(axis=-1), 1, 0.6, (380, 373, 233, 770, 902)
    ),
    "((x - w) ** 2).sum.sqrt": Chain(
        lambda x, w: ((x - w) ** 2).sum(axis=-1).sqrt(), 2, 0.6, (542, 614, 415, 967, 1053)
    ),
    "(x - x.mean) / x.std": Chain(
        lambda x, w: ((x - x.mean(axis=-1)) / x.std(axis=-1)).content,
        1,
        0.35,
        (1099, 819, 949, 1913, 2012),
    ),
    "(x.softmax * w).sum": Chain(
        lambda x, w: (x.softmax() * w).sum(axis=-1), 2, 0.35, (674, 647, 592, 1874, 1921)
    ),
}


@torch.no_grad()
def _measure(
    bench: Bench, name: str, shape: str, compiled: Callable[..., Any], x: Ragged, w: Ragged
) -> None:
    chain = CHAINS[name]
    eager, call = partial(chain.job, x, w), partial(compiled, x, w)
    result = call()
    require_close(result, eager(), 1e-2)
    moved = chain.columns * x.content.nbytes + x.offsets.nbytes + result.nbytes
    del result
    if not bench.on_gpu:
        times, _ = bench.time_in_turn({}, compiled=call, eager=eager)
        met = times["compiled"] <= times["eager"]
        peers = {"eager": times["eager"]}
        bench.record(
            name, shape, times["compiled"], moved=moved, peers=peers, target="≤ eager", met=met
        )
        return
    micros, scratch = bench.wall_time(call), bench.peak_bytes(call)[1]
    limit = min(
        moved / bench.bandwidth / chain.share, LOOP_FACTOR * chain.loops[SHAPES.index(shape)]
    )
    loops = " / ".join(f"{time:,}" for time in chain.loops)
    bench.record(
        name,
        shape,
        micros,
        moved=moved,
        peers={"eager": bench.wall_time(eager)},
        target=f"≥ {chain.share:.0%} of the floor; ≤ {LOOP_FACTOR} x {loops}; "
        f"scratch ≤ {SCRATCH_SHARE:.0%}",
        met=micros <= limit + CALL_ALLOWANCE and scratch <= SCRATCH_SHARE * x.content.nbytes,
    )


def run(bench: Bench) -> None:
    torch.compiler.reset()
    compiled = {
        name: torch.compile(chain.job, fullgraph=True, dynamic=True)
        for name, chain in CHAINS.items()
    }
    for shape in SHAPES:
        if names := [name for name in CHAINS if bench.wants(name, shape)]:
            data = Lists(shape, item_count(bench), bench.device)
            x = Ragged.from_offsets(torch.rand_like(data.values), data.offsets)
            w = x.map(torch.rand_like)
            for name in names:
                _measure(bench, name, shape, compiled[name], x, w)
