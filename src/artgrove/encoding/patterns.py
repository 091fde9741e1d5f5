"""How numbers, dates, truth values and missing cells are spelled as text."""

import re

MISSING = r"^(?i:\?|na|#?n/a|n\.a\.|<na>|nan|nat|null|\\N)$"  # among numbers, dates or booleans
NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
ISO_DATE = re.compile(r"[0-9]{4}-(?:0[1-9]|1[0-2])(?:-[0-3][0-9](?:[T ][0-9]{2}:[0-9]{2}.*)?)?")
TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1"))
TRUTHS = {word: bool(truth) for pair in TRUTH_PAIRS for truth, word in enumerate(pair)}
_MISSING = re.compile(MISSING)


def spells_missing(text: str) -> bool:
    return not (text := text.strip()) or bool(_MISSING.match(text))


def spells_number(text: str) -> bool:
    """Or a missing one."""
    return bool(NUMBER.fullmatch(text.strip())) or spells_missing(text)
