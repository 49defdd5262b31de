"""A `Tokenizer`'s tensors, as it holds and saves them. docs/tokenizers.md states the format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from .._library import ops

FORMAT = 2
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


def empty_state(device: torch.device | str) -> State:
    """With all the keys, since torch.distributed.checkpoint loads only what a state names."""
    dtypes = {key: torch.uint8 if key in ("spellings", "kinds") else torch.int64 for key in KEYS}
    shapes = {key: (0, 2) if key.endswith("layout") else (0,) for key in KEYS}
    return State(*(torch.zeros(shapes[key], dtype=dtypes[key], device=device) for key in KEYS))


def checked_state(saved: Mapping[str, object]) -> State | None:
    """A copy on the CPU, or None if it is empty. No content of the table can harm an operator."""
    parts = []
    for key, like in empty_state("cpu")._asdict().items():
        part, dtype, rank = saved.get(key), like.dtype, like.dim()
        if not isinstance(part, Tensor) or part.dtype != dtype or part.dim() != rank:
            found = f"{part.dim()}-D {part.dtype}" if isinstance(part, Tensor) else f"{part!r:.40}"
            raise ValueError(f"{key} must be a {rank}-D tensor of {dtype}, but is {found}")
        parts.append(part.to("cpu", copy=True, memory_format=torch.contiguous_format))
    if all(part.numel() == 0 for part in parts):
        return None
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
