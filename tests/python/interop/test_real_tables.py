"""Arrow, pandas and Awkward data as it really comes: odd types, blanks and corruption."""

import ctypes
import decimal

import numpy as np
import pytest
import torch
from support import tensor
from torch.utils._pytree import tree_leaves

from torch_ops import (
    Masked,
    Ragged,
    Strings,
    Vocabulary,
    align_categoricals,
    from_arrow,
    from_awkward,
    to_arrow,
    to_awkward,
)
from torch_ops._interop import string_views

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def test_parquet_that_awkward_wrote(tmp_path):
    ak = pytest.importorskip("awkward")
    for lists in ([[4, 6], []], [["a", None], None], [[[1.5], []], []]):
        ak.to_parquet(ak.Array({"x": lists}), tmp_path / "named.parquet")
        ak.to_parquet(ak.Array(lists), tmp_path / "bare.parquet")
        named = pq.read_table(tmp_path / "named.parquet")
        assert from_arrow(named)["x"].tolist() == lists
        assert from_arrow(named[1:])["x"].tolist() == lists[1:]
        assert from_arrow(pq.read_table(tmp_path / "bare.parquet")[0]).tolist() == lists


class Array2D(pa.ExtensionType):
    """As a library of data sets might define it."""

    def __init__(self):
        super().__init__(pa.list_(pa.list_(pa.int8())), "tests.array2d")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


def test_any_extension_type_is_its_storage():
    lists = [[[1, 2]], None, [[3], []]]
    array = pa.ExtensionArray.from_storage(Array2D(), pa.array(lists, Array2D().storage_type))
    assert from_arrow(pa.chunked_array([array, array[1:]])).tolist() == lists + lists[1:]


def test_fixed_shape_tensors_are_dense(device):
    def tensors(rows, shape, **options):
        kind = pa.fixed_shape_tensor(pa.int64(), shape, **options)
        return pa.ExtensionArray.from_storage(kind, pa.array(rows, kind.storage_type))

    column = from_arrow(tensors([[0, 0], [2**53 + 1, 3], None], [2])[1:], device=device)
    assert (type(column), column.shape, column.valid.shape) == (Masked, (2, 2), (2,))
    assert column.tolist() == [[2**53 + 1, 3], None]
    assert from_arrow(tensors([[1, None]], [2])).tolist() == [[1, None]]
    turned = tensors([range(24)], [2, 3, 4], permutation=[2, 0, 1])
    assert (
        from_arrow(turned).tolist()
        == np.arange(24).reshape(1, 2, 3, 4).transpose(0, 3, 1, 2).tolist()
    )


def test_pandas_columns_of_every_kind():
    pd = pytest.importorskip("pandas")
    chunked = pd.arrays.ArrowExtensionArray(pa.chunked_array([["a"], [None, "b"]]))
    for column in (
        pd.Series(["a", np.nan, "b"], dtype=object),
        pd.Series(["a", pd.NA, "b"], dtype="string"),
        pd.Series(chunked),
        pd.Index(chunked),
    ):
        assert from_arrow(column).tolist() == ["a", None, "b"]
        for data in (column, list(column), [list(column)], [[list(column), np.nan]]):
            assert Vocabulary.fit(data).tolist() == ["a", "b"]
        assert align_categoricals([column], [Vocabulary(["b"])]).tolist() == [[-1], [-1], [0]]
    assert Masked.from_list([1, pd.NA]).tolist() == [1, None]
    frame = pd.DataFrame({"when": pd.to_datetime([1, None], unit="s").as_unit("s"), "n": [1, 2]})
    assert from_arrow(frame)["when"].tolist() == [10**6, None]


def test_chunks_with_different_dictionaries(device):
    chunks = [
        pa.array(words).dictionary_encode() for words in (["a", None], ["c", "b", "a"], ["?"])
    ]
    vocab = Vocabulary(["a", "b", "c"], device=device)
    codes = align_categoricals([pa.chunked_array(chunks)], [vocab])
    assert codes.flatten().tolist() == [0, -1, 2, 1, 0, -1]


def overwritten(array, which, dtype, at, value):
    """Corrupts the array in place, where no constructor can object."""
    buffer = array.buffers()[which]
    size = np.dtype(dtype).itemsize
    ctypes.memmove(buffer.address + at * size, np.array(value, dtype).tobytes(), size)
    return array


