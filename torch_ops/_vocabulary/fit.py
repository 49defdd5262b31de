"""Choosing a vocabulary's keys from data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._algorithms.keys import keys_of
from .._algorithms.levels import with_leaf
from .._columns.kind import Kind
from .._columns.rows import compacted, row_count, take_rows
from .._interop.from_arrow import is_arrow
from .._interop.optional import is_blank
from .._methods.nested import Ragged
from .._methods.strings import Strings
from .keys import as_column, distinct, joined, order_by_value, require_one_sort
from .table import Table

SORT_ORDERS = ("appearance", "frequency", "value")


class Tally(NamedTuple):
    """A compact column of keys, and how often each was seen."""

    keys: Any
    counts: Tensor

    def to(self, device: torch.device | str) -> Tally:
        return Tally(self.keys.to(device), self.counts.to(device))

    def size(self) -> int:
        """In bytes, with an allowance for the objects themselves."""
        return sum(part.nbytes for part in tree_leaves(self) if part is not None) + 1024


class Choice(NamedTuple):
    """The options of `fit` and `extend` that say which keys are added, and in what order."""

    sort_by: str
    min_frequency: int
    max_size: int | None

    def check(self, known: int, what: str) -> None:
        if self.sort_by not in SORT_ORDERS:
            raise ValueError(f"sort_by must be one of {SORT_ORDERS}, but is {self.sort_by!r}")
        if self.min_frequency < 1:
            raise ValueError(f"min_frequency must be at least 1, but is {self.min_frequency}")
        if self.max_size is not None and self.max_size < known:
            raise ValueError(f"max_size must hold the {known} {what}, but is {self.max_size}")


def _empty_tally() -> Tally:
    return Tally(
        Strings.from_list([], device="cpu"), torch.zeros(0, dtype=torch.int64, device="cpu")
    )


def _merge(tallies: Iterable[Tally]) -> Tally:
    """On the device of the last."""
    parts = list(tallies)
    device = parts[-1].counts.device
    parts = [part.to(device) for part in parts if len(part.counts) > 0] or parts[-1:]
    if len(parts) == 1:
        return parts[0]
    keys, counts, inverse = distinct(joined([part.keys for part in parts]))
    totals = torch.zeros_like(counts).index_add_(
        0, inverse, torch.cat([part.counts for part in parts])
    )
    return Tally(keys, totals)


def _visible_keys(batch: Any) -> Any:
    batch = as_column(batch)
    batch = with_leaf(batch, keys_of(batch, "the data to fit"))
    while isinstance(batch, Ragged):
        batch = batch.flatten()
    return batch


def _batches(data: Any) -> Iterator[Any]:
    """Loose keys, such as the items of a list, are gathered into batches."""
    if isinstance(data, (str, bytes)):
        raise TypeError("expected a column or batches of keys, but got a single string")
    if isinstance(data, (Kind, Tensor, Mapping, np.ndarray)) or is_arrow(data):
        data = [data]
    loose: list[Any] = []
    for batch in data:
        is_loose = isinstance(batch, (str, bytes, Integral)) or is_blank(batch)
        if is_loose:
            loose.append(batch)
        if loose and (not is_loose or len(loose) == 1 << 16):
            yield _visible_keys(loose)
            loose = []
        if not is_loose:
            yield _visible_keys(batch)
    if loose:
        yield _visible_keys(loose)


def count_keys(data: Any, group: Any) -> Tally:
    """The distinct keys in order of first appearance; with a process `group`, in rank order.

    It holds at most twice their size between batches. The batches' own tallies wait until they are
    as large as all that came before. A merge then costs at most twice what is new in it, which
    keeps the whole linear.
    """
    tallies, waiting = [_empty_tally()], 0
    for batch in _batches(data):
        tallies.append(Tally(*distinct(batch)[:2]))
        waiting += tallies[-1].size()
        if waiting >= tallies[0].size():
            tallies, waiting = [_merge(tallies)], 0
    tally = _merge(tallies)
    if group is None:
        return tally
    gathered: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(gathered, tally.to("cpu"), group=group)
    return _merge(part.to(tally.counts.device) for part in gathered)


def chosen_keys(seen: Tally, is_known: Tensor, known: int, choice: Choice) -> Tally:
    """Those to add to a vocabulary of `known` entries, in the order of their codes."""
    keys, counts = seen
    chosen = ((counts >= choice.min_frequency) & ~is_known).nonzero().flatten()
    if choice.sort_by == "frequency" or choice.max_size is not None:
        chosen = chosen[counts[chosen].argsort(descending=True, stable=True)]
        if choice.max_size is not None:
            chosen = chosen[: choice.max_size - known]
        chosen = chosen if choice.sort_by == "frequency" else chosen.sort().values
    if choice.sort_by == "value":
        chosen = chosen[order_by_value(take_rows(keys, chosen))]
    return Tally(compacted(take_rows(keys, chosen)), counts[chosen])


def known_rows(seen: Tally, known: Table) -> Tensor:
    """Where each key stands among the `known`, or -1."""
    if known.size == 0 or row_count(seen.keys) == 0:
        return torch.full_like(seen.counts, -1)
    require_one_sort([known.first, seen.keys])
    return known.rows(seen.keys, -1, -1)


def add_counts(room: Tensor, size: int, rows: Tensor, seen: Tally, new: Tally) -> Tensor:
    """Adds to the `size` counts at the start of `room`, which doubles whenever it is full."""
    total = size + len(new.counts)
    if total > len(room) or room.is_inference():  # which only inference mode could write to
        with torch.inference_mode(False):
            room = torch.cat((room[:size], room.new_zeros(total)))
    room[size:total] = new.counts
    return room.index_add_(0, rows[rows >= 0], seen.counts[rows >= 0])


def fitted(reserved: Any, seen: Tally, choice: Choice) -> Tally:
    """The `reserved` keys, then the chosen ones of those `seen`."""
    known = Table.of(reserved.to(seen.counts.device))
    rows = known_rows(seen, known)
    new = chosen_keys(seen, rows >= 0, known.size, choice)
    counts = seen.counts.new_zeros(known.size).index_add_(
        0, rows[rows >= 0], seen.counts[rows >= 0]
    )
    return Tally(joined([known.first, new.keys]), torch.cat((counts, new.counts)))
