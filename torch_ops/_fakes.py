"""What tracing needs beyond the Meta kernels: sizes that depend on data, and checks that stay.

Each fake gives a new symbolic size to the operator's `.capacity` overload, so the argument checks
and the shapes are those of the C++ kernel.
"""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._library import ops

for _check in (ops.check_offsets, ops.check_ranges, ops.check_capacity):
    torch.fx.node.has_side_effect(_check.default)


def _new_size() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def _argument_names(overload: Any) -> list[str]:
    return [argument.name for argument in overload._schema.arguments]


def _register_by_capacity(operator: Any) -> None:
    """Gives a fake to each overload that differs from `.capacity` only by that argument."""
    names = _argument_names(operator.capacity)
    at = names.index("capacity")
    del names[at]

    def fake(*args: Any, **options: Any) -> Any:
        results = operator.capacity(*args[:at], _new_size(), *args[at:], **options)[:-1]
        return results if len(results) > 1 else results[0]

    for name in operator.overloads():
        if _argument_names(getattr(operator, name)) == names:
            torch.library.register_fake(getattr(operator, name))(fake)


for _name in torch._C._dispatch_get_all_op_names():
    _match = re.fullmatch(r"torch_ops::(\w+)\.capacity", _name)
    if _match and _match[1] != "pad_index":  # whose size does not always depend on data
        _register_by_capacity(getattr(ops, _match[1]))


@torch.library.register_fake("torch_ops::unique_strings")
def _unique_strings(
    data: Tensor, offsets: Tensor, valid: Tensor | None = None, **options: bool
) -> Sequence[Tensor]:
    ops.check_offsets(offsets, 0)
    return ops.unique_strings.view(data, offsets[:-1], offsets[1:], valid, **options)


@torch.library.register_fake("torch_ops::pad_index")
def _pad_index(
    offsets: Tensor, target: int, list_valid: Tensor | None = None, **options: bool
) -> Sequence[Tensor]:
    ops.check_offsets(offsets, 0)
    regular = options.get("clip", False) and list_valid is None
    size = (offsets.shape[0] - 1) * target if regular else _new_size()
    return ops.pad_index.capacity(offsets, target, size, list_valid, **options)[:-1]
