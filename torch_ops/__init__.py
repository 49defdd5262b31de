"""Strings and ragged lists as native PyTorch operators."""

from . import _fakes, _sorting, text  # noqa: F401  (the first two complete a registration)
from ._columns.kind import MAX_DEPTH
from ._compile.shapes import dynamic_shapes, mark_dynamic
from ._library import cmake_prefix_path, has_cuda
from ._methods import registration as _registration
from ._methods.conversions import (
    collate,
    from_arrow,
    from_awkward,
    from_nested,
    from_numpy,
    to_arrow,
    to_awkward,
)
from ._methods.functions import argcartesian, cartesian, concatenate, index_in, take, zip_fields
from ._methods.masked import Masked
from ._methods.nested import Column, Ragged, Record
from ._methods.strings import Strings, Unique
from ._vocabulary.categoricals import align_categoricals, align_codes
from ._vocabulary.module import Vocabulary

_registration.register()
_registration.publish(Vocabulary)

__version__ = "0.1.0"

__all__ = [
    "MAX_DEPTH",
    "Column",
    "Masked",
    "Ragged",
    "Record",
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
    "dynamic_shapes",
    "from_arrow",
    "from_awkward",
    "from_nested",
    "from_numpy",
    "has_cuda",
    "index_in",
    "mark_dynamic",
    "take",
    "text",
    "to_arrow",
    "to_awkward",
    "zip_fields",
]
