"""Strings and ragged lists as native PyTorch operators."""

from . import _fakes, _sorting, text  # noqa: F401  (the first two complete a registration)
from ._columns.kind import MAX_DEPTH
from ._compile import torch_fixes as _torch_fixes
from ._compile.shapes import dynamic_shapes, mark_dynamic
from ._library import cmake_prefix_path, has_cuda
from ._methods import registration as _registration
from ._methods.conversions import (
    collate,
    from_arrow,
    from_awkward,
    from_nested,
    from_numpy,
    from_torchrec,
    to_arrow,
    to_awkward,
    to_torchrec,
)
from ._methods.functions import (
    argcartesian,
    cartesian,
    concatenate,
    cross,
    hash_buckets,
    index_in,
    take,
    zip_fields,
)
from ._methods.histogram import histogram
from ._methods.masked import Masked
from ._methods.nested import Column, Ragged, Record
from ._methods.pooling import pool
from ._methods.regular import Regular
from ._methods.strings import Strings, Unique
from ._methods.untyped import Empty, Nulls
from ._vocabulary.categoricals import align_categoricals, align_codes
from ._vocabulary.module import Vocabulary

_registration.register()
_registration.publish(Vocabulary)
_torch_fixes.install()

__version__ = "0.2.0"

__all__ = [
    "MAX_DEPTH",
    "Column",
    "Empty",
    "Masked",
    "Nulls",
    "Ragged",
    "Record",
    "Regular",
    "Strings",
    "Unique",
    "Vocabulary",
    "align_categoricals",
    "align_codes",
    "argcartesian",
    "cartesian",
    "cmake_prefix_path",
    "collate",
    "concatenate",
    "cross",
    "dynamic_shapes",
    "from_arrow",
    "from_awkward",
    "from_nested",
    "from_numpy",
    "from_torchrec",
    "has_cuda",
    "hash_buckets",
    "histogram",
    "index_in",
    "mark_dynamic",
    "pool",
    "take",
    "text",
    "to_arrow",
    "to_awkward",
    "to_torchrec",
    "zip_fields",
]
