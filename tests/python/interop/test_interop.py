"""Arrow, pandas, Polars, NumPy, Awkward, nested tensors, DataLoader and pickling."""

import gc
import io
from functools import partial

import numpy as np
import pytest
import torch
from support import ragged, random_lists, tensor
from torch.utils import _pytree as pytree
from torch.utils.data import DataLoader

import torch_ops
from torch_ops import (
    Masked,
    Ragged,
    Strings,
    from_arrow,
    from_awkward,
    from_nested,
    from_numpy,
    to_arrow,
)

pa = pytest.importorskip("pyarrow")

WORDS = ["red", None, "", "a string of more than twelve bytes", "red", "grün"] * 3
LISTS = [[1, None], None, [], [2, 3, 4], [5], None] * 3


def as_python(x):
    return (
        {name: as_python(field) for name, field in x.items()} if isinstance(x, dict) else x.tolist()
    )


def forms(array, items):
    """The array whole, sliced, chunked, empty and all null, with what each holds."""
    yield array, items
    yield array[9:14], items[9:14]
    yield pa.chunked_array([array[:4], array[4:4], array[4:]]), items
    yield array[5:5], []
    yield pa.chunked_array([], array.type), []
    yield pa.nulls(3, array.type), [None] * 3


TEXT_TYPES = [
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
    pa.dictionary(pa.int8(), pa.string()),
]
LIST_TYPES = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]
ARRAYS = [
    *((kind, WORDS) for kind in TEXT_TYPES),
    *((make(pa.int16()), LISTS) for make in LIST_TYPES),
    *((make(pa.list_(pa.string())), [[WORDS, None], None, [[]]] * 6) for make in LIST_TYPES),
    (pa.list_(pa.float64(), 2), [[1.0, None], None, [2.0, 3.0]] * 6),
    (pa.bool_(), [True, None, False, False, True] * 4),
    (pa.uint64(), [2**64 - 1, None, 0] * 6),
    (pa.null(), [None] * 18),
]


@pytest.mark.parametrize(("kind", "items"), ARRAYS, ids=[str(kind) for kind, _ in ARRAYS])
def test_every_form_gives_the_same_column(device, kind, items):
    for source, expected in forms(pa.array(items, kind), items):
        column = from_arrow(source, device=device)
        exported = to_arrow(column)
        exported.validate(full=True)
        assert column.tolist() == exported.to_pylist() == expected


def test_lists_that_overlap_or_hide_items():
    missing = pa.array([False, True, False])
    views = pa.ListViewArray.from_arrays([2, 0, 1], [1, 3, 2], [7, 8, 9], mask=missing)
    assert from_arrow(views).tolist() == [[9], None, [8, 9]]
    hiding = pa.ListArray.from_arrays([0, 1, 3, 4], [1, 2, 3, 4], mask=missing)
    assert from_arrow(hiding).sum().item() == 5


def test_tables_and_structs_give_dicts():
    pd = pytest.importorskip("pandas")
    columns = {"word": WORDS, "items": LISTS}
    table = pa.table(columns)
    for source in (
        table,
        table.to_batches()[0],
        table.to_reader(),
        table.to_struct_array(),
        pd.DataFrame(columns, index=range(5, 41, 2)),
    ):
        assert as_python(from_arrow(source)) == columns
    assert to_arrow(from_arrow(table)).to_pydict() == columns
    records = pa.array([[{"a": 1, "b": ["x"]}, None], None])
    assert as_python(from_arrow(records)) == {"a": [[1, None], None], "b": [[["x"], None], None]}
    for series in (pd.Series(WORDS), pd.Series(WORDS, dtype="category"), pd.Categorical(WORDS)):
        assert from_arrow(series).tolist() == WORDS


def test_polars():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"word": WORDS, "items": LISTS}).with_columns(
        kind=pl.col("word").cast(pl.Categorical)
    )
    assert as_python(from_arrow(frame[3:])) == {
        "word": WORDS[3:],
        "items": LISTS[3:],
        "kind": WORDS[3:],
    }
    assert from_arrow(frame["items"]).tolist() == LISTS


def test_shared_buffers_are_kept_alive():
    array = pa.array([[f"word {number}"] for number in range(10_000)])
    column = from_arrow(array, copy=False)
    assert column.offsets.data_ptr() == array.buffers()[1].address
    assert column.content.data.data_ptr() == array.values.buffers()[2].address
    held = pa.total_allocated_bytes()
    del array
    gc.collect()
    assert pa.total_allocated_bytes() >= held - 10_000
    assert column[9999].tolist() == ["word 9999"]


