"""Containers to and from plain Python lists, with None for what is missing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _containers as c
from . import _factories, _rows

Device = torch.device | str | None

_SHOWN_ROWS = 6
_SHOWN_BYTES = 40


def _mask(items: Sequence[object]) -> Tensor | None:
    present = [item is not None for item in items]
    return None if all(present) else torch.tensor(present, device="cpu")


def _offsets(lengths: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(accumulate(lengths, initial=0), dtype=np.int64))


def _placed(x: Any, device: Device) -> Any:
    return x.to(torch.get_default_device() if device is None else device)


def _encode(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    if isinstance(item, bytearray):
        return bytes(item)
    raise TypeError(f"strings must be str, bytes or None, but one is {type(item).__name__}")


def strings_from_list(items: Iterable[str | bytes | None], *, device: Device = None) -> c.Strings:
    """A `str` is stored as UTF-8."""
    if isinstance(items, (str, bytes)):
        raise TypeError("expected a list of strings, but got a single string")
    listed = list(items)
    encoded = [b"" if item is None else _encode(item) for item in listed]
    data = torch.from_numpy(np.frombuffer(bytearray().join(encoded), dtype=np.uint8))
    return _placed(c.Strings(data, _offsets(map(len, encoded)), _mask(listed)), device)


def one_string(item: str | bytes, device: torch.device) -> c.Strings:
    """A column of one constant, made in a way that traces."""
    encoded = _encode(item)
    data = torch.tensor(list(encoded), dtype=torch.uint8, device=device)
    return c.Strings(data, torch.arange(2, device=device) * len(encoded))


def _numbers(items: Sequence[Any], dtype: Any) -> Any:
    present = [item for item in items if item is not None]
    if any(isinstance(item, Tensor) and item.requires_grad for item in present[:1]):
        raise ValueError("a Python list loses gradients: use from_counts or collate for tensors")
    if dtype is float:  # floats keep all their digits, and other numbers their own type
        dtype = torch.float64 if any(isinstance(item, float) for item in present) else None
    values = torch.tensor(present, dtype=dtype, device="cpu")
    valid = _mask(items)
    if valid is None:
        return values
    return _rows.gather(values, valid.cumsum(0) * valid - 1, missing=True)


def masked_from_list(
    items: Iterable[Any], dtype: torch.dtype | None = None, *, device: Device = None
) -> c.Masked:
    column = _numbers(list(items), dtype)
    if isinstance(column, Tensor):
        column = c.Masked(column, torch.ones(len(column), dtype=torch.bool, device="cpu"))
    return _placed(column, device)


def _is_list(item: object) -> bool:
    return isinstance(item, (list, tuple)) or (
        isinstance(item, (Tensor, np.ndarray)) and item.ndim > 0
    )


def column_from_list(
    items: Sequence[Any], dtype: Any = None, depth: int = 0, level: int = 0
) -> Any:
    """Whichever kind of column the items call for, with at least `depth` list levels."""
    first = next((item for item in items if item is not None), None)
    if depth <= 0 and not _is_list(first):
        if isinstance(first, (str, bytes, bytearray)) or dtype is str:
            return strings_from_list(items, device="cpu")
        if any(map(_is_list, items)):
            raise TypeError("lists must be nested equally deep, but a list stands beside a number")
        return _numbers(items, dtype)
    _factories.check_depth(level + 1)
    for item in items:
        if item is not None and not _is_list(item):
            raise TypeError(f"expected a list or None, but got {type(item).__name__}")
    lists = [() if item is None else item for item in items]
    content = column_from_list(list(chain.from_iterable(lists)), dtype, depth - 1, level + 1)
    return c.Ragged(content, _offsets(map(len, lists)), _mask(items))


def ragged_from_list(
    lists: Iterable[Any],
    dtype: torch.dtype | type[str] | None = None,
    *,
    depth: int = 1,
    device: Device = None,
) -> c.Ragged:
    """Nested lists of numbers or strings.

    Data that may have no items cannot show its own type: give `dtype` (`str` for strings) and the
    least `depth`.
    """
    return _placed(column_from_list(list(lists), dtype, max(depth, 1)), device)


def _decode(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def _with_none(items: Any, valid: Any) -> Any:
    if not isinstance(valid, list):
        return items if valid else None
    return [_with_none(item, present) for item, present in zip(items, valid, strict=True)]


def tolist(x: Any, *, as_bytes: bool = False) -> Any:
    """Nested Python lists. Strings come as `str` if they are UTF-8, else (or if asked) as bytes."""
    if isinstance(x, Tensor):
        return x.tolist()
    if isinstance(x, c.Masked):
        items = x.values.tolist()
    elif isinstance(x, c.Strings):
        packed = _rows.compact(x)
        data = packed.data.cpu().numpy().tobytes()
        items = [data[start:stop] for start, stop in pairwise(packed.offsets.tolist())]
        items = items if as_bytes else list(map(_decode, items))
    else:
        content = tolist(_rows.visible_content(x), as_bytes=as_bytes)
        items = [
            content[start:stop] for start, stop in pairwise((x.offsets - x.offsets[0]).tolist())
        ]
    return items if x.valid is None else _with_none(items, x.valid.tolist())


def _preview(x: Any) -> str:
    if x is None or isinstance(x, (str, bytes)):
        return repr(x) if x is None or len(x) <= _SHOWN_BYTES else f"{x[:_SHOWN_BYTES]!r}..."
    if isinstance(x, c.Masked) and x.valid.dim() == 0:
        return _preview(x.values if x.valid else None)
    if isinstance(x, Tensor) and x.dim() == 0:
        item = tolist(x)
        return f"{item:.6g}" if isinstance(item, float) else repr(item)
    shown = [_preview(x[row]) for row in range(min(_rows.rows(x), _SHOWN_ROWS))]
    return f"[{', '.join(shown + ['...'] * (_rows.rows(x) > _SHOWN_ROWS))}]"


def describe(x: Any) -> str:
    leaf = _rows.leaf_of(x)
    tensor = leaf.data if isinstance(leaf, c.Strings) else getattr(leaf, "values", None)
    tensor = leaf if isinstance(leaf, Tensor) else tensor
    name = type(x).__name__
    if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.is_meta:  # type: ignore[union-attr]
        return f"{name}({', '.join(f'{key}={part!r}' for key, part in vars(x).items())})"
    parts = [_preview(x)]
    if not isinstance(leaf, c.Strings):
        parts.append(f"dtype={leaf.dtype}")
    if x.device.type != "cpu":
        parts.append(f"device='{x.device}'")
    return f"{name}({', '.join(parts)})"
