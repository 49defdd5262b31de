"""Lifts nodes of a graph into a program, by asking for one row of each.

A row is named by a value: the item, its list, or any index that a `take` has computed. Whatever
cannot be computed at that row is loaded, and so ends the region.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from ..._library import ops
from ..nodes import arguments, aten, calls, expression_of, prims, source_of, value
from .copies import Copy, Origins
from .formulas import dense_reduction_of, formula_of, operand_dtypes, operands_of, reduced_across
from .itemwise import (
    CONSTANTS,
    DENSE_VIEWS,
    RESHAPES,
    Itemwise,
    Lists,
    call_of,
    dense_shape,
    dense_size,
    has_rows_of,
    is_pick,
    is_view,
    lists_of,
    picks_one_of_each,
)
from .list_reducers import REDUCERS, ListReducers
from .members import Members
from .program import Program, Store, Unfusable, Value, run_of
from .sources import Sources
from .tuples import Tuples

Columns = tuple[int, ...]
"""For each column of the program, the place of a number within a node's row."""

_FEWEST_WORTH_COMPUTING_AGAIN = 8
"""Numbers in a row that a `take` picks. With fewer, its table is cheaper stored."""


class NeedsWidth(Exception):
    """The items have more columns than the program."""

    def __init__(self, width: int) -> None:
        self.width = width


