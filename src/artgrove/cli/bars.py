"""Progress bars on a terminal, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from artgrove.core import progress

PATIENCE = 1.0  # seconds of work before its bar appears


@contextmanager
def progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f}"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[progress.Advance]:
        task, started = bars.add_task(description, total=total, visible=False), time.monotonic()

        def advance(steps: int) -> None:
            long = time.monotonic() - started >= PATIENCE
            bars.update(task, advance=steps, visible=long)
            if long:
                bars.start()

        try:
            yield advance
        finally:
            bars.remove_task(task)
            if not bars.tasks and bars.live.is_started:
                bars.stop()

    with progress.listening(bar):
        yield
