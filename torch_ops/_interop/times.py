"""Timestamps, dates, times of day and durations, as exact counts of a unit."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import with_valid
from .buffers import shared_tensor

NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
NANOSECONDS |= {"D": 24 * NANOSECONDS["h"], "W": 7 * 24 * NANOSECONDS["h"]}

INSTANT, TIME_OF_DAY, DURATION = "a date or timestamp", "a time of day", "a duration"

_EPOCH = dt.datetime(1970, 1, 1)
_LARGEST = 2**63 - 1


class Clock(NamedTuple):
    """What the integers of a column of times count."""

    name: str
    sort: str | None
    """None takes any sort."""
    tick: int
    """The nanoseconds in one count."""
    step: int
    """Each value is a multiple of these nanoseconds: date64 counts whole days in milliseconds."""


MICROSECONDS = Clock("int64 microseconds", None, 1000, 1000)


def _refusal(value: object, clock: Clock, where: str) -> ValueError:
    advice = "; to keep its unit, give from_arrow or collate its type in schema="
    return ValueError(
        f"the time {value} does not fit in {clock.name}{where} without loss"
        + (advice if clock is MICROSECONDS else "")
    )


def _require_sort(sort: str | None, clock: Clock, where: str) -> None:
    if clock.sort not in (None, sort):
        raise TypeError(f"cannot cast {sort} to {clock.name}{where}")


def rescaled(
    counts: Tensor, source: Clock, target: Clock, seen: Callable[[], Tensor | None], where: str
) -> Tensor:
    """Counts of `target`, as int64. Each that is `seen` must be exact."""
    _require_sort(source.sort, target, where)
    counts = counts.long()
    if (source.tick, source.step) == (target.tick, target.step):
        return counts
    common = math.gcd(source.tick, target.step)
    divisor, factor = target.step // common, source.tick // common * (target.step // target.tick)
    steps = counts if divisor == 1 else counts // divisor
    limit = _LARGEST // factor
    is_lost = (steps > limit) | (steps < -limit) | (steps * divisor != counts)
    if is_lost.any():
        visible = seen()
        lost = counts[is_lost if visible is None else is_lost & visible]
        if len(lost) > 0:
            raise _refusal(f"{int(lost[0])} of {source.name}", target, where)
    return steps * factor


def _with_clock(times: Any) -> tuple[Any, Clock]:
    """NumPy's times, an array or one, in a unit of fixed length."""
    is_instant = times.dtype.kind == "M"
    if is_instant and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        times = times.astype("datetime64[D]")
    unit, count = np.datetime_data(times.dtype)
    if unit not in NANOSECONDS and not np.isnat(times).all():
        raise TypeError(f"the NumPy type {times.dtype} is not supported")
    tick = NANOSECONDS.get(unit, 1) * count
    return times, Clock(str(times.dtype), INSTANT if is_instant else DURATION, tick, tick)


def from_numpy_times(array: np.ndarray, valid: np.ndarray | None = None) -> AnyColumn:
    """Microseconds. NaT is missing, and so is what is not `valid`."""
    array, clock = _with_clock(array)
    present = ~np.isnat(array) if valid is None else valid & ~np.isnat(array)
    mask = None if valid is None and present.all() else shared_tensor(present)
    counts = torch.from_numpy(array.astype(np.int64))
    return with_valid(rescaled(counts, clock, MICROSECONDS, lambda: mask, ""), mask)


def _nanoseconds(value: Any) -> tuple[str | None, int]:
    if hasattr(value, "asm8"):  # pandas' subclasses have more digits than Python's classes
        value = value.asm8
    if isinstance(value, (np.datetime64, np.timedelta64)):
        value, clock = _with_clock(value)
        return clock.sort, int(value.astype(np.int64)) * clock.tick
    if isinstance(value, dt.datetime):
        offset = value.utcoffset() or dt.timedelta()
        sort, elapsed = INSTANT, value.replace(tzinfo=None) - _EPOCH - offset
    elif isinstance(value, dt.date):
        sort, elapsed = INSTANT, value - _EPOCH.date()
    elif isinstance(value, dt.time):
        sort, elapsed = TIME_OF_DAY, dt.datetime.combine(_EPOCH, value, None) - _EPOCH
    else:
        sort, elapsed = DURATION, value
    return sort, elapsed // dt.timedelta(microseconds=1) * 1000


def count_of(value: object, clock: Clock, where: str = "") -> int:
    """One of `TIME_TYPES`, exactly. With no time zone it counts as UTC, as in Arrow."""
    sort, nanoseconds = _nanoseconds(value)
    _require_sort(sort, clock, where)
    if nanoseconds % clock.step != 0 or abs(nanoseconds) > _LARGEST * clock.tick:
        raise _refusal(value, clock, where)
    return nanoseconds // clock.tick
