"""What the conversions share: optional packages, and memory on the host."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._algorithms.levels import leaf_of, with_leaf
from .._columns.record import RecordKind, field_of
from .._columns.rows import map_tensors

Device: TypeAlias = torch.device | str | None

STAGED_BYTES = 1 << 23


def optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this conversion needs {name}: pip install {name}") from error


def is_pandas(source: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(
        source, tuple(getattr(pandas, name) for name in classes)
    )


def is_blank(cell: object) -> bool:
    """Whether a cell among strings or lists is one of those that stand for a blank."""
    if isinstance(cell, (float, np.floating)):
        return bool(cell != cell)
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None)


def shared_tensor(array: np.ndarray) -> Tensor:
    """A tensor over the array's memory, which it keeps alive. Containers never write to it."""
    if array.size == 0:  # NumPy gives it strides of 0, for which torch would compile again
        dtype = torch.from_numpy(np.empty(0, array.dtype.newbyteorder("="))).dtype
        return torch.empty(array.shape, dtype=dtype, device="cpu")
    if any(stride < 0 for stride in array.strides) or not (
        array.flags.aligned and array.dtype.isnative
    ):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def host_array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        raise TypeError("bfloat16 has no counterpart outside torch: use astype(torch.float32)")
    return tensor.detach().cpu().contiguous().numpy(force=True)


def is_utf8(data: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether every string of a compact column is text."""
    try:
        str(data.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not np.any(data[offsets[offsets < len(data)]] & 0xC0 == 0x80)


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
        is_large = part.is_cpu and part.nbytes >= STAGED_BYTES // 8 and part.is_contiguous()
        stages = target.type == "cuda" and is_large and not part.requires_grad
        if not stages:
            return part.to(target)
        result = part.new_empty(part.shape, device=target)
        upload([part.view(-1)], result.view(-1))
        return result

    return map_tensors(x, move)


def records_as_dicts(x: Any) -> Any:
    """Records as a dict of columns: whatever wraps a record wraps each of its fields."""
    record = leaf_of(x)
    if not isinstance(record, RecordKind):
        return x
    return {name: records_as_dicts(with_leaf(x, field_of(record, name))) for name in record.fields}
