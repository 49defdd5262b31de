"""A DataLoader over a Record gathers each batch, and gives what its rows would."""

from functools import partial

import pyarrow as pa
import pytest
import torch
from torch.utils._pytree import tree_map
from torch.utils.data import DataLoader, Subset

from torch_ops import Record, collate

ROWS = [
    {
        "id": n,
        "word": None if n == 3 else str(n),
        "tags": ["x"] * n,
        "at": {"x": None if n else 0.5},
    }
    for n in range(7)
]
SCHEMA = pa.schema(
    {
        "id": pa.int32(),
        "word": pa.string(),
        "tags": pa.list_(pa.string()),
        "at": pa.struct({"x": pa.float32()}),
    }
)


def listed(batch):
    return tree_map(
        lambda x: (type(x), x.tolist()), batch, is_leaf=lambda x: not isinstance(x, dict)
    )


@pytest.mark.parametrize(
    "collate_fn", [collate, partial(collate, dense=["pair"]), partial(collate, schema=SCHEMA)]
)
def test_a_gather_gives_what_the_rows_give(collate_fn, monkeypatch):
    records = Record.from_list(ROWS).with_field("pair", torch.rand(7, 2))
    expected = [listed(collate_fn([records[n] for n in rows])) for rows in ([6, 0, 3], [0, -1])]
    taken, original = [], Record.__getitem__
    monkeypatch.setattr(Record, "__getitem__", lambda x, key: taken.append(key) or original(x, key))
    loader = DataLoader(Subset(records, [6, 0, 3, 0, -1]), 3, collate_fn=collate_fn)
    assert [listed(batch) for batch in loader] == expected
    assert not any(isinstance(key, int) for key in taken)


def test_other_collate_functions_get_a_list_of_rows():
    def longest_first(samples):
        samples.sort(key=lambda sample: -len(sample["tags"]))
        return collate(samples[:2])["id"].tolist(), collate(samples)["id"].tolist()

    records = Record.from_list(ROWS)
    assert next(iter(DataLoader(records, 3, collate_fn=longest_first))) == ([2, 1], [2, 1, 0])
    assert next(iter(DataLoader(records[["id"]], 3)))["id"].tolist() == [0, 1, 2]
