"""What release 0.1 offered and wrote goes on working. tests/data holds its files."""

import inspect
import pickle
import typing
from functools import reduce

import pytest
import torch
from support import ROOT
from support.keys import assert_is_the_sample

import torch_ops

DATA = ROOT / "tests" / "data"
# The changelog's break: torch's `dim` has taken their place, and they stay as keywords.
REPLACED_BY_DIM = {
    *((name, "axis") for name in ("softmax", "log_softmax", "cumsum", "sort", "argsort")),
    *(("flip", "axis"), ("flatten", "axis"), ("topk", "largest")),
}


def options_of(method):
    (options,) = typing.get_args(typing.get_type_hints(method)["options"])
    return options.__optional_keys__


def parse_signature(text):
    return inspect.signature(eval(f"lambda {text}: None"))


@pytest.mark.parametrize("line", (DATA / "signatures.txt").read_text().splitlines())
def test_signatures(line):
    """Each parameter keeps its name, place and default, and new ones are optional."""
    path, is_callable, parameters = line.removesuffix(")").partition("(")
    *owners, name = path.split(".")
    owner = reduce(getattr, owners, torch_ops)
    member = getattr(owner, name)
    if not is_callable:
        assert not callable(member)
        return
    is_method = inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, name))
    now = list(inspect.signature(member).parameters.values())[1 if is_method else 0 :]
    by_name = {parameter.name: parameter for parameter in now}
    options = options_of(member) if by_name.pop("options", None) else ()
    for place, released in enumerate(parse_signature(parameters).parameters.values()):
        current = by_name.pop(released.name, None)
        if current is None:
            assert released.name in options
        elif (name, released.name) not in REPLACED_BY_DIM:
            assert released.default in (released.empty, current.default)
            if released.kind is released.POSITIONAL_OR_KEYWORD:
                assert (now[place], current.kind) == (current, released.kind)
    added = [new for new in by_name.values() if new.kind is not new.VAR_POSITIONAL]
    assert all(new.default is not new.empty for new in added)


def test_saved_containers(device):
    columns = torch.load(DATA / "containers_v1.pt", device, weights_only=True)
    assert {name: column.tolist() for name, column in columns.items()} == {
        "masked": [[1, 2], None],
        "strings": ["red", None, "", "grün", "red"],
        "view": ["red", "", "red"],
        "ragged": [[[1, None], None], None, [[]], [[4]]],
        "slice": [["a", None], []],
    }
    assert (columns["ragged"] * 2).sum(-1).tolist() == [[2, None], None, [0], [8]]


def test_a_pickled_vocabulary(device):
    assert_is_the_sample(pickle.loads((DATA / "vocabulary_v1.pickle").read_bytes()).to(device))


def test_a_pickled_result_of_unique():
    unique = torch.load(DATA / "unique_v1.pt", weights_only=False)
    assert unique.strings.tolist() == ["red", "", "grün"]
    assert (unique.counts.tolist(), unique.inverse.tolist()) == ([2, 1, 1], [0, -1, 1, 2, 0])
