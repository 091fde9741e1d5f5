"""Dates as people write them, with or without a time of day."""

import re
from datetime import date, timedelta
from itertools import product

import polars as pl

from artgrove.io.grid import CellError
from artgrove.io.options import DateOrder
from artgrove.io.zones import fitting_zone

_MONTH = "[A-Za-z]{3,9}"
_DAY = "|".join(
    [
        r"[12][0-9]{3}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[12][0-9]{3}-[01][0-9]",
        r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}",
        r"[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}",
        rf"[0-9]{{1,2}}[-/. ]+{_MONTH}[-/., ]+[0-9]{{2,4}}",
        rf"{_MONTH}[-. ]+(?:[0-9]{{1,2}}[-, ]+)?[0-9]{{4}}",
    ]
)
_SHAPE = rf"^(?<day>{_DAY})(?:[ T,]+(?<time>[0-9]{{1,2}}:[0-9]{{2}}.*))?$"
_EITHER_ORDER = r"^(?<first>[0-9]{1,2})(?<mark>[-/.])(?<second>[0-9]{1,2})[-/.][0-9]{2}"
# %y comes first, because %Y would take 24 for the year 24.
_ORDERED = {"day-first": ["%d-%m-%y", "%d-%m-%Y"], "month-first": ["%m-%d-%y", "%m-%d-%Y"]}
_NAMED = ["%d-%B-%y", "%d-%B-%Y", "%B-%d-%Y"]
_TIMES = ["%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%I:%M:%S%p", "%I:%M%p"]
_OFFSET = r"(:[0-9]{2}(?:\.[0-9]+)?) ?(?:Z|UTC|[+-][0-9]{2}(?::?[0-9]{2})?)$"
_SHORT_YEAR = rf"^([0-9]{{1,2}}[-/. ]+(?:[0-9]{{1,2}}|{_MONTH})[-/., ]+)([0-9]{{2}})([ T,].*|$)"
_BIRTH = re.compile(r"birth|geburt|naissance|nacimiento|(?<![a-z])(dob|born)(?![a-z])", re.I)
_YEARS_AHEAD, _USUAL_FIRST_YEAR = 10, 1969
# A whole date and no zone, which a typed cell holds as it is.
COMPLETE = (
    r"^(?:[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|\w+[-/. ]+\w+[-/., ]+[0-9]{4})"
    r"(?:[ T,]+[0-9]{1,2}(?::[0-9]{2}){1,2}(?:\.[0-9]{1,6}0*)?(?: ?[AaPp][Mm])?)?$"
)


def date_shaped(text: pl.Series) -> pl.Series:
    return text.str.contains(_SHAPE)


def needs_order(text: pl.Series) -> pl.Series:
    """Where day and month could change places."""
    return date_shaped(text) & text.str.contains(_EITHER_ORDER)


def evident_order(cells: pl.Series) -> DateOrder | None:
    """A day past 12 tells, and so do dots, which nobody writes month first."""
    dates = cells.filter(needs_order(cells))
    first, mark, second = dates.str.extract_groups(_EITHER_ORDER).struct.unnest()
    days_first, days_second = ((part.cast(pl.Int64) > 12).sum() for part in (first, second))
    if days_second > days_first:
        return "month-first"
    return "day-first" if days_first or (len(mark) and (mark == ".").all()) else None


def with_centuries(text: pl.Series, name: str, last_year: int | None) -> pl.Series:
    """Years of two digits as four. No birth is in the future, and few dates are far in it."""
    if not text.str.contains(_SHORT_YEAR).any():
        return text
    start, digits, end = text.str.extract_groups(_SHORT_YEAR).struct.unnest()
    now, born = date.today().year, _BIRTH.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    last = min(now, last_year or now) if born else last_year or now + _YEARS_AHEAD
    years = last - (last - digits.cast(pl.Int64)) % 100
    if not (born or last_year) and (either := years < _USUAL_FIRST_YEAR).any():
        year = years.filter(either)[0]
        advice = f"Pass the latest year that two digits can mean, as in --last-year {now}."
        raise CellError(text, either, f"may be in {year} or in {year + 100}. {advice}")
    return (start + years.cast(pl.String) + end).fill_null(text).alias(text.name)


def zone_of(text: pl.Series, dates: pl.Series, order: DateOrder) -> str | None:
    """The zone that the cells' offsets fit: "" if they have none, and None if no one zone does."""
    places = (text.str.contains(_OFFSET) & dates.is_not_null()).arg_true()
    if places.is_empty():
        return ""
    places = places.gather_every(len(places) // 2000 + 1)
    local = read_dates(text.gather(places).str.replace(_OFFSET, "$1"), order)
    moments = dates.gather(places)
    return fitting_zone(moments.to_list(), (local - moments).fill_null(timedelta()).to_list())


def read_dates(text: pl.Series, order: DateOrder) -> pl.Series:
    """Times in UTC, and null where a cell is no date."""
    if text.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?: [0-9:]{8})?$").all():
        whole = (text + " 00:00:00").str.slice(0, 19)
        return whole.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
    day, time = text.str.extract_groups(_SHAPE).struct.unnest()
    day = day.str.replace_all("[-/., ]+", "-")
    day = day.str.replace("^([0-9]{4}-[0-9]{2})$", "$1-01").str.replace(
        f"^({_MONTH})-([0-9]{{4}})$", "$1-01-$2"
    )
    time = time.fill_null("00:00:00").str.replace_many([" ", "UTC"], ["", "Z"])
    whole, year_first = day + " " + time, day.str.contains("^[0-9]{4}-")
    dates = pl.Series(text.name, dtype=pl.Datetime("us")).extend_constant(None, len(text))
    for rows, days in ((year_first, ["%Y-%m-%d"]), (~year_first, _ORDERED[order] + _NAMED)):
        for clock, calendar in product(_TIMES, days):
            unread = (rows & dates.is_null()).arg_true()
            if unread.is_empty():
                break
            found = whole.gather(unread).str.to_datetime(
                f"{calendar} {clock}", time_unit="us", strict=False
            )
            dates = dates.scatter(unread, found.dt.replace_time_zone(None))
    return dates
