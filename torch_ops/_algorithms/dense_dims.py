"""torch's functions that work on the dense dimensions of each item, and on nothing else.

Each is called once on the items of all the lists, after its dimensions and sizes have been
translated. One that names the rows or a list level would mix items, and is refused.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import masked_if
from .._columns.rows import (
    dimensions,
    family_of,
    is_column,
    item_mask,
    map_tensors,
    narrowed,
    row_count,
    valid_of,
    values_of,
    with_values,
)
from .._columns.sizes import require_same_size, surely_equal
from .._columns.tensors import per_cell
from .elementwise import map_items, on_items, pointwise
from .levels import as_lists, column_at, depth_of, leaf_of, with_leaf
from .line_up import beside, has_one_item, leader

Shape: TypeAlias = tuple[int | None, ...]
"""A size for the rows, None for each list level, and the sizes of an item."""


class _Dim(NamedTuple):
    """An argument that names one or more dimensions."""

    keyword: str
    place: int
    """Among the arguments after the input."""
    default: int | None = None


_FIRST, _SECOND = _Dim("dim", 0, 0), _Dim("dim", 1, 0)
_PAIR = (_Dim("dim0", 0), _Dim("dim1", 1))
_ROUTE = (_Dim("source", 0), _Dim("destination", 1))

MOVING = {
    **dict.fromkeys(("chunk", "split", "split_with_sizes", "tensor_split"), (_SECOND,)),
    **dict.fromkeys(("unbind", "unflatten", "unsqueeze"), (_FIRST,)),
    **dict.fromkeys(("narrow", "select", "index_select"), (_FIRST,)),
    **dict.fromkeys(("transpose", "swapdims"), _PAIR),
    **dict.fromkeys(("movedim", "moveaxis"), _ROUTE),
    "squeeze": (_Dim("dim", 0),),
    "repeat_interleave": (_Dim("dim", 1),),
}
"""Functions of one input that only move its numbers. A mask of cells can go the same way."""

COMPUTING = {
    **dict.fromkeys(("norm", "linalg_norm", "linalg_vector_norm"), (_Dim("dim", 1),)),
    "cosine_similarity": (_Dim("dim", 1, 1),),
    "cross": (_Dim("dim", 1),),
    "linalg_cross": (_Dim("dim", 1, -1),),
    "gather": (_FIRST,),
    "take_along_dim": (_Dim("dim", 1),),
}
"""Functions whose tensor arguments all line up with the items, as the operands of `+` do."""


def shape_of(x: AnyColumn) -> Shape:
    leaf = leaf_of(x)
    dense = values_of(leaf, "shape").shape[1:] if family_of(leaf) == "numbers" else ()
    return (row_count(x), *[None for _ in range(depth_of(x))], *dense)


def _refuse(name: str, x: AnyColumn, asked: str) -> NoReturn:
    raise ValueError(
        f"{name} would mix the items of a container with {depth_of(x)} list levels and "
        f"{dimensions(x)} dimensions: it works on the dense ones, from {depth_of(x) + 1} on, but "
        f"got {asked}. For the lists there are flatten(axis=...), x[:, None], attention and "
        "to_padded"
    )


def _own_dim(name: str, x: AnyColumn, dim: int, lowest: int) -> int:
    """Which dimension of the items' tensor `dim` is."""
    count = dimensions(x) + (name in ("unsqueeze", "stack"))
    if not -count <= dim < count:
        raise IndexError(f"{name}'s dim must be from {-count} to {count - 1} here, but is {dim}")
    own = dim % count - depth_of(x)
    if own < lowest:
        _refuse(name, x, f"{'the rows' if dim % count == 0 else 'a list level'}, dim {dim}")
    return own


def _translated(
    name: str,
    x: AnyColumn,
    named: Sequence[_Dim],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    lowest: int,
) -> tuple[list[Any], dict[str, Any], int]:
    """The arguments for the items' tensor, and the first dimension that they name."""
    arguments, keywords, first = list(args), dict(kwargs), dimensions(x)
    for keyword, place, default in named:
        dims = arguments[place] if place < len(arguments) else keywords.get(keyword, default)
        if dims is None and name == "squeeze":
            dims = list(range(depth_of(x) + 1, dimensions(x)))
        if dims is None:
            _refuse(name, x, "no dim")
        is_one = not isinstance(dims, (list, tuple))
        own = [_own_dim(name, x, dim, lowest) for dim in ([dims] if is_one else dims)]
        first = min([first, *own])
        if place < len(arguments):
            arguments[place] = own[0] if is_one else own
        else:
            keywords[keyword] = own[0] if is_one else own
    return arguments, keywords, first


