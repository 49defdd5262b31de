"""What cannot be traced breaks the graph, and still gives its result in a compiled function."""

import numpy as np
import pytest
import torch
from support.tokenizing import SMALLEST, from_json

import torch_ops
from torch_ops import Masked, Ragged, Record, Strings, Vocabulary

pa = pytest.importorskip("pyarrow")

SCHEMA = pa.schema({"x": pa.list_(pa.float32()), "s": pa.string(), "n": pa.int16()})


def words(rows):
    return [row["s"] for row in rows]


def lists(rows):
    return [row["x"] for row in rows]


CALLS = {
    "strings": lambda rows: Strings.from_list(words(rows)).isin(Strings.from_list(["1"])),
    "lists": lambda rows: Ragged.from_list(lists(rows)).sum(axis=-1),
    "masked": lambda rows: Masked.from_list([row["n"] for row in rows]) * 2,
    "records": lambda rows: Record.from_list(rows)[1:],
    "collate": lambda rows: torch_ops.collate(rows)["x"] + 1,
    "collate by schema": lambda rows: torch_ops.collate(rows, schema=SCHEMA)["x"] + 1,
    "from Arrow": lambda rows: torch_ops.from_arrow(pa.Table.from_pylist(rows))["x"] + 1,
    "to Arrow": lambda rows: np.array(str((Ragged.from_list(lists(rows)) + 1).to_arrow())),
    "from NumPy": lambda rows: torch_ops.from_numpy(np.array(words(rows))) == "1",
    "tolist": lambda rows: np.array(repr((Ragged.from_list(lists(rows)) + 1).tolist())),
    "repr": lambda rows: np.array(repr(Record.from_list(rows))),
    "one row": lambda rows: Ragged.from_list(lists(rows))[1] + 1,
    "vocabulary": lambda rows: Vocabulary(words(rows))(["1", "2"]),
    "fit": lambda rows: Vocabulary.fit(Strings.from_list(words(rows)))(words(rows)),
    "tokenizer": lambda rows: from_json(SMALLEST, split_special_tokens=False)(words(rows)),
}


@pytest.mark.parametrize("name", CALLS)
def test_at_any_size(name):
    torch._dynamo.reset()
    compiled = torch.compile(CALLS[name], backend="aot_eager")
    for count in (2, 3, 5):
        rows = [{"x": [0.5] * n, "s": str(n), "n": n or None} for n in range(count)]
        assert compiled(rows).tolist() == CALLS[name](rows).tolist()
