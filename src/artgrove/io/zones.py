"""Named time zones for the offsets from UTC that files give. Polars and models take only names."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from artgrove.encoding.dates import is_zone

_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)")
_REGIONS = ("Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific")
# Many zones have the same clocks. These are tried first, as the best known of them.
_USUAL = [
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles")),
    *("Asia/Kolkata", "Asia/Kathmandu", "Australia/Darwin", "Australia/Sydney", "Pacific/Auckland"),
]


def fitting_zone(moments: Sequence[datetime], offsets: Sequence[timedelta]) -> str | None:
    """A zone that had these offsets at these moments, which are in UTC."""
    for name in filter(is_zone, _candidates(offsets[0])):
        zone = ZoneInfo(name)
        found = (moment.replace(tzinfo=UTC).astimezone(zone).utcoffset() for moment in moments)
        if all(own == offset for own, offset in zip(found, offsets, strict=True)):
            return name
    return None


def _candidates(offset: timedelta) -> Iterator[str]:
    hours = offset // timedelta(hours=1)
    yield f"Etc/GMT{-hours:+}" if hours else "UTC"  # these names have the sign reversed
    yield from _USUAL
    yield from sorted(name for name in available_timezones() if name.startswith(_REGIONS))


@cache
def zone_with_offset(offset: timedelta) -> str:
    """A zone that keeps it in winter and summer, or else UTC."""
    return fitting_zone([datetime(2024, 1, 1), datetime(2024, 7, 1)], [offset] * 2) or "UTC"


def fixed_offset(dtype: pl.DataType) -> timedelta | None:
    """Of a column of times whose zone is one such as +05:30."""
    if not (isinstance(dtype, pl.Datetime) and (match := _OFFSET.fullmatch(dtype.time_zone or ""))):
        return None
    sign, hours, minutes = match.groups()
    return timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
