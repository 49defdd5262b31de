"""The benchmark's inputs. All are random and seeded."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_ops import Ragged, Strings

from .measure import Bench


def _uniform(low: int, high: int, count: int, device: str) -> Tensor:
    return torch.randint(low, high + 1, (count,), device=device)


Lengths = Callable[[int, str], Tensor]
"""Gives enough lengths for that many items, on that device."""


def fixed(length: int) -> Lengths:
    return lambda n, d: torch.full((n // length + 1,), length, device=d)


def up_to(longest: int) -> Lengths:
    return lambda n, d: _uniform(0, longest, 8 * n // (3 * longest) + 99, d)


LIST_SHAPES: dict[str, Lengths] = {
    "events": lambda n, d: torch.poisson(torch.full((n // 3 + 99,), 4.0, device=d)).long(),
    "fixed8": fixed(8),
    "medium": up_to(128),
    "long": fixed(4096),
    "skewed": lambda n, d: (1 / torch.rand(n // 4 + 99, device=d).double()).clamp_max(1e7).long(),
    "sparse": lambda n, d: _uniform(1, 39, n + 999, d) * (torch.rand(n + 999, device=d) < 0.1),
    "single": lambda n, d: torch.full((1,), n, device=d),
}


def _offsets(lengths: Lengths, items: int, device: str) -> Tensor:
    ends = lengths(items, device).cumsum(0)
    ends = ends[: int(torch.searchsorted(ends, items)) + 1].clamp_max(items)
    assert ends[-1] == items
    return torch.cat((ends.new_zeros(1), ends))


def mixed(*shapes: str) -> Lengths:
    """The lists of these shapes in random order, with an equal share of the items from each."""

    def lengths(n: int, device: str) -> Tensor:
        share = -(-n // len(shapes))
        drawn = torch.cat([_offsets(LIST_SHAPES[shape], share, device).diff() for shape in shapes])
        return drawn[torch.randperm(len(drawn), device=device)]

    return lengths


def item_count(bench: Bench) -> int:
    return int(2 ** (27 if bench.on_gpu else 24) * bench.scale)


class Lists:
    """Lists of one shape. Parts are made when first used, so a filtered run skips the rest."""

    def __init__(
        self,
        shape: str,
        items: int,
        device: str,
        columns: tuple[int, ...] = (),
        lengths: Lengths | None = None,
    ) -> None:
        self.shape, self.items, self.device, self.columns = shape, items, device, columns
        self._lengths = lengths or LIST_SHAPES[shape]

    @cached_property
    def offsets(self) -> Tensor:
        torch.manual_seed(0)
        return _offsets(self._lengths, self.items, self.device)

    @cached_property
    def values(self) -> Tensor:
        torch.manual_seed(1)
        return torch.randn(self.items, *self.columns, device=self.device)

    @cached_property
    def valid(self) -> Tensor:
        torch.manual_seed(2)
        return torch.rand(self.items, device=self.device) >= 0.3

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def parents(self) -> Tensor:
        positions = torch.arange(self.items, device=self.device)
        return torch.searchsorted(self.offsets, positions, right=True) - 1

    def sums(self, values: Tensor) -> Tensor:
        """A reference in 64 bits."""
        wide = values.double() if values.is_floating_point() else values.long()
        if wide.dim() > 1:
            return torch.stack([self.sums(column) for column in wide.T], 1)
        return torch.cat((wide.new_zeros(1), wide.cumsum(0)))[self.offsets].diff()

    def extremes(self, which: str) -> Tensor:
        """A reference. Long lists go in two steps, since segment_reduce is very slow on them."""
        cuts = torch.cat(
            (self.offsets, torch.arange(0, self.items, 4096, device=self.device))
        ).unique()
        pieces = torch.segment_reduce(self.values, which, offsets=cuts, unsafe=True)
        return torch.segment_reduce(
            pieces, which, offsets=torch.searchsorted(cuts, self.offsets), unsafe=True
        )

    def awkward(self) -> Any:
        import awkward as ak

        return ak.to_backend(Ragged(self.values, self.offsets).to_awkward(), self.device)


class Keys(NamedTuple):
    queries: Strings
    vocab: Strings
    codes: Tensor


# Queries, vocabulary size, and the shortest and longest key.
STRING_SHAPES = {
    "labels": (2**24, 1000, 6, 24),
    "ids": (2**24, 2**20, 8, 24),
    "wide": (2**22, 100_000, 128, 128),
}


def with_int32_offsets(strings: Strings) -> Strings:
    packed = strings.compact()
    return Strings(packed.data, packed.offsets.int())


def random_strings(
    count: int, shortest: int, longest: int, device: str, prefix: int = 0
) -> Strings:
    """Printable keys, whose first `prefix` bytes are all the same."""
    cells = torch.randint(33, 127, (count, longest), dtype=torch.uint8, device=device)
    cells[:, :prefix] = ord("x")
    starts = torch.arange(count, device=device) * longest
    stops = starts + _uniform(shortest, longest, count, device)
    return with_int32_offsets(Strings.from_ranges(cells.flatten(), starts, stops))


def make_keys(
    bench: Bench, shape: str, scale: float = 1, prefix: int = 0, zipf: bool = False
) -> Keys:
    """A tenth of the queries are unknown."""
    torch.manual_seed(3)
    count, size, shortest, longest = STRING_SHAPES[shape]
    count = int(count * scale * bench.scale) // (1 if bench.on_gpu else 4)
    pool = random_strings(2 * size, shortest, longest, bench.device, prefix)
    draws = torch.rand(count, device=bench.device, dtype=torch.float64)
    rows = ((size + 1) ** draws - 1 if zipf else size * draws).long().clamp_max(size - 1)
    unknown = torch.rand(count, device=bench.device) < 0.1
    queries = with_int32_offsets(pool[rows + size * unknown])
    return Keys(queries, with_int32_offsets(pool[:size]), torch.where(unknown, -1, rows))


REAL_TEXTS = {"English": "wiki_extracts", "24 languages": "udhr"}


def real_texts(shape: str) -> list[str] | None:
    """None unless TORCH_OPS_DATA names the folder of real data."""
    if "TORCH_OPS_DATA" not in os.environ:
        return None
    import pyarrow.parquet as pq

    table = pq.read_table(Path(os.environ["TORCH_OPS_DATA"]) / f"{REAL_TEXTS[shape]}.parquet")
    texts: list[str] = table["text"].to_pylist()
    return texts
