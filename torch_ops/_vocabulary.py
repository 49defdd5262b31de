"""A fixed list of strings that maps strings to codes and back."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn

from . import _arrow, _fit, _lookup, _rows, _selection
from ._containers import Masked, Ragged, Strings
from ._library import ops

FORMAT_VERSION = 1
_STATE_KEYS = ("format", "data", "offsets", "valid", "codes")


class Vocabulary(nn.Module):
    """Maps each string to its row; of duplicates, the last.

    A string that is not in it gets `unknown`, and a missing one gets `null`. `Vocabulary()` is
    empty and ready for `load_state_dict`.

    Its tensors are plain attributes, not buffers. DistributedDataParallel, AveragedModel and
    functional_call rewrite buffers, which would leave the index out of step with the strings.
    """

    def __init__(
        self,
        strings: Strings | Iterable[str | bytes | None] = (),
        *,
        unknown: int = -1,
        null: int = -1,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        for name, code in (("unknown", unknown), ("null", null)):
            if not isinstance(code, Integral):
                raise TypeError(f"{name} must be an integer code, but is {code!r}")
        if _arrow.is_arrow(strings):
            strings = _arrow.from_arrow(strings)
        if isinstance(strings, (Ragged, Masked, Tensor, Mapping)):
            raise TypeError(
                f"a Vocabulary takes one column of strings, but got {type(strings).__name__}; "
                "for lists of strings, use Vocabulary.fit"
            )
        if not isinstance(strings, Strings):
            strings = Strings.from_list(strings, device="cpu")
            device = torch.get_default_device() if device is None else device
        self.unknown, self.null = int(unknown), int(null)
        strings = strings.compact()
        self._set_strings(strings if device is None else strings.to(device))

    @classmethod
    def fit(
        cls,
        data: Any,
        sort_by: str = "appearance",
        min_frequency: int = 1,
        max_size: int | None = None,
        *,
        reserved: Iterable[str | bytes] = (),
        unknown: int = -1,
        null: int = -1,
        group: Any = None,
    ) -> Vocabulary:
        """The distinct strings of a column, a `Ragged` or an iterable of batches, on their device.

        `sort_by` is "appearance", "frequency" or "value". `reserved` strings come first and count
        towards `max_size`, which keeps the most frequent. With a process `group`, every rank must
        call this, and each gets the vocabulary of all their data in rank order.
        """
        first = Strings.from_list(reserved, device="cpu")
        if sort_by not in _fit.SORT_ORDERS:
            raise ValueError(f"sort_by must be one of {_fit.SORT_ORDERS}, but is {sort_by!r}")
        if min_frequency < 1:
            raise ValueError(f"min_frequency must be at least 1, but is {min_frequency}")
        if max_size is not None and max_size < first.rows:
            raise ValueError(
                f"max_size must hold the {first.rows} reserved strings, but is {max_size}"
            )
        if first.unique().strings.rows != first.rows:
            raise ValueError(f"reserved strings must be distinct, but are {first.tolist()}")
        tally = _fit.count_strings(data)
        if group is not None:
            tally = _fit.merge_over_ranks(tally, group)
        chosen = _fit.choose(tally, first.to(tally.counts.device), sort_by, min_frequency, max_size)
        return cls(chosen, unknown=unknown, null=null)

    @property
    def strings(self) -> Strings:
        return Strings(self._data, self._offsets, self._valid)

    @property
    def index(self) -> Tensor:
        """The hash table, for `torch.ops.torch_ops.lookup`."""
        return self._index

    @property
    def device(self) -> torch.device:
        return self._data.device

    def forward(self, column: Strings | Ragged) -> Any:
        """int64 codes: a tensor for `Strings`, and a `Ragged` of codes for a `Ragged`."""
        queries = _lookup.strings_of(column, "a Vocabulary's input")
        view = queries.ends is not None
        codes = (ops.lookup.view if view else ops.lookup.default)(
            *_lookup.parts(queries, view),
            *_lookup.parts(self.strings, view),
            self._index,
            queries.valid,
            unknown=self.unknown,
            null=self.null,
            check=False,
        )
        return _rows.with_leaf(column, codes)

    def decode(self, codes: Tensor | Masked | Ragged, *, check: bool = True) -> Any:
        """The strings of `codes`, as a view of the vocabulary's. A negative code is missing."""
        return _selection.take(self.strings, codes, check=check)

    def tolist(self) -> list[str | bytes | None]:
        return self.strings.tolist()

    def __len__(self) -> int:
        return self._offsets.shape[0] - 1

    def __iter__(self) -> Iterator[str | bytes | None]:
        return iter(self.tolist())

    def __contains__(self, string: object) -> bool:
        if not isinstance(string, (str, bytes)):
            return False
        query = Strings.from_list([string], device=self.device)
        code = ops.lookup.default(
            query.data, query.offsets, self._data, self._offsets, self._index, check=False
        )
        return bool(code >= 0)

    def extra_repr(self) -> str:
        return f"{len(self)} strings, unknown={self.unknown}, null={self.null}"

    def _set_strings(self, strings: Strings) -> None:
        index = ops.build_index.default(
            strings.data, strings.offsets, strings.valid, seed=secrets.randbits(63), check=False
        )
        self._data, self._offsets, self._valid = strings.data, strings.offsets, strings.valid
        self._index = index

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Vocabulary:
        # Only the device is taken from `fn`: a cast, or `to_empty`, would destroy the strings.
        device = fn(self._data.new_empty(0)).device
        if self._data.is_meta and device.type != "meta":
            self._set_strings(Strings.from_list([], device=device))
        else:
            strings, self._index = self.strings.to(device), self._index.to(device)
            self._data, self._offsets, self._valid = strings.data, strings.offsets, strings.valid
        return super()._apply(fn, recurse)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._set_strings(self.strings)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        all_valid = torch.ones(len(self), dtype=torch.bool, device=self.device)
        state = (
            torch.tensor(FORMAT_VERSION, device=self.device),
            self._data.clone(),
            self._offsets.clone(),
            all_valid if self._valid is None else self._valid.clone(),
            torch.tensor([self.unknown, self.null], device=self.device),
        )
        destination.update(
            {prefix + key: value for key, value in zip(_STATE_KEYS, state, strict=True)}
        )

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
        absent = [prefix + key for key in _STATE_KEYS if key not in state]
        missing_keys.extend(absent)
        unexpected_keys.extend(prefix + key for key in state if key not in _STATE_KEYS)
        if len(absent) == len(_STATE_KEYS):
            return
        try:
            strings, unknown, null = _read_state(state)
            assign = local_metadata.get("assign_to_params_buffers", False)
            self._set_strings(strings if assign or self._data.is_meta else strings.to(self.device))
        except (TypeError, ValueError, RuntimeError) as error:
            error_msgs.append(f"cannot load the Vocabulary {prefix.rstrip('.')!r}: {error}")
        else:
            self.unknown, self.null = unknown, null


def _integers(state: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    value = state.get(key)
    if not isinstance(value, Tensor) or value.dtype != torch.int64 or value.shape != shape:
        raise ValueError(f"{key!r} must be an int64 tensor of shape {shape}, but is {value!r}")
    return value.tolist()


def _read_state(state: Mapping[str, Any]) -> tuple[Strings, int, int]:
    """Validates all of a stored state, and copies it."""
    version = _integers(state, "format", ())
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format {version}, but this torch_ops reads format {FORMAT_VERSION}; upgrade "
            "torch_ops if a later release wrote it"
        )
    for key in _STATE_KEYS:
        if not isinstance(state.get(key), Tensor):
            raise ValueError(f"{key!r} must be a tensor, but is {type(state.get(key)).__name__}")
    unknown, null = _integers(state, "codes", (2,))
    strings = Strings.from_offsets(state["data"], state["offsets"], state["valid"])
    if _rows.span(strings.offsets).tolist() != [0, len(strings.data)]:
        raise ValueError(f"'offsets' must run from 0 to the size of 'data', {len(strings.data)}")
    if state["valid"].all():
        strings = _rows.with_valid(strings, None)
    return strings.compact(), unknown, null


Vocabulary.__module__ = "torch_ops"  # the path that pickles name
