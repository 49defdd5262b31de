"""The members of tuples as values of a program, so that no tuple has to be in memory."""

from __future__ import annotations

import torch
from torch.fx import Node

from ..nodes import value
from .program import Program, Unfusable, Value
from .sources import Sources
from .tuples import Tuples


class Members:
    """A tuple can be found where its list and its rank are known: at an item, or at a pick."""

    def __init__(self, program: Program, sources: Sources) -> None:
        self.program, self.sources = program, sources
        self.item, self.row = program.name("item"), program.name("row.index")
        self.picks: dict[Value, tuple[Tuples, Value, Value]] = {}
        """For an index among tuples: those, its list, and its rank there, or 0 if it is -1."""
        self.indices: set[Value] = set()
        """The members that were asked for, if they are an index of their items."""

    def _entry(self, tensor: Node, row: Value) -> Value:
        columns = (0,) * self.program.lanes.width
        entry = self.program.load(tensor, value(tensor).dtype, row, 1, columns)
        return self.program.cast(entry, torch.int64)

    def _bounds(self, offsets: Node, row: Value) -> tuple[Value, Value]:
        """The start and the length of a list."""
        start = self._entry(offsets, row)
        stop = self._entry(offsets, self.program.formula("{} + 1", torch.int64, row))
        return start, self.program.formula("{} - {}", torch.int64, stop, start)

    def located(self, offsets: Node, row: Value, position: Value, valid: Value | None) -> Value:
        """What `locate_items` gives for a position in that list."""
        program, (start, length) = self.program, self._bounds(offsets, row)
        position = program.cast(position, torch.int64)
        rank = program.formula("{0} + choose({0} < 0, {1}, i64(0))", torch.int64, position, length)
        found = program.is_below(rank, length)
        found = program.both(found, valid) or found
        index = program.where(found, program.formula("{} + {}", torch.int64, start, rank), -1)
        if tuples := Tuples.of(offsets, 1):
            self.picks[index] = (tuples, row, program.where(found, rank, 0))
        return index

    def at(self, tuples: Tuples, member: int, row: Value) -> Value:
        program = self.program
        if row in self.picks and self.picks[row][0].call is tuples.call:
            index = self._by_rank(member, *self.picks[row])
        elif row is self.item and Tuples.of(program.offsets, 1) == tuples:
            index = self._by_rank(member, tuples, self.row, program.position())
        elif row is self.item and tuples.are_nested_in(program.offsets):
            first = self.sources.first_members(tuples, program.offsets, member)
            index = self._entry(first, self.row)
            if member == len(tuples.sources) - 1:
                index = program.formula("{} + {}", torch.int64, index, program.position())
        else:
            raise Unfusable
        if not tuples.are_positions:
            self.indices.add(index)
        return index

    def _by_rank(self, member: int, tuples: Tuples, row: Value, rank: Value) -> Value:
        program, count = self.program, len(tuples.sources)
        lengths = [self._bounds(source, row)[1] for source in tuples.sources]
        if tuples.are_combinations:
            found = program.tuple_at(f"Combination<{count}>", rank, lengths[0])
        else:
            found = program.tuple_at(f"Cartesian<{count}>", rank, *lengths)
        position = program.formula(f"{{}}.at[{member}]", torch.int64, found)
        if tuples.are_positions:
            return position
        start = self._entry(tuples.sources[member], row)
        return program.formula("{} + {}", torch.int64, start, position)
