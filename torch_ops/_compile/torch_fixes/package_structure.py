"""Names a package's inputs and outputs in its metadata, for csrc/serving/structure.h."""

from __future__ import annotations

import json
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from torch import Tensor
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from ..._columns.kind import Kind
from .scope import CONSTANTS_TAG, is_our_program, traced_inputs, wraps
from .structure import part_names


class _Node(NamedTuple):
    kind: str
    parts: Sequence[tuple[str, _Node]] = ()

    def written(self, name: str = "") -> str:
        own = f"x{name.encode(errors='replace').hex()} {self.kind} {len(self.parts)}"
        return " ".join([own, *(part.written(key) for key, part in self.parts)])


def _node(spec: pytree.TreeSpec, leaves: Iterator[Any]) -> _Node:
    if spec.is_leaf():
        return _Node("Tensor" if isinstance(next(leaves), Tensor) else "constant")
    kind, names = "dict", [str(place) for place in range(spec.num_children)]
    if isinstance(spec.type, type) and issubclass(spec.type, Kind):
        kind, names = spec.type.__name__, part_names(spec)
    elif spec.type in (dict, OrderedDict):
        names = [str(key) for key in spec.context]
    parts = [_node(child, leaves) for child in spec.children()]
    return _Node(kind, list(zip(names, parts, strict=True)))


def _inputs(module: GraphModule) -> _Node:
    parameters = module.graph._codegen.pytree_info.orig_args  # type: ignore[attr-defined]
    traced = iter(traced_inputs(module))
    positional, keywords = (part for _, part in _node(module._in_spec, traced).parts)
    named = [
        *zip(parameters, (part for _, part in positional.parts), strict=False),
        *keywords.parts,
    ]
    if len(named) == 1 and named[0][1].kind in ("dict", "Record"):
        return named[0][1]
    return _Node("dict", named)


def _outputs(module: GraphModule) -> _Node:
    results = pytree.tree_leaves(module.graph.output_node().args)
    traced = (getattr(node, "meta", {}).get("val") for node in results)
    whole = _node(module._out_spec, traced)  # type: ignore[arg-type]
    if whole.kind == "Record" and len(whole.parts) == 1:  # with no mask, which its fields lack
        return whole.parts[0][1]
    return whole if whole.kind == "dict" else _Node("dict", [("output", whole)])


def _constants(module: GraphModule) -> str:
    """The arguments that tracing has built into the graph, each with its place among the leaves."""
    traced = enumerate(traced_inputs(module))
    return json.dumps([x for x in traced if x[1] is None or isinstance(x[1], (int, float, str))])


def name_inputs_and_outputs(debug: ModuleType) -> None:
    @wraps(debug, "aot_inductor_minifier_wrapper")  # the one step that still sees the program
    def _(original: Callable[..., str], compiler: Any, program: Any, **options: Any) -> str:
        if is_our_program(program):
            module, settings = program.module(check_guards=False), options["inductor_configs"]
            names = {
                "torch_ops.inputs": _inputs(module).written(),
                "torch_ops.outputs": _outputs(module).written(),
                CONSTANTS_TAG: _constants(module),
            }
            others = settings.get("aot_inductor.metadata", debug.config.aot_inductor.metadata)
            options["inductor_configs"] = settings | {"aot_inductor.metadata": others | names}
        return original(compiler, program, **options)
