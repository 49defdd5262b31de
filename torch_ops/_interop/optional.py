"""Packages that may not be installed, and their objects."""

from __future__ import annotations

import importlib
import sys
from typing import Any, TypeAlias

import numpy as np

# pyarrow has no type annotations. These say which of its objects is meant.
ArrowArray: TypeAlias = Any
ArrowType: TypeAlias = Any


def optional_module(name: str) -> Any:
    try:
        return sys.modules.get(name) or importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this function needs {name}: pip install {name}") from error


def is_from(package: str, source: object, *classes: str) -> bool:
    """`isinstance`, without importing a package that the caller has not."""
    module = sys.modules.get(package)
    return module is not None and isinstance(
        source, tuple(getattr(module, name) for name in classes)
    )


def is_blank(cell: object) -> bool:
    """Whether a cell among strings, times or lists is one of those that stand for a blank."""
    if isinstance(cell, (float, np.floating, np.datetime64, np.timedelta64)):
        return bool(cell != cell)
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))
