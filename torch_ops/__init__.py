"""Strings and ragged lists as native PyTorch operators."""

from . import _fakes  # noqa: F401  (loads the library and completes its registration)
from ._containers import MAX_DEPTH, Masked, Ragged, Strings

# isort: split
from ._arrow import from_arrow, to_arrow
from ._awkward import from_awkward, to_awkward
from ._categoricals import align_categoricals, align_codes
from ._collate import collate
from ._combinations import argcartesian, cartesian
from ._concatenate import concatenate
from ._library import cmake_prefix_path, has_cuda
from ._lookup import index_in
from ._selection import take
from ._tensor_formats import from_nested, from_numpy
from ._tracing import dynamic_shapes, mark_dynamic
from ._vocabulary import Vocabulary

__version__ = "0.1.0"

__all__ = [
    "MAX_DEPTH",
    "Masked",
    "Ragged",
    "Strings",
    "Vocabulary",
    "align_categoricals",
    "align_codes",
    "argcartesian",
    "cartesian",
    "cmake_prefix_path",
    "collate",
    "concatenate",
    "dynamic_shapes",
    "from_arrow",
    "from_awkward",
    "from_nested",
    "from_numpy",
    "has_cuda",
    "index_in",
    "mark_dynamic",
    "take",
    "to_arrow",
    "to_awkward",
]
