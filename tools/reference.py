"""Prints docs/reference.md from the docstrings; `make reference` writes it."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch

import torch_ops
from torch_ops._methods.arithmetic import Arithmetic
from torch_ops._methods.container import Container
from torch_ops._methods.in_order import InOrder
from torch_ops._methods.reducers import Reducers
from torch_ops._methods.shapes import Shapes
from torch_ops._methods.tables import Tables

HEAD = """\
# API reference

<!-- Written from the docstrings by `make reference`. -->

Each name is `torch_ops.<name>`. `Column` is any of `Tensor`, `Masked`,
`Strings`, `Ragged` and `Record`, and `MAX_DEPTH` is {depth}. A method that takes a `capacity` or a
reducer's `width` returns `(result, needed)` under `check=False`: see
[capacities](compile.md#capacities). The examples run after these lines.

```python
>>> import torch
>>> from torch_ops import *
```
"""

SHARED = {
    "Every container": Container,
    "Arithmetic of Ragged and Masked": Arithmetic,
    "Shapes of Ragged and Masked": Shapes,
    "Reducers of Ragged and Masked": Reducers,
    "Order in Ragged and Masked": InOrder,
    "Tables in Record and Ragged": Tables,
}


def text_of(member: object) -> str:
    """The docstring, with its example in a code block."""
    prose, prompt, example = (inspect.getdoc(member) or "").partition(">>> ")
    return prose.strip() + (f"\n\n```python\n{prompt}{example}\n```" if prompt else "")


def heading_of(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def function_of(member: object) -> Any:
    return getattr(member, "__func__", None) or getattr(member, "fget", member)


def is_public(cls: type) -> bool:
    return cls.__name__ in torch_ops.__all__


def members_of(cls: type) -> Iterator[str]:
    """Leaves out what another section has, and Python's operators apart from indexing."""
    bases = (*SHARED.values(), torch.nn.Module, *filter(is_public, cls.__bases__))
    others = [base for base in bases if base is not cls]
    for name in sorted(dir(cls)):
        member = inspect.getattr_static(cls, name)
        is_listed = not name.startswith("_") or name == "__getitem__"
        is_inherited = any(member is inspect.getattr_static(base, name, None) for base in others)
        function = function_of(member)
        if is_listed and not is_inherited and inspect.isfunction(function):
            heading = name if isinstance(member, property) else heading_of(name, function)
            yield f"### `{heading}`\n\n{text_of(function)}"


def reference() -> str:
    public = {name: getattr(torch_ops, name) for name in torch_ops.__all__}
    classes = {name: member for name, member in public.items() if inspect.isclass(member)}
    parts = [HEAD.format(depth=torch_ops.MAX_DEPTH).strip(), "## Functions"]
    for name, member in public.items():
        if inspect.isfunction(member):
            parts.append(f"### `{heading_of(name, member)}`\n\n{text_of(member)}")
    parts += ["## text", text_of(torch_ops.text)]
    for name in torch_ops.text.__all__:
        function = getattr(torch_ops.text, name)
        parts.append(f"### `{heading_of(name, function)}`\n\n{text_of(function)}")
    for title, cls in (classes | SHARED).items():
        parts.append(f"## {title}")
        if title in classes and title not in (
            "Empty",
            "Merged",
            "Nulls",
            "Regular",
        ):  # which nobody makes
            parts.append(f"`{heading_of(title, cls)}`")
        parts += [text_of(cls), *members_of(cls)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
