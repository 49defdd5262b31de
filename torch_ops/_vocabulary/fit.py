"""Choosing a vocabulary's strings from data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._algorithms import lookup
from .._algorithms.levels import with_leaf
from .._columns.kind import Kind
from .._columns.rows import join_rows, take_rows
from .._interop.from_arrow import from_arrow, is_arrow
from .._interop.host import is_blank
from .._interop.numpy_arrays import from_numpy
from .._interop.python_lists import column_from_list
from .._methods.nested import Ragged
from .._methods.strings import Strings

SORT_ORDERS = ("appearance", "frequency", "value")


class Tally(NamedTuple):
    """Distinct strings in order of first appearance, compact, and how often each was seen."""

    strings: Strings
    counts: Tensor

    def to(self, device: torch.device | str) -> Tally:
        return Tally(self.strings.to(device), self.counts.to(device))

    def size(self) -> int:
        """In bytes, with an allowance for the objects themselves."""
        return self.strings.data.nbytes + self.strings.offsets.nbytes + self.counts.nbytes + 1024


def _empty_tally() -> Tally:
    return Tally(
        Strings.from_list([], device="cpu"), torch.zeros(0, dtype=torch.int64, device="cpu")
    )


def _merge(tallies: Iterable[Tally]) -> Tally:
    """On the device of the last."""
    parts = list(tallies)
    device = parts[-1].counts.device
    parts = [part.to(device) for part in parts if part.strings.rows > 0] or parts[-1:]
    if len(parts) == 1:
        return parts[0]
    strings, counts, inverse = join_rows([part.strings for part in parts], packed=True).unique()
    totals = torch.zeros_like(counts).index_add_(
        0, inverse, torch.cat([part.counts for part in parts])
    )
    return Tally(strings.compact(), totals)


def _as_column(batch: Any) -> Strings:
    if is_arrow(batch):
        batch = from_arrow(batch)
    elif isinstance(batch, np.ndarray):
        batch = from_numpy(batch)
    elif isinstance(batch, Iterable) and not isinstance(batch, (Kind, Tensor, Mapping)):
        batch = column_from_list(list(batch), str)
    batch = with_leaf(batch, lookup.strings_of(batch, "the data to fit"))
    while isinstance(batch, Ragged):
        batch = batch.flatten()
    return batch


def _batches(data: Any) -> Iterator[Strings]:
    """Loose strings, such as the items of a list, are gathered into batches."""
    if isinstance(data, (str, bytes)):
        raise TypeError("expected a column or batches of strings, but got a single string")
    if isinstance(data, (Kind, Mapping, np.ndarray)) or is_arrow(data):
        data = [data]
    loose: list[Any] = []
    for batch in data:
        is_loose = isinstance(batch, (str, bytes)) or is_blank(batch)
        if is_loose:
            loose.append(batch)
        if loose and (not is_loose or len(loose) == 1 << 16):
            yield _as_column(loose)
            loose = []
        if not is_loose:
            yield _as_column(batch)
    if loose:
        yield _as_column(loose)


def count_strings(data: Any) -> Tally:
    """Holds at most twice the size of the distinct strings between batches.

    The batches' own tallies wait until they are as large as all that came before. A merge then
    costs at most twice what is new in it, which keeps the whole linear.
    """
    tallies, waiting = [_empty_tally()], 0
    for batch in _batches(data):
        strings, counts, _ = batch.unique()
        tallies.append(Tally(strings.compact(), counts))
        waiting += tallies[-1].size()
        if waiting >= tallies[0].size():
            tallies, waiting = [_merge(tallies)], 0
    return _merge(tallies)


def merge_over_ranks(tally: Tally, group: Any) -> Tally:
    """What one process would have counted from every rank's data, in rank order."""
    gathered: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(gathered, tally.to("cpu"), group=group)
    return _merge(part.to(tally.counts.device) for part in gathered)


def choose(
    tally: Tally, reserved: Strings, sort_by: str, min_frequency: int, max_size: int | None
) -> Strings:
    """The reserved strings, then the chosen ones in the order asked for."""
    strings, counts = tally
    eligible = (counts >= min_frequency) & (lookup.index_in(strings, reserved) < 0)
    chosen = eligible.nonzero().flatten()
    if sort_by == "frequency" or max_size is not None:
        chosen = chosen[counts[chosen].argsort(descending=True, stable=True)]
        chosen = chosen if max_size is None else chosen[: max_size - reserved.rows]
        chosen = chosen if sort_by == "frequency" else chosen.sort().values
    strings = take_rows(strings, chosen)
    if sort_by == "value":
        strings = take_rows(strings, strings.argsort())
    return join_rows([reserved, strings])
