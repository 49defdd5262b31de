"""The public function for histograms."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from .._algorithms import histogram as binning
from .masked import Masked
from .nested import Ragged


def histogram(
    x: Tensor | Masked | Ragged,
    bins: int | Sequence[float] | np.ndarray | Tensor,
    range: tuple[float, float] | None = None,
    *,
    weights: Tensor | Masked | Ragged | None = None,
) -> Tensor:
    """How many of all the items lie in each bin, or the sum of their `weights`.

    `bins` is their edges, or a count of equal ones over `range`: by default, from the least finite
    item to the greatest. The last bin holds its right edge, and NaN is in none. `weights` has an
    entry per item or per list, and gets a gradient. An item is left out if it or its weight is
    missing. Counts are int64, and sums have the weights' dtype, or float64 for integers.
    Items and edges are compared exactly, however large they are.

    >>> x = Ragged.from_list([[0.5, 1.5], [2.0, None, 9.0]])
    >>> histogram(x, 2, (0, 2)), histogram(x, [0, 1, 10], weights=torch.tensor([1.0, 0.25]))
    (tensor([1, 2]), tensor([1.0000, 1.5000]))
    """
    return binning.histogram(x, bins, range, weights)