LONG = ["a string of more than twelve bytes"] * 3
CORRUPT = {
    "falling offsets": lambda: overwritten(pa.array(LONG), 1, np.int32, 1, 2**30),
    "offsets past the end": lambda: overwritten(pa.array(LONG), 1, np.int32, 3, 2**30),
    "a view past its buffer": lambda: overwritten(
        pa.array(LONG, pa.string_view()), 1, np.int32, 3, 2**30
    ),
    "a view of no buffer": lambda: overwritten(
        pa.array(LONG, pa.string_view()), 1, np.int32, 2, 77
    ),
    "an index of -1": lambda: overwritten(pa.array(LONG).dictionary_encode(), 1, np.int32, 0, -1),
    "a large index": lambda: overwritten(pa.array(LONG).dictionary_encode(), 1, np.int32, 0, 1),
    "falling lists": lambda: overwritten(pa.array([LONG, LONG]), 1, np.int32, 1, -5),
    "strings within lists": lambda: overwritten(pa.array([LONG]), 3, np.int32, 1, 2**30),
    "a list view": lambda: overwritten(
        pa.array([LONG], pa.list_view(pa.string())), 2, np.int32, 0, 9
    ),
}


@pytest.mark.parametrize("name", CORRUPT)
def test_corrupt_arrays_are_refused(name):
    array = CORRUPT[name]()
    kind = pa.list_(pa.binary()) if "list" in name else pa.int64()
    for source in (array, pa.chunked_array([array, array])):
        for call in (
            from_arrow,
            Vocabulary.fit,
            lambda x: from_arrow(x, schema=kind),
            lambda x: align_categoricals([x], [Vocabulary()]),
        ):
            with pytest.raises((ValueError, IndexError, RuntimeError), match="corrupt|must not"):
                call(source)


def test_a_corrupt_awkward_array_is_refused():
    ak = pytest.importorskip("awkward")
    layout = ak.contents.IndexedArray(ak.index.Index64([10**9]), ak.to_layout([[1]]))
    with pytest.raises(ValueError, match="the Awkward array is corrupt"):
        from_awkward(layout)


def test_nothing_corrupt_is_exported(device):
    pytest.importorskip("awkward")
    values, falling = tensor([1, 2, 3], device), tensor([0, 3, 2], device)
    lists = Ragged(values, falling)
    for column in (
        lists,
        Ragged(lists, tensor([0, 2], device)),
        Strings(values.byte(), falling),
        Masked(values, tensor([True], device)),
        {"a": values, "b": values[1:]},
        {"outer": {"a": values, "b": values[1:]}},
    ):
        for export in (to_arrow, to_awkward):
            with pytest.raises((ValueError, RuntimeError), match="must not decrease|rows?:"):
                export(column)
    with pytest.raises(RuntimeError, match="must not decrease"):
        lists.to_nested()


def test_decimals_come_through_a_schema():
    prices = pa.array([decimal.Decimal("1.5"), None])
    assert from_arrow(prices, schema=pa.float64()).tolist() == [1.5, None]


def test_nested_tensors_pad_to_the_longest_list_and_combine(device):
    for x in (
        Ragged.from_list([[1.0, 2.0], [3.0]], device=device),
        from_arrow(pa.array([[9.0], [1.0, 2.0], [3.0]]), device=device)[1:],
    ):
        assert x.to_nested().to_padded_tensor(0).tolist() == [[1, 2], [3, 0]]
        assert (x.to_nested() - x.to_nested()).values().tolist() == [0, 0, 0]
        assert ((x * 3).to_nested() - x.to_nested()).values().tolist() == [2, 4, 6]


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()], ids=str)
def test_a_column_large_enough_to_go_in_pieces(device, kind):
    words = pa.array(["a", None, "a string of more than twelve bytes"] * 300_001, kind)
    for source in (words, pa.chunked_array([words[:700_000], words[700_000:]])):
        assert from_arrow(source, device=device).to_arrow().equals(words.cast(pa.large_string()))


def large_views():
    """Inline and not, in several buffers, with garbage in the views of nulls."""
    words = pa.array(["", None, "twelve bytes", "thirteen byte", "é" * 40] * 40_000)
    views = pa.concat_arrays([words[start:].cast(pa.string_view()) for start in (0, 3)])
    return overwritten(views, 1, np.int32, 4, 2**30)


