"""Reducing by an unsorted index, beside torch's scatters; and histograms."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_ops import Ragged, histogram, pool

from .data import item_count
from .measure import Bench, nbytes, require_close

FEATURES = 64
BINS = 100
MEAN_GROUP = 16


def _scatter_sum(values: Tensor, index: Tensor, rows: int) -> Tensor:
    return values.new_zeros(rows, FEATURES).index_add_(0, index, values)


def _scatter_max(values: Tensor, index: Tensor, rows: int) -> Tensor:
    cells = index[:, None].expand_as(values)
    zeros = values.new_zeros(rows, FEATURES)
    return zeros.scatter_reduce_(0, cells, values, "amax", include_self=False)


def _scatter_softmax(values: Tensor, index: Tensor, rows: int) -> Tensor:
    shares = (values - _scatter_max(values, index, rows)[index]).exp()
    return shares / _scatter_sum(shares, index, rows)[index]


def _softmax(values: Tensor, groups: Ragged, places: Tensor) -> Tensor:
    """In the order of `values`, as the peer's is."""
    return values[groups].softmax().content[places]


def _run_groups(bench: Bench) -> None:
    count = max(item_count(bench) // 32, MEAN_GROUP)
    rows, generator = count // MEAN_GROUP, torch.Generator(bench.device).manual_seed(7)
    values = torch.randn(count, FEATURES, device=bench.device, generator=generator)
    index = torch.randint(rows, (count,), device=bench.device, generator=generator)
    groups = Ragged.from_index(torch.arange(count, device=bench.device), index, rows)
    cases: dict[str, tuple[Callable[[], Any], Callable[..., Tensor]]] = {
        "sum": (partial(pool, values, groups, "sum", check=False), _scatter_sum),
        "max": (partial(pool, values, groups, "max", check=False), _scatter_max),
        "softmax": (partial(_softmax, values, groups, groups.content.argsort()), _scatter_softmax),
    }
    for name, (ours, scatter) in cases.items():
        if not bench.wants(f"grouped {name}", "unsorted"):
            continue
        theirs = partial(scatter, values, index, rows)
        require_close(ours(), theirs(), 1e-4)
        peers = bench.time_peers({"scatter": lambda theirs=theirs: theirs}, bench.wall_time)
        factor = 1 if bench.on_gpu else 0.5
        bench.against_peers(f"grouped {name}", "unsorted", bench.wall_time(ours), peers, factor)


def _run_histogram(bench: Bench, shape: str, spread: float, is_weighted: bool) -> None:
    generator = torch.Generator(bench.device).manual_seed(8)
    values, weights = torch.rand(2, item_count(bench), device=bench.device, generator=generator)
    values, weights = values * spread, weights if is_weighted else None
    call = partial(histogram, values, BINS, (0, 1), weights=weights)
    on_host = None if weights is None else weights.double().cpu().numpy()
    numpy = partial(np.histogram, values.cpu().numpy(), BINS, (0, 1), weights=on_host)
    require_close(call().cpu(), torch.from_numpy(numpy()[0]), 1e-6 if is_weighted else 0)
    peers = {} if bench.on_gpu else {"NumPy": lambda: numpy}
    if not is_weighted:
        peers["torch.histc"] = lambda: partial(torch.histc, values, BINS, 0, 1)
    name = "weighted histogram" if is_weighted else "histogram"
    bench.against_floor(name, shape, call, nbytes(values, weights), 0.5, peers)


def run(bench: Bench) -> None:
    if any(bench.wants(f"grouped {name}", "unsorted") for name in ("sum", "max", "softmax")):
        _run_groups(bench)
    for shape, spread in (("uniform", 1), ("one bin", 0.5 / BINS)):
        for name in ("histogram", "weighted histogram"):
            if bench.wants(name, shape):
                _run_histogram(bench, shape, spread, name != "histogram")
