"""Round numbers for cuts and for the ticks of charts."""

from collections.abc import Iterator
from math import floor, log10

_DATE_STEPS = (86400.0, 3600.0, 60.0, 1.0, 0.001)


def roundest(low: float, high: float, date: bool = False, central: bool = False) -> float:
    """The number with the fewest digits in `low <= number < high`, or the roundest time.

    With `central` it is the midpoint, rounded as far as it stays in the middle half of the gap.

    >>> roundest(64, 65), roundest(64, 65, central=True), roundest(1234.5, 1290)
    (64.0, 64.5, 1250.0)
    """
    middle = low / 2 + high / 2
    if central:
        rounded = (float(f"{middle:.{digits}e}") for digits in range(16))
        numbers = (number for number in rounded if abs(number - middle) <= (high - low) / 4)
    else:
        steps = _DATE_STEPS if date else _steps(max(abs(low), abs(high)))
        multiples = ((round(middle / step) - less) * step for step in steps for less in (0, 1))
        numbers = (float(f"{multiple:.15g}") for multiple in multiples)
    return next((number for number in numbers if low <= number < high), low)


def _steps(size: float) -> Iterator[float]:
    top = floor(log10(max(size, 1e-290))) + 1
    for power in range(top, top - 15, -1):
        yield from (10.0**power, 10.0**power / 2)
