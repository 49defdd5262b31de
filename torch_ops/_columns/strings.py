"""Byte strings."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._library import ops
from .checks import check_mask, require_device, require_tensor
from .kind import Kind, Move
from .sizes import between
from .tensors import first_places, joined_offsets
from .windows import is_slice, is_worth_reading, sliced_offsets, window_of


def encode(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes):
        return item
    if isinstance(item, bytearray):
        return bytes(item)
    raise TypeError(f"strings must be str, bytes or None, but one is {type(item).__name__}")


def _decode(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def one_string(item: str | bytes, device: torch.device) -> StringsKind:
    """A column of one constant, made in a way that traces."""
    encoded = encode(item)
    if torch.compiler.is_compiling():
        data = torch.tensor(list(encoded), dtype=torch.uint8, device=device)
        return StringsKind._new(data, torch.arange(2, device=device) * len(encoded))
    # In one copy to the device: the offsets, and behind them the bytes. CUDA has read pageable
    # memory when the call returns, so nothing need wait for the stream.
    packed = bytearray(struct.pack("=2q", 0, len(encoded)) + encoded)
    both = torch.frombuffer(packed, dtype=torch.uint8).to(
        device, non_blocking=device.type == "cuda"
    )
    return StringsKind._new(both[16:], both[:16].view(torch.int64))


def empty_strings(count: int, valid: Tensor | None, device: torch.device) -> StringsKind:
    offsets = torch.zeros(count + 1, dtype=torch.int64, device=device)
    return StringsKind._new(offsets.new_empty(0, dtype=torch.uint8), offsets, valid)


@dataclass(frozen=True, eq=False, repr=False)
class StringsKind(Kind):
    data: Tensor
    bounds: Tensor
    valid: Tensor | None = None
    ends: Tensor | None = None

    _new: ClassVar[type[StringsKind]]
    _family = "strings"

    @property
    def rows(self) -> int:
        """The number of strings. Unlike `len`, it stays symbolic when traced."""
        return self.bounds.shape[0] - (1 if self.ends is None else 0)

    @property
    def device(self) -> torch.device:
        """The device of the bytes and their bounds."""
        return self.data.device

    @property
    def offsets(self) -> Tensor:
        """Where each string begins, and then where the last ends. A view has none, and raises."""
        if self.ends is not None:
            raise ValueError("a view of strings has only starts and stops: call compact() first")
        return self.bounds

    @property
    def starts(self) -> Tensor:
        """Where each string begins in `data`."""
        return self.bounds.narrow(0, 0, self.rows) if self.ends is None else self.bounds

    @property
    def stops(self) -> Tensor:
        """Where each string ends in `data`."""
        return self.bounds.narrow(0, 1, self.rows) if self.ends is None else self.ends

    def _check_parts(self) -> None:
        require_tensor("data", self.data)
        if self.data.dtype != torch.uint8 or self.data.dim() != 1:
            raise TypeError(f"data must be 1-D uint8, but is {self.data.dim()}-D {self.data.dtype}")
        require_device("offsets" if self.ends is None else "starts", self.bounds, self.device)
        if self.ends is None:
            ops.check_offsets.default(self.bounds, self.data.shape[0])
        else:
            require_device("stops", self.ends, self.device)
            ops.check_ranges.default(self.bounds, self.ends, self.data.shape[0])
        check_mask("valid", self.valid, (self.rows,), self.device)

    def _with_valid(self, valid: Tensor | None) -> StringsKind:
        return StringsKind._new(self.data, self.bounds, valid, self.ends)

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> StringsKind:
        valid, ends = [None if part is None else function(part) for part in (self.valid, self.ends)]
        return StringsKind._new(function(self.data), function(self.bounds), valid, ends)

    def _row_parts(self) -> list[Tensor]:
        return [self.starts, self.stops] + ([] if self.valid is None else [self.valid])

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> StringsKind:
        starts, stops = next(parts), next(parts)
        return StringsKind._new(
            self.data, starts, None if self.valid is None else next(parts), stops
        )

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> StringsKind:
        if self.ends is None:
            return StringsKind._new(self.data, sliced_offsets(self.bounds, start, stop), valid)
        starts, stops = between(self.bounds, start, stop), between(self.ends, start, stop)
        return StringsKind._new(self.data, starts, valid, stops)

    def _stepped(self, step: int) -> StringsKind:
        valid = None if self.valid is None else self.valid[::step]
        return StringsKind._new(self.data, self.starts[::step], valid, self.stops[::step])

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> StringsKind:
        if packed and all(x.ends is None for x in columns):
            return _join_packed(columns, valid)
        return _join_views(columns, valid)

    def _blank(self, count: int) -> StringsKind:
        return empty_strings(count, None, self.device)

    def _narrowed(self, uses: int) -> StringsKind:
        window = window_of(self.bounds, len(self.data) * uses) if is_slice(self.bounds) else None
        if window is None:
            return self
        return StringsKind._new(self.data[window.start : window.stop], window.offsets, self.valid)

    def _compact(self) -> StringsKind:
        data, offsets = ops.compact_strings.default(
            self.data, self.starts, self.stops, self.valid, check=False
        )
        return StringsKind._new(data, offsets, None if self.valid is None else self.valid.clone())

    def _entry(self, row: int) -> str | bytes:
        return self._slice(row, row + 1, None)._to_python(False)[0]

    def _to_python(self, as_bytes: bool) -> list[bytes] | list[str | bytes]:
        packed = self._compact()
        data = packed.data.cpu().numpy().tobytes()
        items = [data[start:stop] for start, stop in pairwise(packed.offsets.tolist())]
        return items if as_bytes else list(map(_decode, items))


def _join_packed(columns: Sequence[StringsKind], valid: Tensor | None) -> StringsKind:
    offsets = joined_offsets([x.bounds for x in columns], [x.data.shape[0] for x in columns])
    return StringsKind._new(torch.cat([x.data for x in columns]), offsets, valid)


def _use_little_of(columns: Sequence[StringsKind], size: int) -> bool:
    """Whether views among the columns leave most of `size` bytes unused. It may read back."""
    if all(x.ends is None for x in columns) or not is_worth_reading(columns[0].data, size):
        return False
    lengths = torch.cat([x.stops.long() - x.starts for x in columns])
    return 2 * int(lengths.sum()) < size


def _join_views(columns: Sequence[StringsKind], valid: Tensor | None) -> StringsKind:
    """A buffer that several columns share is taken once, and not copied if it is the only one."""
    places = first_places([x.data for x in columns])
    origins, size = {}, 0
    for place in places:
        if place not in origins:
            origins[place], size = size, size + columns[place].data.shape[0]
    if len(origins) > 1 and _use_little_of(columns, size):
        return _join_packed([x._compact() for x in columns], valid)
    data = columns[0].data if len(origins) == 1 else torch.cat([columns[i].data for i in origins])
    starts = [x.starts.long() + origins[place] for x, place in zip(columns, places, strict=True)]
    stops = [x.stops.long() + origins[place] for x, place in zip(columns, places, strict=True)]
    return StringsKind._new(data, torch.cat(starts), valid, torch.cat(stops))