def _places(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


def _picked(places: np.ndarray, columns: Columns) -> Columns:
    return tuple(places.reshape(-1)[list(columns)].tolist())


def _viewed(node: Node, places: np.ndarray) -> np.ndarray:
    """`places` are those of a row of the view's source."""
    given, row = arguments(node), places[None]
    if calls(node, aten.permute.default):
        return row.transpose(given["dims"])
    key = given["index"] if "index" in given else slice(given["start"], given["end"], given["step"])
    return row[(*[slice(None)] * (given["dim"] % row.ndim), key)]


class Lifter:
    """`is_stored` says which nodes are in memory anyway. For an item that is `outside` all lists,
    our operators give zeros.
    """

    def __init__(
        self,
        program: Program,
        lists: Lists,
        itemwise: Itemwise,
        sources: Sources,
        is_stored: Callable[[Node], bool],
        outside: bool = False,
    ) -> None:
        self.program, self.lists, self.itemwise, self.sources = program, lists, itemwise, sources
        self.is_stored, self.is_outside = is_stored, outside
        self.item, self.row = program.name("item"), program.name("row.index")
        self.members = Members(program, sources)
        self.origins = Origins(program, self._bound, self._rows)
        self.computed: dict[Value, set[Node]] = {}
        """The nodes that each value is a row of, other than by a load."""
        self._known: dict[tuple[Node, Value | None, Columns], Value | None] = {}
        self._zeros = (0,) * program.lanes.width

    def store(self, root: Node) -> Store:
        size, width = dense_size(root), self.program.lanes.width
        if width % size != 0:
            raise NeedsWidth(math.lcm(width, size))
        run = width // size
        if self.program.lanes.step(run) not in (run, self.program.lanes.share):
            raise Unfusable
        columns = tuple(column // run for column in range(width))
        if not self.itemwise.domains[root].is_per_item:
            return Store(root, False, self._computed(root, self.row, columns), None, size)
        outside = Lifter(
            self.program, self.lists, self.itemwise, self.sources, self.is_stored, True
        )
        values = [lifter._computed(root, self.item, columns) for lifter in (self, outside)]
        return Store(root, True, values[0], values[1], size)

    def at(self, node: Node, row: Value | None, columns: Columns) -> Value:
        """With no `row`, the columns count through the whole tensor."""
        key = (node, row, columns)
        if key not in self._known:
            self._known[key] = None
            self._known[key] = self._computed_or_loaded(node, row, columns)
        known = self._known[key]
        if known is None:
            raise Unfusable
        return known

    def _computed_or_loaded(self, node: Node, row: Value | None, columns: Columns) -> Value:
        if calls(node, *CONSTANTS) and node in self.itemwise.nodes:
            return self.program.constant(node.args[-1], value(node).dtype)  # type: ignore[arg-type]
        if row is not None and self._is_computed(node, row):
            try:
                return self._computed(node, row, columns)
            except Unfusable:
                pass
        size = 0 if row is None else dense_size(node)
        return self.program.load(node, value(node).dtype, row, size, columns)

    def _is_computed(self, node: Node, row: Value) -> bool:
        if node not in self.itemwise.nodes:
            return False
        if is_view(node) or calls(node, prims.iota.default) or Tuples.of(node, 0):
            return True
        if self.is_stored(node):
            return False
        if row in (self.item, self.row) or row in self.members.picks:
            return True
        # A table is computed anew for each index that names it. That pays only for one that has a
        # row per item of some lists, as a gradient has, and so is about as large as the index.
        size = dense_size(node)
        is_wide = size >= _FEWEST_WORTH_COMPUTING_AGAIN and 4 * size > self.program.lanes.width
        return is_wide and self.sources.has_a_row_per_item(node)

    def _computed(self, node: Node, row: Value, columns: Columns) -> Value:
        call = call_of(node)
        if calls(node, *RESHAPES):
            return self.at(node.all_input_nodes[0], row, columns)
        if calls(node, *DENSE_VIEWS):
            source = node.all_input_nodes[0]
            return self.at(
                source, row, _picked(_viewed(node, _places(dense_shape(source))), columns)
            )
        if calls(node, aten.expand.default):
            return self._operand(node.all_input_nodes[0], node, row, columns)
        if calls(node, prims.iota.default):
            start, step = (self.program.size(node.kwargs[name]) for name in ("start", "step"))  # type: ignore[arg-type]
            return self.program.formula("{} + {} * {}", value(node).dtype, start, step, row)
        if calls(node, ops.visible_items.default):
            return self._visible(node, row)
        if calls(call, ops.take.default):
            result = self._taken(call, bool(node.args[1]), row, columns)
        elif tuples := Tuples.of(node, 0):
            result, call = self._member(tuples, row, columns), tuples.call
        elif copy := Copy.of(node):
            result, call = self._copied(copy, row, columns), copy.call
        elif is_pick(node):
            result = self._picked(node, row)
        elif lists_of(call) is not None:
            result = self._of_lists(node, call, row, columns)
        elif reduction := dense_reduction_of(node):
            result = self._reduced_across(node, reduction[1], row, columns)
        else:
            result = self._pointwise(node, row, columns)
        self.computed.setdefault(result, set()).add(call)
        return result

    def _operand(self, operand: Node, node: Node, row: Value, columns: Columns) -> Value:
        """As torch broadcasts it to the shape of `node`."""
        if has_rows_of(operand, node):
            own, shape, where = dense_shape(operand), dense_shape(node), row
        else:
            own = tuple(map(expression_of, value(operand).shape))
            shape, where = (1, *dense_shape(node)), None
            if not all(isinstance(size, int) for size in own):
                raise Unfusable
        return self.at(operand, where, _picked(np.broadcast_to(_places(own), shape), columns))

    def _pointwise(self, node: Node, row: Value, columns: Columns) -> Value:
        program, operands = self.program, []
        for operand, dtype in zip(operands_of(node), operand_dtypes(node), strict=True):
            if not isinstance(operand, Node):
                operands.append(program.constant(operand, dtype))
            elif isinstance(value(operand), torch.SymInt):
                operands.append(program.cast(program.name(operand), dtype))
            else:
                operands.append(program.cast(self._operand(operand, node, row, columns), dtype))
        return program.formula(formula_of(node) or "", value(node).dtype, *operands)

    def _reduced_across(self, node: Node, dims: list[int], row: Value, columns: Columns) -> Value:
        source, lanes = node.all_input_nodes[0], self.program.lanes
        places = np.moveaxis(_places(dense_shape(source))[None], dims, range(-len(dims), 0))
        places = places.reshape(dense_size(node), -1)
        count = places.shape[1]
        if row is self.item and lanes.width % dense_size(source) != 0:
            raise NeedsWidth(math.lcm(lanes.width, dense_size(source)))
        if run_of(columns) % count != 0 or not lanes.can_reduce(count):
            raise Unfusable
        cells = tuple(int(places[place, k % count]) for k, place in enumerate(columns))
        return reduced_across(self.program, node, self.at(source, row, cells), count)

    def _mask(self, mask: Node | None, row: Value) -> Value | None:
        return None if mask is None else self.at(mask, row, self._zeros)

    def _row_or_zeros(self, table: Node, index: Value, found: Value, columns: Columns) -> Value:
        """Row 0 is read in place of a row that is not found, which spares a branch."""
        row = self.at(table, self.program.where(found, index, 0), columns)
        return self.program.where(found, row, 0)

    def _rows(self, table: Node) -> Value:
        return self.program.size(self.sources.rows_of(table))

    def _in_range(self, index: Value, table: Node) -> Value:
        return self.program.is_below(index, self._rows(table))

    def _bound(self, bounds: Node, row: Value) -> Value:
        return self.program.cast(self.at(bounds, row, self._zeros), torch.int64)

    def _copied(self, copy: Copy, row: Value, columns: Columns) -> Value:
        offsets = self.lists.offsets
        if row is not self.item or source_of(offsets, 1, copy.call.target) is not copy.call:
            raise Unfusable
        if self.is_outside:
            return self.program.constant(0, value(copy.sources[0]).dtype)
        return self.origins.copied(copy, lambda source, index: self._moved(source, index, columns))

    def _moved(self, source: Node, index: Value, columns: Columns) -> Value:
        """A wide source is not computed again for it, as a table may be."""
        if is_view(source) or calls(source, *CONSTANTS):
            return self.at(source, index, columns)
        return self.program.load(source, value(source).dtype, index, dense_size(source), columns)

    def _taken(self, take: Node, wants_found: bool, row: Value, columns: Columns) -> Value:
        table, index, _ = arguments(take).values()
        entry = self.program.cast(self.at(index, row, self._zeros), torch.int64)
        if entry is self.program.constant(-1, torch.int64):  # so that no table is needed for it
            return self.program.constant(0, torch.bool if wants_found else value(table).dtype)
        if entry in self.members.indices and not wants_found:
            # Only bad offsets put a member out of range, and then any row will do.
            row = self.program.formula("within({}, {})", torch.int64, entry, self._rows(table))
            return self.at(table, row, columns)
        found = self._in_range(entry, table)
        if wants_found:
            return found
        if entry in self.members.picks:  # and so is the row that is read for it
            self.members.picks[self.program.where(found, entry, 0)] = self.members.picks[entry]
        return self._row_or_zeros(table, entry, found, columns)

    def _member(self, tuples: Tuples, row: Value, columns: Columns) -> Value:
        if len(set(columns)) > 1:
            raise Unfusable
        index = self.members.at(tuples, columns[0], row)
        is_spare = self.is_outside and row is self.item
        return self.program.constant(-1, torch.int64) if is_spare else index

    def _picked(self, pick: Node, row: Value) -> Value:
        offsets, positions, layout, valid, _ = arguments(pick).values()
        if picks_one_of_each(pick) and row in (self.item, self.row):
            owner = row
        elif row is not self.item or layout is not self.lists.offsets:
            raise Unfusable
        elif self.is_outside:
            return self.program.constant(-1, torch.int64)
        else:
            owner = self.row
        position = self.at(positions, row, self._zeros)
        return self.members.located(offsets, owner, position, self._mask(valid, row))

    def _visible(self, node: Node, row: Value) -> Value:
        offsets, _, valid, _ = arguments(node).values()
        program = self.program
        if row is self.item and offsets is self.lists.offsets:
            held = program.constant(not self.is_outside, torch.bool)
        else:
            last = program.formula("{} - 1", torch.int64, self._rows(offsets))
            start, stop = (
                program.load(offsets, value(offsets).dtype, end, 1, self._zeros)
                for end in (program.size(0), last)
            )
            held = program.formula("({0} >= {1}) & ({0} < {2})", torch.bool, row, start, stop)
        return program.both(held, self._mask(valid, row)) or held

    def _of_lists(self, node: Node, call: Node, row: Value, columns: Columns) -> Value:
        program, given, dtype = self.program, arguments(call), value(node).dtype
        is_here = lists_of(call) == self.lists
        if call.target in REDUCERS:
            if not is_here or row is not self.row:
                raise Unfusable
            reducers = self._reducers(given, columns)
            if node is not call and node.args[1] == 1:
                return reducers.found()
            correction, on_gpu = given.get("correction", 1), value(node).is_cuda
            return reducers.result(REDUCERS[call.target], dtype, correction, on_gpu)
        if not is_here or row is not self.item:
            return self._broadcast_elsewhere(call, row, columns)
        if self.is_outside:
            return program.constant(-1 if calls(call, ops.local_index.default) else 0, dtype)
        if calls(call, ops.local_index.default):
            return program.position()
        if calls(call, ops.shift.default):
            return self.origins.shifted(call, lambda values, at: self._moved(values, at, columns))
        if calls(call, ops.softmax.default, ops.log_softmax.default):
            is_logarithm = calls(call, ops.log_softmax.default)
            return self._reducers(given, columns).softmax(dtype, is_logarithm)
        if calls(call, ops.extreme_backward.default):
            grad, extreme = (self.at(given[name], self.row, columns) for name in ("grad", "result"))
            return self._reducers(given, columns).shared_among_ties(grad, extreme)
        per_list = self.at(given["per_list"], self.row, columns)
        return program.where(self._mask(given["item_valid"], row), per_list, 0)

    def _reducers(self, given: dict[str, Any], columns: Columns) -> ListReducers:
        item = self.at(given["values"], self.item, columns)
        present = self._mask(given["item_valid"], self.item)
        if given.get("skip_nan"):
            present = self.program.both(
                present, self.program.formula("{0} == {0}", torch.bool, item)
            )
        return ListReducers(self.program, item, present)

    def _broadcast_elsewhere(self, call: Node, row: Value, columns: Columns) -> Value:
        """For an item of other lists, whose list's number must come from memory."""
        if (
            not calls(call, ops.broadcast.default)
            or dense_size(call) < _FEWEST_WORTH_COMPUTING_AGAIN
        ):
            raise Unfusable
        program, given = self.program, arguments(call)
        numbers = self.sources.list_numbers(call)
        number = program.load(numbers, value(numbers).dtype, row, 1, self._zeros)
        owner = program.formula("{} - 1", torch.int64, number)
        found = self._in_range(owner, given["per_list"])
        found = program.both(found, self._mask(given["item_valid"], row)) or found
        return self._row_or_zeros(given["per_list"], owner, found, columns)
