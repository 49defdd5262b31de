"""Lists in order: beside `cumsum` or `sort` on a GPU, and beside Polars on one CPU thread."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from torch_ops import Ragged

from .data import Lists
from .measure import CALL_ALLOWANCE, Bench, Call, require_close
from .method_table import NAMED


class Sequence(NamedTuple):
    name: str
    ours: Callable[[Ragged], Ragged]
    polars: Callable[[Any], Any] | None  # of an expression for the items
    beside: str
    most: float  # times as long as that, on a GPU


def _rolling(reducer: str, size: int) -> Sequence:
    return Sequence(
        f"rolling {reducer} of {size}",
        lambda x: x.rolling(reducer, size),
        lambda items: getattr(items, f"rolling_{reducer}")(size, min_samples=1),
        "cumsum",
        5,
    )


SEQUENCES = (
    Sequence("cummax", Ragged.cummax, lambda items: items.cum_max(), "cumsum", 1.5),
    Sequence("cumprod", Ragged.cumprod, lambda items: items.cum_prod(), "cumsum", 1.5),
    Sequence("cumsum with a decay", lambda x: x.cumsum(decay=0.9), None, "cumsum", 1.5),
    Sequence("shift", Ragged.shift, lambda items: items.shift(), "cumsum", 2),
    Sequence("diff", Ragged.diff, lambda items: items.diff(), "cumsum", 2),
    _rolling("sum", 3),
    _rolling("max", 1000),
    Sequence("rank", Ragged.rank, lambda items: items.rank("min") - 1, "sort", 2.5),
)


def _in_polars(sequence: Sequence, x: Ragged) -> Call:
    import polars as pl

    assert sequence.polars is not None
    expression, series = sequence.polars(pl.element()), pl.from_arrow(x.to_arrow())
    expected = series[:20].list.eval(expression).explode(empty_as_null=False).fill_null(0)
    ours = sequence.ours(x[:20]).fill_none(0).flatten()
    require_close(ours, torch.tensor(expected.to_list(), dtype=ours.dtype), 1e-3)
    return partial(series.list.eval, expression)


def run(bench: Bench) -> None:
    for shape in NAMED:
        wanted = [sequence for sequence in SEQUENCES if bench.wants(sequence.name, shape)]
        if not wanted:
            continue
        data = Lists(shape, int(2 ** (27 if bench.on_gpu else 22) * bench.scale), bench.device)
        x = Ragged(data.values, data.offsets)
        for sequence in wanted:
            call = partial(sequence.ours, x)
            if bench.on_gpu:
                micros, usual = bench.wall_time(call), bench.wall_time(getattr(x, sequence.beside))
                target = f"≤ {sequence.most} x {sequence.beside}"
                met = micros <= sequence.most * usual + CALL_ALLOWANCE
                peers = {sequence.beside: usual}
                bench.record(sequence.name, shape, micros, target=target, met=met, peers=peers)
            else:
                polars = {"Polars": partial(_in_polars, sequence, x)} if sequence.polars else {}
                times, peers = bench.time_in_turn(polars, ours=call)
                bench.against_peers(sequence.name, shape, times["ours"], peers, 1)
