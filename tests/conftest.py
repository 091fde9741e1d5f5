"""Every test runs with Numba's bounds checks on, so that a stray index is an error."""

import os
from pathlib import Path

import pytest

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(__file__).parent.parent / ".numba_cache")


@pytest.fixture(scope="session", autouse=True)
def share_the_compiling():
    """Parallel test processes divide the grove's kernels, or each would wait for the other."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        from artgrove.grove.precompile import fill_cache

        fill_cache()
