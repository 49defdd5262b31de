"""The typed program of a region: values per item and per list, and what is stored of them.

A program computes `width` columns of each item at once. A value is the same within each aligned
`run` of columns, so one number per item has a run of `width`.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import torch
from torch.fx import Node

Kind = Literal["formula", "nearby", "load", "reduce", "across", "tuple", "name"]

HALVES = (torch.float16, torch.bfloat16)


class Unfusable(Exception):
    """What was asked for has no place in this program."""


class Steps(NamedTuple):
    """The offset `k // period * outer + k % period * inner`, for a count k."""

    period: int
    outer: int
    inner: int


class Place(NamedTuple):
    """Where a load finds its numbers in the row of a tensor."""

    tensor: Node
    row_size: int
    first: int
    of_lane: Steps
    of_entry: Steps


@dataclass(frozen=True, eq=False)
class Value:
    """One of these, by `kind`.

    - A "formula" is C++ with a `{}` for each argument.
    - A "nearby" is a formula for a row, which lies beside that of the item before.
    - A "load" is from its `Place`, at the row that its argument gives, if it has one.
    - A "reduce" is the state of that name in `reducers.h`, once it has taken a list's items.
    - An "across" is such a state and a count of neighbouring columns, over which it reduces.
    - A "tuple" is the type of that name in `tuples.h`, made from a rank and its lists' lengths.
    - A "name" is something that the schedule knows, or a symbolic size.
    """

    kind: Kind
    detail: Hashable
    arguments: tuple[Value, ...]
    dtype: torch.dtype
    run: int
    is_per_item: bool
    stage: int
    """How many passes over the items come before it is known."""

    @property
    def is_gather(self) -> bool:
        """Whether it loads, for each item, a row that data has picked."""
        is_load = self.kind == "load" and self.is_per_item
        return is_load and self.arguments[0].kind not in ("name", "nearby")


class Store(NamedTuple):
    root: Node
    is_per_item: bool
    value: Value
    outside: Value | None
    """For an item that no list holds."""
    size: int
    """Of one row of the result."""


@dataclass(frozen=True)
class Lanes:
    """How the columns are shared out: each of `used` lanes has `share` neighbouring ones."""

    width: int
    share: int

    @staticmethod
    def of(width: int, device: torch.device, wanted: int) -> Lanes:
        """On a GPU, the smallest share of at least `wanted` that loads whole vectors, if any."""
        if device.type == "cpu" or width <= 4:
            return Lanes(width, width)
        shares = [n for n in range(1, 33) if width % n == 0 and width // n <= 32]
        if not shares:
            raise Unfusable
        vectors = (
            [n for n in shares if n % 4 == 0] or [n for n in shares if 1 < n <= 8] or shares[:1]
        )
        return Lanes(width, next((n for n in vectors if n >= wanted and n <= 16), vectors[0]))

    @property
    def used(self) -> int:
        return self.width // self.share

    @property
    def count(self) -> int:
        """With the idle ones, a power of 2."""
        return 1 << (self.used - 1).bit_length()

    def step(self, run: int) -> int:
        """How many of a lane's columns one entry of a value stands for."""
        return math.gcd(run, self.share)

    def entries(self, run: int) -> int:
        return self.share // self.step(run)

    def can_reduce(self, count: int) -> bool:
        lanes, rest = divmod(count, self.share)
        is_team = rest == 0 and (count == self.width or lanes.bit_count() == 1)
        return self.share % count == 0 or is_team


def _fitted(offsets: list[int]) -> Steps:
    inner = offsets[1] if len(offsets) > 1 else 0
    period = next((k for k, offset in enumerate(offsets) if offset != k * inner), len(offsets))
    steps = Steps(period, offsets[period] if period < len(offsets) else 0, inner)
    if any(
        offset != k // period * steps.outer + k % period * inner for k, offset in enumerate(offsets)
    ):
        raise Unfusable
    return steps


def run_of(columns: tuple[int, ...]) -> int:
    changes = [k for k in range(1, len(columns)) if columns[k] != columns[k - 1]]
    return math.gcd(len(columns), *changes)


def computed_as(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


TYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
    torch.float32: "float",
    torch.float64: "double",
}


def _literal(number: float, dtype: torch.dtype) -> str:
    name = TYPES[computed_as(dtype)]
    if dtype == torch.bool:
        return "true" if number else "false"
    if not dtype.is_floating_point:
        return f"{name}({int(number) % 2**64}ULL)"
    number = (
        torch.tensor(float(number), dtype=torch.float64).to(dtype).item()
        if dtype in HALVES
        else float(number)
    )
    if math.isfinite(number):
        return f"{name}({float(number).hex()})"
    return (
        f"not_a_number<{name}>()"
        if math.isnan(number)
        else f"{'-' * (number < 0)}infinity<{name}>()"
    )


