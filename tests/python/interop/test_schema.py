"""With a schema every batch has one structure, so one graph and one program serve a stream."""

import datetime as dt
import random

import numpy as np
import pytest
import torch
from support import compile_counting
from support.deployment import export, structure

from torch_ops import (
    Masked,
    Record,
    Vocabulary,
    collate,
    from_arrow,
    mark_dynamic,
    take,
)

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

CLICK = pa.struct([pa.field("item", pa.int64(), nullable=False), ("time", pa.float64())])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("tags", pa.list_(pa.string())),
        ("clicks", pa.list_(CLICK)),
        ("weight", pa.float32()),
    ]
)
WORDS = {"red": 1.0, "green": 10.0}


def random_rows(rng):
    nulls, longest = rng.choice((0, 0, 0.3, 1)), rng.choice((0, 3, 3))

    def maybe(value):
        return None if rng.random() < nulls else value

    def some(item):
        return maybe([maybe(item()) for _ in range(rng.randint(0, longest))])

    return [
        {
            "id": rng.randrange(100),
            "tags": some(lambda: rng.choice(("red", "green", "mauve"))),
            "clicks": some(lambda: {"item": rng.randrange(9), "time": maybe(0.5)}),
            "weight": maybe(rng.randrange(4)),
        }
        for _ in range(rng.choice((0, 1, 2, 7, 20)))
    ]


def written_and_read(rng, rows, path):
    """In one of the forms that writers choose, or with the types that the data happens to show."""
    text = rng.choice((pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())))
    lists = rng.choice((pa.list_, pa.large_list))
    types = {"id": rng.choice((pa.int8(), pa.int64())), "tags": lists(text), "clicks": lists(CLICK)}
    types = types if rng.random() < 0.7 else {}
    columns = {
        name: pa.array([row[name] for row in rows], types.get(name)) for name in SCHEMA.names
    }
    columns["unused"] = pa.nulls(len(rows), pa.decimal128(3, 1))
    names = rng.sample(list(columns), len(columns))
    pq.write_table(pa.table(columns).select(names), path)
    table = pq.read_table(path)
    return pa.concat_tables([table[:3], table[:0], table[3:]]) if rng.random() < 0.5 else table


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.vocab = Vocabulary(list(WORDS))
        self.scores = torch.nn.Parameter(torch.tensor(list(WORDS.values())))

    def forward(self, batch):
        tags = take(self.scores, self.vocab(batch["tags"])).sum(-1).fill_none(0)
        clicks = batch["clicks"].drop_none(1)
        time = (clicks["item"] * clicks["time"]).sum(-1).fill_none(0)
        return (tags + time) * batch["weight"].fill_none(1) + batch["id"]


def score(row):
    tags = sum(WORDS.get(tag, 0) for tag in row["tags"] or ())
    time = sum(click["item"] * (click["time"] or 0) for click in row["clicks"] or () if click)
    return (tags + time) * (1 if row["weight"] is None else row["weight"]) + row["id"]


def test_fifty_parquet_batches_through_one_graph_and_one_program(device, tmp_path):
    rng, model = random.Random(0), Scorer().to(device)
    stream = [random_rows(rng) for _ in range(50)]
    tables = [written_and_read(rng, rows, tmp_path / "batch.parquet") for rows in stream]

    def load(table):
        return from_arrow(table, schema=SCHEMA, records=True, device=device)

    click = {"item": 1, "time": 1.0}
    example = [{"id": 1, "tags": ["red"] * 4, "clicks": [click] * 5, "weight": 1.0}] * 3
    example = load(pa.Table.from_pylist(example))
    torch.export.save(export(model, example), tmp_path / "scorer.pt2")
    program = torch.export.load(tmp_path / "scorer.pt2")
    package = torch._inductor.aoti_compile_and_package(
        program, package_path=str(tmp_path / "package.pt2")
    )
    served = (program.module(), torch._inductor.aoti_load_package(package))
    compiled, counter = compile_counting(model)
    for rows, table in zip(stream, tables, strict=True):
        for batch in (load(table), Record.from_fields(collate(rows, schema=SCHEMA))):
            assert structure(batch) == structure(example)
            assert batch.tolist() == rows
        expected = list(map(score, rows))
        assert [run(load(table)).tolist() for run in served] == [expected] * 2
        assert compiled(mark_dynamic(load(table))).tolist() == expected
    assert counter.frame_count == 1
    assert len({str(table.schema) for table in tables}) > 10


