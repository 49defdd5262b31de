"""Each value goes straight to its schema's type, and one that nobody sees is never refused."""

import datetime as dt
import random
from decimal import Decimal

import numpy as np
import pytest
import torch
from support.deployment import structure

from torch_ops import Masked, Ragged, Record, Strings, collate, from_arrow, to_arrow

pa = pytest.importorskip("pyarrow")

LEAVES = [
    (pa.bool_(), [True, False]),
    (pa.int8(), [-128, 5]),
    (pa.uint64(), [2**64 - 1, 0]),
    (pa.float32(), [0.5, -2.0]),
    (pa.string(), ["", "grün"]),
    (pa.large_binary(), [b"\xff", b"a"]),
    (pa.string_view(), ["a", "a string of more than twelve bytes"]),
    (pa.binary(2), [b"ab", b"\0\xff"]),
    (pa.dictionary(pa.int8(), pa.string()), ["a", "b"]),
    (pa.timestamp("ms"), [dt.datetime(2020, 1, 1, 12)]),
    (pa.date32(), [dt.date(2020, 1, 1)]),
]


def random_field(rng, depth, name="item"):
    """A field, and a function that draws one of its values."""
    kind, choices = rng.choice(LEAVES)
    shape = rng.choice(("list", "fixed", "struct", "map")) if depth else "leaf"
    if shape != "leaf":
        (a, draw_a), (b, draw_b) = (random_field(rng, rng.randrange(depth), n) for n in "ab")
        lists = rng.choice((pa.list_, pa.large_list, pa.list_view))
        kind = {
            "list": lists(a),
            "fixed": pa.list_(a, 2),
            "struct": pa.struct([a, b]),
            "map": pa.map_(pa.string(), b.with_name("value")),
        }[shape]
    nulls = rng.choice((0, 0.3, 1)) if rng.random() < 0.7 else None

    def draw():
        if nulls and rng.random() < nulls:
            return None
        if shape in ("list", "fixed"):
            return [draw_a() for _ in range(2 if shape == "fixed" else rng.choice((0, 0, 1, 3)))]
        if shape == "map":
            return [(key, draw_b()) for key in "xy"[: rng.choice((0, 0, 2))]]
        return rng.choice(choices) if shape == "leaf" else {"a": draw_a(), "b": draw_b()}

    return pa.field(name, kind, nullable=nulls is not None), draw


def test_random_schemas_go_in_both_ways_and_come_back(device):
    rng = random.Random(0)
    for _ in range(150):
        field, draw = random_field(rng, rng.randrange(4))
        rows = [draw() for _ in range(rng.choice((0, 1, 5)))]
        collated = collate(rows, schema=field)
        array = to_arrow(collated.to(device), schema=field)
        assert (array.type, array.to_pylist()) == (field.type, rows)
        array.validate(full=True)
        for source in (array, pa.chunked_array([array[:2], array[2:2], array[2:]])):
            loaded = from_arrow(source, schema=field, records=True, device=device)
            assert (structure(loaded), loaded.tolist()) == (structure(collated), collated.tolist())
        assert to_arrow(loaded[1:], schema=field).to_pylist() == rows[1:]


def test_maps_that_are_all_empty_or_named_otherwise():
    kind = pa.map_(pa.string(), pa.int8())
    for rows in ([[], []], [None, []], []):
        assert from_arrow(pa.array(rows, kind), schema=kind, records=True).tolist() == rows
        assert collate(rows, schema=kind).tolist() == rows
    other = pa.map_(pa.field("k", pa.string(), nullable=False), pa.field("v", pa.int64()))
    loaded = from_arrow(pa.array([[("a", 1)]], other), schema=kind, records=True)
    assert loaded.tolist() == [[{"key": "a", "value": 1}]]


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        (pa.float32(), [(np.float16(0.5), 0.5), (2, 2), (True, 1), (Decimal("0.25"), 0.25)]),
        (pa.float64(), [(Decimal("0.35"), 0.35), (Decimal("1e80"), 1e80), (2**70, 2**70)]),
        (pa.float16(), [(65504, 65504), (float("inf"), float("inf")), (np.float64(0.5), 0.5)]),
        (pa.int64(), [(2**53 + 1,) * 2, (1.0, 1), (np.uint64(3), 3), ("4", 4), (Decimal(5), 5)]),
        (pa.uint64(), [(2**64 - 1,) * 2, (np.int8(1), 1), (np.nan, None), (torch.tensor(2), 2)]),
        (pa.bool_(), [(1, True), (np.False_, False), (pa.scalar(1), True), (np.array(0), False)]),
        (pa.string(), [("a", "a"), (b"b", "b"), (2**70, str(2**70)), (np.str_("c"), "c")]),
        (
            pa.list_(pa.int64()),
            [([2**53 + 1],) * 2, (np.ones(1), [1]), (np.ones(300), [1] * 300), ((), [])],
        ),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_neighbours_do_not_matter(kind, pairs):
    pd = pytest.importorskip("pandas")
    for order in (pairs, pairs[::-1], *([pair] for pair in pairs)):
        values, expected = map(list, zip(*order, strict=True))
        assert collate(values, schema=kind).tolist() == expected
        series = pd.Series(np.fromiter(values, object), dtype=object)
        assert from_arrow(series, schema=kind).tolist() == expected


