"""Dates as people write them, with or without a time of day."""

from itertools import product

import polars as pl

from artgrove.io.options import DateOrder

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
