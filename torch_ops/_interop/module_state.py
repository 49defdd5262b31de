"""Modules whose tensors are no buffers, and which make their `state_dict` themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor, nn


class StateEntry:
    """One tensor of the state, which torch.distributed.checkpoint looks up as an attribute.

    A subclass may use the name for itself.
    """

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, module: OwnState | None, owner: type) -> Any:
        return self if module is None else module._state()[self._key]


class OwnState(nn.Module):
    _STATE_NAME: ClassVar[str]
    """What an error calls the module."""
    _STATE_KEYS: ClassVar[tuple[str, ...]]

    def _state(self) -> dict[str, Tensor]:
        """Copies, so that nothing that writes to a state reaches the module."""
        raise NotImplementedError

    def _load_state(self, state: Mapping[str, Any], assign: bool) -> None:
        """Raises, and changes nothing, unless the state is whole and valid."""
        raise NotImplementedError

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + key: value for key, value in self._state().items()})

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        state = {
            key[len(prefix) :]: value for key, value in state_dict.items() if key.startswith(prefix)
        }
        absent = [prefix + key for key in self._STATE_KEYS if key not in state]
        missing_keys.extend(absent)
        unexpected_keys.extend(prefix + key for key in state if key not in self._STATE_KEYS)
        if len(absent) == len(self._STATE_KEYS):
            return
        try:
            self._load_state(state, local_metadata.get("assign_to_params_buffers", False))
        except (TypeError, ValueError, RuntimeError) as error:
            error_msgs.append(f"cannot load the {self._STATE_NAME} {prefix.rstrip('.')!r}: {error}")
