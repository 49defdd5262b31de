"""The rewrites as a pass of Inductor. No other module imports any part of it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch.fx import Graph

from . import rewrites

SWITCH = "TORCH_OPS_REWRITES"


def _is_on() -> bool:
    return os.environ.get(SWITCH) != "0"


class Rewrites(CustomGraphPass):
    """Runs after any passes that were set before it, on forward and backward graphs alike."""

    def __init__(self, earlier: list[Any]) -> None:
        self.earlier = earlier

    def __call__(self, graph: Graph) -> None:
        for other in self.earlier:
            other(graph)
        if _is_on():
            rewrites.rewrite(graph)

    def uuid(self) -> Any:
        """Part of the key of Inductor's caches. None, as for a pass without one, turns them off."""
        others = [other.uuid() if hasattr(other, "uuid") else None for other in self.earlier]
        sources = sorted(map(str, Path(rewrites.__file__).parent.glob("*.py")))
        return (get_hash_for_files(tuple(sources)), _is_on(), *others) if all(others) else None


def install() -> None:
    earlier: Any = config.post_grad_custom_pre_pass or []
    config.post_grad_custom_pre_pass = Rewrites(
        list(earlier) if isinstance(earlier, (list, tuple)) else [earlier]
    )
