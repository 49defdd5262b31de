"""Time and memory at a tenth of each size, which must show no worse than linear or n log n cost."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torch_ops import Masked, Ragged

from .data import Keys, Lists, item_count, make_keys
from .measure import Bench, Call
from .strings import checked_lookup

ops: Any = torch.ops.torch_ops

# Ten times the size, with room for a tenth that fits in cache, and for a sort's logarithm.
LINEAR, SORTING = 15, 20


def _calls(bench: Bench) -> dict[str, tuple[int, Callable[[float], Call]]]:
    def lists(scale: float) -> Ragged:
        data = Lists("events", int(item_count(bench) * scale), bench.device)
        return Ragged(Masked(data.values, data.valid), data.offsets)

    def compared(keys: Keys) -> Call:
        return partial(keys.queries[1:].eq, keys.queries[:-1])

    return {
        "sum": (LINEAR, lambda scale: partial(lists(scale).sum, -1)),
        "cumsum": (LINEAR, lambda scale: lists(scale).cumsum),
        "drop_none": (LINEAR, lambda scale: lists(scale).drop_none),
        "pad_none": (LINEAR, lambda scale: partial(lists(scale).pad_none, 4)),
        "sort": (SORTING, lambda scale: lists(scale / 4).sort),
        "lookup": (LINEAR, lambda scale: checked_lookup(make_keys(bench, "ids", scale))),
        "strings == strings": (LINEAR, lambda scale: compared(make_keys(bench, "ids", scale))),
        "unique": (LINEAR, lambda scale: make_keys(bench, "labels", scale).queries.unique),
        "argsort of strings": (
            SORTING,
            lambda scale: make_keys(bench, "ids", scale / 4).queries.argsort,
        ),
    }


def run(bench: Bench) -> None:
    for name, (limit, prepare) in _calls(bench).items():
        if not bench.wants(name, "10 x"):
            continue
        tenth, full = prepare(0.1), prepare(1)
        figures = {"tenth_us": round(bench.time(tenth))}
        micros = bench.time(full)
        met = micros <= limit * figures["tenth_us"]
        if bench.on_gpu:
            figures["peak_kib"], figures["tenth_peak_kib"] = (
                bench.peak_bytes(call)[0] // 1024 for call in (full, tenth)
            )
            met = met and figures["peak_kib"] <= LINEAR * figures["tenth_peak_kib"]
        bench.record(name, "10 x", micros, target=f"≤ {limit} x a tenth", met=met, **figures)
