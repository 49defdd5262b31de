"""A list of strings or integers that maps them to codes and back."""

from __future__ import annotations

import operator
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import torch
from torch import Tensor, nn

from .._algorithms import hashing, lookup, select
from .._algorithms.levels import leaf_of, with_leaf
from .._columns.kind import Kind
from .._columns.rows import (
    is_untyped,
    map_tensors,
    row_count,
    valid_of,
    values_of,
    with_valid,
)
from .._interop.from_arrow import is_arrow
from .._interop.host import Device, moved
from .._interop.python_lists import keys_from_list
from .._library import ops
from .._methods.functions import Keys
from .._methods.masked import Masked
from .._methods.nested import Ragged
from .._methods.strings import Strings
from .fit import Choice, Tally, count_keys, extended
from .keys import distinct, entries_from, no_keys_like, parts_of, sort_of
from .state import (
    KEYS,
    State,
    checked_entries,
    read_state,
    require_codes,
    require_counts,
    write_state,
)

Key: TypeAlias = str | bytes | int | None

_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)


class _StateEntry:
    """A copy of one tensor of the module's state. A subclass may use the name for itself."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, vocab: Vocabulary | None, owner: type) -> Any:
        return self if vocab is None else vocab._state()[self._key]


def _viewed(state: dict[str, Any], old: torch.dtype, new: torch.dtype) -> dict[str, Any]:
    """A module's attributes, with the bits of its integer entries taken for another dtype."""

    def view(part: Tensor) -> Tensor:
        return part.view(new) if part.dtype == old else part

    held = [name for name in ("_data", "_parked") if state[name] is not None]
    return state | {name: map_tensors(state[name], view) for name in held}


