"""Strings and ragged lists as native PyTorch operators."""

from . import _batching, _fakes, _sorting, text  # noqa: F401  (the first three register things)
from ._columns.kind import MAX_DEPTH
from ._compile import torch_fixes as _torch_fixes
from ._compile.shapes import dynamic_shapes, export, mark_dynamic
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
    attention,
    cartesian,
    concatenate,
    cross,
    hash_buckets,
    index_in,
    pack,
    take,
    where,
    zip_fields,
)
from ._methods.histogram import histogram
from ._methods.masked import Masked
from ._methods.merged import Merged
from ._methods.nested import Column, Ragged, Record
from ._methods.pooling import pool
from ._methods.regular import Regular
from ._methods.strings import Strings, Unique
from ._methods.untyped import Empty, Nulls
from ._tokenizer.module import Tokenizer
from ._vocabulary.categoricals import align_categoricals, align_codes
from ._vocabulary.module import Vocabulary

_registration.register()
_registration.publish(Vocabulary)
_registration.publish(Tokenizer)
_torch_fixes.install()

__version__ = "0.2.0"

__all__ = [
    "MAX_DEPTH",
    "Column",
    "Empty",
    "Masked",
    "Merged",
    "Nulls",
    "Ragged",
    "Record",
    "Regular",
    "Strings",
    "Tokenizer",
    "Unique",
    "Vocabulary",
    "align_categoricals",
    "align_codes",
    "argcartesian",
    "attention",
    "cartesian",
    "cmake_prefix_path",
    "collate",
    "concatenate",
    "cross",
    "dynamic_shapes",
    "export",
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
    "pack",
    "pool",
    "take",
    "text",
    "to_arrow",
    "to_awkward",
    "to_torchrec",
    "where",
    "zip_fields",
]
