"""The public interface explains itself: to `help`, to editors and to type checkers."""

import inspect
import sys
import typing

import pytest
import reference
from support import ROOT, public, run

import torch_ops

EVERYTHING = public.everything()
CLASSES = [*public.CLASSES, "Unique"]
# They return objects of packages that are optional, and so cannot be named.
FOREIGN_RESULTS = ("to_arrow", "to_awkward", "to_torchrec", "__torch_function__")


@pytest.mark.parametrize("name", EVERYTHING)
def test_is_a_documented_and_typed_def(name):
    function = EVERYTHING[name]
    assert function.__doc__
    assert inspect.getsource(function).count(f"def {function.__name__}(") == 1
    hints = typing.get_type_hints(function)
    assert set(hints) == {"return", *inspect.signature(function).parameters} - {"self", "cls"}
    assert hints["return"] is not typing.Any or function.__name__ in FOREIGN_RESULTS


@pytest.mark.parametrize("name", CLASSES)
def test_classes(name):
    cls = getattr(torch_ops, name)
    assert not cls.__doc__.startswith(f"{name}(")  # what a dataclass without one gets
    assert typing.get_type_hints(cls)


def test_the_reference_is_current():
    """test_examples.py runs its examples."""
    page = (ROOT / "docs" / "reference.md").read_text()
    assert page == reference.reference(), "run `make reference`"
    named = [name.rpartition(".")[2] for name in EVERYTHING if "__" not in name]
    assert [name for name in named if f"### `{name}" not in page] == []


USER_CODE = """
from torch import Tensor
from typing_extensions import assert_type
from torch_ops import Column, Masked, Ragged, Record, Strings, Vocabulary, take, zip_fields

x = Ragged.from_list([[1.0]])
assert_type(x[x > 0], Ragged)
assert_type(x[x > 0].sum(axis=-1), Tensor | Masked | Ragged)
assert_type((2 * x - x.max(axis=-1))[:, :2].sort(), Ragged)
assert_type(x.drop_none(capacity=4, check=False), tuple[Ragged, Tensor])
assert_type(Masked.from_list([1]).max().fill_none(0), Tensor)
assert_type(Masked.from_list([1]) * x, Ragged)
words = Strings.from_list(["a"])
assert_type(words.unique().strings[0], str | bytes | None)
assert_type(take(words, Vocabulary.fit(words)(words)), Strings)
jets = zip_fields({"pt": x})
assert_type(jets[jets["pt"] > 30].combinations(2)[0]["pt"], Ragged)
assert_type(Record.from_fields({"jets": jets})[1:]["jets"], Column)
x.summ()  # type: ignore[attr-defined]
assert_type(Masked.from_list([1]).sum(axis=-1, check=False), Tensor)
assert_type(x.sum(axis=-1, check=False), Tensor | Masked | Ragged)
assert_type(x.max(axis=0, width=2, check=False), tuple[Masked | Ragged, Tensor])
x.sum(axis="last")  # type: ignore[call-overload]
x.any(skip_nan=True)  # type: ignore[call-overload]
"""


def test_a_type_checker_follows_a_users_code(tmp_path):
    pytest.importorskip("mypy", reason="`make lint` installs mypy")
    (tmp_path / "user.py").write_text(USER_CODE)
    assert run(sys.executable, "-m", "mypy", tmp_path / "user.py").startswith("Success")
