"""Dates and timestamps, which are stored as counts of days and of microseconds since 1970, in UTC."""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np

DAY = 86_400_000_000
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
_EPOCH_ORDINAL = _EPOCH.toordinal()
_MICROSECOND = dt.timedelta(microseconds=1)

# The years 1 to 9999, which is what a row's value can express.
LIMITS = {"date": (-719_162, 2_932_896), "timestamp": (-719_162 * DAY, 2_932_897 * DAY - 1)}


def date_of(days: int) -> dt.date:
    return dt.date.fromordinal(days + _EPOCH_ORDINAL)


def timestamp_of(microseconds: int) -> dt.datetime:
    return _EPOCH + _MICROSECOND * microseconds


def microseconds_of(value: dt.date | np.datetime64) -> int:
    """A time without a zone is taken as UTC, and a date as its midnight. Raises ValueError, saying why."""
    if value != value:
        raise ValueError("is not a time; pass None for a null")
    if isinstance(value, np.datetime64):
        coarse: Any = value.astype("datetime64[us]")
        if coarse.astype(value.dtype) != value:
            raise ValueError("is finer than a microsecond, or outside the years 1 to 9999")
        count = int(coarse.astype(np.int64))
    elif isinstance(value, dt.datetime):
        if getattr(value, "nanosecond", 0):
            raise ValueError("is finer than a microsecond; round it first")
        plain = dt.datetime.combine(value.date(), value.time(), dt.timezone.utc)
        count = (plain - _EPOCH - (value.utcoffset() or dt.timedelta())) // _MICROSECOND
    else:
        count = (value.toordinal() - _EPOCH_ORDINAL) * DAY
    if not LIMITS["timestamp"][0] <= count <= LIMITS["timestamp"][1]:
        raise ValueError("is outside the years 1 to 9999")
    return count
