"""The public functions that bring data in and out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
from torch import Tensor

from .._interop import awkward, nested_tensors, numpy_arrays, torchrec
from .._interop import collate as batching
from .._interop import from_arrow as arrow_input
from .._interop import to_arrow as arrow_output
from .._interop.buffers import owned
from .._interop.dicts import records_as_dicts
from .._interop.host import Device, moved
from .nested import Column, Ragged


def _handed_over(column: Any, device: Device, copy: bool, records: bool = True) -> Any:
    column = moved(column, device)
    column = owned(column) if copy else column
    return column if records else records_as_dicts(column)


@overload
def from_arrow(
    source: object,
    *,
    device: Device = None,
    schema: object = None,
    records: Literal[True],
    copy: bool = True,
) -> Column: ...
@overload
def from_arrow(
    source: object,
    *,
    device: Device = None,
    schema: object = None,
    records: bool = False,
    copy: bool = True,
) -> dict[str, Any] | Any: ...
def from_arrow(
    source: object,
    *,
    device: Device = None,
    schema: object = None,
    records: bool = False,
    copy: bool = True,
) -> Column | dict[str, Any]:
    """A column from anything with the Arrow PyCapsule interface, or from pandas.

    Tables, structs and maps give dicts of columns, or with `records` give records. With a `schema`
    (an Arrow schema, field or type) the data is cast to it or refused, and the result's structure
    follows from the schema alone. With no schema, times are int64 microseconds.

    The result has memory of its own. With `copy=False` it shares the source's where it can, and
    must then not be written to.

    >>> import pyarrow as pa
    >>> from_arrow(pa.table({"id": [1, 2]}), schema=pa.schema({"id": pa.int32()}))
    {'id': Masked([1, 2], dtype=torch.int32)}
    """
    return _handed_over(arrow_input.from_arrow(source, device, schema), None, copy, records)


def to_arrow(x: Column | Mapping[str, Any], *, schema: object = None, copy: bool = True) -> Any:
    """A `pyarrow.Array` with 64-bit offsets; a `pyarrow.Table` for a dict of columns.

    Strings that are not all UTF-8 become binary, and dense dimensions become fixed-size lists. With
    a `schema`, the result has its types instead, and integers count the unit of a type of times.
    With `copy=False` it shares the memory of numbers on the CPU, and so shows later writes to them.

    >>> to_arrow(Record.from_list([{"a": 4}, {"a": None}, None])).to_pylist()
    [{'a': 4}, {'a': None}, None]
    """
    return arrow_output.to_arrow(x, schema, copy)


@overload
def from_awkward(
    array: object, *, device: Device = None, records: Literal[True], copy: bool = True
) -> Column: ...
@overload
def from_awkward(
    array: object, *, device: Device = None, records: bool = False, copy: bool = True
) -> dict[str, Any] | Any: ...
def from_awkward(
    array: object, *, device: Device = None, records: bool = False, copy: bool = True
) -> Column | dict[str, Any]:
    """A column from an Awkward array. Without `records`, its records give a dict of columns.

    Times are int64 microseconds. With `copy=False` it shares the array's memory where it can.
    """
    return _handed_over(awkward.from_awkward(array), device, copy, records)


def to_awkward(x: Column | Mapping[str, Any], *, copy: bool = True) -> Any:
    """An `awkward.Array` on the CPU; one of records for a dict of equally long columns.

    With `copy=False` it shares the memory of numbers on the CPU, and so shows later writes to them.
    """
    return awkward.to_awkward(x, copy)


def from_numpy(array: np.ndarray, *, device: Device = None, copy: bool = True) -> Column:
    """A column from an array of numbers, times, strings or objects. A masked array keeps its mask.

    Among objects and variable-width strings, None, NaN and pandas' NA are missing. Times are int64
    microseconds, and NaT is missing. With `copy=False`, numbers share the array's memory.

    >>> import numpy as np
    >>> from_numpy(np.array(["a", np.nan], object))
    Strings(['a', None])
    """
    return _handed_over(numpy_arrays.from_numpy(array), device, copy)


def from_nested(nested: Tensor) -> Ragged:
    """Lists from a jagged nested tensor, with gradients. Values are shared unless it has holes."""
    return nested_tensors.from_nested(nested)


def from_torchrec(jagged: object, *, weights: bool = False) -> Ragged | dict[str, Ragged] | Any:
    """Lists from a TorchRec `JaggedTensor`; a dict of them from a `KeyedJaggedTensor`.

    They share its values, unless it has `inverse_indices`, which give each sample its list. With
    `weights`, they hold its weights instead.
    """
    return torchrec.from_torchrec(jagged, weights)


def to_torchrec(
    x: Ragged | Mapping[str, Ragged], weights: Ragged | Mapping[str, Ragged] | None = None
) -> Any:
    """A TorchRec `JaggedTensor`; a `KeyedJaggedTensor` for a dict of features with as many rows.

    Nothing may be missing, and TorchRec's tables do not skip negative ids. Features must be all
    integers or all floats. Values are shared, except that features are joined if they do not
    already lie end to end in one tensor.
    """
    return torchrec.to_torchrec(x, weights)


def collate(
    samples: Sequence[Any], *, dense: Sequence[str | int] = (), schema: object = None
) -> Column | dict[str, Any] | Any:
    """A `collate_fn` that makes each sample one row of a column.

    Strings give `Strings`, numbers give a tensor, and None is missing. Lists, tensors and
    containers give a `Ragged`, even where their lengths agree, and dicts within lists give records.
    Dicts and tuples are collated field by field; those whose key or place is in `dense` go to
    torch's `default_collate`, which stacks them. Python floats become float64, as they do there.

    With an Arrow `schema`, the batch is cast to it or refused, and has the same structure whatever
    its data: a dict of columns for a schema, with records wherever the type is a struct.

    >>> collate([{"tags": ["a", "b"], "label": 1}, {"tags": [], "label": 0}])
    {'tags': Ragged([['a', 'b'], []]), 'label': tensor([1, 0])}
    """
    return batching.collate(samples, dense, schema)
