"""A call that copies several columns, as a record's fields, leaves out those that nothing reads.

If it is left with none, it copies one of no width, and so only finds the offsets.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Graph, Node, map_arg

from ..fusion.copies import COPIES
from ..nodes import Before, calls, calls_to, is_read, results, value


def _keep_read_columns(copy: Node, columns: list[Any]) -> None:
    copied, *others = value(copy)
    kept = sorted({column.args[1] for column in columns if is_read(column)})
    if len(kept) == len(copied) or (not kept and copied[0].shape[1:] == (0,)):
        return
    # In place, since the call may be where a size that depends on data gets its symbol.
    before = Before(copy)
    for place in COPIES[copy.target]:
        sources: Any = copy.args[place]
        copy.update_arg(
            place,
            [sources[number] for number in kept]
            or [before.full([before.size(sources[0]), 0], False, torch.bool)],
        )
    if "eager_input_vals" in copy.meta:  # whose strides Inductor gives the arguments, by position
        copy.meta["eager_input_vals"] = map_arg((copy.args, copy.kwargs), value)
    with copied[0].fake_mode:
        counted = copied[0].new_empty(copied[0].shape[0], 0, dtype=torch.bool)
    copy.meta["val"] = ([copied[number] for number in kept] or [counted], *others)
    for column in columns:
        add, number = Before(column), column.args[1]
        place = kept.index(number) if number in kept else 0
        column.replace_all_uses_with(add.result(add.result(copy, 0), place))


def drop_unread_columns(graph: Graph) -> None:
    for copy in reversed(calls_to(graph, *COPIES)):  # a column may be read only by another copy
        columns = [column for group in results(copy, 0) for column in group.users]
        if copy.users and all(calls(column, operator.getitem) for column in columns):
            _keep_read_columns(copy, columns)
            graph.eliminate_dead_code()
