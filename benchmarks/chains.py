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


class Chain(NamedTuple):
    job: Callable[[Ragged, Ragged], Any]
    columns: int
    """That it reads."""
    share: float
    """Of the floor."""


CHAINS = {
    "x[x > 0.5].sum": Chain(lambda x, w: x[x > 0.5].sum(axis=-1), 1, 0.6),
    "((x - w) ** 2).sum.sqrt": Chain(lambda x, w: ((x - w) ** 2).sum(axis=-1).sqrt(), 2, 0.6),
    "(x - x.mean) / x.std": Chain(
        lambda x, w: ((x - x.mean(axis=-1)) / x.std(axis=-1)).content, 1, 0.35
    ),
    "(x.softmax * w).sum": Chain(lambda x, w: (x.softmax() * w).sum(axis=-1), 2, 0.35),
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
    is_fast = bench.share(moved, micros - CALL_ALLOWANCE) >= chain.share
    bench.record(
        name,
        shape,
        micros,
        moved=moved,
        peers={"eager": bench.wall_time(eager)},
        target=f"≥ {chain.share:.0%} of the floor; scratch ≤ {SCRATCH_SHARE:.0%}",
        met=is_fast and scratch <= SCRATCH_SHARE * x.content.nbytes,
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
