"""For modules that make their `state_dict` themselves, in a method `_state`."""

from __future__ import annotations

from typing import Any


class StateEntry:
    """One tensor of the state, which torch.distributed.checkpoint looks up as an attribute.

    A subclass may use the name for itself.
    """

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, module: Any, owner: type) -> Any:
        if module is None:
            return self
        state = module._state()
        if self._key not in state:
            raise AttributeError(self._key)
        return state[self._key]
