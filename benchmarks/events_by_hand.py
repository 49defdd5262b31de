"""The baseline of the compiled ADL queries: the loops of events_by_hand.cu."""

import ctypes
from pathlib import Path

import torch
from torch import Tensor

from torch_ops import Record

from . import native
from .measure import Call

SOURCE = Path(__file__).with_suffix(".cu")
NUMBERS = (4, 5, 7)


def _columns(events: Record) -> list[Tensor | None]:
    """In the order, and with the types, of the struct `Events`."""
    columns = [events["met"][name].double().contiguous() for name in ("px", "py")]
    for kind in ("jets", "muons", "electrons"):
        lists = events[kind]
        columns.append(lists.offsets.long().contiguous())
        columns += [lists[name].content.double().contiguous() for name in ("px", "py", "pz", "e")]
        columns.append(lists["charge"].content.int().contiguous() if kind == "muons" else None)
    return columns


def query(number: int, events: Record) -> Call:
    """Its result and its scratch memory are allocated ahead, which ours are not."""
    columns, count = _columns(events), events.rows
    struct = (ctypes.c_void_p * len(columns))(*map(native.address, columns))
    out = torch.empty(count, dtype=torch.float64, device=events.device)
    selected = torch.full((), count, device=events.device)
    function = getattr(native.load(SOURCE, out.is_cuda), f"query{number}")
    arguments = (struct, ctypes.c_int64(count), native.address(out), native.address(selected))
    run = native.with_scratch(function, *arguments, like=out)
    return lambda: (run(), out[: selected.item()], columns)[1]
