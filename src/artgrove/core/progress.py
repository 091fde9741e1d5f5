"""Progress on long work. It is silent unless a caller, such as the command line, listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], object]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_SILENCE = nullcontext(lambda steps: None)


def track(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """A context that gives a function to call, from any thread, with each count of steps done."""
    listener = _listener.get()
    return listener(description, total) if listener else _SILENCE


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
