"""Every test runs with Numba's bounds checks on, so that a stray index is an error."""

import os
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
# Numba's cache does not tell checked code from unchecked.
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")
