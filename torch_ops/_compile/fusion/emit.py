"""Writes a program as the C++ struct that `runtime/schedule.h` runs.

Each value is an array with an entry for each different number among a lane's columns. All text
comes from this package's tables and from numbers, and none from the user's program.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import cast

from torch.fx import Node

from ..nodes import value as example
from .program import TYPES, Place, Program, Steps, Store, Value, computed_as

_ARGUMENTS = "const Call& call, const Lane& lane"
_ITEMS_AHEAD = 8
_STATE_WORDS: dict[object, int] = {"Deviations": 4, "Exponentials": 2}


def _offset(steps: Steps, count: str) -> str:
    period, outer, inner = steps
    return (
        f"{count} * {inner}"
        if outer == 0 and inner == 0
        else (f"{count} / {period} * {outer} + {count} % {period} * {inner}")
    )


def _block(head: str, lines: Iterable[str], end: str = "}") -> Iterator[str]:
    yield head + " {"
    yield from ("  " + line for line in lines)
    yield end


class Emitter:
    def __init__(self, program: Program, on_gpu: bool, row_weight: int) -> None:
        self.program, self.lanes = program, program.lanes
        self.on_gpu, self.row_weight = on_gpu, row_weight
        self.inside = program.ordered([store.value for store in program.stores])
        self.numbers = {value: number for number, value in enumerate(program.values())}
        words = [*program.inputs(), *program.stores, *program.sizes()]
        self.words = {word: place for place, word in enumerate(words)}
        self.reductions = [value for value in self.inside if value.kind == "reduce"]
        stored_items = [store.value.stage + 1 for store in program.stores if store.is_per_item]
        self.passes = max([1, *stored_items, *(value.stage for value in self.reductions)])
        self.own_tuple = program.own_tuple()
        self._in_row = True

    def _entries(self, value: Value) -> int:
        return self.lanes.entries(value.run)

    def _array(self, value: Value) -> str:
        owner = "state." if value.kind == "reduce" else "row." * self._is_of_row(value)
        return f"{owner}v{self.numbers[value]}"

    def _is_of_row(self, value: Value) -> bool:
        return self._in_row and not value.is_per_item

    def _entry(self, value: Value, step: int, entry: str = "k") -> str:
        """For the column `entry * step` of the lane."""
        own = self.lanes.step(value.run)
        if self._entries(value) == 1:
            return f"{self._array(value)}[0]"
        return f"{self._array(value)}[{entry if step == own else f'{entry} * {step} / {own}'}]"

    def _type(self, value: Value) -> str:
        name = str(value.detail) if value.kind == "tuple" else TYPES[computed_as(value.dtype)]
        return f"{value.detail}<{name}>" if value.kind == "reduce" else name

    def _declared(self, value: Value) -> str:
        return f"{self._type(value)} v{self.numbers[value]}[{self._entries(value)}];"

    def _for_entries(self, count: int, statement: str) -> str:
        if count == 1:
            return f"{{ constexpr int k = 0; {statement} }}"
        return f"INDEPENDENT for (int k = 0; k < {count}; ++k) {statement}"

    def _is_packed(self, place: Place, entries: int) -> bool:
        """Whether a lane's entries lie side by side, at a multiple of their count."""
        offsets = (place.row_size, place.first, place.of_lane.outer, place.of_lane.inner)
        is_side_by_side = place.of_entry == Steps(entries, 0, 1)
        is_aligned = example(place.tensor).dim() > 1 and all(n % entries == 0 for n in offsets)
        return self.on_gpu and is_side_by_side and is_aligned

    def _loaded(self, value: Value) -> str:
        place, entries = cast("Place", value.detail), self._entries(value)
        stored = "u8" if TYPES[value.dtype] == "bool" else TYPES[value.dtype]
        row = (
            f"{self._entry(value.arguments[0], 1)} * {place.row_size} + " if value.arguments else ""
        )
        address = (
            f"call.tensor<const {stored}>({self.words[place.tensor]}) + "
            f"({row}{place.first} + {_offset(place.of_lane, 'lane.share')})"
        )
        if self._is_packed(place, entries):
            packed = f"load(reinterpret_cast<const Packed<{stored}, {entries}>*>({address}))"
            each = self._for_entries(entries, f"{self._array(value)}[k] = packed.at[k];")
            return f"{{ const auto packed = {packed}; {each} }}"
        entry = f"load({address} + {_offset(place.of_entry, 'k')})"
        return self._for_entries(entries, f"{self._array(value)}[k] = {entry};")

    def _expression(self, value: Value) -> str:
        step = self.lanes.step(value.run)
        if value.kind == "name":
            name = value.detail
            return f"call.words[{self.words[name]}]" if isinstance(name, Node) else str(name)
        if value.kind in ("formula", "nearby"):
            return str(value.detail).format(*(self._entry(x, step) for x in value.arguments))
        if value.kind == "tuple":
            return "tuple" if value is self.own_tuple else self._tuple(value)
        state, count = cast("tuple[str, int]", value.detail)
        lanes = self.lanes.count if count == self.lanes.width else max(count // self.lanes.share, 1)
        cell = self._entry(value.arguments[0], 1, f"(k * {step} + column)")
        return (
            f"across_columns<{state}<{self._type(value)}>, {step}, {lanes}>"
            f"(lane, [&](int column) {{ return {cell}; }})"
        )

    def _tuple(self, value: Value | None, rank: str | None = None) -> str:
        if value is None:
            return "NoTuple()"
        own_rank, *lengths = (self._entry(x, 1) for x in value.arguments)
        return f"{value.detail}({', '.join([rank or own_rank, *lengths])})"

    def _is_coarser(self, argument: Value, value: Value) -> bool:
        return 1 < self._entries(argument) < self._entries(value)

    def _group_of(self, value: Value) -> int:
        """On the CPU, how many entries of a formula share one of each coarser argument's."""
        coarser = [x for x in value.arguments if self._is_coarser(x, value)]
        if self.on_gpu or value.kind != "formula" or not coarser:
            return 1
        return math.gcd(*(self._entries(value) // self._entries(x) for x in coarser))

    def _in_groups(self, value: Value, group: int) -> str:
        """A host compiler vectorizes no loop that divides its count, as for a weight per head."""
        step = self.lanes.step(value.run)
        entries = (
            self._entry(x, step, "first" if self._is_coarser(x, value) else "k")
            for x in value.arguments
        )
        return (
            f"for (int first = 0; first < {self._entries(value)}; first += {group}) "
            f"NO_UNROLL for (int member = 0; member < {group}; ++member) {{ "
            "const int k = first + member; "
            f"{self._array(value)}[k] = {str(value.detail).format(*entries)}; }}"
        )

    def _computing(self, values: Iterable[Value]) -> Iterator[str]:
        for value in values:
            if not self._is_of_row(value):
                yield self._declared(value)
            if value.kind == "load":
                yield self._loaded(value)
            elif (group := self._group_of(value)) > 1:
                yield self._in_groups(value, group)
            else:
                statement = f"{self._array(value)}[k] = {self._expression(value)};"
                yield self._for_entries(self._entries(value), statement)

    def _storing(self, store: Store, value: Value, condition: str = "true") -> str:
        run, share = self.lanes.width // store.size, self.lanes.share
        entries, stored = self.lanes.entries(run), TYPES[example(store.root).dtype]
        row = "item" if store.is_per_item else "row.index"
        address = (
            f"call.tensor<{stored}>({self.words[store]}) + "
            f"({row} * {store.size} + lane.share * {share} / {run})"
        )
        entry = self._entry(value, self.lanes.step(run))
        condition += f" && lane.is_used && lane.share * {share} % {run} == 0"
        if not self.on_gpu or entries == 1:
            return f"if ({condition}) {self._for_entries(entries, f'({address})[k] = {entry};')}"
        packed = f"Packed<{stored}, {entries}>"
        each = self._for_entries(entries, f"packed.at[k] = {entry};")
        stored_at_once = f"*reinterpret_cast<{packed}*>({address}) = packed;"
        return f"if ({condition}) {{ {packed} packed; {each} {stored_at_once} }}"

    def _of_rows(self, stage: int) -> list[Value]:
        return [
            value
            for value in self.inside
            if value.stage == stage and not value.is_per_item and value.kind != "reduce"
        ]

    def _reductions_of(self, number: int) -> list[Value]:
        return [value for value in self.reductions if value.stage == number + 1]

    def state_bytes(self, number: int) -> int:
        """At least the size of a pass's state, and a multiple of 8."""

        def bytes_of(value: Value) -> int:
            word = computed_as(value.dtype).itemsize
            one = (
                16
                if value.detail in ("ArgMax", "ArgMin")
                else word * _STATE_WORDS.get(value.detail, 1)
            )
            return -(-one * self._entries(value) // 8) * 8

        return sum(map(bytes_of, self._reductions_of(number)))

    def _state(self, number: int) -> Iterator[str]:
        reductions = self._reductions_of(number)
        yield from map(self._declared, reductions)
        names = [(f"v{self.numbers[value]}[k]", self._entries(value)) for value in reductions]
        combined = (self._for_entries(n, f"{name}.combine(other.{name});") for name, n in names)
        yield from _block(f"INLINE void combine(const State{number}& other)", combined)

    def _item_stores_of(self, number: int) -> list[Store]:
        return [x for x in self.program.stores if x.is_per_item and x.value.stage == number]

    def _values_of(self, number: int) -> list[Value]:
        """Those that a pass computes for each item."""
        folded = [x for value in self._reductions_of(number) for x in value.arguments]
        return self._per_item(folded + [store.value for store in self._item_stores_of(number)])

    def _adding(self, number: int) -> Iterator[str]:
        reductions, stores = self._reductions_of(number), self._item_stores_of(number)
        yield from self._gathering_ahead(number)
        yield from self._computing(self._values_of(number))
        for value in reductions:
            step = self.lanes.step(value.run)
            arguments = ", ".join(self._entry(x, step) for x in value.arguments)
            yield self._for_entries(
                self._entries(value), f"{self._array(value)}[k].add({arguments});"
            )
        yield from (self._storing(store, store.value) for store in stores)

    def _gathering_ahead(self, number: int) -> Iterator[str]:
        """A CPU sees too few items at once to wait for several rows, so it is told of them."""
        if self.on_gpu or self.own_tuple:  # members lie close together
            return
        cached = {x for earlier in range(number) for x in self._values_of(earlier)}
        gathers = [x for x in self._values_of(number) if x.is_gather and x not in cached]
        if not gathers:
            return
        lines = list(self._computing(self._per_item([x.arguments[0] for x in gathers])))
        for gather in gathers:
            place = cast("Place", gather.detail)
            size, word = place.row_size * gather.dtype.itemsize, self.words[place.tensor]
            row = f"call.tensor<char>({word}) + {self._entry(gather.arguments[0], 1)} * {size}"
            lines += [f"prefetch_line({row} + {line});" for line in range(0, min(size, 512), 64)]
        yield f"const i64 ahead = lesser(item + {_ITEMS_AHEAD}, call.items - 1);"
        yield from _block("if (const i64 item = ahead; true)", lines)

    def _per_item(self, results: list[Value]) -> list[Value]:
        needed, pending = set(), list(results)
        while pending:
            value = pending.pop()
            if value.is_per_item and value not in needed:
                needed.add(value)
                pending += value.arguments
        return [value for value in self.inside if value in needed]

    def _finishing(self, number: int) -> Iterator[str]:
        yield from self._computing(self._of_rows(number + 1))
        for store in self.program.stores:
            if not store.is_per_item and max(store.value.stage, 1) == number + 1:
                yield self._storing(store, store.value, "writes")

    def _outside(self) -> list[str]:
        stores = [(store, store.outside) for store in self.program.stores if store.outside]
        self._in_row = False
        lines = list(self._computing(self.program.ordered([value for _, value in stores])))
        lines += [self._storing(store, value) for store, value in stores]
        self._in_row = True
        return lines

    def _unroll(self) -> int:
        """Fewer for a larger program, whose values must stay in registers."""
        numbers = self.program.numbers()
        return 4 if numbers <= 40 else 2 if numbers <= 100 and self.lanes.share <= 4 else 1

    def _prefetching(self) -> Iterator[str]:
        for value in self.inside:
            if isinstance(value.detail, Place) and value.arguments == (self.program.name("item"),):
                size = value.detail.row_size * value.dtype.itemsize
                word = self.words[value.detail.tensor]
                yield f"prefetch_line(call.tensor<char>({word}) + item * {size});"

    def _members(self) -> Iterator[str]:
        passes, stores = range(self.passes), self.program.stores
        yield f"using Offset = {TYPES[example(self.program.offsets).dtype]};"
        yield f"static constexpr int kPasses = {self.passes}, kRowWeight = {self.row_weight};"
        yield f"static constexpr int kLanes = {self.lanes.count}, kUsedLanes = {self.lanes.used};"
        yield f"static constexpr int kUnroll = {self._unroll()};"
        yield from _block(
            "static INLINE void prefetch(const Call& call, i64 item)", self._prefetching()
        )
        yield f"static constexpr bool kStoresRows = {int(not all(x.is_per_item for x in stores))};"
        yield f"static constexpr bool kStoresItems = {int(any(x.is_per_item for x in stores))};"
        of_rows = [value for stage in range(self.passes + 1) for value in self._of_rows(stage)]
        yield from _block(
            "struct Row", ["i64 index, start, length;", *map(self._declared, of_rows)], "};"
        )
        yield from _block(
            f"static INLINE void begin({_ARGUMENTS}, Row& row)", self._computing(self._of_rows(0))
        )
        yield f"using Tuple = {self.own_tuple.detail if self.own_tuple else 'NoTuple'};"
        yield from _block(
            "static INLINE Tuple tuple_at(const Row& row, i64 position)",
            [f"return {self._tuple(self.own_tuple, 'position')};"],
        )
        item = "i64 item, const Tuple& tuple"
        for number in passes:
            state = f"State{number}& state"
            yield from _block(f"struct State{number}", self._state(number), "};")
            yield from _block(
                f"static INLINE void add({_ARGUMENTS}, const Row& row, {state}, {item})",
                self._adding(number),
            )
            yield from _block(
                f"static INLINE void finish({_ARGUMENTS}, Row& row, const {state}, bool writes)",
                self._finishing(number),
            )
            yield f"static State{number} state_of(Pass<{number}>);"
        yield "template <int kPass> using State = decltype(state_of(Pass<kPass>{}));"
        sizes = "".join(f"kPass == {number} ? {self.state_bytes(number)} : " for number in passes)
        yield f"template <int kPass> static constexpr int kStateBytes = {sizes}0;"
        yield from _block(f"static INLINE void outside({_ARGUMENTS}, i64 item)", self._outside())

    def source(self) -> str:
        entries = [f"FUSED_PHASE({phase})" for phase in range(self.passes + 1)]
        lines = _block("namespace fused", _block("struct Program", self._members(), "};"))
        return "\n".join([*lines, *(entries if self.on_gpu else ["FUSED_ENTRY"]), ""])
