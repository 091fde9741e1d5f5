"""Numbers as people write them: decimal commas, thousands marks, currencies and units."""

import polars as pl

from artgrove.io.options import Decimal

LARGEST = 1e300
SECONDS = "seconds"  # the unit of durations and of times of day
CLOCK = r"^(-?)([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"
_CURRENCY = "$€£¥₹₩₽"
_PARTS = (
    rf"^(?<sign>[+-]?)(?<before>[{_CURRENCY}]?) ?"
    r"(?<digits>[+-]?[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][+-]?[0-9]+)?)"
    rf" ?(?<after>(?:[{_CURRENCY}%‰°℃℉\p{{L}}][\p{{L}}/²³]{{0,11}})?)$"
)
# Thousands, in threes or as in India.
_GROUPED = {
    "point": r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{2})*(?:[,' ][0-9]{3})+(?:\.[0-9]*)?$",
    "comma": r"^[+-]?[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+(?:,[0-9]*)?$",
}
_IP_ADDRESS = r"^(?:[0-9]{1,3}\.){3}[0-9]{1,3}$"
_THOUSANDS = {"point": ",", "comma": "."}


def plain_numbers(text: pl.Series, mark: Decimal) -> pl.Series:
    """Null for all but bare numbers. This is the quick way, and `split_units` the thorough one."""
    if mark == "comma":
        text = text.str.replace_many([".", ","], ["!", "."])
    return text.cast(pl.Float64, strict=False)


def clock_seconds(text: pl.Series) -> pl.Series:
    """Null for all but cells such as 30:05:00."""
    sign, *parts = text.str.extract_groups(CLOCK).struct.unnest()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    return (hours * 3600 + minutes * 60 + seconds) * (1 - 2 * (sign == "-").cast(pl.Int8))


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's signed digits and its unit. Both are null where the cell is no number."""
    text = text.str.replace_many(["−", "\xa0", "\u202f", "\u2009", "’"], ["-", " ", " ", " ", "'"])
    if text.str.starts_with("(").any():  # an accountant's minus
        text = text.str.replace(rf"^\(([{_CURRENCY}]?[0-9.,]+)\)$", "-$1")
    if text.str.ends_with("-").any():  # only after a fraction, because 2- is a grade
        text = text.str.replace(r"^([0-9.,]*[.,][0-9]+)-$", "-$1")
    if not text.str.contains("[^0-9.,' +-]").any():
        return text, text.str.slice(0, 0)
    sign, before, digits, after = text.str.extract_groups(_PARTS).struct.unnest()
    return sign + digits, before + after


def read_digits(digits: pl.Series, mark: Decimal) -> pl.Series:
    numbers = plain_numbers(digits, mark)
    if numbers.null_count() == digits.null_count():
        return numbers
    ungrouped = digits.str.replace_many([_THOUSANDS[mark], "'", " "], [""] * 3)
    return plain_numbers(ungrouped, mark).zip_with(
        digits.str.contains(_GROUPED[mark]).fill_null(False), numbers
    )


def evident_mark(cells: pl.Series) -> tuple[Decimal | None, pl.Series]:
    """The decimal mark that the cells prove, and those of them that would read either way."""
    marked = cells.filter(cells.str.contains("[.,]")).str.strip_chars()
    marked = marked.filter(~marked.str.contains(_IP_ADDRESS))
    digits = split_units(marked)[0]
    point, comma = (read_digits(digits, mark).is_not_null() for mark in ("point", "comma"))
    points, commas = int((point & ~comma).sum()), int((comma & ~point).sum())
    mark: Decimal | None = None if points + commas == 0 else "comma" if commas > points else "point"
    return mark, marked.filter(point & comma)
