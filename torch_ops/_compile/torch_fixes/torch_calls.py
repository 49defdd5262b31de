"""Has torch hand a call over to its containers whole, and Dynamo just where eager code does."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from ..._columns.kind import Kind
from ..._columns.merged import MergedLists
from .scope import container_class, wraps


def pass_through_higher_order_operators(torch_function: ModuleType) -> None:
    """Dynamo takes `checkpoint` for an operator that a container's class should implement."""

    @wraps(torch_function, "dispatch_torch_function")
    def _(
        original: Callable[..., Any], tx: Any, fn: Any, args: Any, kwargs: Any, **more: Any
    ) -> Any:
        from torch._dynamo.variables import TorchHigherOrderOperatorVariable

        if isinstance(fn, TorchHigherOrderOperatorVariable):
            parts = torch_function._get_all_args(args, kwargs)
            overriding = [part for part in parts if torch_function.has_torch_function(part)]
            if overriding and all(map(container_class, overriding)):
                return fn._call_function(tx, args, kwargs)
        return original(tx, fn, args, kwargs, **more)


def look_into_tuples(torch_function: ModuleType) -> None:
    """Dynamo finds the containers of `torch.cat([x, y])`, but not those of `torch.cat((x, y))`."""

    @wraps(torch_function, "_flatten_vts")
    def _(original: Callable[..., Any], variables: Any) -> Any:
        from torch._dynamo.variables import TupleVariable

        found = original(variables)
        tuples = [part for part in found if part.is_realized() and isinstance(part, TupleVariable)]
        overriding = filter(torch_function.has_torch_function, (x for t in tuples for x in t.items))
        return [*found, *filter(container_class, overriding)]


def _cross_entropy(input: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
    return torch.nn.functional.cross_entropy(input, target, *args, **kwargs)


def ask_containers_for_cross_entropy(user_defined: ModuleType) -> None:
    """For a `CrossEntropyLoss` that the compiled code makes, Dynamo assumes plain tensors."""

    @wraps(user_defined.UserDefinedClassVariable, "_call_cross_entropy_loss")
    def _(original: Callable[..., Any], cls: Any, tx: Any, args: Any, kwargs: Any) -> Any:
        from torch._dynamo.variables import LambdaVariable, VariableTracker

        of_tensors = original(cls, tx, args, kwargs)

        def call(input: Any, target: Any) -> Any:
            if not (container_class(input) or container_class(target)):
                return of_tensors.call_function(tx, [input, target], {})
            function = VariableTracker.build(tx, _cross_entropy)
            return function.call_function(tx, [input, target, *args], kwargs)

        return LambdaVariable(call)


def pass_the_weight_of_l1_loss(functional: ModuleType) -> None:
    """`l1_loss` names its weight among the tensors, but leaves it out of the call."""

    @wraps(functional, "handle_torch_function")
    def _(
        original: Callable[..., Any], api: Any, tensors: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        if api is functional.l1_loss and any(isinstance(x, (Kind, MergedLists)) for x in tensors):
            kwargs["weight"] = tensors[2]
        return original(api, tensors, *args, **kwargs)
