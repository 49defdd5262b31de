"""Whether a generated kernel is faster than the operators and Inductor's kernels between them."""

from __future__ import annotations

import re

import torch
from torch.fx import Node

from ..._library import ops
from ..nodes import expression_of
from ..nodes import value as example
from .copies import COPIES
from .formulas import LIBRARY_FUNCTIONS
from .itemwise import lists_of
from .program import Program, Value
from .tuples import COUNTERS

_FEWEST_COLUMNS_ON_CPU = 4
_FEWEST_GATHERED_COLUMNS_ON_CPU = 16

# In plain float32 operations.
_WORTH_OF_A_PASS = 20
_GATHER = 24
_FUNCTIONS = {
    **dict.fromkeys(LIBRARY_FUNCTIONS, 14),
    **dict.fromkeys(("divided", "reciprocal", "root", "rsqrt", "exp", "decay"), 6),
}


def _called(value: Value) -> list[str]:
    return re.findall(r"(\w+)\(", str(value.detail)) if value.kind == "formula" else []


def _cost(value: Value) -> int:
    if value.kind != "formula":
        return _GATHER if value.is_gather else 0
    functions = sum(_FUNCTIONS.get(name, 0) for name in _called(value))
    return functions * (4 if value.dtype == torch.float64 else 1) or 1


def _stores_tuples(program: Program, computed: set[Node]) -> bool:
    counts = {expression_of(example(x)[0].shape[0]) for x in computed if x.target in COUNTERS}
    return any(expression_of(example(store.root).shape[0]) in counts for store in program.stores)


def _takes_exponentials(values: list[Value]) -> bool:
    return any(value.detail == "Exponentials" or "exp" in _called(value) for value in values)


def pays(program: Program, computed: set[Node]) -> bool:
    """The CPU's code is vectorized along columns only, and the operators' across lists too.

    On a GPU, lanes that have whole items wait for the longest of their lists, which Inductor's
    kernels never do. So such a program may compute only so much for each pass that it saves.

    Not to write tuples saves more than either costs. The exceptions are exponentials on the CPU,
    and on a GPU a result per tuple, whose stores would be scattered. On the CPU a shift saves
    enough too: the operators take a pass for its values, one for its mask, and then mask the rest.
    """
    inside = program.ordered([store.value for store in program.stores])
    has_tuples = any(call.target in COUNTERS for call in computed)
    if not example(program.offsets).is_cuda:
        fewest = _FEWEST_GATHERED_COLUMNS_ON_CPU if program.gathers() else _FEWEST_COLUMNS_ON_CPU
        saves_much = has_tuples or any(call.target is ops.shift.default for call in computed)
        return program.lanes.width >= fewest or (saves_much and not _takes_exponentials(inside))
    if has_tuples and not _stores_tuples(program, computed):
        return True
    cost = sum(_cost(value) for value in inside if value.is_per_item)
    passes_saved = sum(lists_of(call) is not None or call.target in COPIES for call in computed)
    return program.lanes.used > 1 or cost <= _WORTH_OF_A_PASS * passes_saved
