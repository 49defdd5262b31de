"""Times are microseconds whatever their source, and a schema keeps any other unit."""

import datetime as dt

import numpy as np
import pytest
import torch

from torch_ops import Ragged, collate, from_arrow, from_awkward, from_numpy, histogram, to_arrow

pa = pytest.importorskip("pyarrow")
pd = pytest.importorskip("pandas")

UNITS = ("s", "ms", "us", "ns")
NEW_YEAR, MICROSECONDS = dt.datetime(2020, 1, 1), 1577836800 * 10**6
TIMES = [
    *((pa.timestamp(unit), NEW_YEAR, MICROSECONDS) for unit in UNITS),
    (pa.timestamp("ms", "Asia/Tokyo"), NEW_YEAR.replace(tzinfo=dt.timezone.utc), MICROSECONDS),
    (pa.date32(), dt.date(1969, 12, 31), -86_400 * 10**6),
    (pa.date64(), NEW_YEAR.date(), MICROSECONDS),
    *((pa.duration(unit), dt.timedelta(minutes=-2), -120 * 10**6) for unit in UNITS),
    *(
        (make(unit), dt.time(0, 1), 60 * 10**6)
        for make, unit in [(pa.time32, "s"), (pa.time64, "ns")]
    ),
]


@pytest.mark.parametrize(("kind", "value", "expected"), TIMES, ids=[str(row[0]) for row in TIMES])
def test_every_type_is_microseconds_and_comes_back(device, kind, value, expected):
    array = pa.array([None, value, None], kind)
    for column in (
        from_arrow(array[1:], device=device),
        from_arrow(array[1:].dictionary_encode()),
        from_arrow(array[1:], schema=pa.int64()),
        collate([value, None]),
        collate([value, None], schema=pa.int64()),
    ):
        assert (column.tolist(), column.dtype) == ([expected, None], torch.int64)
    lists = pa.array([[value, None], None], pa.list_(kind))
    assert from_arrow(lists).tolist() == [[expected, None], None]
    loaded = from_arrow(lists, schema=lists.type, device=device)
    assert collate([[value, None], None], schema=lists.type).tolist() == loaded.tolist()
    assert to_arrow(loaded, schema=lists.type).equals(lists)


@pytest.mark.parametrize("unit", ["M", "D", "12h", *UNITS])
def test_numpy_awkward_and_pandas_agree(unit):
    ak = pytest.importorskip("awkward")
    array = np.array(["2020-01-01", "NaT"], f"datetime64[{unit}]")
    columns = [from_numpy(array), collate([array])[0], collate(list(array))]
    if unit in UNITS:
        series = pd.Series(array)
        columns += [from_awkward(ak.Array(array)), from_arrow(series), collate(list(series))]
    for column in columns:
        assert column.tolist() == [MICROSECONDS, None]


def test_objects_in_pandas_keep_their_time_of_day():
    series = pd.Series([NEW_YEAR.date(), NEW_YEAR.replace(hour=1), None])
    assert from_arrow(series).tolist() == [MICROSECONDS, MICROSECONDS + 3600 * 10**6, None]
    assert from_arrow(series, schema=pa.timestamp("s")).tolist() == [1577836800, 1577840400, None]
    nested = from_arrow(pd.DataFrame({"visits": [list(series), None]}))["visits"]
    assert nested.tolist() == [from_arrow(series).tolist(), None]


