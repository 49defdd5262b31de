"""What a conversion returns is the caller's own: a write to one side never shows on the other."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from torch_ops import (
    Masked,
    Ragged,
    Record,
    Strings,
    Vocabulary,
    collate,
    from_arrow,
    from_awkward,
    from_numpy,
    to_arrow,
    to_awkward,
)

pa = pytest.importorskip("pyarrow")

COLUMNS = {
    "x": [1, 2, 3],
    "masked": [1.5, None, 2.5],
    "lists": [[1], [2, 3], None],
    "words": ["a", None, "bc"],
    "nested": [{"a": [["x"]]}, {"a": []}, {"a": [["y", "z"]]}],
}


def scribble(x):
    with torch.no_grad():
        for part in tree_leaves(x):
            part.zero_()


def test_a_mapped_file_survives_any_write(tmp_path):
    table = pa.table(COLUMNS)
    table = table.append_column("label", table["words"].dictionary_encode())
    table = table.append_column("when", pa.array([1, 2, 3], pa.timestamp("us")))
    with pa.ipc.new_file(tmp_path / "table.arrow", table.schema) as file:
        file.write(table)
    mapped = pa.ipc.open_file(pa.memory_map(str(tmp_path / "table.arrow"))).read_all()
    for source in (mapped, mapped[1:]):
        for options in ({}, {"schema": table.schema}, {"records": True}, {"device": "cpu"}):
            scribble(from_arrow(source, **options))
    assert mapped.equals(table)


def test_frames_and_arrays_are_left_alone():
    pd, ak = pytest.importorskip("pandas"), pytest.importorskip("awkward")
    frame, array = pd.DataFrame({"x": [1, 2]}), ak.Array(COLUMNS)
    x = from_arrow(frame)["x"]
    x -= 2
    scribble(from_awkward(array, records=True))
    assert (frame["x"].tolist(), array.tolist()) == ([1, 2], ak.Array(COLUMNS).tolist())
    numbers = np.arange(1.0, 1001.0)
    for source in (
        numbers,
        numbers[::2],
        np.ma.array(numbers),
        np.broadcast_to(numbers, (2, 1000)),
    ):
        scribble(from_numpy(source))
        scribble(collate([source]))
    scribble(collate([numbers], schema=pa.list_(pa.float64())))
    assert numbers.all()
    columns = [from_numpy(numbers), from_arrow(pa.array(numbers)), from_awkward(ak.Array(numbers))]
    numbers[:] = 0
    assert all(column.all() for column in columns)


@pytest.mark.parametrize("how", ["arrow", "schema", "awkward"])
def test_an_export_keeps_its_values(device, how):
    weights = torch.ones(3, 2, device=device, requires_grad=True)
    x = from_arrow(pa.table(COLUMNS), records=True, device=device).with_field("w", weights)
    expected = x.tolist()
    if how == "awkward":
        pytest.importorskip("awkward")
        arrays = [to_awkward(x), x.to_awkward()]
    else:
        schema = x.to_arrow().type if how == "schema" else None
        arrays = [to_arrow(x, schema=schema), x.to_arrow(schema=schema)]
    scribble(x)
    assert [array.tolist() for array in arrays] == [expected] * 2


def test_copy_false_shares():
    ak = pytest.importorskip("awkward")
    numbers = np.ones(2)
    for column in (
        from_numpy(numbers, copy=False),
        from_arrow(pa.array(numbers), copy=False),
        from_awkward(ak.Array(numbers), copy=False),
    ):
        assert column.data_ptr() == numbers.ctypes.data
    x = Ragged.from_list([[1.0], [2.0]])
    arrays = [to_arrow(x, copy=False), to_awkward(x, copy=False), x.to_awkward(copy=False)]
    arrays.append(x.to_arrow(schema=pa.list_(pa.float32()), copy=False))
    x.content.zero_()
    assert [array.tolist() for array in arrays] == [[[0], [0]]] * 4


def test_a_field_of_a_structured_array():
    rows = np.array([(1, 2j), (3, 4j)], [("a", "f8"), ("b", "c16")])
    assert Record.from_fields({"b": from_numpy(rows["b"])}).tolist() == [{"b": 2j}, {"b": 4j}]


@pytest.mark.parametrize("kind", [Strings, Masked])
def test_a_vocabulary_hands_out_copies(device, kind):
    keys = ["a", "b"] if kind is Strings else [7, 9]
    vocab, counts = Vocabulary(kind.from_list([*keys, None], device=device)), torch.ones(3).long()
    vocab.counts = counts
    scribble([vocab.entries, vocab.counts, vocab.index, counts])
    assert (vocab.tolist(), vocab.counts.tolist()) == ([*keys, None], [1, 1, 1])
    assert vocab(keys).tolist() == [0, 1]