@pytest.mark.parametrize("size", [2, 1000])
def test_an_array_is_read_as_a_list_whatever_its_size(size):
    array = np.array([np.nan, *range(1, size)])
    for kind in (pa.list_(pa.int16()), pa.list_(pa.string()), pa.list_(pa.float32())):
        batches = [collate([sample], schema=kind) for sample in (array, array.tolist())]
        assert str(batches[0].tolist()) == str(batches[1].tolist())


def test_decimals_become_the_nearest_float(rng):
    texts = ["0.35", *(f"{rng.randrange(-(10**20), 10**20)}e-9" for _ in range(500))]
    decimals = list(map(Decimal, texts))
    assert from_arrow(pa.array(decimals), schema=pa.float64()).tolist() == list(map(float, texts))
    just_over_a_tie = pa.array([Decimal("16777217.00000000001")])
    assert from_arrow(just_over_a_tie, schema=pa.float32()).tolist() == [16777218]


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (70000.0, pa.float16(), "the value 70000.0 does not fit in halffloat"),
        (-1e39, pa.float32(), "does not fit in float"),
        (Decimal("1e50"), pa.float32(), "does not fit in float"),
        (Decimal(70000), pa.float16(), "does not fit in halffloat"),
        ("1e999", pa.float64(), "1e999"),
        (Decimal("0.5"), pa.int8(), "to int8|in int8"),
        (2, pa.bool_(), "the value 2 does not fit in bool"),
        (b"abc", pa.binary(2), "each string must have 2 bytes .* but one has 3"),
        ([b"a"], pa.list_(pa.binary(2)), "each string must have 2 bytes"),
    ],
    ids=str,
)
def test_what_would_change_is_refused(value, kind, message):
    schema = pa.schema({"x": kind})
    with pytest.raises(ValueError, match=f"({message}).*column 'x'|column 'x'.*({message})"):
        from_arrow(pa.table({"x": [None, value]}), schema=schema)
    with pytest.raises(ValueError, match=message):
        collate([{}, {"x": value}], schema=schema)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pa.array(["n/a", "7"]), pa.int8(), 7),
        (pa.array([b"\xff", b"7"], pa.binary_view()), pa.float32(), 7),
        (pa.array([300, 7]), pa.int8(), 7),
        (pa.array([1e300, 7]), pa.float32(), 7),
        (pa.array([Decimal("0.5"), Decimal(7)]), pa.int8(), 7),
        (pa.array([1, 7000], pa.timestamp("ms")), pa.timestamp("s"), 7),
        (pa.array([1, 7000], pa.timestamp("ns")), None, 7),
        (pa.array(["abc", "ab"]), pa.binary(2), "ab"),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_what_nobody_sees_is_not_refused(device, values, kind, expected):
    first = pa.array([True, False])
    struct = pa.StructArray.from_arrays([values], ["a"], mask=first)
    lists = pa.ListArray.from_arrays([0, 1, 2], values, mask=first)
    inner = pa.StructArray.from_arrays(
        [pa.ListArray.from_arrays([0, 1, 2], values)], ["a"], mask=first
    )
    codes = pa.DictionaryArray.from_arrays([0, 1], values)
    item = kind or pa.null()
    for array, schema, row in (
        (pa.DictionaryArray.from_arrays([None, 1], values), item, expected),
        (struct, pa.struct({"a": item}), {"a": expected}),
        (
            pa.StructArray.from_arrays([codes], ["a"], mask=first),
            pa.struct({"a": item}),
            {"a": expected},
        ),
        (lists, pa.list_(item), [expected]),
        (
            pa.ListViewArray.from_arrays([0, 1], [1, 1], values, mask=first),
            pa.list_(item),
            [expected],
        ),
        (pa.FixedSizeListArray.from_arrays(values, 1, mask=first), pa.list_(item), [expected]),
        (inner, pa.struct({"a": pa.list_(item)}), {"a": [expected]}),
    ):
        options = {"schema": kind and schema, "records": True, "device": device}
        assert from_arrow(array, **options).tolist() == [None, row]
        chunked = pa.chunked_array([array[1:], array])
        assert from_arrow(chunked, **options).tolist() == [row, None, row]
    with pytest.raises(ValueError):
        from_arrow(codes, schema=kind)


