"""Matches the inputs of an exported program or a package with those of its example, by name.

A package would take the tensors in whatever order they come, and so swap the fields of a record.
It checks their dtypes and sizes itself, by the code of `package_checks`.
"""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ..._columns.kind import Kind
from .scope import PACKAGE_TAG, describes_containers, holds_containers, wraps

Inputs = tuple[tuple[Any, ...], dict[str, Any]]


def part_names(spec: pytree.TreeSpec) -> list[str]:
    """The fields of a container that are not None."""
    node: Any = pytree.SUPPORTED_NODES[spec.type]
    places = list(range(spec.num_children))
    keyed, _ = node.flatten_with_keys_fn(node.unflatten_fn(places, spec.context))
    return [str(key).strip(".[']") for key, _ in keyed]


def _steps(spec: pytree.TreeSpec) -> list[str]:
    """How Python spells the way to each child. Other libraries' classes are not constructed."""
    places = range(spec.num_children)
    if spec.type in (dict, OrderedDict):
        return [f"[{key!r}]" for key in spec.context]
    if not (isinstance(spec.type, type) and issubclass(spec.type, Kind)):
        return [f"[{place}]" for place in places]
    return ["" if name == "columns" else f".{name}" for name in part_names(spec)]


def _names_below(name: str, spec: pytree.TreeSpec) -> list[str]:
    if spec.is_leaf():
        return [name]
    children = zip(_steps(spec), spec.children(), strict=True)
    return [leaf for step, child in children for leaf in _names_below(name + step, child)]


def leaf_names(spec: pytree.TreeSpec) -> list[str]:
    """How a message names each leaf of a call's arguments, as in `args[0]['tags'].offsets`."""
    return _names_below("args", spec.child(0)) + _names_below("kwargs", spec.child(1))


def _mismatch(spec: pytree.TreeSpec, inputs: Inputs) -> ValueError:
    received = pytree.tree_structure(inputs)
    wanted, given = leaf_names(spec), leaf_names(received)
    differences = [
        f"{verb} {', '.join(names)}"
        for verb, names in (
            ("lack", [name for name in wanted if name not in given]),
            ("have the extra", [name for name in given if name not in wanted]),
        )
        if names
    ]
    return ValueError(
        "an exported model takes inputs of its example's structure, but these "
        f"{' and '.join(differences) or f'are {received} in place of {spec}'}. "
        "Load the example and every batch with one schema."
    )


def _leaves(spec: pytree.TreeSpec, inputs: Inputs) -> list[Any]:
    """In the order of `spec`, whatever the order of fields and keys."""
    try:
        leaves = spec.flatten_up_to(inputs)
    except ValueError:
        raise _mismatch(spec, inputs) from None
    if not all(isinstance(leaf, Tensor) or pytree.tree_is_leaf(leaf) for leaf in leaves):
        raise _mismatch(spec, inputs)
    return leaves


def takes_int32_too(name: str, dtype: torch.dtype) -> bool:
    """Whether an input holds int64 offsets, which mean the same in either width."""
    return dtype == torch.int64 and name.endswith((".offsets", ".bounds", ".ends"))


def _with_traced_dtypes(module: Any, leaves: list[Any]) -> Iterator[Any]:
    """The trace has kept only the branches that the example's dtypes took."""
    placeholders = module.graph.find_nodes(op="placeholder")
    for place, (node, leaf) in enumerate(zip(placeholders, leaves, strict=True)):
        traced = node.meta.get("val")
        if isinstance(traced, Tensor) and isinstance(leaf, Tensor) and leaf.dtype != traced.dtype:
            name = leaf_names(module._in_spec)[place]
            if not (leaf.dtype == torch.int32 and takes_int32_too(name, traced.dtype)):
                raise TypeError(
                    f"this exported model needs {name} as {traced.dtype}, but it is {leaf.dtype}"
                )
            leaf = leaf.long()
        yield leaf


def match_inputs_of_programs(unlift: ModuleType) -> None:
    # It is a forward pre-hook, so what it returns replaces the arguments.
    @wraps(unlift, "_check_input_constraints_pre_hook")
    def _(original: Callable[..., Any], module: Any, args: Any, kwargs: Any) -> Inputs | None:
        is_checked = module.validate_inputs and not torch.compiler.is_dynamo_compiling()
        if not (is_checked and holds_containers((args, kwargs))):
            return original(module, args, kwargs)
        leaves = _leaves(module._in_spec, (args, kwargs))
        inputs = module._in_spec.unflatten(_with_traced_dtypes(module, leaves))
        original(module, *inputs)
        return inputs


def _specs_if_ours(loader: Any) -> list[pytree.TreeSpec] | None:
    """Of the inputs and of the outputs."""
    serialized = loader.get_call_spec()
    is_ours = describes_containers(serialized[0]) or PACKAGE_TAG in loader.get_metadata()
    return [pytree.treespec_loads(spec) for spec in serialized] if is_ours else None


def match_inputs_of_packages(package: ModuleType) -> None:
    model_class = package.AOTICompiledModel
    model_class._torch_ops_specs = functools.cached_property(lambda x: _specs_if_ours(x.loader))
    model_class._torch_ops_specs.__set_name__(model_class, "_torch_ops_specs")

    def call(
        runner: str, original: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        # Not through torch's method, whose second flattening takes as long as a small model.
        if (specs := model._torch_ops_specs) is None:
            return original(model, *args, **kwargs)
        tensors = [leaf for leaf in _leaves(specs[0], (args, kwargs)) if isinstance(leaf, Tensor)]
        return specs[1].unflatten(getattr(model.loader, runner)(tensors))

    for name in vars(model_class).keys() & {"__call__", "run_with_lazy_cuda_graphs"}:
        runner = "boxed_run" if name == "__call__" else name
        wraps(model_class, name)(functools.partial(call, runner))
