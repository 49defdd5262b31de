"""Keeps Inductor from vectorizing the CPU loops that it makes slower by that.

Its vector code for loads by an index and for stores of bools takes 4 to 12 times as long as its
scalar code. It leaves a loop scalar if that holds an int16, so masks are passed through one.
"""

from __future__ import annotations

import torch
from torch.fx import Graph, Node

from ..nodes import Before, aten, is_ours, is_pointwise, value
from .costs import is_costly_to_compute, is_on_cpu


def through_int16(add: Before, mask: Node) -> Node:
    return add(aten.ne.Scalar, add.cast(mask, torch.int16), 0)


def compute_masks_in_scalar_loops(graph: Graph) -> None:
    for mask in list(graph.nodes):
        readers = [user for user in mask.users if is_ours(user)]
        if not (readers and is_pointwise(mask) and is_on_cpu(mask)):
            continue
        if value(mask).dtype == torch.bool and not is_costly_to_compute(mask):
            scalar = through_int16(Before(min(readers)), mask)
            for reader in readers:
                reader.replace_input_with(mask, scalar)
