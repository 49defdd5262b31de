"""A call that copies several columns, as a record's fields, leaves out those that nothing reads."""

from __future__ import annotations

import operator
from typing import Any

from torch.fx import Graph, Node, map_arg

from ..._library import ops
from ..nodes import Before, aten, calls, calls_to, results, value

# The places of their arguments that have an entry for each column of their first result.
_COPIES = {
    overload: places
    for packet, places in ((ops.copy_ranges, (0,)), (ops.concatenate_lists, (0, 2)))
    for overload in (packet.default, packet.capacity)
}


def _is_read(column: Node) -> bool:
    """For more than its number of rows, which any other column can tell."""
    return any(not calls(user, aten.sym_size.int) or user.args[1] != 0 for user in column.users)


def _keep_read_columns(copy: Node, columns: list[Any]) -> None:
    copied, *others = value(copy)
    kept = sorted({column.args[1] for column in columns if _is_read(column)}) or [0]
    if len(kept) == len(copied):
        return
    # In place, since the call may be where a size that depends on data gets its symbol.
    for place in _COPIES[copy.target]:
        sources: Any = copy.args[place]
        copy.update_arg(place, [sources[number] for number in kept])
    if "eager_input_vals" in copy.meta:  # whose strides Inductor gives the arguments, by position
        copy.meta["eager_input_vals"] = map_arg((copy.args, copy.kwargs), value)
    copy.meta["val"] = ([copied[number] for number in kept], *others)
    for column in columns:
        add, number = Before(column), column.args[1]
        place = kept.index(number) if number in kept else 0
        column.replace_all_uses_with(add.result(add.result(copy, 0), place))


def drop_unread_columns(graph: Graph) -> None:
    for copy in reversed(calls_to(graph, *_COPIES)):  # a column may be read only by another copy
        columns = [column for group in results(copy, 0) for column in group.users]
        if copy.users and all(calls(column, operator.getitem) for column in columns):
            _keep_read_columns(copy, columns)
            graph.eliminate_dead_code()
