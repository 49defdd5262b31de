"""A vocabulary's keys and their hash tables, as one value that never changes.

So a lookup on another thread sees all of an `extend` or none of it. A hash table cannot grow, and
building it afresh for each `extend` would make a loop of them quadratic. New keys may therefore go
into segments of their own, each several times smaller than the one before.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .._algorithms import lookup
from .._algorithms.keys import Keys, integer_parts
from .._columns.rows import map_tensors, row_count
from .._library import ops
from .._methods.strings import Strings
from .keys import in_dtype_of, joined

_RATIO = 8  # between the sizes of neighbouring segments, at least
_SMALL = 1 << 12  # a segment that is quicker to build again than to keep apart
_CREDIT_PER_KEY = 4


def build_index(keys: Any) -> Tensor:
    seed = secrets.randbits(63)
    if isinstance(keys, Strings):
        return ops.build_index.default(keys.data, keys.offsets, keys.valid, seed=seed, check=False)
    return ops.build_integer_index.default(*integer_parts(keys), seed=seed)


@dataclass(frozen=True, eq=False)
class Segment:
    keys: Keys
    """Compact."""
    index: Tensor


@dataclass(frozen=True, eq=False)
class Table:
    segments: tuple[Segment, ...]
    """At least one. They share a dtype, and no key."""
    first_late: int | None
    """From this key on, codes come after the unknown buckets. It stays, so compiled code does."""
    credit: int
    """How many keys may yet be indexed again just to keep one segment, which is the quickest."""
    _joined: list[Keys] = field(default_factory=list)

    @staticmethod
    def of(keys: Keys, late: int = 0) -> Table:
        count = row_count(keys)
        first_late = count - late if late > 0 else None
        return Table((Segment(keys, build_index(keys)),), first_late, _CREDIT_PER_KEY * count)

    @property
    def first(self) -> Keys:
        """Some of the keys, which show the sort, dtype and device of all."""
        return self.segments[0].keys

    @property
    def size(self) -> int:
        return sum([row_count(segment.keys) for segment in self.segments])

    @property
    def early(self) -> int:
        """How many keys have their codes before the unknown buckets."""
        return self.size if self.first_late is None else self.first_late

    def keys(self) -> Keys:
        """All of them, in the table's own memory."""
        if len(self.segments) == 1:
            return self.first
        parts = [segment.keys for segment in self.segments]
        if torch.compiler.is_compiling():
            return joined(parts)
        if not self._joined:
            self._joined.append(joined(parts))
        return self._joined[0]

    def rows(self, queries: Keys, unknown: int, null: int) -> Tensor:
        """The row of each query among all the keys."""
        rows = lookup.find(queries, self.first, self.segments[0].index, unknown, null)
        start = row_count(self.first)
        for segment in self.segments[1:]:
            found = lookup.find(queries, segment.keys, segment.index, -1, -1)
            rows = torch.where(found >= 0, found + start, rows)
            start = start + row_count(segment.keys)
        return rows

    def extended(self, new: Keys, is_late: bool) -> Table:
        """With keys that it lacks, at an amortized cost that follows their number."""
        count = row_count(new)
        if count == 0:
            return self
        total, credit = self.size + count, self.credit + _CREDIT_PER_KEY * count
        fitting = in_dtype_of(self.first, new)
        merges_all = fitting is None or credit >= total
        kept, parts, size = list(self.segments), [new if fitting is None else fitting], count
        while kept and (merges_all or row_count(kept[-1].keys) <= max(_SMALL, _RATIO * size)):
            parts.insert(0, kept.pop().keys)
            size += row_count(parts[0])
        keys = joined(parts)
        return Table(
            (*kept, Segment(keys, build_index(keys))),
            self.early if is_late else None,
            credit - total if credit >= total else credit,
        )

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> Table:
        segments = [
            Segment(map_tensors(x.keys, function), function(x.index)) for x in self.segments
        ]
        return replace(self, segments=tuple(segments), _joined=[])
