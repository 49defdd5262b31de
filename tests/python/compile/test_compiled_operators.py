"""Python's operators on containers mean under torch.compile what they mean in eager."""

import operator

import numpy as np
import pytest
import torch
from support import compile_counting

from torch_ops import Masked, Ragged, Record, Strings

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and", "or", "xor"]


def plain_and_in_place(names):
    return [getattr(operator, f"__{prefix}{name}__") for name in names for prefix in ("", "i")]


def column(kind, device):
    if kind is Masked:
        return Masked.from_list([1, None, 3], device=device)
    return Ragged.from_list([[1, 2], None, [3, None]], device=device)


def assert_compiles_as_eager(function, *calls, **options):
    compiled, counter = compile_counting(function, "eager", **options)
    for arguments in calls:
        got, expected = compiled(*arguments), function(*arguments)
        assert [(type(x), x.tolist()) for x in got] == [(type(x), x.tolist()) for x in expected]
    return counter.frame_count


@pytest.mark.parametrize(("kind", "cuts"), [(Ragged, (2, 3)), (Masked, (2.0, 0.5))])
def test_every_operator_with_a_symbolic_number_on_either_side(device, kind, cuts):
    functions = COMPARISONS + plain_and_in_place(ARITHMETIC + BITWISE * (kind is Ragged))

    def job(x, cut):
        return [f(*pair) for f in functions for pair in ((x, cut), (cut, x))]

    assert_compiles_as_eager(job, *[(column(kind, device), cut) for cut in cuts], dynamic=True)


@pytest.mark.parametrize("kind", [Ragged, Masked])
def test_every_operator_with_a_literal_a_tensor_and_a_container(device, kind):
    functions = COMPARISONS + plain_and_in_place(ARITHMETIC + BITWISE)

    def job(x, rows):
        return [f(*pair) for f in functions for pair in ((2, x), (x, rows), (rows, x), (x, x))]

    assert_compiles_as_eager(job, (column(kind, device), torch.tensor([1, 2, 3], device=device)))


@pytest.mark.parametrize("cuts", [(2, 3, 5), (2.0, 3.0, 0.5)], ids=["int", "float"])
def test_the_syntax_with_a_number_that_changes(device, cuts):
    def job(x, vectors, weight, cut):
        y = x
        y += 1
        y *= cut
        vectors @= weight
        selections = x[x > cut], x[x != cut], x[~(x == cut)], x[cut <= x], x[2 <= x]  # noqa: SIM300
        return (*selections, x, y, -x, abs(x), ~x, pow(x, 2), sum([x, x]), x < x.rows, vectors)

    x = column(Ragged, device)
    vectors = Ragged.from_counts(torch.eye(2, device=device), torch.tensor([2], device=device))
    calls = [(x, vectors, torch.ones(2, 3, device=device), cut) for cut in cuts]
    assert assert_compiles_as_eager(job, *calls) <= 2


def test_text_on_the_left(device):
    def job(words, lists):
        return "a" == words, b"a" != words, words != words, "a" == lists  # noqa: SIM300

    words = Strings.from_list(["a", None, "b"], device=device)
    lists = Ragged.from_list([["a", "b"], []], device=device)
    assert_compiles_as_eager(job, (words, lists))


class Overriding(Ragged):
    def __rsub__(self, other):
        return other + 100

    def __imul__(self, other):
        return NotImplemented if other == 2 else self + 1000


@pytest.mark.parametrize("dtype", [torch.int64, torch.float64])
def test_numpy_scalars_count_as_numbers(dtype):
    tenth = np.float64(0.1)
    x = Ragged.from_list([[1, 2], [3]], dtype)
    assert_compiles_as_eager(lambda x: (x * tenth, tenth - x, x / np.sqrt(2)), (x,))


class Foreign:
    def __lt__(self, other):
        return other + 7


def test_subclasses_and_other_classes_keep_pythons_order():
    def job(x, own, cut):
        return (
            x - own,
            own - x,
            own > cut,
            operator.imul(own, 2),
            operator.imul(own, 3),
            Foreign() < x,
        )

    x = column(Ragged, "cpu")
    own = Overriding(x.content, x.offsets, x.valid)
    assert_compiles_as_eager(job, (x, own, 2), (x, own, 3))


@pytest.mark.parametrize("function", [operator.ne, operator.iadd, lambda x, cut: ~x])
def test_records_refuse_operators_when_compiled_too(function):
    compiled, _ = compile_counting(lambda x, cut: function(x, cut), "eager", dynamic=True)
    with pytest.raises(Exception, match="arithmetic needs numbers, but got records"):
        compiled(Record.from_list([{"a": 1}, {"a": 2}]), 2)
