"""Choosing a vocabulary's strings from data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import _arrow, _lookup, _python_lists, _rows
from ._concatenate import concatenate
from ._containers import Container, Ragged, Strings
from ._tensor_formats import from_numpy

SORT_ORDERS = ("appearance", "frequency", "value")


class Tally(NamedTuple):
    """Distinct strings in order of first appearance, compact, and how often each was seen."""

    strings: Strings
    counts: Tensor

    def to(self, device: torch.device | str) -> Tally:
        return Tally(self.strings.to(device), self.counts.to(device))


def _empty_tally() -> Tally:
    return Tally(
        Strings.from_list([], device="cpu"), torch.zeros(0, dtype=torch.int64, device="cpu")
    )


def _merge(tallies: Iterable[Tally]) -> Tally:
    parts = list(tallies)
    parts = [part for part in parts if part.strings.rows > 0] or parts[-1:]
    if len(parts) == 1:
        return parts[0]
    strings, counts, inverse = concatenate([part.strings for part in parts]).unique()
    totals = torch.zeros_like(counts).index_add_(
        0, inverse, torch.cat([part.counts for part in parts])
    )
    return Tally(strings.compact(), totals)


def _as_column(batch: Any) -> Strings:
    if _arrow.is_arrow(batch):
        batch = _arrow.from_arrow(batch)
    elif isinstance(batch, np.ndarray):
        batch = from_numpy(batch)
    elif isinstance(batch, Iterable) and not isinstance(batch, (Container, Tensor, Mapping)):
        batch = _python_lists.column_from_list(list(batch), str)
    batch = _rows.with_leaf(batch, _lookup.strings_of(batch, "the data to fit"))
    while isinstance(batch, Ragged):
        batch = batch.flatten()
    return batch


def _batches(data: Any) -> Iterator[Strings]:
    """Loose strings, such as the items of a list, are gathered into batches."""
    if isinstance(data, (str, bytes)):
        raise TypeError("expected a column or batches of strings, but got a single string")
    if isinstance(data, (Container, Mapping, np.ndarray)) or _arrow.is_arrow(data):
        data = [data]
    loose: list[Any] = []
    for batch in data:
        is_loose = batch is None or isinstance(batch, (str, bytes))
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
    """Holds only the distinct strings between batches."""
    tally = _empty_tally()
    for batch in _batches(data):
        strings, counts, _ = batch.unique()
        tally = _merge((tally.to(batch.device), Tally(strings.compact(), counts)))
    return tally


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
    eligible = (counts >= min_frequency) & (_lookup.index_in(strings, reserved) < 0)
    chosen = eligible.nonzero().flatten()
    if sort_by == "frequency" or max_size is not None:
        chosen = chosen[counts[chosen].argsort(descending=True, stable=True)]
        chosen = chosen if max_size is None else chosen[: max_size - reserved.rows]
        chosen = chosen if sort_by == "frequency" else chosen.sort().values
    strings = _rows.gather(strings, chosen)
    if sort_by == "value":
        strings = _rows.gather(strings, strings.argsort())
    return concatenate([reserved, strings])
