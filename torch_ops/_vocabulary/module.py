"""A list of strings or integers that maps them to codes and back."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import torch
from torch import Tensor

from .._algorithms import select
from .._algorithms.keys import narrowed_lists
from .._algorithms.levels import with_leaf
from .._columns.kind import Kind
from .._columns.rows import map_tensors, row_count, to_python
from .._interop.from_arrow import is_arrow
from .._interop.host import Device, moved
from .._interop.module_state import OwnState, StateEntry
from .._interop.python_lists import keys_from_list
from .._interop.untraced import untraced
from .._methods.functions import Keys
from .._methods.masked import Masked
from .._methods.nested import Ragged
from .._methods.strings import Strings
from .codes import codes_of, queries_for, require_free_codes, rows_of_codes
from .fit import Choice, add_counts, chosen_keys, count_keys, fitted, known_rows
from .keys import distinct, entries_from, sort_of
from .pickles import pickled, unpickled
from .state import KEYS, State, read_state, require_codes, require_counts, write_state
from .table import Table, build_index

Key: TypeAlias = str | bytes | int | None


class Vocabulary(OwnState):
    """Maps each of its strings, or of its integers, to its row; of duplicates, the last.

    A key that is not in it gets `unknown`, or with `unknown_buckets=n` one of the `n` codes that
    follow the entries it was made with, by `hash_buckets(key, n)`. A missing one gets `null`.
    `Vocabulary()` is empty, and ready for `load_state_dict` or `extend` with either sort of key.

    Its tensors are plain attributes, not buffers. DistributedDataParallel, AveragedModel and
    functional_call rewrite buffers, which would leave the index out of step with the keys.

    >>> Vocabulary(["red", "green"])(Ragged.from_list([["green", "teal"], []])).tolist()
    [[1, -1], []]
    >>> Vocabulary(torch.tensor([10, 7]), unknown_buckets=100)(torch.tensor([7, 8]))
    tensor([ 1, 24])
    """

    _STATE_NAME = "Vocabulary"
    _STATE_KEYS = KEYS

    @untraced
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
        self._counts: Tensor | None = None  # with room for more behind those of the entries
        self._lock = threading.RLock()  # for whatever changes the state, or reads all of it
        self._restore(State(entries, int(unknown), int(null), int(unknown_buckets)), device)

    @classmethod
    @untraced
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
        if len(distinct(first)[1]) != row_count(first):
            raise ValueError(
                f"reserved {sort_of(first)} must be distinct, but are {first.tolist()}"
            )
        entries, counts = fitted(first, count_keys(data, group), choice)
        vocab = cls(entries, unknown=unknown, null=null)
        vocab.unknown_buckets, vocab._counts = int(unknown_buckets), counts
        return vocab

    @untraced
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

        No other key's code changes, so the new ones come after any `unknown_buckets`. If one would
        get the code of `unknown` or `null`, it raises and adds none. Any `counts` grow by those of
        `data`. Other threads may go on looking keys up, outside compiled code.

        >>> Vocabulary(["b"]).extend(["c", "b", "a"], "value").tolist()
        ['b', 'a', 'c']
        """
        choice = Choice(sort_by, min_frequency, max_size)
        choice.check(len(self), "entries")
        seen = count_keys(data, group)
        with self._lock:
            table, buckets = self._real_table(), self.unknown_buckets
            choice.check(table.size, "entries")
            seen = seen.to(table.first.device)
            rows = known_rows(seen, table)
            new = chosen_keys(seen, rows >= 0, table.size, choice)
            require_free_codes(
                table.size + buckets, len(new.counts), unknown=self.unknown, null=self.null
            )
            grown = table.extended(new.keys, is_late=buckets > 0)
            if self._counts is not None:
                self._counts = add_counts(self._counts, table.size, rows, seen, new)
            self._set_table(grown, self.device)
        return self

    @property
    def entries(self) -> Keys:
        """A copy of the strings or integers, in the order of their codes."""
        return map_tensors(self._table.keys(), torch.clone)

    @property
    def counts(self) -> Tensor | None:
        """A copy of how often `fit` and `extend` saw each entry; None if it was not fitted.

        Assigning None drops them from the state.

        >>> Vocabulary.fit(torch.tensor([7, 10, 7])).counts
        tensor([2, 1])
        """
        size = len(self)  # first, since `extend` makes room for counts before it adds their keys
        return None if self._counts is None else self._counts[:size].clone()

    @counts.setter
    def counts(self, counts: Tensor | None) -> None:
        with self._lock:
            require_counts(counts, len(self))
            device = self._real_table().first.device
            self._counts = None if counts is None else counts.to(device, copy=True)

    @property
    def index(self) -> Tensor:
        """A copy of the hash table, with which the `lookup` operators find rows of `entries`."""
        table = self._table
        is_whole = len(table.segments) == 1
        return table.segments[0].index.clone() if is_whole else build_index(table.keys())

    @property
    def device(self) -> torch.device:
        """The device of the entries and their index."""
        return self._table.first.device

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
        column, table = narrowed_lists(column), self._table
        queries = queries_for(table, column, "a Vocabulary's input")
        codes = codes_of(table, queries, self.unknown, self.null, self.unknown_buckets)
        return with_leaf(column, codes)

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
        table = self._table
        return select.take(table.keys(), rows_of_codes(table, codes, self.unknown_buckets), check)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the state, for `load_state_dict(torch.load(path))` or C++'s `Vocabulary::load`."""
        state = write_state(self._snapshot(real=True))
        torch.save({key: part.cpu() for key, part in state.items()}, path)

    def tolist(self) -> list[Any]:
        """The entries, in the order of their codes."""
        return to_python(self._real_table().keys())

    def __len__(self) -> int:
        """The number of entries, without any `unknown_buckets`."""
        return self._table.size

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
        table = self._table
        return sort_of(query) == sort_of(table.first) and bool(table.rows(query, -1, -1) >= 0)

    def extra_repr(self) -> str:
        """What `repr` shows."""
        buckets = self.unknown_buckets
        unknown = f"unknown_buckets={buckets}" if buckets else f"unknown={self.unknown}"
        return f"{len(self)} {sort_of(self._table.first)}, {unknown}, null={self.null}"

    def _set_table(self, table: Table, device: torch.device) -> None:
        """Nothing could initialize entries afresh, so on the meta device they wait on the host."""
        is_parked = device.type == "meta" and table.first.device.type != "meta"
        self._parked = table.map_tensors(Tensor.cpu) if is_parked else None
        self._table = table.map_tensors(lambda part: part.to(device))

    def _real_table(self) -> Table:
        """With the entries' values even while the module is on the meta device."""
        if self.device.type != "meta":
            return self._table
        return self._parked or Table.of(Strings.from_list([], device="cpu"))

    def _restore(self, state: State, device: Device) -> None:
        """It keeps the state's entries, which nothing else may hold."""
        target = state.entries.device if device is None else torch.device(device)
        entries = state.entries if target.type == "meta" else state.entries.to(target)
        table = Table.of(entries, state.late)
        with self._lock:
            self._set_table(table, target)
            self.unknown, self.null = state.unknown, state.null
            self.unknown_buckets, self.counts = state.unknown_buckets, state.counts

    def _snapshot(self, real: bool) -> State:
        with self._lock:
            table = self._real_table() if real else self._table
            settings = self.unknown, self.null, self.unknown_buckets
            return State(table.keys(), *settings, self.counts, table.size - table.early)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Vocabulary:
        # `fn` only shows where tensors go: a cast, or `to_empty`, would destroy the entries.
        probe = fn(torch.zeros(1, dtype=torch.uint8, device=self.device))
        with self._lock:
            counts = self.counts
            self._set_table(self._real_table(), probe.device)
            self.counts = counts
            if not probe.is_meta and probe.is_shared():
                self._table = self._table.map_tensors(Tensor.share_memory_)
        return super()._apply(fn, recurse)

    format, data, offsets, valid, codes = map(StateEntry, KEYS)

    def __getstate__(self) -> dict[str, Any]:
        attributes = super().__getstate__() | pickled(self._snapshot(real=True), self.device)
        return {key: value for key, value in attributes.items() if key not in ("_table", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        try:
            stored, device = unpickled(attributes)
        except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"cannot load the pickled Vocabulary: {error}") from None
        super().__setstate__(attributes)
        self._lock = threading.RLock()
        self._restore(stored, device)

    def _state(self) -> dict[str, Tensor]:
        return write_state(self._snapshot(real=False))

    def _load_state(self, state: Mapping[str, Any], assign: bool) -> None:
        stays = not assign and self.device.type != "meta"
        self._restore(read_state(state), self.device if stays else None)
