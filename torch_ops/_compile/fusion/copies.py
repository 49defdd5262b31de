"""Lists that were selected, sliced, joined or shifted, as loads from where their items were."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.fx import Node

from ..._library import ops
from ..nodes import arguments, calls, source_of
from .program import Program, Value

COPIES = {
    overload: places
    for packet, places in ((ops.copy_ranges, (0,)), (ops.concatenate_lists, (0, 2)))
    for overload in (packet.default, packet.capacity)
}
"""With the places of their arguments that have an entry for each column of their first result."""

_FARTHEST = 2**62


class Copy(NamedTuple):
    """One column of such a call."""

    call: Node
    sources: list[Node]

    @staticmethod
    def of(node: Node) -> Copy | None:
        call = source_of(node.args[0], 0, *COPIES) if calls(node, operator.getitem) else None
        if call is None or arguments(call)["check"]:
            return None
        return Copy(call, [call.args[place][node.args[1]] for place in COPIES[call.target]])


class Origins:
    """Where the item of a program came from. Whatever the offsets, no load leaves its source."""

    def __init__(
        self,
        program: Program,
        of_list: Callable[[Node, Value], Value],
        rows: Callable[[Node], Value],
    ) -> None:
        """`of_list` loads an entry of some bounds, and `rows` counts those of a tensor."""
        self.program, self.of_list, self.rows = program, of_list, rows
        self.row, self.position = program.name("row.index"), program.position()

    def _integer(self, code: str, *operands: Value) -> Value:
        return self.program.formula(code, torch.int64, *operands)

    def _in(self, source: Node, first: Value, step: int = 1) -> Value:
        index = self._integer(f"{{}} + {{}} * i64({step})", first, self.position)
        return self.program.nearby("within({}, {})", index, self.rows(source))

    def copied(self, copy: Copy, load: Callable[[Node, Value], Value]) -> Value:
        given = arguments(copy.call)
        if len(copy.sources) == 1:
            step = max(-_FARTHEST, min(given["step"], _FARTHEST))
            index = self._in(copy.sources[0], self._first_of_slice(copy.call), step)
            return load(copy.sources[0], index)
        after = self._integer("{} + 1", self.row)
        start, stop = (self.of_list(given["first_offsets"], row) for row in (self.row, after))
        length = self._integer("{} - {}", stop, start)
        later = self._integer("{} - {}", self.of_list(given["second_offsets"], self.row), length)
        items = [
            load(x, self._in(x, at)) for x, at in zip(copy.sources, (start, later), strict=True)
        ]
        is_first = self.program.formula("{} < {}", torch.bool, self.position, length)
        return self.program.chosen(is_first, *items)

    def _first_of_slice(self, call: Node) -> Value:
        """As `SlicedRanges` in csrc/lists/copy_rules.h has it."""
        given = arguments(call)
        begin, end = (self.of_list(given[name], self.row) for name in ("starts", "stops"))

        def resolved(bound: int | None) -> Value:
            if bound is None or bound == 0:
                return end if bound is None else begin
            code = "greater({1} + {2}, {0})" if bound < 0 else "{0} + lesser({2}, {1} - {0})"
            return self._integer(code, begin, end, self.program.size(bound))

        if given["step"] > 0:
            return resolved(given["start"])
        return self._integer("{} - 1", resolved(given["stop"]))

    def shifted(self, call: Node, load: Callable[[Node, Value], Value]) -> Value:
        program, given = self.program, arguments(call)
        start, length = program.name("row.start"), program.name("row.length")
        distance, found = program.size(given["n"]), None
        if given["wrap"]:
            size = self._integer("greater({}, i64(1))", length)
            distance = self._integer("({0} % {1} + {1}) % {1}", distance, size)
        position = self._integer("{} - {}", self.position, distance)
        if given["wrap"]:
            position = self._integer("{0} + choose({0} < 0, {1}, i64(0))", position, length)
        else:
            found = program.is_below(position, length)
        index = program.nearby("{} + within({}, {})", start, position, length)
        return program.where(found, load(given["values"], index), 0)
