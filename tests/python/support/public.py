"""Everything that the package offers, for the tests that must leave nothing out."""

import inspect

import torch

import torch_ops

CLASSES = ("Masked", "Strings", "Ragged", "Record", "Vocabulary", "Tokenizer")
_PROTOCOLS = (
    "__init_subclass__",
    "__init__",
    "__setattr__",
    "__delattr__",
    "__hash__",
    "__getstate__",
    "__setstate__",
)


def members(class_name):
    """The public methods, properties and Python operators of a class, by name."""
    cls = getattr(torch_ops, class_name)
    base = torch.nn.Module if issubclass(cls, torch.nn.Module) else object
    found = {}
    for name in dir(cls):
        member = inspect.getattr_static(cls, name)
        is_private = name.startswith("_") and not name.endswith("__")
        if is_private or name in _PROTOCOLS or member is inspect.getattr_static(base, name, None):
            continue
        if isinstance(member, (staticmethod, classmethod)):
            member = member.__func__
        member = member.fget if isinstance(member, property) else member
        if inspect.isfunction(member) and member.__module__.startswith("torch_ops"):
            found[name] = member
    return found


def everything():
    """Each public function, method, property and operator, by its dotted name."""
    top = {name: getattr(torch_ops, name) for name in torch_ops.__all__}
    found = {name: member for name, member in top.items() if inspect.isfunction(member)}
    found |= {f"text.{name}": getattr(torch_ops.text, name) for name in torch_ops.text.__all__}
    for cls in CLASSES:
        found |= {f"{cls}.{name}": member for name, member in members(cls).items()}
    return found