def test_unsupported_types_are_named():
    with pytest.raises(TypeError, match=r"decimal128\(3, 1\) is not supported \(column 'price'\)"):
        from_arrow(pa.table({"price": pa.array([[0]], pa.list_(pa.decimal128(3, 1)))}))
    with pytest.raises(TypeError, match="Arrow PyCapsule interface, but got list"):
        from_arrow([1])


def test_bytes_and_dense_dimensions_export():
    assert Strings.from_list([b"\xc3", b"\xa9"]).to_arrow().type == pa.large_binary()
    vectors = Masked.from_list([[1.0, 2.0], None])
    cells = Masked(torch.ones(1, 2), torch.tensor([[True, False]]))
    for column in (vectors, cells):
        assert column.to_arrow().to_pylist() == column.tolist()


def test_parquet_files_round_trip(real_data):
    import pyarrow.parquet as pq

    def field(rows, name):
        if isinstance(rows, list):
            return [field(row, name) for row in rows]
        return rows and rows[("key", "value").index(name) if isinstance(rows, tuple) else name]

    def expected(column, rows):
        return (
            {name: expected(part, field(rows, name)) for name, part in column.items()}
            if isinstance(column, dict)
            else rows
        )

    paths = sorted(real_data.glob("*.parquet"))
    assert paths
    for path in paths:
        table = pq.read_table(path)
        columns = from_arrow(table)
        assert (
            as_python(columns)
            == as_python(from_arrow(to_arrow(columns)))
            == expected(columns, table.to_pylist())
        )


def test_awkward(device, rng):
    ak = pytest.importorskip("awkward")
    for dtype, item in ((torch.int32, None), (str, lambda: rng.choice(("", "é")))):
        lists = random_lists(rng, 2, item, rows=8)
        array = ragged(rng, lists, device, dtype, 2).to_awkward()
        assert ak.is_valid(array)
        for rows in (slice(None), slice(None, None, -2)):
            assert (
                from_awkward(array[rows], device=device).tolist()
                == array[rows].tolist()
                == lists[rows]
            )
    assert as_python(from_awkward(ak.Array([[{"a": 1}, None], []]))) == {"a": [[1, None], []]}
    for lists in ([[1, None], None], [[None], []]):
        for source in (ak.Array(lists), ak.from_arrow(pa.array(lists))):
            assert from_awkward(source).tolist() == lists
    with pytest.raises(TypeError, match="union"):
        from_awkward(ak.Array([1, "a"]))


def test_numpy():
    for array in (
        np.array(["a", "é"]),
        np.array(["a", "é"], object),
        np.char.encode(["a", "é"], "utf-8"),
    ):
        assert from_numpy(array).tolist() == ["a", "é"]
    assert from_numpy(np.array([None, np.nan, "a"], object)).tolist() == [None, None, "a"]
    assert from_numpy(
        np.array([["a"], [None]], np.dtypes.StringDType(na_object=None))
    ).tolist() == [["a"], [None]]
    assert from_numpy(np.ma.array([1, 2], mask=[0, 1])[::-1]).tolist() == [None, 1]


def test_nested_tensors(device):
    values = torch.randn(6, 2, device=device, requires_grad=True)
    x = Ragged.from_offsets(values, tensor([1, 3, 3, 6], device))
    back = from_nested(x.to_nested() * 2)
    assert back.tolist() == (x * 2).tolist()
    assert torch.autograd.grad(back.sum().sum(), values)[0][:, 0].tolist() == [0, 2, 2, 2, 2, 2]
    holes = torch.nested.nested_tensor_from_jagged(
        values[:, 0], x.offsets, tensor([1, 0, 2], device)
    )
    assert from_nested(holes).num().tolist() == [1, 0, 2]
    with pytest.raises(TypeError, match="nothing missing"):
        x.pad_none(1).to_nested()
    assert from_nested(x.pad_none(1)[2:].mask(tensor([True], device)).to_nested()).num() == 3


class Movies(torch.utils.data.Dataset):
    cast = Ragged.from_list([["a", "b"], None, [], ["c"]])

    def __len__(self):
        return 4

    def __getitem__(self, row):
        return {
            "cast": self.cast[row],
            "title": WORDS[row],
            "ratings": torch.ones(row),
            "year": row,
            "tags": [[1]],
            "image": torch.zeros(2),
        }