def _rearranged(name: str, x: AnyColumn, function: Callable[[Tensor], Any], first: int) -> Any:
    """`function` moves the numbers from dimension `first` on, into one tensor or several."""
    x = narrowed(x)
    leaf = leaf_of(x)
    values, valid = values_of(leaf, name), valid_of(leaf)
    parts = function(values)
    is_moved = valid is not None and valid.dim() > first
    masks = function(per_cell(valid, values)) if valid is not None and is_moved else valid
    if isinstance(parts, Tensor):
        return with_leaf(x, with_values(leaf, parts, masks))
    return tuple(
        with_leaf(x, with_values(leaf, part, masks[place] if is_moved else valid))  # type: ignore[index]
        for place, part in enumerate(parts)
    )


def move(name: str, x: AnyColumn, *args: Any, **kwargs: Any) -> Any:
    """One of `MOVING`. Outside any list, the rows are a dimension like the others."""
    lowest = min(depth_of(x), 1)
    arguments, keywords, first = _translated(name, x, MOVING[name], args, kwargs, lowest)
    return _rearranged(name, x, lambda part: getattr(part, name)(*arguments, **keywords), first)


def compute(
    name: str, function: Callable[..., Tensor], x: AnyColumn, *args: Any, **kwargs: Any
) -> AnyColumn:
    """One of `COMPUTING`."""
    operands = (x, *args, *kwargs.values())
    lists = leader(operands)
    lead = next(y for y in operands if isinstance(y, Kind)) if lists is None else lists
    arguments, keywords, _ = _translated(name, lead, COMPUTING[name], args, kwargs, 1)
    for operand in operands:
        item_mask(leaf_of(operand))
    rank = max([dimensions(y) for y in operands if is_column(y)])
    if lists is None and min([dimensions(y) for y in operands if isinstance(y, Kind)]) < rank:
        raise ValueError(
            f"{name} needs a Masked with all {rank} dimensions of its other operand: write "
            "x[:, None], or call fill_none first"
        )

    def on_tensors(*parts: Any) -> Tensor:
        count = 1 + len(arguments)
        return function(*parts[:count], **dict(zip(keywords, parts[count:], strict=True)))

    given = (x, *arguments, *keywords.values())
    if name not in ("gather", "take_along_dim"):
        return pointwise(on_tensors, given)
    index = next(y for y in given[1:] if is_column(y))
    # They need the guard, since a hidden index may be out of range.
    if lists is None:
        require_same_size(row_count(index), row_count(x), f"{name}'s index needs as many rows")
        return on_items(on_tensors, given, guard=True)
    if name == "gather" and _fixed_levels(index) != _fixed_levels(x):
        raise ValueError(
            "gather repeats neither its input nor its index, so both must be the same lists: "
            "write torch.take_along_dim, or index_select for one index for all items"
        )
    return pointwise(on_tensors, given, guard=True)


def _fixed_levels(x: AnyColumn) -> list[bool]:
    """For each list level, whether its size is fixed at 1."""
    return [has_one_item(as_lists(column_at(x, level))) for level in range(depth_of(x))]


def as_sizes(sizes: Sequence[Any]) -> list[Any]:
    """From `f(2, 3)` or `f((2, 3))`."""
    return list(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (list, tuple)) else sizes)


