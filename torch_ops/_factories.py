"""Containers from tensors. These check once, so that operators can skip their checks later."""

from __future__ import annotations

import torch
from torch import Tensor

from . import _containers as c
from . import _rows
from ._library import ops


def _require_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, but is {type(value).__name__}")


def _require_device(name: str, tensor: Tensor, device: torch.device) -> None:
    _require_tensor(name, tensor)
    if tensor.device != device:
        raise ValueError(
            f"{name} must be on the device of the data, {device}, but is on {tensor.device}"
        )


def _bounds(name: str, tensor: Tensor, device: torch.device) -> Tensor:
    _require_device(name, tensor, device)
    return tensor.long() if tensor.dtype == torch.uint32 else tensor


def _check_mask(
    name: str, mask: Tensor | None, shape: tuple[int, ...], device: torch.device
) -> None:
    if mask is None:
        return
    _require_device(name, mask, device)
    if mask.dtype != torch.bool:
        raise TypeError(f"{name} must be bool, but is {mask.dtype}")
    if mask.dim() != len(shape):
        raise ValueError(f"{name} must be {len(shape)}-D, but is {mask.dim()}-D")
    for size, expected in zip(mask.shape, shape, strict=True):
        _rows.require_same_size(size, expected, f"{name} must have one entry per row")


def _check_bytes(data: Tensor) -> None:
    _require_tensor("data", data)
    if data.dtype != torch.uint8 or data.dim() != 1:
        raise TypeError(f"data must be 1-D uint8, but is {data.dim()}-D {data.dtype}")


def check_depth(depth: int) -> None:
    if depth > c.MAX_DEPTH:
        raise ValueError(f"lists can be nested at most {c.MAX_DEPTH} deep")


def masked_from_values(values: Tensor, valid: Tensor) -> c.Masked:
    """`valid` has the leading dimensions of `values`, and is false at missing entries."""
    _require_tensor("values", values)
    _require_tensor("valid", valid)
    _check_mask("valid", valid, tuple(values.shape[: max(valid.dim(), 1)]), values.device)
    return c.Masked(values, valid)


def strings_from_offsets(data: Tensor, offsets: Tensor, valid: Tensor | None = None) -> c.Strings:
    """String i is `data[offsets[i]:offsets[i + 1]]`."""
    _check_bytes(data)
    offsets = _bounds("offsets", offsets, data.device)
    ops.check_offsets.default(offsets, data.shape[0])
    _check_mask("valid", valid, (offsets.shape[0] - 1,), data.device)
    return c.Strings(data, offsets, valid)


def strings_from_ranges(
    data: Tensor, starts: Tensor, stops: Tensor, valid: Tensor | None = None
) -> c.Strings:
    """String i is `data[starts[i]:stops[i]]`. Strings may overlap and come in any order."""
    _check_bytes(data)
    starts, stops = _bounds("starts", starts, data.device), _bounds("stops", stops, data.device)
    ops.check_ranges.default(starts, stops, data.shape[0])
    _check_mask("valid", valid, (starts.shape[0],), data.device)
    return c.Strings(data, starts, valid, stops)


def _check_content(content: c.Column) -> None:
    if not isinstance(content, (Tensor, c.Masked, c.Strings, c.Ragged)):
        raise TypeError(
            f"content must be a tensor, Masked, Strings or Ragged, but is {type(content).__name__}"
        )
    if isinstance(content, Tensor) and content.dim() == 0:
        raise ValueError("content must have at least 1 dimension, but has none")
    check_depth(_rows.depth(content) + 1)


def ragged_from_offsets(
    content: c.Column, offsets: Tensor, list_valid: Tensor | None = None
) -> c.Ragged:
    """List i is `content[offsets[i]:offsets[i + 1]]`. Items behind a missing list are dropped."""
    _check_content(content)
    offsets = _bounds("offsets", offsets, content.device)
    ops.check_offsets.default(offsets, _rows.rows(content))
    _check_mask("list_valid", list_valid, (offsets.shape[0] - 1,), content.device)
    if list_valid is not None and _is_known_empty(offsets, list_valid):
        return c.Ragged(content, offsets, list_valid)
    return _rows.hide(c.Ragged(content, offsets), list_valid)


def _is_known_empty(offsets: Tensor, list_valid: Tensor) -> bool:
    """Whether the missing lists are empty, where looking needs no synchronization."""
    if torch.compiler.is_compiling() or offsets.device.type != "cpu":
        return False
    return bool((list_valid | (offsets[1:] == offsets[:-1])).all())


def ragged_from_counts(
    content: c.Column, counts: Tensor, list_valid: Tensor | None = None
) -> c.Ragged:
    """Consecutive lists of the given lengths, from the start of `content`."""
    _require_tensor("counts", counts)
    return ragged_from_offsets(content, ops.counts_to_offsets.default(counts), list_valid)
