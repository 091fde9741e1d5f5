"""Keep Ctrl-C from leaving a model half taught."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

_MANY_ROWS = 500  # take longer to learn than a model takes to copy


@contextmanager
def all_or_nothing(model: Any, rows: int, refits: bool = False) -> Iterator[None]:
    """Around an update. A long one is undone, and a brief one is over before Ctrl-C is raised."""
    if rows < _MANY_ROWS and not refits:
        with _deferred():
            yield
        return
    before = deepcopy(model.state_)
    try:
        yield
    except BaseException as error:
        model.state_, cause = before, error
        while isinstance(cause, SystemError) and cause.__cause__:  # as Numba reports it
            cause = cause.__cause__
        if isinstance(cause, KeyboardInterrupt):
            raise cause from None
        raise


@contextmanager
def _deferred() -> Iterator[None]:
    handler, caught = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *given: caught.append(given))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])