def test_views_that_are_packed_on_the_device(device):
    views = large_views()
    in_small_buffers = pa.array([f"{n:0{n % 400}}" for n in range(100_000)], pa.string_view())
    for source in (views, views[7:], views[5:9], views.view(pa.binary_view()), in_small_buffers):
        expected = from_arrow(source)
        for schema in (None, pa.binary()):
            result = from_arrow(source, device=device, schema=schema)
            for part in ("data", "offsets", "valid"):
                ours, theirs = getattr(result, part), getattr(expected, part)
                if theirs is None and schema is not None:  # a nullable field always has a mask
                    theirs = torch.ones(len(source), dtype=torch.bool)
                torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_device=False)


def test_views_within_a_table(device):
    views = large_views()
    rows = len(views) // 2
    starts = np.arange(rows + 1, dtype=np.int32) * 2
    missing = pa.array(np.arange(rows) % 7 == 0)
    table = pa.table(
        {
            "number": np.arange(rows),
            "word": views[:rows],
            "label": pa.array(["a", None, "b"] * rows)[:rows].dictionary_encode(),
            "nothing": pa.nulls(rows),
            "words": pa.ListArray.from_arrays(starts, views, mask=missing),
            "backwards": pa.ListViewArray.from_arrays(starts[-2::-1], [2] * rows, views),
            "named": pa.StructArray.from_arrays([views[-rows:]], ["name"], mask=missing),
        }
    )
    typed = pa.schema(
        {"words": pa.list_(pa.string()), "number": pa.float32(), "nothing": pa.int8()}
    )
    for source in (table, pa.concat_tables([table[:5], table[5:]])):
        for schema in (None, typed):
            result = from_arrow(source, device=device, schema=schema)
            assert {part.device.type for part in tree_leaves(result)} == {torch.device(device).type}
            assert to_arrow(result).equals(to_arrow(from_arrow(source, schema=schema)))
    assert from_arrow(table, device=device, records=True)[:9].tolist() == table[:9].to_pylist()


@pytest.mark.parametrize(
    ("number", "kind"),
    [
        (np.float32(2**31), pa.int32()),
        (np.float64(2**63), pa.int64()),
        (np.float64(2**64), pa.uint64()),
        (np.float16("-inf"), pa.int32()),
        (np.int64(2**63 - 1), pa.float64()),
        (np.int32(2**31 - 1), pa.float32()),
        (np.int32(-(2**31)), pa.float16()),
        (np.int64(2**32), pa.uint32()),
    ],
    ids=str,
)
def test_a_number_beside_views_must_still_fit(device, number, kind):
    views, schema = large_views(), pa.schema({"word": pa.string(), "number": kind})
    numbers = np.ones(len(views), number.dtype)
    fitting = from_arrow(pa.table({"word": views, "number": numbers}), device=device, schema=schema)
    assert fitting["number"][:2].tolist() == [1, 1]
    numbers[7] = number
    with pytest.raises(ValueError, match="does not fit in"):
        from_arrow(pa.table({"word": views, "number": numbers}), device=device, schema=schema)


@pytest.mark.parametrize(
    ("word", "value"), [(0, -1), (0, 3), (0, 2**30), (1, 7), (2, -1), (2, 2), (3, -1), (3, 2**30)]
)
def test_a_corrupt_view_among_many_is_refused(device, word, value):
    with pytest.raises(ValueError, match="the Arrow array is corrupt"):
        from_arrow(overwritten(large_views(), 1, np.int32, 4 * 3 + word, value), device=device)


def test_the_device_refuses_the_views_that_arrow_refuses(device, rng):
    words = ["", "a", None, "twelve bytes", "thirteen byte", "é" * 40]
    verdicts = set()
    for _ in range(300):
        array = pa.concat_arrays([pa.array(words, pa.binary_view()) for _ in range(2)])
        overwritten(array, 1, np.uint8, rng.randrange(16 * len(array)), rng.choice((0, 1, 12, 255)))
        try:
            expected = from_arrow(array).tolist()
        except ValueError:
            expected = None
        buffers = string_views._buffers(array)
        data = torch.from_numpy(np.concatenate(buffers)).to(device)
        valid = tensor([word is not None for word in words * 2], device)
        strings = string_views._unpacked(data, list(map(len, buffers)), valid)
        assert (None if strings is None else strings.tolist()) == expected
        verdicts.add(expected is None)
    assert verdicts == {True, False}