class Vocabulary(nn.Module):
    """Maps each of its strings, or of its integers, to its row; of duplicates, the last.

    A key that is not in it gets `unknown`, or with `unknown_buckets=n` the code `len(vocab) +
    hash_buckets(key, n)`. A missing one gets `null`. `Vocabulary()` is empty, and ready for
    `load_state_dict` or `extend` with either sort of key.

    Its tensors are plain attributes, not buffers. DistributedDataParallel, AveragedModel and
    functional_call rewrite buffers, which would leave the index out of step with the keys.

    >>> Vocabulary(["red", "green"])(Ragged.from_list([["green", "teal"], []])).tolist()
    [[1, -1], []]
    >>> Vocabulary(torch.tensor([10, 7]), unknown_buckets=100)(torch.tensor([7, 8]))
    tensor([ 1, 24])
    """

    def __init__(
        self,
        strings: Keys | Iterable[Key] = (),
        *,
        unknown: int = -1,
        null: int = -1,
        unknown_buckets: int = 0,
        device: Device = None,
    ) -> None:
        super().__init__()
        require_codes(unknown, null, unknown_buckets)
        entries = entries_from(strings)
        if device is None and not isinstance(strings, (Kind, Tensor)) and not is_arrow(strings):
            device = torch.get_default_device()
        self.unknown, self.null = int(unknown), int(null)
        self.unknown_buckets = int(unknown_buckets)
        self._set_entries(entries, None, device)

    @classmethod
    def fit(
        cls,
        data: Keys | Ragged | Iterable[Any],
        sort_by: str = "appearance",
        min_frequency: int = 1,
        max_size: int | None = None,
        *,
        reserved: Iterable[str | bytes | int] = (),
        unknown: int = -1,
        null: int = -1,
        unknown_buckets: int = 0,
        group: torch.distributed.ProcessGroup | None = None,
    ) -> Vocabulary:
        """The distinct keys of a column, a `Ragged` or an iterable of batches, on their device.

        `sort_by` is "appearance", "frequency" or "value". `reserved` keys come first and count
        towards `max_size`, which keeps the most frequent. With a process `group`, every rank must
        call this, and each gets the vocabulary of all their data in rank order.

        >>> Vocabulary.fit(["b", "a", None, "a"], "frequency", reserved=["?"], unknown=0).tolist()
        ['?', 'a', 'b']
        """
        require_codes(unknown, null, unknown_buckets)
        first, choice = entries_from(reserved), Choice(sort_by, min_frequency, max_size)
        choice.check(row_count(first), f"reserved {sort_of(first)}")
        once = distinct(first)[1]
        if len(once) != row_count(first):
            raise ValueError(
                f"reserved {sort_of(first)} must be distinct, but are {first.tolist()}"
            )
        seen = count_keys(data, group)
        known = Tally(first, torch.zeros_like(once)).to(seen.counts.device)
        entries, counts = extended(known, seen, choice)
        vocab = cls(entries, unknown=unknown, null=null)
        vocab.unknown_buckets, vocab._counts = int(unknown_buckets), counts
        return vocab

    def extend(
        self,
        data: Keys | Ragged | Iterable[Any],
        sort_by: str = "appearance",
        min_frequency: int = 1,
        max_size: int | None = None,
        *,
        group: torch.distributed.ProcessGroup | None = None,
    ) -> Vocabulary:
        """Appends the new keys of `data`, chosen as `fit` does, in place. Returns the module.

        Every entry keeps its code, and any `counts` grow by those of `data`. The codes of
        `unknown_buckets` follow the entries, so they move up.

        >>> Vocabulary(["b"]).extend(["c", "b", "a"], "value").tolist()
        ['b', 'a', 'c']
        """
        choice = Choice(sort_by, min_frequency, max_size)
        choice.check(len(self), "entries")
        old, counts = self._real_entries(), self._counts
        zeros = torch.zeros(row_count(old), dtype=torch.int64, device=old.device)
        known = Tally(old, zeros if counts is None else counts)
        grown = extended(known, count_keys(data, group).to(old.device), choice)
        self._set_entries(grown.keys, None if counts is None else grown.counts, self.device)
        return self

    @property
    def entries(self) -> Keys:
        """The strings or integers, in the order of their codes. They must not be written to."""
        if self._offsets is None:
            return with_valid(self._data, self._valid)
        return Strings(self._data, self._offsets, self._valid)

    @property
    def strings(self) -> Strings:
        """`entries`, of a vocabulary of strings."""
        entries = self.entries
        if not isinstance(entries, Strings):
            raise TypeError("a Vocabulary of integers has no strings: see its entries")
        return entries

    @property
    def counts(self) -> Tensor | None:
        """How often `fit` and `extend` saw each entry; None if it was not fitted.

        Assigning None drops them from the state.

        >>> Vocabulary.fit(torch.tensor([7, 10, 7])).counts
        tensor([2, 1])
        """
        return self._counts

    @counts.setter
    def counts(self, counts: Tensor | None) -> None:
        require_counts(counts, len(self))
        self._set_counts(counts)

    @property
    def index(self) -> Tensor:
        """The hash table, for `torch.ops.torch_ops.lookup` or `lookup_integers`."""
        return self._index

    @property
    def device(self) -> torch.device:
        """The device of the entries and their index."""
        return self._data.device

    if TYPE_CHECKING:  # nn.Module's own is untyped

        @overload
        def __call__(self, column: Keys | list[str] | list[int] | list[Key]) -> Tensor: ...
        @overload
        def __call__(self, column: Ragged | list[list[Any]]) -> Ragged: ...
        def __call__(self, column: Keys | Ragged | list[Any]) -> Tensor | Ragged: ...

    @overload
    def forward(self, column: Keys | list[str] | list[int] | list[Key]) -> Tensor: ...
    @overload
    def forward(self, column: Ragged | list[list[Any]]) -> Ragged: ...
    def forward(self, column: Keys | Ragged | list[Any]) -> Tensor | Ragged:
        """int64 codes: a tensor in the shape of the keys, or a `Ragged` for lists of them.

        >>> Vocabulary(["red", "green"])(["green", "teal", None])
        tensor([ 1, -1, -1])
        """
        if isinstance(column, (list, tuple)):
            column = moved(keys_from_list(column), self.device)
        column = lookup.narrowed_lists(column)
        queries, entries, index = self._request(column, "a Vocabulary's input")
        if self.unknown_buckets == 0:
            return with_leaf(column, lookup.find(queries, entries, index, self.unknown, self.null))
        unseen = -2 if self.null == -1 else -1
        codes = lookup.find(queries, entries, index, unseen, self.null)
        is_unseen = codes == unseen
        buckets = hashing.buckets_of(with_valid(queries, is_unseen), self.unknown_buckets)
        return with_leaf(column, torch.where(is_unseen, buckets + row_count(entries), codes))

    @overload
    def decode(self, codes: Tensor | Masked, *, check: bool = True) -> Strings | Masked: ...
    @overload
    def decode(self, codes: Ragged, *, check: bool = True) -> Ragged: ...
    def decode(
        self, codes: Tensor | Masked | Ragged, *, check: bool = True
    ) -> Strings | Masked | Ragged:
        """The entries of `codes`; strings as a view. A negative code, or a bucket's, is missing.

        >>> Vocabulary(["red", "green"]).decode(torch.tensor([1, -1]))
        Strings(['green', None])
        """
        entries, leaf = self.entries, leaf_of(codes)
        if self.unknown_buckets > 0 and lookup.is_integers(leaf) and leaf.dtype.is_signed:
            codes = lookup.narrowed_lists(codes)
            leaf = leaf_of(codes)
            values, size = values_of(leaf, "decode").long(), row_count(entries)
            is_bucket = (values >= size) & (values < size + self.unknown_buckets)
            codes = with_leaf(codes, with_valid(values.masked_fill(is_bucket, -1), valid_of(leaf)))
        return select.take(entries, codes, check)

    def tolist(self) -> list[Any]:
        """The entries, in the order of their codes."""
        return self._real_entries().tolist()

    def __len__(self) -> int:
        """The number of entries, without any `unknown_buckets`."""
        return self._data.shape[0] if self._offsets is None else self._offsets.shape[0] - 1

    def __iter__(self) -> Iterator[Any]:
        """Each entry, in the order of their codes."""
        return iter(self.tolist())

    def __contains__(self, string: object) -> bool:
        """Whether a string or an integer is an entry. On a GPU it synchronizes."""
        try:
            key = string if isinstance(string, (str, bytes)) else operator.index(string)  # type: ignore[arg-type]
            query = moved(keys_from_list([key]), self.device)
        except (TypeError, ValueError):  # nothing that could be a key
            return False
        entries = self.entries
        if sort_of(query) != sort_of(entries):
            return False
        return bool(lookup.find(query, entries, self._index, -1, -1) >= 0)

    def extra_repr(self) -> str:
        """What `repr` shows."""
        buckets = self.unknown_buckets
        unknown = f"unknown_buckets={buckets}" if buckets else f"unknown={self.unknown}"
        return f"{len(self)} {sort_of(self.entries)}, {unknown}, null={self.null}"

    def _request(self, column: Any, name: str) -> tuple[Any, Any, Tensor | None]:
        """What `lookup.find` needs for the keys of `column`. If empty, it takes either sort."""
        entries = self.entries
        if row_count(entries) == 0 and not is_untyped(leaf_of(column)):
            queries = lookup.keys_of(column, name)
            if sort_of(queries) != sort_of(entries):
                return queries, no_keys_like(queries), None
        return lookup.keys_of(column, name, entries), entries, self._index

    def _set_entries(self, entries: Any, counts: Tensor | None, device: Device) -> None:
        placed = entries if device is None else entries.to(device)
        seed = secrets.randbits(63)
        if isinstance(placed, Strings):
            index = ops.build_index.default(
                placed.data, placed.offsets, placed.valid, seed=seed, check=False
            )
        else:
            index = ops.build_integer_index.default(*lookup.integer_parts(placed), seed=seed)
        self._set_tensors(placed, index)
        self._set_counts(counts)
        # Nothing could initialize entries afresh, so `to_empty` must find them again.
        is_parked = index.is_meta and entries.device.type != "meta"
        self._parked = entries.cpu() if is_parked else None

    def _set_tensors(self, entries: Any, index: Tensor) -> None:
        self._data, self._offsets, self._valid = parts_of(entries)
        self._index = index

    def _set_counts(self, counts: Tensor | None) -> None:
        """They stay on the host while the module is on the meta device."""
        device = "cpu" if self._data.is_meta else self.device
        self._counts = None if counts is None else counts.to(device)

    def _real_entries(self) -> Any:
        """The entries, with their values even while the module is on the meta device."""
        if not self._data.is_meta:
            return self.entries
        return Strings.from_list([], device="cpu") if self._parked is None else self._parked

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Vocabulary:
        # `fn` only shows where tensors go: a cast, or `to_empty`, would destroy the entries.
        probe = fn(self._data.new_zeros(1, dtype=torch.uint8))
        if self._data.is_meta != probe.is_meta:
            self._set_entries(self._real_entries(), self._counts, probe.device)

        def move(part: Tensor) -> Tensor:
            part = part.to(probe.device)
            return part.share_memory_() if not probe.is_meta and probe.is_shared() else part

        self._set_tensors(map_tensors(self.entries, move), move(self._index))
        self._set_counts(self._counts)
        return super()._apply(fn, recurse)

    # torch.distributed.checkpoint looks each key of a state up as an attribute.
    format, data, offsets, valid, codes = map(_StateEntry, KEYS)

    def __getstate__(self) -> dict[str, Any]:
        state = {key: value for key, value in super().__getstate__().items() if key != "_index"}
        dtype = getattr(self._data, "dtype", None)
        if dtype in _WIDE_UNSIGNED:  # `pickle` writes a tensor of these, but cannot read it
            state = {**_viewed(state, dtype, torch.uint8), "_unsigned": dtype}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"_parked": None, "_counts": None, "unknown_buckets": 0, **state}
        dtype = state.pop("_unsigned", None)
        super().__setstate__(state if dtype is None else _viewed(state, torch.uint8, dtype))
        try:
            require_codes(self.unknown, self.null, self.unknown_buckets)
            entries = checked_entries(*parts_of(self._real_entries()))
            require_counts(self._counts, row_count(entries))
        except (AttributeError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot load the pickled Vocabulary: {error}") from None
        self._set_entries(entries, self._counts, self.device)

    def _state(self) -> dict[str, Tensor]:
        return write_state(
            State(self.entries, self.unknown, self.null, self.unknown_buckets, self._counts)
        )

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
        absent = [prefix + key for key in KEYS if key not in state]
        missing_keys.extend(absent)
        unexpected_keys.extend(prefix + key for key in state if key not in KEYS)
        if len(absent) == len(KEYS):
            return
        try:
            stored = read_state(state)
            assign = local_metadata.get("assign_to_params_buffers", False)
            device = None if assign or self._data.is_meta else self.device
            self._set_entries(stored.entries, stored.counts, device)
        except (TypeError, ValueError, RuntimeError) as error:
            error_msgs.append(f"cannot load the Vocabulary {prefix.rstrip('.')!r}: {error}")
        else:
            self.unknown, self.null = stored.unknown, stored.null
            self.unknown_buckets = stored.unknown_buckets
