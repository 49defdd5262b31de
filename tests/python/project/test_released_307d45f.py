"""What commit 307d45f wrote goes on working. tests/data holds its files."""

import pickle

import pyarrow as pa
import pytest
import torch
from support import ROOT

from torch_ops import Ragged, Record, concatenate

DATA = ROOT / "tests" / "data"
LISTS = [[1.0, 5.0, 2.0], [], [4.0, 3.0]]  # what the stored results were reduced from
NESTED = [[[1, 2], [3]], [], [[], [4]]]


@pytest.fixture(params=["torch.save", "pickle"])
def stored(request, device):
    if request.param == "torch.save":
        return torch.load(DATA / "containers_307d45f.pt", device, weights_only=True)
    columns = pickle.loads((DATA / "containers_307d45f.pickle").read_bytes())
    return {name: column.to(device) for name, column in columns.items()}


def test_records(stored):
    assert stored["record"].tolist() == [
        {"id": 1, "name": "grün", "jets": [{"pt": 1.5, "tag": True}, None], "at": {"x": 2}},
        None,
        {"id": None, "name": None, "jets": [], "at": None},
    ]
    assert stored["record"]["jets"]["pt"].sum(axis=-1).tolist() == [1.5, None, 0]
    assert pa.types.is_map(stored["map"].to_arrow().type)
    assert stored["map"].to_arrow().to_pylist() == [[("a", 1), ("b", 2)], []]


@pytest.mark.parametrize(
    ("name", "lists"), [("no rows", []), ("no items", [[]]), ("only missing", [[None]])]
)
def test_columns_with_no_type_take_that_of_another(stored, device, name, lists):
    assert stored[name].tolist() == lists
    for typed in ([[2**24 + 1]], [["a"]]):
        joined = concatenate([stored[name], Ragged.from_list(typed, device=device)])
        assert joined.tolist() == lists + typed


def test_a_column_with_no_type_takes_that_of_its_fill(stored):
    assert stored["only missing"].fill_none("n/a").tolist() == [["n/a"]]


def test_kept_dimensions_broadcast(stored, device):
    x, nested = (Ragged.from_list(lists, device=device) for lists in (LISTS, NESTED))
    assert stored["kept -1"].tolist() == [[8], [0], [7]]
    assert (x - stored["kept -1"]).tolist() == [[-7, -3, -6], [], [-3, -4]]
    assert stored["kept None"].tolist() == [[15]]
    assert (x - stored["kept None"]).tolist() == [[-14, -10, -13], [], [-11, -12]]
    assert stored["kept 0"].tolist() == [[5, 8, 2]]
    full = Ragged.from_list([[1.0, 2, 3], [4.0, 5, 6]], device=device)
    assert (full - stored["kept 0"]).tolist() == [[-4, -6, 1], [-1, -3, 4]]
    assert (nested - stored["kept nested"]).tolist() == [[[-2, -1], [0]], [], [[], [0]]]
    assert x[stored["kept argmax"]].tolist() == [[5], [None], [4]]


def test_largest_items(stored, device):
    x, nested = (Ragged.from_list(lists, device=device) for lists in (LISTS, NESTED))
    assert stored["max"].tolist() == [5, None, 4]
    assert (x - stored["max"]).tolist() == [[-4, 0, -3], None, [0, -1]]
    assert (nested - stored["nested max"]).tolist() == [[[-1, 0], [0]], [], [None, [0]]]
    other = Ragged.from_list([[1.0], [2.0], [3.0]], device=device)
    assert (other - stored["max"]).flatten().tolist() == [-4, -1]


def test_a_small_slice_that_was_used(stored):
    lists = [list(range(600, 900)), list(range(900, 1200))]
    assert stored["used slice"].tolist() == lists
    assert (stored["used slice"] * 2).sum(axis=-1).tolist() == [2 * sum(part) for part in lists]


def test_an_exported_program_with_records_text_and_pool():
    program = torch.export.load(DATA / "ranker_307d45f.pt2").module()
    clicks = [{"item": 0, "weight": 2.0}, {"item": 2, "weight": 0.5}]
    rows = [{"title": "Red GRÜN mauve", "clicks": clicks}, {"title": "", "clicks": []}]
    results = [
        {"title": [101, 202], "seen": [52, 104], "words": ["red", "grün", "mauve"]},
        {"title": [0, 0], "seen": [0, 0], "words": []},
    ]
    for count in (2, 1):
        assert program(Record.from_list(rows[:count])).tolist() == results[:count]
