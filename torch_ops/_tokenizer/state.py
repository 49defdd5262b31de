"""A `Tokenizer`'s tensors, as it holds and saves them. docs/tokenizers.md states the format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from .._library import ops

FORMAT = 1
NO_TOKEN, ORDINARY, SPECIAL = range(3)


class State(NamedTuple):
    table: Tensor
    settings: Tensor
    """The first is the format of the whole state."""
    layout: Tensor
    pair_layout: Tensor
    spellings: Tensor
    spelling_offsets: Tensor
    kinds: Tensor
    summary: Tensor
    """The number of tokens, the id of padding or -1, and whether a token can split a character."""

    def to(self, device: torch.device) -> State:
        return State(*(part.to(device) for part in self))


KEYS = State._fields


def checked_state(saved: Mapping[str, object]) -> State:
    """A copy on the CPU. No content of the table can harm an operator, so that is not looked at."""
    parts = []
    for key in KEYS:
        part = saved.get(key)
        dtype = torch.uint8 if key in ("spellings", "kinds") else torch.int64
        rank = 2 if key.endswith("layout") else 1
        if not isinstance(part, Tensor) or part.dtype != dtype or part.dim() != rank:
            found = f"{part.dim()}-D {part.dtype}" if isinstance(part, Tensor) else f"{part!r:.40}"
            raise ValueError(f"{key} must be a {rank}-D tensor of {dtype}, but is {found}")
        parts.append(part.to("cpu", copy=True, memory_format=torch.contiguous_format))
    state = State(*parts)
    none = state.table.new_zeros(0)
    column = (state.spellings, none, none)
    for layout, pairs in ((state.layout, ()), (state.pair_layout, column)):
        numbers = state.settings.tolist(), layout.flatten().tolist()
        ops.tokenize.default(*column, state.table, *numbers, None, *pairs)
    ops.check_offsets.default(state.spelling_offsets, len(state.spellings))
    if len(state.kinds) == 0 or len(state.spelling_offsets) != 2 * len(state.kinds) + 1:
        raise ValueError("spelling_offsets must give two spellings for each entry of kinds")
    if len(state.summary) != 3 or state.summary[0] < 0:
        raise ValueError(f"summary must be a size and two numbers, but is {state.summary.tolist()}")
    return state
