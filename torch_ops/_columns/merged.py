"""Lists whose levels a view has joined to their rows."""

from __future__ import annotations

from dataclasses import dataclass

from .ragged import RaggedKind


@dataclass(frozen=True, eq=False, repr=False)
class MergedLists:
    """It is no `Kind`, since its rows are known only after a read-back."""

    lists: RaggedKind
