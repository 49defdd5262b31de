"""The public function for histograms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from .._algorithms import histogram as binning
from .masked import Masked
from .nested import Ragged

Bins = int | Sequence[float] | np.ndarray | Tensor


def histogram(
    x: Tensor | Masked | Ragged | Sequence[Tensor | Masked | Ragged],
    bins: Bins | Sequence[Bins],
    range: tuple[float, float] | Sequence[tuple[float, float] | None] | None = None,
    *,
    weights: Tensor | Masked | Ragged | None = None,
    flow: bool = False,
) -> Tensor:
    """How many of all the items lie in each bin, or the sum of their `weights`.

    `bins` is their edges, or a count of equal ones over `range`: by default, from the least finite
    item to the greatest. The last bin holds its right edge, and NaN is in none. `weights` has an
    entry per item or per list, and gets a gradient. An item is left out if it or its weight is
    missing. Counts are int64, and sums have the weights' dtype, or float64 for integers.
    Items and edges are compared exactly, however large they are.

    A tuple of columns gives a dimension for each, and `bins` and `range` then have an entry per
    column. `flow` adds a bin at both ends of each dimension, for what lies outside. Weights that
    are vectors give a last dimension, with a histogram for each of their entries.

    >>> x = Ragged.from_list([[0.5, 1.5], [2.0, None, 9.0]])
    >>> histogram(x, 2, (0, 2)), histogram(x, [0, 1, 10], weights=torch.tensor([1.0, 0.25]))
    (tensor([1, 2]), tensor([1.0000, 1.5000]))
    """
    return binning.histogram(x, bins, range, weights, flow)
