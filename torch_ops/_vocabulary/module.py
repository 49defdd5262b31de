"""A fixed list of strings that maps strings to codes and back."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

import torch
from torch import Tensor, nn

from .._algorithms import lookup, select
from .._algorithms.levels import with_leaf
from .._columns.kind import Kind
from .._columns.rows import is_untyped, map_tensors
from .._interop.from_arrow import from_arrow, is_arrow
from .._interop.host import Device
from .._library import ops
from .._methods.masked import Masked
from .._methods.nested import Ragged
from .._methods.strings import Strings
from . import fit as fitting
from .state import KEYS, checked_strings, read_state, write_state


class _StateEntry:
    """A copy of one tensor of the module's state. A subclass may use the name for itself."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, vocab: Vocabulary | None, owner: type) -> Any:
        if vocab is None:
            return self
        return write_state(vocab.strings, vocab.unknown, vocab.null)[self._key]


def _require_codes(unknown: object, null: object) -> None:
    for name, code in (("unknown", unknown), ("null", null)):
        if not isinstance(code, Integral):
            raise TypeError(f"{name} must be an integer code, but is {code!r}")


class Vocabulary(nn.Module):
    """Maps each string to its row; of duplicates, the last.

    A string that is not in it gets `unknown`, and a missing one gets `null`. `Vocabulary()` is
    empty and ready for `load_state_dict`.

    Its tensors are plain attributes, not buffers. DistributedDataParallel, AveragedModel and
    functional_call rewrite buffers, which would leave the index out of step with the strings.

    >>> Vocabulary(["red", "green"])(Ragged.from_list([["green", "teal"], []])).tolist()
    [[1, -1], []]
    """

    def __init__(
        self,
        strings: Strings | Iterable[str | bytes | None] = (),
        *,
        unknown: int = -1,
        null: int = -1,
        device: Device = None,
    ) -> None:
        super().__init__()
        _require_codes(unknown, null)
        if is_arrow(strings):
            strings = from_arrow(strings)
        if is_untyped(strings):
            strings = lookup.strings_of(strings, "strings")  # type: ignore[assignment]
        if isinstance(strings, (Kind, Tensor, Mapping)) and not isinstance(strings, Strings):
            raise TypeError(
                f"a Vocabulary takes one column of strings, but got {type(strings).__name__}; "
                "for lists of strings, use Vocabulary.fit"
            )
        if not isinstance(strings, Strings):
            strings = Strings.from_list(strings, device="cpu")
            device = torch.get_default_device() if device is None else device
        self.unknown, self.null = int(unknown), int(null)
        self._set_strings(strings.compact(), strings.device if device is None else device)

    @classmethod
    def fit(
        cls,
        data: Strings | Ragged | Iterable[Any],
        sort_by: str = "appearance",
        min_frequency: int = 1,
        max_size: int | None = None,
        *,
        reserved: Iterable[str | bytes] = (),
        unknown: int = -1,
        null: int = -1,
        group: torch.distributed.ProcessGroup | None = None,
    ) -> Vocabulary:
        """The distinct strings of a column, a `Ragged` or an iterable of batches, on their device.

        `sort_by` is "appearance", "frequency" or "value". `reserved` strings come first and count
        towards `max_size`, which keeps the most frequent. With a process `group`, every rank must
        call this, and each gets the vocabulary of all their data in rank order.

        >>> Vocabulary.fit(["b", "a", None, "a"], "frequency", reserved=["?"], unknown=0).tolist()
        ['?', 'a', 'b']
        """
        first = Strings.from_list(reserved, device="cpu")
        if sort_by not in fitting.SORT_ORDERS:
            raise ValueError(f"sort_by must be one of {fitting.SORT_ORDERS}, but is {sort_by!r}")
        if min_frequency < 1:
            raise ValueError(f"min_frequency must be at least 1, but is {min_frequency}")
        if max_size is not None and max_size < first.rows:
            raise ValueError(
                f"max_size must hold the {first.rows} reserved strings, but is {max_size}"
            )
        if first.unique().strings.rows != first.rows:
            raise ValueError(f"reserved strings must be distinct, but are {first.tolist()}")
        tally = fitting.count_strings(data)
        if group is not None:
            tally = fitting.merge_over_ranks(tally, group)
        chosen = fitting.choose(
            tally, first.to(tally.counts.device), sort_by, min_frequency, max_size
        )
        return cls(chosen, unknown=unknown, null=null)

    @property
    def strings(self) -> Strings:
        """The entries, in the order of their codes. They must not be written to."""
        return Strings(self._data, self._offsets, self._valid)

    @property
    def index(self) -> Tensor:
        """The hash table, for `torch.ops.torch_ops.lookup`."""
        return self._index

    @property
    def device(self) -> torch.device:
        """The device of the strings and their index."""
        return self._data.device

    if TYPE_CHECKING:  # nn.Module's own is untyped

        @overload
        def __call__(self, column: Strings) -> Tensor: ...
        @overload
        def __call__(self, column: Ragged) -> Ragged: ...
        def __call__(self, column: Strings | Ragged) -> Tensor | Ragged: ...

    @overload
    def forward(self, column: Strings) -> Tensor: ...
    @overload
    def forward(self, column: Ragged) -> Ragged: ...
    def forward(self, column: Strings | Ragged) -> Tensor | Ragged:
        """int64 codes: a tensor for `Strings`, and a `Ragged` of codes for a `Ragged`."""
        column = lookup.narrowed_lists(column)
        queries = lookup.strings_of(column, "a Vocabulary's input")
        view = queries.ends is not None
        codes = (ops.lookup.view if view else ops.lookup.default)(
            *lookup.parts(queries, view),
            *lookup.parts(self.strings, view),
            self._index,
            queries.valid,
            unknown=self.unknown,
            null=self.null,
            check=False,
        )
        return with_leaf(column, codes)

    @overload
    def decode(self, codes: Tensor | Masked, *, check: bool = True) -> Strings: ...
    @overload
    def decode(self, codes: Ragged, *, check: bool = True) -> Ragged: ...
    def decode(self, codes: Tensor | Masked | Ragged, *, check: bool = True) -> Strings | Ragged:
        """The strings of `codes`, as a view of the vocabulary's. A negative code is missing.

        >>> Vocabulary(["red", "green"]).decode(torch.tensor([1, -1]))
        Strings(['green', None])
        """
        return select.take(self.strings, codes, check)

    def tolist(self) -> list[str | bytes | None]:
        """The entries, in the order of their codes."""
        return self._real_strings().tolist()

    def __len__(self) -> int:
        """The number of entries."""
        return self._offsets.shape[0] - 1

    def __iter__(self) -> Iterator[str | bytes | None]:
        """Each entry, in the order of their codes."""
        return iter(self.tolist())

    def __contains__(self, string: object) -> bool:
        """Whether `string` is an entry. On a GPU it synchronizes."""
        if not isinstance(string, (str, bytes)):
            return False
        query = Strings.from_list([string], device=self.device)
        code = ops.lookup.default(
            query.data, query.offsets, self._data, self._offsets, self._index, check=False
        )
        return bool(code >= 0)

    def extra_repr(self) -> str:
        """What `repr` shows."""
        return f"{len(self)} strings, unknown={self.unknown}, null={self.null}"

    def _set_strings(self, strings: Strings, device: Device) -> None:
        placed = strings if device is None else strings.to(device)
        index = ops.build_index.default(
            placed.data, placed.offsets, placed.valid, seed=secrets.randbits(63), check=False
        )
        self._set_tensors(placed, index)
        # Nothing could initialize strings afresh, so `to_empty` must find them again.
        is_parked = placed.data.is_meta and not strings.data.is_meta
        self._parked = strings.cpu() if is_parked else None

    def _set_tensors(self, strings: Strings, index: Tensor) -> None:
        self._data, self._offsets, self._valid = strings.data, strings.offsets, strings.valid
        self._index = index

    def _real_strings(self) -> Strings:
        """The strings, with their bytes even while the module is on the meta device."""
        if not self._data.is_meta:
            return self.strings
        return Strings.from_list([], device="cpu") if self._parked is None else self._parked

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Vocabulary:
        # `fn` only shows where tensors go: a cast, or `to_empty`, would destroy the strings.
        probe = fn(self._data.new_zeros(1))
        if self._data.is_meta != probe.is_meta:
            self._set_strings(self._real_strings(), probe.device)

        def move(part: Tensor) -> Tensor:
            part = part.to(probe.device)
            return part.share_memory_() if not probe.is_meta and probe.is_shared() else part

        self._set_tensors(map_tensors(self.strings, move), move(self._index))
        return super()._apply(fn, recurse)

    # torch.distributed.checkpoint looks each key of a state up as an attribute.
    format, data, offsets, valid, codes = map(_StateEntry, KEYS)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_parked": None, **state})
        try:
            _require_codes(self.unknown, self.null)
            strings = self._real_strings()
            strings = checked_strings(strings.data, strings.offsets, strings.valid)
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot load the pickled Vocabulary: {error}") from None
        self._set_strings(strings, self.device)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        state = write_state(self.strings, self.unknown, self.null)
        destination.update({prefix + key: value for key, value in state.items()})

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
        absent = [prefix + key for key in KEYS if key not in state]
        missing_keys.extend(absent)
        unexpected_keys.extend(prefix + key for key in state if key not in KEYS)
        if len(absent) == len(KEYS):
            return
        try:
            strings, unknown, null = read_state(state)
            assign = local_metadata.get("assign_to_params_buffers", False)
            self._set_strings(strings, None if assign or self._data.is_meta else self.device)
        except (TypeError, ValueError, RuntimeError) as error:
            error_msgs.append(f"cannot load the Vocabulary {prefix.rstrip('.')!r}: {error}")
        else:
            self.unknown, self.null = unknown, null