def item_sizes(name: str, x: AnyColumn, sizes: Sequence[int | None]) -> list[int]:
    """What `sizes` makes of an item's numbers. At most one is -1."""
    count = math.prod(values_of(leaf_of(x), name).shape[1:])
    known = math.prod([size for size in sizes if size is not None and size != -1])
    is_open = any([size == -1 for size in sizes])  # noqa: C419
    fits = known > 0 and count % known == 0 if is_open else known == count
    if any([size is None for size in sizes]) or not fits:  # noqa: C419
        _refuse(name, x, f"{tuple(sizes)} for the {count} numbers of an item")
    return [count // known if size == -1 else size for size in sizes]  # type: ignore[misc]


def _below_lists(name: str, x: AnyColumn, sizes: Sequence[Any]) -> Sequence[Any]:
    """The sizes after those of the rows and the list levels, which must stay as they are."""
    depth = depth_of(x)
    kept = [size is None or size == -1 for size in sizes[1 : depth + 1]]
    if len(sizes) <= depth or sizes[0] is None or not all(kept):
        _refuse(name, x, f"the shape {tuple(sizes)}")
    if not surely_equal(sizes[0], -1):
        require_same_size(sizes[0], row_count(x), f"{name} must keep the rows of lists")
    return sizes[depth + 1 :]


def reshape(name: str, x: AnyColumn, sizes: Sequence[Any]) -> AnyColumn:
    if depth_of(x) == 0:
        values = values_of(x, name)
        result = values.reshape(sizes)
        has_rows = result.dim() > 0 and values.dim() > 0
        keeps_rows = has_rows and surely_equal(result.shape[0], values.shape[0])
        return _rearranged(name, x, lambda part: part.reshape(result.shape), int(keeps_rows))
    return reshape_items(name, x, _below_lists(name, x, sizes))


def reshape_items(name: str, x: AnyColumn, sizes: Sequence[int | None]) -> AnyColumn:
    item = item_sizes(name, x, sizes)
    return _rearranged(name, x, lambda part: part.reshape(part.shape[0], *item), 1)


def expand(x: AnyColumn, sizes: Sequence[Any]) -> AnyColumn:
    if len(sizes) != dimensions(x):
        _refuse("expand", x, f"the shape {tuple(sizes)}")
    if depth_of(x) == 0:
        keeps_rows = surely_equal(sizes[0], -1) or surely_equal(sizes[0], row_count(x))
        return _rearranged("expand", x, lambda part: part.expand(sizes), int(keeps_rows))
    item = _below_lists("expand", x, sizes)
    for level, is_fixed in enumerate(_fixed_levels(x)):
        if sizes[level + 1] is None and is_fixed:
            raise ValueError(
                "expand cannot tell from None how often to repeat the one item of each list: write "
                "expand_as(other), or -1 to keep the one item"
            )
    return _rearranged("expand", x, lambda part: part.expand(-1, *item), 1)


def expand_as(x: AnyColumn, other: AnyColumn) -> AnyColumn:
    """Lists whose size is fixed at 1 are repeated, and any others must be as long as `other`'s."""
    if depth_of(x) == 0 or depth_of(other) != depth_of(x):
        return expand(x, shape_of(other) if depth_of(other) > 0 else other.shape)  # type: ignore[union-attr]
    lists, items = beside(other, x, "the column to expand")
    item = shape_of(other)[depth_of(x) + 1 :]
    return expand(with_leaf(lists, items), [*[-1 for _ in range(depth_of(x) + 1)], *item])


def _after_lists(name: str, x: AnyColumn, entries: Sequence[int], kept: list[int]) -> list[int]:
    """The entries for the dense dimensions. Those before them must be `kept`."""
    if len(entries) != dimensions(x) or list(entries[: len(kept)]) != kept:
        _refuse(name, x, f"{tuple(entries)}")
    return list(entries[len(kept) :])


def permute(x: AnyColumn, dims: Sequence[int]) -> AnyColumn:
    order = [dim + dimensions(x) if dim < 0 else dim for dim in dims]
    dense = _after_lists("permute", x, order, list(range(depth_of(x) + 1)))
    own = [0, *[dim - depth_of(x) for dim in dense]]
    return _rearranged("permute", x, lambda part: part.permute(own), 1)


def repeat(x: AnyColumn, counts: Sequence[int]) -> AnyColumn:
    dense = _after_lists("repeat", x, counts, [1 for _ in range(depth_of(x) + 1)])
    return _rearranged("repeat", x, lambda part: part.repeat(1, *dense), 1)


def stack(tensors: Sequence[AnyColumn], dim: int = 0) -> AnyColumn:
    """A plain tensor among lists has a row per list."""
    lists = leader(tensors)
    lead = next(x for x in tensors if isinstance(x, Kind)) if lists is None else lists
    own = _own_dim("stack", lead, dim, 1)
    for x in tensors:
        item_mask(leaf_of(x))
    return map_items(lead, lambda _, *parts: torch.stack(parts, own), tensors)


def pad(
    input: AnyColumn, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> AnyColumn:
    if len(pad) > 2 * (dimensions(input) - depth_of(input) - 1) or mode != "constant":
        _refuse("pad", input, f"{len(pad) // 2} dimensions to pad in the mode {mode!r}")
    item_mask(leaf_of(input))
    return on_items(lambda items: torch.nn.functional.pad(items, pad, mode, value), [input], False)


def like(function: Callable[..., Tensor], x: AnyColumn, *args: Any, **kwargs: Any) -> AnyColumn:
    """`torch.zeros_like` and its relatives. What is missing stays so."""
    x = narrowed(x)
    leaf = leaf_of(x)
    values = function(values_of(leaf, function.__name__), *args, **kwargs)
    result = with_leaf(x, masked_if(values, valid_of(leaf)))
    is_here = values.device == x.device
    return result if is_here else map_tensors(result, lambda part: part.to(values.device))