def test_data_loader_with_workers(device):
    collate = partial(torch_ops.collate, dense=["image"])
    (batch,) = DataLoader(
        Movies(), 4, num_workers=1, collate_fn=collate, pin_memory=device == "cuda"
    )
    assert as_python(batch) == {
        "cast": Movies.cast.tolist(),
        "title": WORDS[:4],
        "ratings": [[1] * row for row in range(4)],
        "year": [0, 1, 2, 3],
        "tags": [[[1]]] * 4,
        "image": [[0, 0]] * 4,
    }
    assert isinstance(batch["image"], torch.Tensor)
    assert all(leaf.is_pinned() == (device == "cuda") for leaf in pytree.tree_leaves(batch))


def test_containers_are_pytrees_and_load_safely(device):
    columns = [
        Ragged.from_list([[WORDS], None], device=device),
        Masked.from_list([1, None]),
        Strings.from_list(WORDS)[::2],
    ]
    file = io.BytesIO()
    torch.save(columns, file)
    file.seek(0)
    for copies in (torch.load(file, weights_only=True), pytree.tree_map(torch.clone, columns)):
        assert [column.tolist() for column in copies] == [column.tolist() for column in columns]


def test_columns_with_no_strings_need_no_type():
    vocab = torch_ops.Vocabulary.fit(
        [pa.array(["a"]), pa.array([None]), pa.array([[], []]), np.array(["b", np.nan], object)]
    )
    assert vocab.tolist() == ["a", "b"]
    assert vocab(from_arrow(pa.nulls(2))).tolist() == [-1, -1]
    assert vocab(torch_ops.collate([[], []])).tolist() == [[], []]
    assert torch_ops.align_categoricals([pa.nulls(2)], [vocab]).tolist() == [[-1], [-1]]


def test_collate_loses_nothing():
    collate = torch_ops.collate
    assert collate([torch.tensor([2**24 + 1]), torch.tensor([])]).tolist() == [[2**24 + 1], []]
    assert collate([0.1, None]).tolist() == [0.1, None]
    assert collate([[], Strings.from_list(["a"]), np.array(["c", "b"])[::-1]]).tolist() == [
        [],
        ["a"],
        ["b", "c"],
    ]
    for samples in ([("a",), ("a", "b")], [{"a": 1}, {"a": 1, "b": 2}]):
        with pytest.raises(ValueError, match="must have the same fields"):
            collate(samples)


def test_a_frame_keeps_the_levels_of_its_index_that_have_names():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"user": ["a", "b", "a"], "day": [1, 1, 1], "item": [7, 8, 9]})
    columns = from_arrow(frame.groupby(["user", "day"]).agg({"item": list}))
    loaded = {name: column.tolist() for name, column in columns.items()}
    assert loaded == {"item": [[7, 9], [8]], "user": ["a", "b"], "day": [1, 1]}
    assert list(from_arrow(frame[1:].set_index("user", drop=False))) == list(frame)


def test_a_dense_field_keeps_masks_and_times():
    hidden, day = np.ma.array([1, 2], mask=[1, 0]), np.array(["1970-01-02"], "M8[D]")
    samples = [{"a": {"b": np.array([3, 4])}, "t": day}, {"a": {"b": hidden}, "t": day}]
    batch = torch_ops.collate(samples, dense=["a", "t"])
    assert batch["a"]["b"].tolist() == [[3, 4], [None, 2]]
    assert batch["t"].tolist() == [[86_400_000_000]] * 2


@pytest.mark.parametrize(
    ("half", "large"),
    [
        (np.array([0.5], "f2"), lambda n: np.array([n])),
        (torch.tensor(0.5, dtype=torch.float16), torch.tensor),
        (np.float16(0.5), int),
        ([np.float16(0.5)], lambda n: [np.int64(n)]),
        (
            torch_ops.Record.from_list([{"x": 0.5}], {"x": torch.float16}),
            lambda n: torch_ops.Record.from_list([{"x": n}]),
        ),
    ],
)
def test_collate_rounds_no_integer(half, large):
    assert "2048.0" in str(torch_ops.collate([half, large(2048)]).tolist())
    for number in (2049, 70000):
        with pytest.raises(ValueError, match=f"the integer {number} stands among floats"):
            torch_ops.collate([half, large(number)])


def test_a_float_among_the_values_of_isin_rounds_no_integer(device):
    large = 1_700_000_000_000_000_001
    x = Ragged.from_list([[large, large + 99, 2, 0]], device=device)
    for values in ([large, 0.5, 2.0, float("nan")], [[large, 0.5, 2.0, 1e30]]):
        assert x.isin(values).tolist() == [[True, False, True, False]]
