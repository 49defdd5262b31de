"""A `Vocabulary`'s state as the attributes of its pickle, whose names every release shares."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.rows import map_tensors, row_count
from .._methods.strings import Strings
from .keys import parts_of
from .state import State, checked_entries, require_codes, require_counts, require_late

_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)


def _viewed(column: Any, old: torch.dtype | None, new: torch.dtype | None) -> Any:
    """With the bits of its integers taken for another dtype."""

    def view(part: Tensor) -> Tensor:
        return part.view(new) if new is not None and part.dtype == old else part

    return None if column is None else map_tensors(column, view)


def pickled(state: State, device: torch.device) -> dict[str, Any]:
    """`state` holds the real entries, even of a module on the meta device."""
    data, offsets, valid = parts_of(state.entries.to(device))
    # `pickle` writes a tensor of these, but cannot read it.
    unsigned = data.dtype if data.dtype in _WIDE_UNSIGNED else None
    return {
        "_data": _viewed(data, unsigned, torch.uint8),
        "_offsets": offsets,
        "_valid": valid,
        "_parked": _viewed(state.entries, unsigned, torch.uint8) if data.is_meta else None,
        "_unsigned": unsigned,
        "_counts": state.counts,
        "_late": state.late,
    }


def unpickled(attributes: dict[str, Any]) -> tuple[State, torch.device]:
    """Validates them, and takes out those that `pickled` put in."""
    unsigned = attributes.pop("_unsigned", None)
    data, parked = (
        _viewed(attributes.pop(name, None), torch.uint8, unsigned) for name in ("_data", "_parked")
    )
    parts = data, attributes.pop("_offsets"), attributes.pop("_valid")
    if data.is_meta:
        parts = parts_of(Strings.from_list([], device="cpu") if parked is None else parked)
    state = State(
        checked_entries(*parts),
        attributes["unknown"],
        attributes["null"],
        attributes.get("unknown_buckets", 0),
        attributes.pop("_counts", None),
        attributes.pop("_late", 0),
    )
    require_codes(state.unknown, state.null, state.unknown_buckets)
    require_counts(state.counts, row_count(state.entries))
    require_late(state.late, row_count(state.entries))
    return state, data.device
