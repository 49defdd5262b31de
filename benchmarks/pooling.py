"""`pool` against `embedding_bag`, forward and with a sparse gradient."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from torch_ops import Ragged, pool

from .data import Lists
from .measure import CALL_ALLOWANCE, Bench, Call, require_close

CPU_FACTOR = 1.2
FEATURES, IDS_PER_FEATURE, FEATURE_WIDTH = 26, 16_384, 32


class Workload(NamedTuple):
    lists: str
    ids: str
    width: int
    forward_us: int
    """The targets on an H100."""
    backward_us: int

    def __str__(self) -> str:
        return f"{self.lists}, {self.ids}, {self.width}"


WORKLOADS = (
    Workload("events", "uniform", 64, 600, 2000),
    Workload("medium", "Zipf", 64, 300, 1200),
    Workload("medium", "uniform", 128, 900, 2700),
    Workload("skewed", "Zipf", 64, 350, 1200),
)


def id_count(bench: Bench) -> int:
    """Which is also the number of rows."""
    return max(int(2 ** (22 if bench.on_gpu else 20) * bench.scale), 16)


def make_bags(work: Workload, count: int, device: str) -> tuple[Tensor, Ragged]:
    offsets = Lists(work.lists, count, device).offsets
    draws = torch.rand(count, device=device, dtype=torch.float64)
    ranks = (count**draws - 1 if work.ids == "Zipf" else count * draws).long()
    ids = torch.randperm(count, device=device)[ranks.clamp_max(count - 1)]
    return torch.randn(count, work.width, device=device), Ragged.from_offsets(ids, offsets)


def _by_torch(table: Tensor, bags: Ragged, sparse: bool = False) -> Tensor:
    return embedding_bag(
        bags.content, table, bags.offsets, mode="sum", sparse=sparse, include_last_offset=True
    )


def _reference(table: Tensor, bags: Ragged) -> Tensor:
    """The first column in 64 bits, since a float32 `embedding_bag` drifts on long bags."""
    totals = table.detach()[bags.content, 0].double().cumsum(0)
    return torch.cat((totals.new_zeros(1), totals))[bags.offsets].diff()


def _compare(
    bench: Bench, name: str, shape: str, ours: Call, theirs: Call, target_us: int, **further: float
) -> None:
    peer = {"embedding_bag": lambda: theirs}
    if not bench.on_gpu:
        times, peers = bench.time_in_turn(peer, ours=ours)
        return bench.against_peers(name, shape, times["ours"], peers, 1 / CPU_FACTOR)
    micros = bench.wall_time(ours)
    bench.record(
        name,
        shape,
        micros,
        target=f"≤ {target_us:,} + {CALL_ALLOWANCE}",
        met=micros <= target_us + CALL_ALLOWANCE,
        peers=bench.time_peers(peer, bench.wall_time),
        **further,
    )


def _run_workload(bench: Bench, work: Workload) -> None:
    table, bags = make_bags(work, id_count(bench), bench.device)
    require_close(pool(table, bags)[:, 0], _reference(table, bags), 2e-3)
    further = {}
    if bench.on_gpu:
        further["scratch_mb"] = bench.peak_bytes(lambda: pool(table, bags))[1] / 1e6
    _compare(
        bench,
        "pool",
        str(work),
        lambda: pool(table, bags),
        lambda: _by_torch(table, bags),
        work.forward_us,
        **further,
    )

    table.requires_grad_()
    upstream = torch.ones(bags.rows, work.width, device=bench.device)

    def ours() -> Tensor:
        return torch.autograd.grad(pool(table, bags, sparse=True), table, upstream)[0]

    def theirs() -> Tensor:
        return torch.autograd.grad(_by_torch(table, bags, True), table, upstream)[0]

    grad = ours()
    require_close(
        (grad.indices()[0], grad.values()[:, -1]), bags.content.unique(return_counts=True)
    )
    _compare(bench, "pool, with backward", str(work), ours, theirs, work.backward_us)


def _run_features(bench: Bench, shape: str) -> None:
    count = min(IDS_PER_FEATURE, id_count(bench))
    work = Workload("events", "uniform", FEATURE_WIDTH, 0, 0)
    table, bags = make_bags(work, count, bench.device)
    tables = [torch.randn_like(table) for _ in range(FEATURES)]
    features = [Ragged(bags.content.roll(i), bags.offsets.clone()) for i in range(FEATURES)]

    def theirs() -> list[Tensor]:
        return list(map(_by_torch, tables, features))

    require_close(pool(tables, features), theirs(), 1e-4)
    micros = bench.wall_time(lambda: pool(tables, features))
    peers = bench.time_peers({"embedding_bag": lambda: theirs}, bench.wall_time)
    bench.against_peers("pool", shape, micros, peers, 3 if bench.on_gpu else 1 / CPU_FACTOR)


def run(bench: Bench) -> None:
    for work in WORKLOADS:
        if bench.wants("pool", str(work)):
            _run_workload(bench, work)
    shape = f"{FEATURES} tables"
    if bench.wants("pool", shape):
        _run_features(bench, shape)
