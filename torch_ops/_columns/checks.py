"""Checks on the tensors that a column is made of."""

from __future__ import annotations

import torch
from torch import Tensor

from .sizes import require_same_size


def require_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, but is {type(value).__name__}")


def require_device(name: str, tensor: Tensor, device: torch.device) -> None:
    require_tensor(name, tensor)
    if tensor.device != device:
        raise ValueError(
            f"{name} must be on the device of the data, {device}, but is on {tensor.device}"
        )


def check_mask(
    name: str, mask: Tensor | None, shape: tuple[int, ...], device: torch.device
) -> None:
    if mask is None:
        return
    require_device(name, mask, device)
    if mask.dtype != torch.bool:
        raise TypeError(f"{name} must be bool, but is {mask.dtype}")
    if mask.dim() != len(shape):
        raise ValueError(f"{name} must be {len(shape)}-D, but is {mask.dim()}-D")
    for size, expected in zip(mask.shape, shape, strict=True):
        require_same_size(size, expected, f"{name} must have one entry per row")
