"""Sending columns from the host to a device."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._columns.rows import map_tensors

Device: TypeAlias = torch.device | str | None

HOST = torch.device("cpu")
STAGED_BYTES = 1 << 23


def upload(sources: Iterable[Tensor], target: Tensor) -> None:
    """Copies 1-D tensors, one after another, into one on a GPU.

    They go through pinned memory, a piece at a time, so that staging one overlaps sending the last.
    """
    done = 0
    for source in sources:
        for piece in source.split(STAGED_BYTES // target.element_size()):
            target[done : done + len(piece)].copy_(piece.pin_memory(), non_blocking=True)
            done += len(piece)
    torch.cuda.current_stream(target.device).synchronize()  # as a plain `to` does


def moved(x: Any, device: Device) -> Any:
    if device is None:
        return x
    target = torch.device(device)

    def move(part: Tensor) -> Tensor:
        is_upload = target.type == "cuda" and part.is_cpu and not part.requires_grad
        is_large = is_upload and part.numel() * part.element_size() >= STAGED_BYTES // 8
        if not (is_large and part.is_contiguous()):
            return part.to(target)
        result = part.new_empty(part.shape, device=target)
        upload([part.view(-1)], result.view(-1))
        return result

    return map_tensors(x, move)


def on_one_device(columns: Sequence[Any]) -> list[Any]:
    """Columns on the host follow the first that is not. None stays None."""
    for column in columns:
        if column is not None and column.device != HOST:
            return [None if x is None else moved(x, column.device) for x in columns]
    return list(columns)
