"""Matches the inputs of an exported program or a package with those of its example, by name.

A package would take the tensors in whatever order they come, and so swap the fields of a record.
It checks their dtypes and sizes itself, by the code of `package_checks`.
"""

from __future__ import annotations

import functools
import json
from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ..._columns.kind import Kind
from ..._columns.rows import compacted
from ..._columns.strings import StringsKind
from .scope import CONSTANTS_TAG, PACKAGE_TAG, describes_containers, holds_containers, wraps

Inputs = tuple[tuple[Any, ...], dict[str, Any]]

_ONE_SCHEMA = "Load the example and every batch with one schema."


def part_names(spec: pytree.TreeSpec) -> list[str]:
    """The fields of a container that are not None."""
    node: Any = pytree.SUPPORTED_NODES[spec.type]
    places = list(range(spec.num_children))
    keyed, _ = node.flatten_with_keys_fn(node.unflatten_fn(places, spec.context))
    return [str(key).strip(".[']") for key, _ in keyed]


def _is_container(spec: pytree.TreeSpec) -> bool:
    return isinstance(spec.type, type) and issubclass(spec.type, Kind)


def _steps(spec: pytree.TreeSpec) -> list[str]:
    """How Python spells the way to each child. Other libraries' classes are not constructed."""
    places = range(spec.num_children)
    if spec.type in (dict, OrderedDict):
        return [f"[{key!r}]" for key in spec.context]
    if not _is_container(spec):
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


def _other_type(name: str, wanted: pytree.TreeSpec, given: pytree.TreeSpec) -> str | None:
    """Describes the first part, under names that both have, whose types differ."""
    if wanted.type is not given.type:
        ours, theirs = (getattr(spec.type, "__name__", "Tensor") for spec in (wanted, given))
        return f"have a {theirs} as {name}, in place of a {ours}"
    if wanted.is_leaf():
        return None
    parts = dict(zip(_steps(given), given.children(), strict=True))
    pairs = zip(_steps(wanted), wanted.children(), strict=True)
    found = (_other_type(name + step, part, parts[step]) for step, part in pairs if step in parts)
    return next(filter(None, found), None)


def _mismatch(spec: pytree.TreeSpec, inputs: Inputs) -> ValueError:
    (args, kwargs), received = spec.children(), pytree.tree_structure(inputs)
    if (len(inputs[0]), set(inputs[1])) != (args.num_children, set(kwargs.context)):
        return ValueError(
            f"an exported model takes its arguments as its example did, {args.num_children} by "
            f"position and {kwargs.context} by keyword, but got {len(inputs[0])} and {[*inputs[1]]}"
        )
    wanted, given = leaf_names(spec), leaf_names(received)
    differences = [
        f"{verb} {', '.join(names)}"
        for verb, names in (
            ("lack", [name for name in wanted if name not in given]),
            ("have the extra", [name for name in given if name not in wanted]),
        )
        if names
    ]
    difference = (
        " and ".join(differences)
        or _other_type("args", args, received.child(0))
        or _other_type("kwargs", kwargs, received.child(1))
        or "have a column from keepdims, a tuple or a map where the example had none, or lack one"
    )
    return ValueError(
        f"an exported model takes inputs of its example's structure, but these {difference}. "
        + _ONE_SCHEMA
    )


def _in_other_form(x: StringsKind) -> StringsKind:
    """Compact strings as a view, and the reverse. Which one a column is follows from its past."""
    return StringsKind._new(x.data, x.starts, x.valid, x.stops) if x.ends is None else compacted(x)


class _Matcher:
    """Reads a spec once, since torch's `flatten_up_to` takes as long as a small model."""

    def __init__(self, spec: pytree.TreeSpec) -> None:
        self.spec, self.type, self.context = spec, spec.type, spec.context
        self.flatten = pytree.SUPPORTED_NODES[spec.type].flatten_fn
        self.children = [None if own.is_leaf() else _Matcher(own) for own in spec.children()]

    def leaves(self, inputs: Inputs) -> list[Any]:
        """In the order of the spec, whatever the order of fields and keys."""
        leaves: list[Any] = []
        try:
            self._gather(inputs, leaves)
        except ValueError:
            raise _mismatch(self.spec, inputs) from None
        return leaves

    def _gather(self, node: Any, leaves: list[Any]) -> None:
        parts, context = self.flatten(node) if type(node) is self.type else (None, None)
        if parts is None or context != self.context or len(parts) != len(self.children):
            parts = self._reordered(node)
        for place, child in enumerate(self.children):
            part = parts[place]
            if child is not None:
                child._gather(part, leaves)
            elif isinstance(part, Tensor) or pytree.tree_is_leaf(part):
                leaves.append(part)
            else:
                raise ValueError("it has parts where the example had none")

    def _reordered(self, node: Any) -> list[Any]:
        """torch matches the parts, or raises."""
        is_strings = type(node) is self.type and isinstance(node, StringsKind)
        if is_strings and ("ends" in part_names(self.spec)) == (node.ends is None):
            node = _in_other_form(node)
        leaves = [pytree.tree_structure(0)] * len(self.children)
        return pytree.TreeSpec(self.type, self.context, leaves).flatten_up_to(node)