@dataclass
class Program:
    """Equal values are one object, so that work is done once."""

    offsets: Node
    items: Node | int
    lanes: Lanes
    stores: list[Store] = field(default_factory=list)
    _values: dict[Hashable, Value] = field(default_factory=dict)

    def _value(
        self,
        kind: Kind,
        detail: Hashable,
        arguments: tuple[Value, ...],
        dtype: torch.dtype,
        run: int,
    ) -> Value:
        is_per_item = detail == "item" or any(argument.is_per_item for argument in arguments)
        stage = max((argument.stage for argument in arguments), default=0)
        if kind == "reduce":
            is_per_item, stage = False, stage + 1
        value = Value(kind, detail, arguments, dtype, run, is_per_item, stage)
        return self._values.setdefault((kind, detail, arguments, dtype, run), value)

    def _common_run(self, arguments: tuple[Value, ...]) -> int:
        return math.gcd(self.lanes.width, *(argument.run for argument in arguments))

    def name(self, name: str | Node) -> Value:
        """`item`, `row.index`, `row.start` or `row.length`; or the node of a symbolic size."""
        return self._value("name", name, (), torch.int64, self.lanes.width)

    def position(self) -> Value:
        """Of the item in its list."""
        return self.formula("{} - {}", torch.int64, self.name("item"), self.name("row.start"))

    def size(self, size: Node | int) -> Value:
        return self.name(size) if isinstance(size, Node) else self.constant(size, torch.int64)

    def formula(self, code: str, dtype: torch.dtype, *arguments: Value) -> Value:
        """A result in half precision is rounded to it, as in eager."""
        code = f"float({TYPES[dtype]}({code}))" if dtype in HALVES else code
        return self._value("formula", code, arguments, dtype, self._common_run(arguments))

    def constant(self, number: float, dtype: torch.dtype) -> Value:
        return self._value("formula", _literal(number, dtype), (), dtype, self.lanes.width)

    def cast(self, value: Value, dtype: torch.dtype) -> Value:
        if value.dtype == dtype:
            return value
        return self.formula(f"{TYPES[computed_as(dtype)]}({{}})", dtype, value)

    def nearby(self, code: str, *arguments: Value) -> Value:
        return self._value("nearby", code, arguments, torch.int64, self.lanes.width)

    def is_below(self, index: Value, count: Value) -> Value:
        """And not negative."""
        return self.formula("({0} >= 0) & ({0} < {1})", torch.bool, index, count)

    def chosen(self, condition: Value, first: Value, other: Value) -> Value:
        arguments = (condition, first, other)
        return self._value(
            "formula", "choose({}, {}, {})", arguments, first.dtype, self._common_run(arguments)
        )

    def where(self, condition: Value | None, chosen: Value, fill: float) -> Value:
        if condition is None:
            return chosen
        return self.chosen(condition, chosen, self.constant(fill, chosen.dtype))

    def both(self, a: Value | None, b: Value | None) -> Value | None:
        if a is None or b is None or a is b:
            return b if a is None else a
        return self.formula("{} & {}", torch.bool, a, b)

    def load(
        self,
        tensor: Node,
        dtype: torch.dtype,
        row: Value | None,
        row_size: int,
        columns: tuple[int, ...],
    ) -> Value:
        """`columns` has, for each of the program's, the place of its number within the row."""
        run, share = run_of(columns), self.lanes.share
        of_lane = [column - columns[0] for column in columns[::share]]
        of_entry = [column - columns[0] for column in columns[: share : self.lanes.step(run)]]
        for first in range(0, len(columns), share):
            own = columns[first : first + share : self.lanes.step(run)]
            if [column - own[0] for column in own] != of_entry:
                raise Unfusable
        place = Place(tensor, row_size, columns[0], _fitted(of_lane), _fitted(of_entry))
        return self._value("load", place, () if row is None else (row,), dtype, run)

    def reduce(self, state: str, item: Value, present: Value | None, *more: Value) -> Value:
        arguments = (item, present or self.constant(True, torch.bool), *more)
        return self._value("reduce", state, arguments, item.dtype, self._common_run(arguments))

    def across(self, state: str, cell: Value, count: int) -> Value:
        return self._value("across", (state, count), (cell,), cell.dtype, count)

    def tuple_at(self, kind: str, rank: Value, *lengths: Value) -> Value:
        return self._value("tuple", kind, (rank, *lengths), torch.int64, self.lanes.width)

    def own_tuple(self) -> Value | None:
        """The one that each item stands for, which the schedule steps through."""
        tuples = (value for value in self.values() if value.kind == "tuple")
        return next((value for value in tuples if value.arguments[0] is self.position()), None)

    def ordered(self, results: list[Value]) -> list[Value]:
        """All that the results need, each after its arguments."""
        needed, pending = set(results), list(results)
        while pending:
            fresh = set(pending.pop().arguments) - needed
            needed |= fresh
            pending += fresh
        return [value for value in self._values.values() if value in needed]

    def values(self) -> list[Value]:
        results = [
            value for store in self.stores for value in (store.value, store.outside) if value
        ]
        return self.ordered(results)

    def gathers(self) -> bool:
        return any(value.is_gather for value in self.values())

    def numbers(self) -> int:
        """That a lane computes, as a measure of the registers that it needs."""
        results = [store.value for store in self.stores]
        return sum(self.lanes.entries(value.run) for value in self.ordered(results))

    def inputs(self) -> list[Node]:
        places = [value.detail for value in self.values() if isinstance(value.detail, Place)]
        return list(dict.fromkeys([self.offsets, *(place.tensor for place in places)]))

    def sizes(self) -> list[Node | int]:
        names = [value.detail for value in self.values() if isinstance(value.detail, Node)]
        return list(dict.fromkeys([self.items, *names]))
