"""Users' text, names and numbers as messages, figures and the report print them."""

import re
from collections.abc import Iterable

# Control characters, and the marks that reverse the direction of text.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """One line that cannot steer a terminal, whatever the user's file held."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def shortened(cell: object, most: int = 60) -> str:
    return text if len(text := str(cell)) <= most else f"{text[: most - 3]}..."


def listed(names: Iterable[str], most: int = 8) -> str:
    shown = [shortened(name, 100) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None, absent: str = "-") -> str:
    return absent if share is None or share != share else f"{share:.1%}"


def amount(number: float | None, absent: str = "-") -> str:
    if number is None:
        return absent
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
