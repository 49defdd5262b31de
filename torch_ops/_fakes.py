"""What tracing needs beyond the Meta kernels: sizes that depend on data, and checks that stay.

Each fake gives a new symbolic size to the operator's `.capacity` overload, so the argument checks
and the shapes are those of the C++ kernel.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._library import ops

for _check in (ops.check_offsets, ops.check_ranges, ops.check_capacity):
    torch.fx.node.has_side_effect(_check.default)


def _new_size() -> torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size()


def _register_by_capacity(operator: Any, required: int, overload: str = "default") -> None:
    """For an overload that differs from `.capacity` only by that argument, after `required`."""

    def fake(*args: Any, **options: Any) -> Any:
        results = operator.capacity(*args[:required], _new_size(), *args[required:], **options)[:-1]
        return results if len(results) > 1 else results[0]

    torch.library.register_fake(getattr(operator, overload))(fake)


_register_by_capacity(ops.parents, 1)
_register_by_capacity(ops.argcartesian, 1)
_register_by_capacity(ops.argcombinations, 2)
_register_by_capacity(ops.expand_ranges, 2)
_register_by_capacity(ops.drop_none_index, 2)
_register_by_capacity(ops.drop_none, 3)
_register_by_capacity(ops.compact_strings, 3)
_register_by_capacity(ops.unique_strings, 3, "view")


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
