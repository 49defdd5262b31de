"""The baseline of the compiled ADL queries: the loops of events_by_hand.cu."""

import ctypes
from pathlib import Path

import torch
from torch import Tensor

from torch_ops import Masked, Record

from . import native
from .measure import Call

SOURCE = Path(__file__).with_suffix(".cu")
NUMBERS = (4, 5, 6, 7, 8)


def _columns(events: Record) -> list[Tensor | None]:
    """In the order, and with the types, of the struct `Events`."""
    columns = [events["met"][name].double().contiguous() for name in ("px", "py")]
    for kind in ("jets", "muons", "electrons"):
        lists = events[kind]
        columns.append(lists.offsets.long().contiguous())
        columns += [lists[name].content.double().contiguous() for name in ("px", "py", "pz", "e")]
        columns += [
            lists[name].content.to(dtype).contiguous() if name in lists.fields else None
            for name, dtype in (("charge", torch.int32), ("btag", torch.float32))
        ]
    return columns


def query(number: int, events: Record) -> Call:
    """A loop into memory that is allocated ahead, and then `drop_none` where events are cut."""
    columns, count = _columns(events), events.rows
    values, btags, kept = results = [
        torch.empty(count, dtype=dtype, device=events.device)
        for dtype in (torch.float64, torch.float32, torch.bool)
    ]
    library = native.load(SOURCE, values.is_cuda)

    def struct(tensors: list[Tensor | None]) -> ctypes.Array[ctypes.c_void_p]:
        return (ctypes.c_void_p * len(tensors))(*map(native.address, tensors))

    arguments = (number, struct(columns), ctypes.c_int64(count), struct(results))

    def call(_alive: object = columns) -> Tensor | tuple[Tensor, Tensor]:
        native.check(library.run_query(*arguments, native.stream_of(values)))
        if number == 7:
            return values
        entries = Masked(values, kept).drop_none()
        return (entries, Masked(btags, kept).drop_none()) if number == 6 else entries

    return call
