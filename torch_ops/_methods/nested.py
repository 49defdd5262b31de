"""The public classes that hold other columns, and so each other: lists and records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, NoReturn, TypeAlias, overload

import numpy as np
import torch
from torch import Tensor

from .._algorithms import (
    dense,
    dense_dims,
    distinct,
    factories,
    fields,
    groups,
    indexing,
    missing,
    structure,
    torch_protocol,
)
from .._algorithms.levels import leaf_of
from .._columns.record import RecordKind, field_of
from .._columns.rows import family_of, values_of
from .._interop import constants, nested_tensors, numpy_arrays, python_lists
from .._interop.collate import ChosenRows
from .._interop.host import Device
from .arithmetic import Arithmetic
from .in_order import InOrder
from .masked import Masked, Rows
from .reducers import Reducers
from .selectable import Selectable
from .shapes import Shapes
from .singletons import Singletons
from .strings import Strings
from .tables import Tables
from .within_lists import WithinLists

Side: TypeAlias = Literal["left", "right"]
"""Where the padding of a list is."""


@dataclass(frozen=True, eq=False, repr=False)
class Ragged(
    Reducers["Tensor | Masked | Ragged", "Masked | Ragged"],
    Arithmetic["complex | Column"],
    Singletons["Ragged"],
    Selectable["Tensor | Masked | Ragged"],
    Shapes,
    InOrder["Tensor | Masked | Ragged", "Masked | Ragged"],
    Tables["Ragged"],
    WithinLists,
):
    """Lists of varying length. List i is `content[offsets[i]:offsets[i + 1]]`.

    `valid` says which lists are present, and a missing list is always empty. Axis 0 is the rows,
    and axis -1 the innermost lists. The constructor checks nothing: use a factory.

    >>> x = Ragged.from_list([[1, -2, 3], [], [4]])
    >>> x[x > 0].sum(axis=-1)
    tensor([4, 0, 4])
    """

    content: Column

    @staticmethod
    def from_offsets(content: Column, offsets: Tensor, list_valid: Tensor | None = None) -> Ragged:
        """List i is `content[offsets[i]:offsets[i + 1]]`. Items behind a missing list are dropped.

        >>> Ragged.from_offsets(torch.arange(5), torch.tensor([1, 3, 4])).tolist()
        [[1, 2], [3]]
        """
        return factories.ragged_from_offsets(content, offsets, list_valid)

    @staticmethod
    def from_counts(content: Column, counts: Tensor, list_valid: Tensor | None = None) -> Ragged:
        """Consecutive lists of the given lengths, from the start of `content`.

        >>> Ragged.from_counts(torch.arange(3), torch.tensor([2, 1])).tolist()
        [[0, 1], [2]]
        """
        return factories.ragged_from_counts(content, counts, list_valid)

    @overload
    @staticmethod
    def from_padded(
        padded: Tensor,
        counts: Tensor | Masked,
        *,
        side: Side = "right",
        capacity: int,
        check: Literal[False],
    ) -> tuple[Ragged, Tensor]: ...
    @overload
    @staticmethod
    def from_padded(
        padded: Tensor,
        counts: Tensor | Masked,
        *,
        side: Side = "right",
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged: ...
    @staticmethod
    def from_padded(
        padded: Tensor,
        counts: Tensor | Masked,
        *,
        side: Side = "right",
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged | tuple[Ragged, Tensor]:
        """List i is `padded[i, :counts[i]]`. With `check=False` the counts are not validated.

        With the padding on the left, it is the row's last `counts[i]` entries.

        >>> Ragged.from_padded(torch.tensor([[1, 2], [3, 0]]), torch.tensor([2, 1])).tolist()
        [[1, 2], [3]]
        """
        return dense.from_padded(padded, counts, side, capacity, check)

    @staticmethod
    def from_index(
        content: Column, index: Tensor | Masked, rows: int, *, check: bool = True
    ) -> Ragged:
        """List i has the rows of `content` whose entry of `index` is i, in their order.

        A negative or missing entry is in no list. One of `rows` or more raises IndexError; with
        `check=False` it is in no list either, and nothing is read back. The rows are copied: to
        only reduce them, group their numbers and `pool` them, which compiled code does by itself.

        >>> Ragged.from_index(torch.tensor([5, 6, 7, 8]), torch.tensor([2, 0, -1, 2]), 3).tolist()
        [[6], [], [5, 8]]
        """
        return groups.from_index(content, index, rows, check)

    @staticmethod
    def from_list(
        lists: Iterable[Any],
        dtype: torch.dtype | type[str] | Mapping[str, Any] | None = None,
        *,
        depth: int = 1,
        device: Device = None,
    ) -> Ragged:
        """Nested lists of numbers, strings or dicts, with None for what is missing.

        Data that may have no items cannot show its own type: give `dtype` (`str` for strings, a
        dict by field for records) and the least `depth`. Otherwise it takes the type that it meets.
        Each dimension of a tensor becomes a list level: for lists of vectors, use `from_tensors`.

        >>> Ragged.from_list([[{"tag": "a", "score": 1}], []])["score"].tolist()
        [[1], []]
        """
        column = python_lists.column_from_list(list(lists), dtype, max(depth, 1))
        return python_lists.placed(column, device)

    @staticmethod
    def from_tensors(tensors: Sequence[Tensor | None]) -> Ragged:
        """A list for each tensor, whose rows are its items. Gradients flow, and None is missing.

        >>> Ragged.from_tensors([torch.ones(3, 8), torch.ones(1, 8)]).shape
        (2, None, 8)
        """
        return factories.ragged_from_tensors(tensors)

    @property
    def shape(self) -> dense_dims.Shape:
        """The row count, None for each list level, and the sizes of an item."""
        return dense_dims.shape_of(self)

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the numbers. Lists of strings or records have none, and raise."""
        leaf = leaf_of(self)
        if family_of(leaf) != "numbers":
            named = f", but has the fields {self.fields}" if self.fields else ""
            raise TypeError(f"a Ragged of {family_of(leaf)} has no dtype{named}")
        return values_of(leaf, "dtype").dtype

    @property
    def fields(self) -> list[str]:
        """The names of the fields, if the items are records."""
        return fields.field_names(self)

    def with_field(self, name: str, column: Column | complex | str) -> Ragged:
        """The same lists of records, with the field `name` added or replaced.

        `column` has an entry per record, or one per list, which is repeated. Where one of its lists
        is missing, so is the field.

        >>> jets = Ragged.from_list([[{"pt": 1}, {"pt": 3}], []])
        >>> jets.with_field("share", jets["pt"] / jets["pt"].sum(axis=-1)).tolist()
        [[{'pt': 1, 'share': 0.25}, {'pt': 3, 'share': 0.75}], []]
        """
        return fields.with_field(self, name, column)

    @overload
    def __getitem__(self, key: int) -> Column | None: ...
    @overload
    def __getitem__(self, key: tuple[Any, slice]) -> Ragged: ...
    @overload
    def __getitem__(self, key: tuple[Any, ...]) -> Column | Any: ...
    @overload
    def __getitem__(self, key: Rows | Ragged | str | list[Any] | EllipsisType | None) -> Ragged: ...
    def __getitem__(
        self, key: int | Rows | Ragged | str | list[Any] | tuple[Any, ...] | EllipsisType | None
    ) -> Column | None:
        """Rows by number, slice, mask or index; items by a `Ragged` mask or index; fields by name.

        A tuple has a key per axis, dense ones included, and may have `...` and None. Within lists,
        a slice's ends may be columns with an entry per list. A negative index wraps, one out of
        range is an `IndexError`, and a missing one gives a missing item.

        >>> x = Ragged.from_list([[1, 2, 3], [4]])
        >>> x[1:].tolist(), x[:, :2].tolist(), x[x > 2].tolist(), x[[[-1], [0, 0]]].tolist()
        ([[4]], [[1, 2], [4]], [[3], [4]], [[3], [4, 4]])
        >>> x[..., 0].tolist(), x[:, ::-1].tolist(), x[:, : torch.tensor([2, 0])].tolist()
        ([1, 4], [[3, 2, 1], [4]], [[1, 2], []])
        """
        return indexing.getitem(self, python_lists.as_key(key, self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The numbers. It raises unless the lists are equally long and nothing is missing."""
        return numpy_arrays.to_numpy(self, dtype)

    @overload
    def num(self, axis: Literal[0]) -> int: ...
    @overload
    def num(self, axis: Literal[1] = 1) -> Tensor | Masked: ...
    @overload
    def num(self, axis: int) -> Tensor | Masked | Ragged: ...
    def num(self, axis: int = 1) -> int | Tensor | Masked | Ragged:
        """The length of each list along `axis`, missing items included. Axis 0 gives `rows`.

        >>> Ragged.from_list([[1, None], None, []]).num().tolist()
        [2, None, 0]
        """
        return structure.num(self, axis)

    @overload
    def local_index(self, axis: Literal[0]) -> Tensor: ...
    @overload
    def local_index(self, axis: int = -1) -> Ragged: ...
    def local_index(self, axis: int = -1) -> Tensor | Ragged:
        """The position of each item in its list along `axis`.

        >>> Ragged.from_list([["a", "b"], ["c"]]).local_index().tolist()
        [[0, 1], [0]]
        """
        return structure.local_index(self, axis)

    @overload
    def parents(self, *, capacity: int, check: Literal[False]) -> tuple[Tensor, Tensor]: ...
    @overload
    def parents(self, *, capacity: int | None = None, check: bool = True) -> Tensor: ...
    def parents(
        self, *, capacity: int | None = None, check: bool = True
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The list that each row of `flatten()` comes from: the index that `from_index` takes.

        >>> Ragged.from_list([[6], [], [5, 8]]).parents()
        tensor([0, 2, 2])
        """
        return groups.parents(self, capacity, check)

    def isin(self, values: Column | list[Any]) -> Ragged:
        """Whether each item is among `values`: one column for all, or a list for each list.

        A missing item gives a missing result, and so does a missing list of values.

        >>> x = Ragged.from_list([["a", "b"], ["a", None]])
        >>> x.isin(["a"]).tolist(), x.isin([["b"], ["a"]]).tolist()
        ([[True, False], [True, None]], [[False, True], [True, None]])
        """
        return distinct.isin(self, constants.as_values(values, self))

    def firsts(self, axis: int = 1) -> Masked | Strings | Ragged | Record:
        """The first item of each list along `axis`; missing for an empty one.

        >>> Ragged.from_list([[1, 2], []]).firsts().tolist()
        [1, None]
        """
        return structure.firsts(self, axis)

    @overload
    def flatten(
        self,
        start_dim: int | None = ...,
        end_dim: int | None = None,
        *,
        axis: int | None = 1,
        capacity: int,
        check: Literal[False],
    ) -> tuple[Column, Tensor]: ...
    @overload
    def flatten(
        self,
        start_dim: int | None = ...,
        end_dim: int | None = None,
        *,
        axis: int | None = 1,
        capacity: int | None = None,
        check: bool = True,
    ) -> Column: ...
    def flatten(
        self,
        start_dim: int | EllipsisType | None = ...,
        end_dim: int | None = None,
        *,
        axis: int | None = 1,
        capacity: int | None = None,
        check: bool = True,
    ) -> Column | tuple[Column, Tensor]:
        """Removes the list level `axis`, and with it its missing lists. Missing items stay.

        `axis=None` removes all levels and the missing items too. `capacity` is for those two axes,
        1 and None, whose row count depends on the data.

        Two dimensions by position are joined as in torch, and so are the dense ones from
        `start_dim` on. If the items have no dense dimensions, one argument by position is the axis.

        >>> x = Ragged.from_list([[1, None], None, [3]])
        >>> x.flatten().tolist(), x.flatten(0, 1).tolist(), x.flatten(axis=None).tolist()
        ([1, None, 3], [1, None, 3], [1, 3])
        """
        if start_dim is ... or start_dim is None:
            return structure.flatten(self, axis if start_dim is ... else None, capacity, check)
        return structure.flatten_dims(self, start_dim, end_dim, capacity, check)

    @overload
    def is_none(self, axis: Literal[0] = 0) -> Tensor: ...
    @overload
    def is_none(self, axis: int) -> Ragged: ...
    def is_none(self, axis: int = 0) -> Tensor | Ragged:
        """True where an item along `axis` is missing.

        >>> Ragged.from_list([[1, None], None]).is_none(axis=1).tolist()
        [[False, True], None]
        """
        return missing.is_none(self, axis)

    def fill_none(self, value: Fill, axis: int = -1) -> Ragged:
        """Replaces what is missing along `axis`: lists by `[]`, and strings by a string.

        Numbers take a number, a tensor like one item, or a tensor with one item per row. Records
        take a dict by field: they are then all present, with the other fields still missing.

        >>> x = Ragged.from_list([[1, None], None])
        >>> x.fill_none(0).fill_none([], axis=0).tolist()
        [[1, 0], []]
        """
        return missing.fill_none(self, value, axis)

    def to_regular(self, axis: int = 1) -> Tensor | Masked | Ragged | Record:
        """Turns the list levels from `axis` on into dense dimensions; for records, of each field.

        Raises, and names the first list whose length differs, unless each level's lists are equally
        long. In eager, the result is a view where no list is missing.

        >>> Ragged.from_list([[1, 2], [3, 4]]).to_regular().shape
        torch.Size([2, 2])
        """
        return dense.to_regular(self, axis)

    def to_padded(
        self,
        width: int | None = None,
        fill: complex | Tensor | dict[str, Any] = 0,
        *,
        side: Side = "right",
    ) -> Tensor | Ragged | Record:
        """The innermost lists as dense rows, cut or padded to `width`: by default the longest's.

        `fill`, a number or a tensor like one item, stands for padding and for whatever is missing.
        Records of numbers give records of such rows, and `fill` may then be a dict by field.
        Padding on the left keeps the last items of a list that is too long.

        >>> x = Ragged.from_list([[1, 2, 3], [4]])
        >>> x.to_padded(2, fill=-1).tolist(), x.to_padded(2, side="left").tolist()
        ([[1, 2], [4, -1]], [[2, 3], [0, 4]])
        """
        return dense.to_padded(self, width, fill, side)

    def padding_mask(self, width: int | None = None, *, side: Side = "right") -> Tensor | Ragged:
        """True where `to_padded` puts its fill, as torch's `key_padding_mask` wants it.

        >>> Ragged.from_list([["a", None, "c"], ["d"]]).padding_mask(side="left").tolist()
        [[False, True, False], [True, True, False]]
        """
        return dense.padding_mask(self, width, side)

    def to_nested(self) -> Tensor:
        """A jagged nested tensor, with gradients. That has one list level and nothing missing.

        Those made from columns that share their offsets can be combined.

        >>> x = Ragged.from_list([[1.0, 2.0], [3.0]])
        >>> (x.to_nested() + (x * 10).to_nested()).to_padded_tensor(0).tolist()
        [[11.0, 22.0], [33.0, 0.0]]
        """
        return nested_tensors.to_nested(self)


@dataclass(frozen=True, eq=False, repr=False)
class Record(Selectable[Tensor | Masked], Singletons[Ragged], Tables[Ragged], RecordKind):
    """Named `columns` with equally many rows. Whatever moves rows moves all the fields.

    `valid` says which records are present; a field of a missing record is missing. `role` tells
    `to_arrow` and `to_awkward` that the records were the entries of a map, or tuples. The
    constructor checks nothing: use a factory, or `zip_fields` for records within lists.

    >>> events = Record.from_list([{"run": 1, "jets": [40.0]}, {"run": 2, "jets": []}])
    >>> events[events["jets"].num() > 0]
    Record([{'run': 1, 'jets': [40]}], dtype={'run': torch.int64, 'jets': torch.float32})
    """

    @staticmethod
    def from_fields(fields: Mapping[str, Column], valid: Tensor | None = None) -> Record:
        """Records of these columns, missing where `valid` is false.

        >>> Record.from_fields({"a": torch.tensor([4, 6])}, torch.tensor([True, False])).tolist()
        [{'a': 4}, None]
        """
        return factories.record_from_fields(fields, valid)

    @staticmethod
    def from_list(
        records: Iterable[Mapping[str, Any] | None],
        dtype: Mapping[str, Any] | None = None,
        *,
        device: Device = None,
    ) -> Record:
        """Dicts, with None for a missing record. A field that a dict lacks is missing there.

        `dtype` gives the dtypes of any of the fields, as in `Ragged.from_list`.

        >>> Record.from_list([{"a": 1, "b": "x"}, {"a": 2}, None])["b"]
        Strings(['x', None, None])
        """
        return python_lists.records_from_list(records, dtype, device)

    @overload
    def __getitem__(self, key: int) -> dict[str, Any] | None: ...
    @overload
    def __getitem__(self, key: str | tuple[Any, ...]) -> Column: ...
    @overload
    def __getitem__(self, key: Rows | list[str]) -> Record: ...
    def __getitem__(
        self, key: int | str | Rows | list[str] | tuple[Any, ...]
    ) -> Column | dict[str, Any] | None:
        """A field by its name, records of the fields in a list, or rows as for any column.

        >>> records = Record.from_list([{"a": 1, "b": 2}, {"a": 3, "b": 4}])
        >>> records["a"], records[["b"]].tolist(), records[1]
        (tensor([1, 3]), [{'b': 2}, {'b': 4}], {'a': tensor(3), 'b': tensor(4)})
        """
        if isinstance(key, str):  # each function on the way is a guard of a compiled call
            return field_of(self, key)
        return indexing.getitem(self, python_lists.as_key(key, self))

    def __getitems__(self, rows: Sequence[int]) -> Sequence[dict[str, Any] | None]:
        """The samples of one batch of a `DataLoader`, which `collate` takes in one gather."""
        return ChosenRows.of(self, rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        """Raises, and names the fields: NumPy takes the numbers of one of them."""
        self._numbers("a NumPy array")

    def __contains__(self, name: object) -> bool:
        """Whether there is a field of that name."""
        return name in self.columns

    def with_field(self, name: str, column: Column | complex | str) -> Record:
        """The same records, with the field `name` added or replaced.

        >>> Record.from_list([{"a": 1}]).with_field("b", torch.tensor([2])).tolist()
        [{'a': 1, 'b': 2}]
        """
        return fields.with_field(self, name, column)

    def is_none(self, axis: int = 0) -> Tensor:
        """True where a record is missing. One whose fields are all missing is present."""
        return missing.is_none(self, axis)

    def fill_none(self, value: dict[str, Any], axis: int = -1) -> Record:
        """Makes all records present, and fills what is missing in the fields that `value` names.

        >>> Record.from_list([{"a": 1, "b": 2}, None]).fill_none({"a": 0}).tolist()
        [{'a': 1, 'b': 2}, {'a': 0, 'b': None}]
        """
        return missing.fill_none(self, value, axis)

    def _refuse_arithmetic(self, other: object = None) -> NoReturn:
        """Raises, and names the fields: arithmetic takes one of them, and not whole records."""
        self._numbers("arithmetic")

    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _refuse_arithmetic
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _refuse_arithmetic
    __pow__ = __and__ = __or__ = __xor__ = __neg__ = __abs__ = __invert__ = _refuse_arithmetic
    __rpow__ = __rand__ = __ror__ = __rxor__ = _refuse_arithmetic
    __lshift__ = __rshift__ = __rlshift__ = __rrshift__ = _refuse_arithmetic
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_arithmetic
    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Gives torch's pointwise functions the same error as the operators."""
        return torch_protocol.call(func, args, kwargs or {})


Column: TypeAlias = Tensor | Masked | Strings | Ragged | Record
"""Any column: a tensor with a row dimension, or a container."""

Fill: TypeAlias = complex | Tensor | Masked | str | bytes | list[Any] | dict[str, Any]
"""What can stand in for a missing number, string, list or record."""
