"""Bad input gets a message that names its cause, and the process goes on working."""

import re

import pytest
import torch
from support import compile_counting, ops, tensor
from support.samples import SAMPLES, Inputs, overload, takes_check

from torch_ops import Masked, Ragged, Strings

BAD_OFFSETS = [
    ([0, 1, 5, 2, 1], "offsets must not decrease, but offsets[3] = 2 follows 5"),
    ([-1, 2], "offsets must not be negative, but offsets[0] = -1"),
    ([0, 7], "offsets must not exceed the size of the buffer, 6, but offsets[1] = 7"),
    ([0] * 70_000 + [3, 2] * 5000, "offsets must not decrease, but offsets[70001] = 2 follows 3"),
    ([0] * 900_000 + [3, 2] * 5000, "offsets must not decrease, but offsets[900001] = 2 follows 3"),
    ([], "offsets must have at least 1 entry, but is empty"),
    ([[0, 1]], "offsets must be 1-D, but has shape"),
    ([0.0, 1.0], "offsets must be int32, int64 or uint32, but is float32"),
]

CALLS = {
    "sum": lambda data, offsets: ops.sum(data, offsets),
    "index_in": lambda data, offsets: ops.index_in(data, offsets, data, data[:1].long()),
    "drop_none_offsets": lambda data, offsets: ops.drop_none_offsets(offsets, data > 0),
    "check_offsets": lambda data, offsets: Ragged.from_offsets(data, offsets).sum(-1),
}


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("name", CALLS)
def test_bad_offsets(device, name, compiled):
    data = torch.ones(6, dtype=torch.uint8, device=device)
    call = compile_counting(CALLS[name], dynamic=True)[0] if compiled else CALLS[name]
    for offsets, message in BAD_OFFSETS:
        with pytest.raises(RuntimeError, match=re.escape(f"torch_ops::{name}: {message}")):
            call(data, tensor(offsets, device, None if offsets else torch.int64))
    good = tensor([0, 2, 6], device)
    assert torch.equal(call(data, good), CALLS[name](data.cpu(), good.cpu()).to(device))


def tensor_arguments(name, arguments):
    """Each tensor's place, its name, and a function that rebuilds the call around a stand-in."""
    for place, (value, argument) in enumerate(
        zip(arguments, overload(name)._schema.arguments, strict=False)
    ):
        part = value[-1] if isinstance(value, list) else value
        if isinstance(part, torch.Tensor):

            def rebuild(new, place=place, value=value):
                new = [*value[:-1], new] if isinstance(value, list) else new
                return (*arguments[:place], new, *arguments[place + 1 :])

            yield argument, part, rebuild


@pytest.mark.parametrize("name", SAMPLES)
def test_every_argument_is_checked(device, name):
    tensors = list(tensor_arguments(name, SAMPLES[name](Inputs(device, 7))))
    for argument, part, rebuild in tensors:
        wrong = []
        if len(tensors) > 1:
            wrong.append(part.to("meta" if device == "cpu" else "cpu"))
        is_moved = argument.name in ("columns", "first", "second")  # of any dtype and shape
        if not part.is_floating_point() and not is_moved:
            wrong.append(part.double())
            if (name, argument.name) != ("take", "index"):
                wrong.append(part.unsqueeze(0))
        if argument.name.endswith("valid") and not name.startswith(
            "drop_none_"
        ):  # there it sets the size
            wrong.append(part[1:])
        for stand_in in wrong:
            if stand_in.is_meta and torch.Tag.cudagraph_unsafe in overload(name).tags:
                continue  # goes to the fake, which runs only under tracing
            with pytest.raises(RuntimeError, match=rf"torch_ops::\w+: .*{argument.name}"):
                overload(name)(*rebuild(stand_in))


@pytest.mark.parametrize("name", [name for name in SAMPLES if takes_check(name)])
def test_all_bounds_are_checked(device, name):
    bounds = re.compile("offsets|starts|stops|outer|inner|other$|counts")
    for argument, part, rebuild in tensor_arguments(name, SAMPLES[name](Inputs(device, 7))):
        if bounds.search(argument.name) and not argument.is_write:
            with pytest.raises(RuntimeError, match=rf"{argument.name}(\[[12]\])? must not"):
                overload(name)(*rebuild(part.index_fill(0, tensor([2], device), -1)))


def test_mistakes_are_named_under_compile(device):
    values, offsets = torch.ones(2, device=device), tensor([0, 2], device)
    for arguments, message in (
        ((values, offsets, values), "item_valid must be bool, but is float32"),
        ((values[0], offsets), "values must have at least 1 dimension"),
        ((values, offsets.to("meta" if device == "cpu" else "cpu")), "device"),
    ):
        with pytest.raises(RuntimeError, match=message):
            compile_counting(ops.max)[0](*arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Ragged.from_offsets([1], torch.tensor([0])), "content must be a tensor"),
        (lambda: Ragged.from_offsets(torch.ones(1), [0, 1]), "offsets must be a tensor"),
        (
            lambda: Ragged.from_offsets(torch.ones(1), torch.tensor([0], device="meta")),
            "on the device",
        ),
        (
            lambda: Ragged.from_offsets(torch.ones(1), torch.tensor([0]), torch.ones(1).bool()),
            "one entry per row",
        ),
        (
            lambda: Ragged.from_counts(torch.ones(1), torch.tensor([-1])),
            "counts must not be negative",
        ),
        (lambda: Ragged.from_list([[1], 2]), "expected a list or None, but got int"),
        (lambda: Ragged.from_list([[1, [2]]]), "nested equally deep"),
        (lambda: Ragged.from_list([[1]]).sum(axis=2), "axis must name a level from 0 to 1"),
        (lambda: Ragged.from_list([[1]]).sum(1, width=3), "width is for outer and middle axes"),
        (lambda: Ragged.from_list([[1]]).pad_none(-1), "target must not be negative"),
        (lambda: Masked.from_values(torch.ones(2), torch.ones(2)), "valid must be bool"),
        (lambda: Strings.from_offsets(torch.ones(2), torch.tensor([0])), "data must be 1-D uint8"),
        (
            lambda: Strings.from_ranges(torch.ones(2).byte(), torch.tensor([2]), torch.tensor([1])),
            "must not lie before",
        ),
        (lambda: Strings.from_list(["a", "b"])[::2].offsets, "call compact"),
        (lambda: ops.sum(torch.ones(1).to(torch.float8_e5m2), None), "but is float8_e5m2"),
        (
            lambda: ops.index_in_many([torch.ones(1)], [], [], []),
            "offsets must have one entry per column",
        ),
    ],
)
def test_container_mistakes(call, message):
    with pytest.raises((TypeError, ValueError, IndexError, RuntimeError), match=message):
        call()