def test_no_digit_is_lost():
    fine, far = np.array([1001], "datetime64[ns]"), np.array([2**62], "timedelta64[s]")
    for array in (fine, far):
        for call in (from_numpy, lambda x: from_arrow(pa.array(x)), lambda x: collate(list(x))):
            with pytest.raises(ValueError, match="does not fit in int64 microseconds.*schema="):
                call(array)
        kind = pa.array(array).type
        assert from_arrow(pa.array(array), schema=kind).tolist() == array.view("i8").tolist()
        assert collate([array], schema=pa.list_(kind))[0].tolist() == array.view("i8").tolist()
    noon = [NEW_YEAR.replace(hour=12)]
    for kind in (pa.date32(), pa.date64()):
        for call in (collate, lambda x, schema: from_arrow(pa.array(x), schema=schema)):
            with pytest.raises(ValueError, match="does not fit in date"):
                call(noon, schema=kind)
            with pytest.raises(TypeError, match="cannot cast a duration to date"):
                call([dt.timedelta(1)], schema=kind)


def test_a_hidden_time_is_no_reason_to_refuse():
    ak = pytest.importorskip("awkward")
    times, second = np.array([1001, 2000], "datetime64[ns]"), np.array([True, False])
    assert from_numpy(np.ma.array(times, mask=second)).tolist() == [None, 2]
    assert from_arrow(pa.array(times, mask=second)).tolist() == [None, 2]
    assert from_awkward(ak.mask(times, ~second)).tolist() == [None, 2]
    assert from_awkward(ak.unflatten(times[::-1], 1)[:1]).tolist() == [[2]]


def test_collate_converts_each_time_straight():
    days = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)]
    assert collate(days, schema=pa.timestamp("s")).tolist() == [1704067200, 1704110400]
    paris = dt.datetime(1970, 1, 1, 1, 0, 1, tzinfo=dt.timezone(dt.timedelta(hours=1)))
    mixed = [pd.Timestamp(1), np.datetime64(2, "s"), paris, pd.Timestamp(paris), 5, "1970-01-01"]
    blanks = [pd.NaT, np.datetime64("NaT"), pd.NA, np.nan]
    expected = [1, 2 * 10**9, 10**9, 10**9, 5, 0, *[None] * 4]
    assert collate(mixed + blanks, schema=pa.timestamp("ns")).tolist() == expected
    spans = [pd.Timedelta(1), np.timedelta64(1, "us"), dt.timedelta(microseconds=-1)]
    assert collate(spans, schema=pa.duration("ns")).tolist() == [1, 1000, -1000]


def test_microseconds_go_back_as_microseconds_only():
    x = Ragged.from_list([[MICROSECONDS]])
    assert to_arrow(x, schema=pa.list_(pa.timestamp("us"))).to_pylist() == [[NEW_YEAR]]
    for unit in ("s", "ms", "ns"):
        with pytest.raises(ValueError, match="looks like microseconds"):
            to_arrow(x, schema=pa.list_(pa.timestamp(unit)))
    for kind in (pa.date32(), pa.time64("us")):
        with pytest.raises(ValueError, match="does not fit in"):
            to_arrow(x, schema=pa.list_(kind))


@pytest.mark.parametrize(
    "time", [np.timedelta64(5, "ns"), np.datetime64(5, "ns"), np.array(5, "m8[ns]"), NEW_YEAR]
)
def test_a_time_is_no_number_since_a_column_has_no_unit(time):
    x = Ragged.from_list([[1, None, 7]])
    for call in (
        lambda: x > time,
        lambda: x + time,
        lambda: x.fill_none(time),
        lambda: x.to_padded(fill=time),
        lambda: x.searchsorted(time),
        lambda: x.rolling("sum", time, by=x),
        lambda: histogram(x, [time, time]),
        lambda: histogram(x, 2, (time, time)),
    ):
        with pytest.raises(TypeError, match="is the time .* count microseconds"):
            call()


def test_periods_are_not_taken_for_microseconds():
    days = pd.Series(pd.period_range("2020-01-01", periods=1, freq="D"))
    for schema in (None, pa.timestamp("us")):
        with pytest.raises(TypeError, match="to_timestamp"):
            from_arrow(days, schema=schema)
    assert from_arrow(days.dt.to_timestamp()).tolist() == [MICROSECONDS]
    assert from_arrow(days, schema=pa.int64()).tolist() == [18262]