def test_dicts_and_records_have_masks_by_the_schema_alone():
    rows = random_rows(random.Random(3))
    table = pa.Table.from_pylist(rows, SCHEMA)
    for batch in (from_arrow(table, schema=SCHEMA), collate(rows, schema=SCHEMA)):
        assert list(batch) == SCHEMA.names
        assert (type(batch["id"]), type(batch["weight"])) == (torch.Tensor, Masked)
        assert isinstance(batch["clicks"]["item"].content, Masked)  # by its record's mask
        assert batch["tags"].offsets.dtype == batch["tags"].content.offsets.dtype == torch.int64


def test_collate_casts_tensors_and_keeps_their_gradients(device):
    image = pa.fixed_shape_tensor(pa.float32(), [2, 2])
    schema = pa.schema([("image", image), ("scores", pa.list_(pa.float32())), ("jet", CLICK)])
    scores = torch.ones(2, dtype=torch.float64, device=device, requires_grad=True)
    samples = [
        {"image": torch.eye(2, device=device), "scores": scores, "jet": (1, 2)},
        {"image": None, "scores": scores[:0], "other": "left out"},
    ]
    batch = collate(samples, schema=schema)
    assert Record.from_fields(batch).tolist() == [
        {"image": [[1, 0], [0, 1]], "scores": [1, 1], "jet": {"item": 1, "time": 2}},
        {"image": None, "scores": [], "jet": None},
    ]
    assert batch["image"].shape == (2, 2, 2)
    assert torch.autograd.grad(batch["scores"].sum(), scores)[0].tolist() == [1, 1]
    assert structure(collate([{}], schema=schema)) == structure(batch)
    lists = collate([[[1, 2], [3, 4]], None], schema=image)
    assert lists.tolist() == from_arrow(lists.to_arrow(), schema=image).tolist()


def test_collate_reads_each_value_as_the_schema_says():
    for kind, samples, expected in (
        (pa.list_(pa.int64()), [torch.tensor([2**24 + 1]), torch.ones(1)], [[2**24 + 1], [1]]),
        (pa.list_(pa.string()), [np.array([]), np.nan, ("a",)], [[], None, ["a"]]),
        (pa.string(), [np.nan], [None]),
        (pa.uint64(), [2**63 + 5, None], [2**63 + 5, None]),
        (pa.timestamp("s"), [dt.datetime(1970, 1, 1, 0, 1)], [60]),
        (pa.list_(CLICK), [[{"item": 1}]], [[{"item": 1, "time": None}]]),
        (pa.map_(pa.string(), pa.int8()), [{"a": 1}, [("a", 1)]], [[{"key": "a", "value": 1}]] * 2),
    ):
        assert collate(samples, schema=kind).tolist() == expected


def test_collate_agrees_with_from_arrow_on_real_files(real_data):
    for path in sorted(real_data.glob("*.parquet")):
        table = pq.read_table(path)[:50]
        collated = Record.from_fields(collate(table.to_pylist(), schema=table.schema))
        loaded = from_arrow(table, schema=table.schema, records=True)
        assert (structure(collated), collated.tolist()) == (structure(loaded), loaded.tolist())


def test_units_of_time_are_converted():
    seconds = pa.array([[2], None], pa.list_(pa.timestamp("s")))
    assert from_arrow(seconds, schema=pa.list_(pa.timestamp("ms"))).tolist() == [[2000], None]


def required(kind):
    return pa.field("x", kind, nullable=False)


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        (required(pa.int64()), [1, None], "allows no null here.*column 'x'"),
        (required(pa.list_(required(pa.int8()))), [[None]], "allows no null here"),
        (required(pa.int8()), [300], "the value 300 does not fit in int8"),
        (required(pa.uint64()), [-1], "the value -1 does not fit in uint64"),
        (required(pa.int64()), [0.5], "the value 0.5 does not fit"),
        (required(pa.float32()), [2**24 + 1], "the value 16777217 does not fit"),
        (required(pa.int64()), ["a"], "cannot cast string to int64"),
        (required(pa.list_(pa.int64())), [1], "cannot cast (numbers|int) to list"),
        (required(pa.list_(pa.int64(), 2)), [[1]], "must have 2 items"),
        (required(pa.fixed_shape_tensor(pa.int64(), [2])), [[1, None]], "a null cannot stand"),
        (required(pa.list_(CLICK)), [[{"time": 1.0}]], "'item'|'x.item'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_refused(field, values, message):
    schema = pa.schema([field])
    with pytest.raises((TypeError, ValueError), match=message):
        from_arrow(pa.table({"x": values}), schema=schema)
    with pytest.raises((TypeError, ValueError), match=message):
        collate([{"x": value} for value in values], schema=schema)
