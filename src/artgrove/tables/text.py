"""Users' text, made safe to print."""

import re

# Control characters, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    """One line that cannot steer a terminal, whatever the user's file held."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
