"""The public class for lists with a fixed size."""

from __future__ import annotations

from dataclasses import dataclass

from .._columns.regular import RegularKind
from .nested import Ragged


@dataclass(frozen=True, eq=False, repr=False)
class Regular(Ragged, RegularKind):
    """A `Ragged` with a size that is fixed at 1, as `keepdims=True` and `x[:, None]` leave it.

    It broadcasts along that axis, which lists that only happen to have one item do not.

    >>> x = Ragged.from_list([[1, 3], [2]])
    >>> totals = x.sum(axis=-1, keepdims=True)
    >>> totals, (x / totals).tolist()
    (Regular([[4], [2]], dtype=torch.int64), [[0.25, 0.75], [1.0]])
    """