def test_a_hidden_value_may_be_of_any_type():
    hidden = pa.StructArray.from_arrays(
        [pa.array(["a", None])], ["a"], mask=pa.array([True, False])
    )
    loaded = from_arrow(hidden, schema=pa.struct({"a": pa.list_(pa.int8())}), records=True)
    assert loaded.tolist() == [None, {"a": None}]


def test_columns_that_the_schema_leaves_out_are_not_read():
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    for table in (
        pd.DataFrame([[1, object(), "a"], [2, 1, 2]], columns=["id", "other", "other"]),
        pl.DataFrame({"id": [1, 2], "wide": pl.Series([1, 2], dtype=pl.Int128)}),
        pa.table([[1, 2], [Decimal(1)] * 2, [1, 2]], ["id", "other", "other"]),
    ):
        assert from_arrow(table, schema=pa.schema({"id": pa.int8()}))["id"].tolist() == [1, 2]
        with pytest.raises(
            ValueError, match=r"has the fields \['no'\], but the data has only \['id"
        ):
            from_arrow(table, schema=pa.schema({"no": pa.int8()}))


def test_missing_dense_rows_become_empty_lists(device):
    vectors = Masked.from_list([[1, 2], None], device=device)
    array = to_arrow(vectors, schema=pa.fixed_shape_tensor(pa.int8(), [2]))
    lists = from_arrow(array, schema=pa.list_(pa.int8()), device=device)
    assert (lists.tolist(), lists.offsets.tolist()) == ([[1, 2], None], [0, 2, 2])


def test_a_table_goes_out_in_its_schema(device):
    turned = pa.fixed_shape_tensor(pa.int8(), [2, 3, 4], permutation=[2, 0, 1])
    schema = pa.schema([pa.field("id", pa.int8(), False), ("cube", turned)], {"source": "test"})
    cube = torch.arange(24, device=device).view(1, 4, 2, 3)
    table = to_arrow({"cube": cube, "id": cube[:, 0, 0, 1], "other": cube}, schema=schema)
    assert table.schema.equals(schema, check_metadata=True)
    assert from_arrow(table)["cube"].tolist() == cube.tolist()
    raw = Strings.from_list([b"\xff", "a"], device=device)
    hidden = Record.from_fields({"s": raw}).mask(torch.tensor([False, True], device=device))
    for kind in (None, pa.struct({"s": pa.string()})):
        assert to_arrow(hidden, schema=kind).to_pylist() == [None, {"s": "a"}]
    for x, kind, message in (
        (raw, pa.string(), "cannot write string"),
        (raw, pa.dictionary(pa.int8(), pa.binary(), ordered=True), "does not know the order"),
        (Ragged.from_list([[300]]), pa.list_(pa.int8()), "the value 300 does not fit in int8"),
        ({"id": cube}, pa.schema({"no": pa.int8()}), "the schema has the fields"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            to_arrow(x, schema=kind)


def test_chunks_hold_a_shared_dictionary_once(device):
    words = pa.array([f"word {number}" for number in range(1000)])
    labels = pa.DictionaryArray.from_arrays(np.arange(1000, dtype=np.int32), words)
    lists = pa.ListArray.from_arrays(np.arange(1001, dtype=np.int32), labels)
    table = pa.table({"label": labels, "labels": lists})
    batches = table.to_batches(10)
    columns = from_arrow(pa.Table.from_batches(batches[::-1]), device=device)
    expected = [word for batch in batches[::-1] for word in batch["label"].to_pylist()]
    for strings in (columns["label"], columns["labels"].content):
        assert (strings.tolist(), len(strings.data)) == (expected, sum(map(len, expected)))
    small, whole = (from_arrow(source, device=device) for source in (labels[5:7], labels))
    assert (small.tolist(), len(small.data)) == (["word 5", "word 6"], 12)
    assert structure(small) == structure(whole)
