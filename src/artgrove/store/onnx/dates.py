"""The parts of a date, from its seconds since 1970 in UTC."""

from functools import cache

import numpy as np

from artgrove.encoding.dates import DAY, YEARS, offset_changes
from artgrove.kernels.arrays import Longs
from artgrove.store.onnx.arrays import look_up, search_sorted, stack, where
from artgrove.store.onnx.graph import Tensor

# The calendar repeats itself after 400 years, and so do a time zone's rules for the future.
_MONTHS = np.arange("1970", "2370", dtype="datetime64[M]").astype("datetime64[D]").astype(np.int64)
_CYCLE = 146_097  # days
# Before the first of these no zone changed. From the second on, changes are regular, months apart.
_FIRST, _REGULAR = np.array(["1840", "2100"], "datetime64[D]")


def date_parts(seconds: Tensor, zone: str, offset: float) -> Tensor:
    """`encoding.dates.date_parts`, for one column."""
    missing = seconds.isnan()
    local = (where(missing, 0, seconds) + offset).clip(*YEARS).astype(np.int64).reshape(-1)
    if zone:
        local += _utc_offsets(local, zone)
    days = (local - local % DAY) / DAY
    day = (days % _CYCLE).astype(np.float64)
    month = search_sorted(_MONTHS[1:], day, "right")
    parts = [
        (local % DAY).astype(np.float64) / 3600,
        (days + 3) % 7 + 1,
        month % 12 + 1,
        day - look_up(_MONTHS, month - month % 12).astype(np.float64) + 1,
    ]
    return where(missing, np.nan, stack([part.astype(np.float64) for part in parts]))


@cache
def _changes(zone: str) -> tuple[Longs, Longs]:
    later = _REGULAR + np.arange(0, _CYCLE + 60, 30)
    return offset_changes(zone, np.r_[np.arange(_FIRST, _REGULAR, 3), later])


def _utc_offsets(seconds: Tensor, zone: str) -> Tensor:
    changes, offsets = _changes(zone)
    regular = _REGULAR.astype(np.int64) * DAY
    early = where(seconds > regular, (seconds - regular) % (_CYCLE * DAY) + regular, seconds)
    return look_up(offsets, search_sorted(changes, early.astype(np.float64), "right"))
