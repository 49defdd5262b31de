"""Structure operators on the seven list shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from torch_ops import Masked, Ragged

from .data import LIST_SHAPES, Lists, item_count
from .measure import Bench, Call, nbytes, require_close

ops: Any = torch.ops.torch_ops

PAD_TARGET = 6


class Prepared(NamedTuple):
    call: Call
    expected: Any
    inputs: Any
    column: Ragged
    """The same input as a container, and what Awkward does with it."""
    in_awkward: Callable[[Any, Any], Any]


def _parents(data: Lists) -> Prepared:
    return Prepared(
        lambda: ops.parents.capacity(data.offsets, data.items, check=False)[0],
        data.parents,
        data.offsets,
        Ragged(data.values, data.offsets),
        lambda ak, array: ak.broadcast_arrays(ak.local_index(array, axis=0), array)[0],
    )


def _flatten_offsets(data: Lists) -> Prepared:
    """The shape is that of the outer lists.

    Of the inner offsets, only the 64-byte lines that they name must be read: memory gives no less.
    """
    inner = torch.arange(data.items + 1, device=data.device) * 2
    lines = (data.offsets // 8).unique()
    content = Ragged(torch.zeros(2 * data.items, dtype=torch.uint8, device=data.device), inner)
    return Prepared(
        lambda: ops.flatten_offsets(data.offsets, inner, check=False),
        data.offsets * 2,
        (data.offsets, lines.new_empty((len(lines), 8))),
        Ragged(content, data.offsets),
        lambda ak, array: ak.flatten(array, axis=2),
    )


def _pad_index(data: Lists) -> Prepared:
    offsets = torch.cat((data.offsets[:1], data.lengths.clamp_min(PAD_TARGET).cumsum(0)))
    size = int(offsets[-1])
    index = torch.full((size,), -1, device=data.device)
    items = torch.arange(data.items, device=data.device)
    index[items + (offsets - data.offsets)[data.parents]] = items
    return Prepared(
        lambda: ops.pad_index.capacity(data.offsets, PAD_TARGET, size, check=False)[:2],
        (index, offsets),
        data.offsets,
        Ragged(data.values, data.offsets),
        lambda ak, array: ak.pad_none(array, PAD_TARGET),
    )


def _drop_none(data: Lists) -> Prepared:
    kept = data.values[data.valid]
    return Prepared(
        lambda: ops.drop_none.capacity(
            data.values, data.offsets, data.valid, len(kept), check=False
        )[:2],
        (kept, torch.cat((data.offsets[:1], data.sums(data.valid).cumsum(0)))),
        (data.values, data.offsets, data.valid),
        Ragged(Masked(data.values, data.valid), data.offsets),
        lambda ak, array: ak.drop_none(array),
    )


OPERATORS = {
    "parents": _parents,
    "flatten_offsets": _flatten_offsets,
    "pad_index": _pad_index,
    "drop_none": _drop_none,
}


def _run_operator(bench: Bench, name: str, data: Lists) -> None:
    case = OPERATORS[name](data)
    require_close(case.call(), case.expected)
    moved = nbytes(case.inputs, case.expected)
    if bench.on_gpu and moved < data.items // 8:  # a launch takes longer than moving so little
        bench.record(name, data.shape, bench.time(case.call))
    elif bench.on_gpu:
        bench.against_floor(name, data.shape, case.call, moved, 0.7)
        if name == "flatten_offsets":  # its floor if memory gave single entries: 8 bytes, not 64
            moved = nbytes(data.offsets, data.offsets, case.expected)
            bench.against_floor(f"{name}, by entries", data.shape, case.call, moved, 0.7)
    else:

        def awkward() -> Call:
            import awkward as ak

            array = case.column.to_awkward()
            return lambda: case.in_awkward(ak, array)

        times, peers = bench.time_in_turn({"Awkward": awkward}, ours=case.call)
        bench.against_peers(name, data.shape, times["ours"], peers, 1.5)


def run(bench: Bench) -> None:
    for shape in LIST_SHAPES:
        data = Lists(shape, item_count(bench), bench.device)
        for name in OPERATORS:
            if bench.wants(name, shape):
                _run_operator(bench, name, data)