def takes_int32_too(name: str, dtype: torch.dtype) -> bool:
    """Whether an input holds int64 offsets, which mean the same in either width."""
    return dtype == torch.int64 and name.endswith((".offsets", ".bounds", ".ends"))


def _like_traced(module: Any, leaves: list[Any]) -> Iterator[Any]:
    """The trace has kept only the branches that the example's dtypes and dimensions took."""

    def refusal(place: int, wanted: str, given: str) -> TypeError:
        name = leaf_names(module._in_spec)[place]
        return TypeError(f"this exported model needs {name} {wanted}, but {given}. {_ONE_SCHEMA}")

    placeholders = module.graph.find_nodes(op="placeholder")
    for place, (node, leaf) in enumerate(zip(placeholders, leaves, strict=True)):
        traced = node.meta.get("val")
        if isinstance(traced, Tensor):
            if not isinstance(leaf, Tensor):
                raise refusal(place, "as a tensor", f"it is {leaf!r:.40}")
            if leaf.dim() != traced.dim():
                raise refusal(place, f"with {traced.dim()} dimensions", f"it has {leaf.dim()}")
            if leaf.dtype != traced.dtype:
                name = leaf_names(module._in_spec)[place]
                if not (leaf.dtype == torch.int32 and takes_int32_too(name, traced.dtype)):
                    raise refusal(place, f"as {traced.dtype}", f"it is {leaf.dtype}")
                leaf = leaf.long()
        yield leaf


def _names_containers(spec: pytree.TreeSpec) -> bool:
    return _is_container(spec) or any(map(_names_containers, spec.children()))


def match_inputs_of_programs(unlift: ModuleType) -> None:
    # It is a forward pre-hook, so what it returns replaces the arguments.
    @wraps(unlift, "_check_input_constraints_pre_hook")
    def _(original: Callable[..., Any], module: Any, args: Any, kwargs: Any) -> Inputs | None:
        is_checked = module.validate_inputs and not torch.compiler.is_dynamo_compiling()
        if not is_checked or not (
            _names_containers(module._in_spec) or holds_containers((args, kwargs))
        ):
            return original(module, args, kwargs)
        leaves = _Matcher(module._in_spec).leaves((args, kwargs))
        inputs = module._in_spec.unflatten(_like_traced(module, leaves))
        original(module, *inputs)
        return inputs


class _Example(NamedTuple):
    """What a package remembers of the call that it was traced from."""

    inputs: _Matcher
    outputs: pytree.TreeSpec
    constants: list[tuple[int, object]]

    @staticmethod
    def if_ours(model: Any) -> _Example | None:
        (inputs, outputs), metadata = model.loader.get_call_spec(), model.loader.get_metadata()
        if not (describes_containers(inputs) or PACKAGE_TAG in metadata):
            return None
        constants = json.loads(metadata.get(CONSTANTS_TAG, "[]"))
        matcher = _Matcher(pytree.treespec_loads(inputs))
        return _Example(matcher, pytree.treespec_loads(outputs), constants)

    def tensors_of(self, inputs: Inputs) -> list[Tensor]:
        leaves = self.inputs.leaves(inputs)
        for place, wanted in self.constants:
            given = leaves[place]
            if isinstance(given, Tensor) or (given != wanted and repr(given) != repr(wanted)):
                name = leaf_names(self.inputs.spec)[place]
                raise ValueError(
                    f"this exported model has {name} = {wanted!r} built "
                    f"in, but got {given!r}. To let a number vary, export it as a tensor"
                )
        return [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def match_inputs_of_packages(package: ModuleType) -> None:
    model_class = package.AOTICompiledModel
    model_class._torch_ops_example = functools.cached_property(_Example.if_ours)
    model_class._torch_ops_example.__set_name__(model_class, "_torch_ops_example")

    def call(
        runner: str, original: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        # Not through torch's method, which would flatten the inputs again.
        if (example := model._torch_ops_example) is None:
            return original(model, *args, **kwargs)
        results = getattr(model.loader, runner)(example.tensors_of((args, kwargs)))
        return example.outputs.unflatten(results)

    for name in vars(model_class).keys() & {"__call__", "run_with_lazy_cuda_graphs"}:
        runner = "boxed_run" if name == "__call__" else name
        wraps(model_class, name)(functools.partial(call, runner))
