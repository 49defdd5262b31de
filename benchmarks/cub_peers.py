"""CUB as a peer, through cub_peers.cu."""

import ctypes
from pathlib import Path

from torch import Tensor

from . import native
from .data import Lists
from .measure import Call

SOURCE = Path(__file__).with_suffix(".cu")


def _prepared(name: str, data: Lists, bounds: Tensor, size: int) -> Call:
    """Its result and its scratch memory are allocated ahead, which ours are not."""
    function, out = getattr(native.load(SOURCE, on_gpu=True), name), data.values.new_empty(size)
    pointers = map(native.address, (data.values, out, bounds))
    counts = map(ctypes.c_int64, (data.items, len(data.lengths)))
    run = native.with_scratch(function, *pointers, *counts, like=out)
    return lambda: (run(), out, bounds)[1]


def segmented_sum(data: Lists) -> Call:
    return _prepared("segmented_sum", data, data.offsets, len(data.lengths))


def segmented_sort(data: Lists) -> Call:
    return _prepared("segmented_sort", data, data.offsets, data.items)


def sum_by_key(data: Lists) -> Call:
    """It gets a key per item for free."""
    return _prepared("sum_by_key", data, data.parents.int(), data.items)
