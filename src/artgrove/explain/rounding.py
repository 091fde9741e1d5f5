"""Round numbers for cuts and for the ticks of charts."""

from collections.abc import Iterator
from math import floor, log10

_DATE_STEPS = (86400.0, 3600.0, 60.0, 1.0, 0.001)


def roundest(low: float, high: float, date: bool = False) -> float:
    """The number with the fewest digits in `low <= number < high`, or the roundest time.

    >>> roundest(64, 65), roundest(0.4871, 0.5123), roundest(1234.5, 1290)
    (64.0, 0.5, 1250.0)
    """
    middle = low / 2 + high / 2
    for step in _DATE_STEPS if date else _steps(max(abs(low), abs(high))):
        nearest = round(middle / step)
        for multiple in (nearest, nearest - 1):
            number = float(f"{multiple * step:.15g}")
            if low <= number < high:
                return number
    return low


def _steps(size: float) -> Iterator[float]:
    top = floor(log10(max(size, 1e-290))) + 1
    for power in range(top, top - 15, -1):
        yield from (10.0**power, 10.0**power / 2)
