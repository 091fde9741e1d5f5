"""Tell a last row of totals from a row of data."""

from itertools import islice

import numpy as np
import polars as pl

from artgrove.io.grid import stripped

_WORDS = (
    "(?:grand |sub-?)?tota+l[esi]*|totaux|sum|summe|somme|suma|(?:ins)?gesamt|gesamtergebnis"
    "|razem|итого|всего|合计|合計|总计|average|mean"
)
_ONLY_A_WORD = rf"^(?i:{_WORDS}) ?:?$"
_HAS_A_WORD = rf"(?i:\b(?:{_WORDS}|all|overall|avg)\b)"
_TEXT = (pl.String, pl.Categorical, pl.Enum)
_FEWEST_ROWS, _COLUMNS, _SAMPLE = 5, 50, 1000


class Totals:
    """Adds up the columns of numbers, batch by batch."""

    def __init__(self) -> None:
        self._sums: dict[str, np.ndarray] = {}  # each with the count of its cells
        self._first: dict[str, pl.Series] = {}  # cells, which show how large one usually is
        self._last: dict[str, float] = {}
        self._rows = 0

    def add(self, columns: list[pl.Series]) -> None:
        self._rows += len(columns[0]) if columns else 0
        self._last = {}
        for column in islice((one for one in columns if one.dtype == pl.Float64), _COLUMNS):
            name = column.name
            self._sums[name] = self._sums.get(name, 0) + np.array([column.sum(), column.count()])
            if name not in self._first:
                self._first[name] = column[: min(_SAMPLE, len(column) - 1)].rechunk()
            if (last := column[-1]) is not None:
                self._last[name] = last

    def is_last_row(self, cells: list[pl.Series]) -> bool:
        """Of the rows that were added. `cells` may have a word such as Total in that row."""
        if self._rows < _FEWEST_ROWS:
            return False
        sums = means = 0
        for name, last in self._last.items():
            total, count = self._sums[name] - (last, 1)
            sizes = np.nan_to_num(abs(self._first[name].to_numpy()))
            if last == 0 or np.count_nonzero(sizes) < 3:
                continue
            gap = abs(total / last - 1)
            # No row of data is both the sum of the others and far beyond each of them.
            if gap <= 1e-3 and abs(last) > 5 * sizes.max():
                return True
            sums += gap <= (1e-3 if abs(last) > 2 * sizes.max() else 1e-9)
            means += np.ptp(sizes) > 0 and abs(total / count / last - 1) <= 5e-3
        if (sums or 2 * means > len(self._last)) and has_own_word(cells, _HAS_A_WORD):
            return True
        enough = sums > (self._rows < 2 * _FEWEST_ROWS)
        return bool(enough and 2 * (sums + means) >= len(self._last))


def has_own_word(columns: list[pl.Series], pattern: str = _ONLY_A_WORD) -> bool:
    """Whether the last row has a word such as Total, which its column has nowhere else."""
    texts = [one for one in columns if isinstance(one.dtype, _TEXT)]
    if not texts or len(texts[0]) < _FEWEST_ROWS:
        return False
    last = stripped(pl.Series([column[-1] for column in texts], dtype=pl.String))
    places = last.str.contains(pattern).arg_true()
    return any((stripped(texts[place]) == last[place]).sum() == 1 for place in places)


def totals_error(row: int, footer: int | None) -> ValueError:
    return ValueError(
        f"Row {row:,} looks like a row of totals. Pass --footer-rows {(footer or 0) + 1} to leave "
        f"it out{'' if footer else ', or --footer-rows 0 if it is data'}."
    )
