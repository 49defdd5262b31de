"""Short programs, written the obvious way, in eager and under `torch.compile`."""

import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch

from torch_ops import Masked, Ragged, pool, take

from . import pooling
from .data import Lists, item_count
from .measure import CALL_ALLOWANCE, Bench, Peer, require_close

POOL_FACTOR = 1.1

# With their targets on an H100, in µs.
JOBS: dict[str, tuple[Callable[[Ragged, Ragged], Any], int]] = {
    "x[x > 0.5].sum": (lambda x, w: x[x > 0.5].sum(axis=-1), 780),
    "(x * w).sum": (lambda x, w: (x * w).sum(axis=-1), 660),
    "(x - x.mean) / x.std": (lambda x, w: (x - x.mean(axis=-1)) / x.std(axis=-1), 1650),
    "w[x.argmax].firsts": (lambda x, w: w[x.argmax(axis=-1, keepdims=True)].firsts(), 1230),
}


class Measured(NamedTuple):
    micros: float
    """Of the compiled job."""
    peers: dict[str, float]
    further: dict[str, float]


def _numbers(result: Any) -> Any:
    if isinstance(result, Masked):
        return result.fill_none(0)
    return result.content if isinstance(result, Ragged) else result


@torch.no_grad()
def measure(
    bench: Bench,
    job: Callable[..., Any],
    inputs: tuple[Any, ...],
    peers: Mapping[str, Peer],
    tolerance: float = 1e-3,
) -> Measured:
    torch.compiler.reset()
    eager, compiled = (partial(call, *inputs) for call in (job, torch.compile(job, fullgraph=True)))
    started = time.perf_counter()
    with torch.compiler.config.patch(force_disable_caches=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "dynamo_pgo force disabled")
        result = compiled()
    further = {"first_compile_s": round(time.perf_counter() - started)}
    require_close(_numbers(result), _numbers(eager()), tolerance)
    if not bench.on_gpu:
        times, others = bench.time_in_turn(peers, compiled=compiled, eager=eager)
        return Measured(times["compiled"], others, {"eager_us": round(times["eager"]), **further})
    for name, call in (("peak_mb", compiled), ("eager_peak_mb", eager)):
        further[name] = round(bench.peak_bytes(call)[0] / 1e6)
    further = {"eager_us": round(bench.wall_time(eager)), **further}
    return Measured(bench.wall_time(compiled), bench.time_peers(peers, bench.wall_time), further)


def record(
    bench: Bench,
    name: str,
    shape: str,
    measured: Measured,
    limits: Mapping[str, float],
) -> None:
    """`limits` are the most µs by the name of each target. No job may be slower than in eager."""
    micros, peers, further = measured
    limits = {**limits, "≤ eager": further["eager_us"]}
    met = micros <= min(limits.values())
    bench.record(name, shape, micros, peers=peers, target="; ".join(limits), met=met, **further)


def limit_on_gpu(bench: Bench, micros: int) -> dict[str, float]:
    return {f"≤ {micros:,} + {CALL_ALLOWANCE}": micros + CALL_ALLOWANCE} if bench.on_gpu else {}


def run(bench: Bench) -> None:
    if names := [name for name in JOBS if bench.wants(name, "events")]:
        data = Lists("events", item_count(bench), bench.device)
        x = Ragged.from_offsets(torch.rand_like(data.values), data.offsets)
        inputs = (x, x.map(torch.rand_like))
        for name in names:
            job, target = JOBS[name]
            record(
                bench, name, "events", measure(bench, job, inputs, {}), limit_on_gpu(bench, target)
            )

    name, work = "take(table, ids).sum", pooling.WORKLOADS[0]
    if bench.wants(name, str(work)):
        inputs = pooling.make_bags(work, pooling.id_count(bench), bench.device)
        peers = {"pool": lambda: partial(pool, *inputs)}
        measured = measure(bench, lambda table, ids: take(table, ids).sum(axis=-1), inputs, peers)
        limits = {f"≤ {POOL_FACTOR} x pool": POOL_FACTOR * us for us in measured.peers.values()}
        record(bench, name, str(work), measured, limits)
