"""Adds the rewrites to Inductor, and makes the keys of its caches follow the library.

Inductor's settings offer a pass and a cache tag, but they would apply to every graph, a user's own
would replace them, and since torch 2.16 they hold for one thread only.
"""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import SymFloat
from torch.fx import Graph, GraphModule

from ..._library import LAYER, PACKAGE
from .scope import calls_our_operators, wraps


def _rewrites_are_on() -> bool:
    return os.environ.get("TORCH_OPS_REWRITES") != "0"


@functools.cache
def _fingerprint(package: Path, layer: Path) -> str:
    """The CUDA library is left out: it has no gradient and no shape in it, and is large."""
    digest = hashlib.sha256()
    for path in [*sorted([*package.rglob("*.py"), *package.glob("_compile/**/*.h")]), layer]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _has_symbolic_floats(module: GraphModule) -> bool:
    """Of Dynamo's graph. AOTAutograd may fix the value of one, and its cache forgets that guard."""
    return any(isinstance(node.meta.get("example_value"), SymFloat) for node in module.graph.nodes)


def key_caches_by_library(codecache: ModuleType) -> None:
    """A cached graph holds our gradients, shapes and rewrites, which its key would not show."""

    # The key is a hash of all attributes, and AOTAutograd's key derives from this class.
    @wraps(codecache.FxGraphHashDetails, "__init__")
    def _(original: Callable[..., None], details: Any, *args: Any, **kwargs: Any) -> None:
        original(details, *args, **kwargs)
        if details.gm is not None and calls_our_operators(details.gm):
            from ..fusion.build import host_features

            if _has_symbolic_floats(details.gm):
                raise codecache.BypassFxGraphCache("a float may be built into the graph")
            switches = [os.environ.get(f"TORCH_OPS_{name}") for name in ("REWRITES", "SHOW_FUSION")]
            details.torch_ops = (_fingerprint(PACKAGE, LAYER), switches, host_features())


def _prepare_joint(
    original: Callable[..., Any], module: GraphModule, *args: Any, **kwargs: Any
) -> Any:
    if _rewrites_are_on() and calls_our_operators(module):
        from ..fusion.prepare import prepare

        prepare(module.graph)
        module.recompile()
    return original(module, *args, **kwargs)


def _run_passes(original: Callable[..., None], module: GraphModule, is_inference: bool) -> None:
    """Runs the rewrites after the user's own `post_grad_custom_pre_pass`."""
    if not (_rewrites_are_on() and calls_our_operators(module)):
        return original(module, is_inference)
    from torch._inductor import config, custom_graph_pass

    from ..rewrites import rewrite

    users: Any = config.post_grad_custom_pre_pass or []
    inference_aware = getattr(custom_graph_pass, "CustomInferenceAwareGraphPass", ())

    def passes(graph: Graph) -> None:
        for step in users if isinstance(users, (list, tuple)) else [users]:
            options = {"is_inference": is_inference} if isinstance(step, inference_aware) else {}
            step(graph, **options)
        rewrite(graph)

    with config.patch(post_grad_custom_pre_pass=passes):
        return original(module, is_inference)


def add_rewrites(compile_fx: ModuleType) -> None:
    wraps(compile_fx, "post_grad_passes")(_run_passes)
    wraps(compile_fx, "joint_graph_passes")(_prepare_joint)
