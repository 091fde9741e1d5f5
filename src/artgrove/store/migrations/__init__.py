"""Each module turns one format into the next, as plain data. No other code knows old names."""

from typing import Any

import numpy as np

from artgrove.store.migrations import format_1

_FROM = {1: format_1.migrate}


def migrate(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """A manifest in today's format. `arrays` are the file's members that it does not yet hold."""
    while content["format"] in _FROM:
        content = _FROM[content["format"]](content, arrays)
    return content
