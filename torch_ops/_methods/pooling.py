"""The public function that pools embeddings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, overload

from torch import Tensor

from .._algorithms import pool as pooling
from .masked import Masked
from .nested import Ragged

PerId: TypeAlias = Ragged | Masked | Tensor
Mode: TypeAlias = Literal["sum", "mean", "max"]


@overload
def pool(
    table: Tensor,
    ids: PerId,
    mode: Mode = "sum",
    weights: PerId | None = None,
    *,
    sparse: bool = False,
    check: bool = True,
) -> Tensor | Any: ...
@overload
def pool(
    table: Sequence[Tensor],
    ids: Sequence[PerId],
    mode: Mode = "sum",
    weights: Sequence[PerId | None] | None = None,
    *,
    sparse: bool = False,
    check: bool = True,
) -> list[Tensor | Any]: ...
def pool(
    table: Tensor | Sequence[Tensor],
    ids: PerId | Sequence[PerId],
    mode: Mode = "sum",
    weights: PerId | Sequence[PerId | None] | None = None,
    *,
    sparse: bool = False,
    check: bool = True,
) -> Tensor | Ragged | list[Tensor | Ragged]:
    """The sum, mean or maximum of the rows of `table` that each bag of `ids` names.

    The bags are the innermost lists, and any lists above them stay. A 1-D tensor has bags of one
    id, and a 2-D one a bag per row. Negative and missing ids are skipped, and a bag with no others
    gives zeros. An id beyond the table raises IndexError; with `check=False` it is skipped too, and
    nothing is read back.

    `weights` scale the rows first, in the table's dtype. They are lists like `ids`, or a tensor
    with an entry for each row of their content. An entry may have the leading dimensions of a row,
    as a weight per head. `sparse` gives the table a sparse gradient.
    Lists of tables and of ids give a list of results, which share their kernel launches.

    >>> table = torch.tensor([[1.0], [2.0], [4.0]])
    >>> pool(table, Ragged.from_list([[1, 2, -1], [], [0]]), "mean").tolist()
    [[3.0], [0.0], [1.0]]
    """
    if isinstance(table, (list, tuple)):
        return pooling.pool_many(table, ids, mode, weights, sparse, check)
    return pooling.pool(table, ids, mode, weights, sparse, check)  # type: ignore[arg-type]
