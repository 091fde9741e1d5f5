"""Keep the progress of a long run, so that the same command goes on where it was stopped."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import artgrove
from artgrove.cli import console
from artgrove.cli.outputs import files_of
from artgrove.io.permissions import POSIX

INTERVAL = 10.0  # seconds between checkpoints, at the least
WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time


def _folder_for(model: Path) -> Path:
    """One that another user's run has left is closed to this one."""
    usual = model.with_name(f".{model.name}.checkpoint")
    if not POSIX:
        return usual
    own = model.with_name(f".{model.name}.{os.geteuid()}.checkpoint")
    taken = usual.exists() and not os.access(usual, os.R_OK | os.W_OK)
    return own if taken or own.exists() else usual


class Checkpoints:
    """A context for the only writer of `out`. If it ends well, the checkpoints are removed.

    A checkpoint is a model file whose name says which run it is from and how many batches it holds.
    """

    def __init__(self, out: Path, inputs: Sequence[Path], settings: object) -> None:
        self._folder, files = _folder_for(out.resolve()), files_of(*inputs)
        self._run = None  # what came through a pipe may not come again
        if all(file.is_file() and str(file) != "-" for file in files):
            stamps = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
            self._run = hashlib.sha256(ascii((stamps, settings)).encode()).hexdigest()[:16]
        self._due = time.monotonic() + INTERVAL

    def resume(self, model: Any) -> tuple[Any, int]:
        """The model to go on with, and how many batches it has learned."""
        for path in self._saved():
            with suppress(ValueError):  # a damaged checkpoint costs only time
                found = artgrove.load(path), int(path.suffix[1:])
                console.note(f"Going on from a checkpoint, after batch {found[1]:,}.")
                return found
        return model, 0

    def reached(self, model: Any, batches: int) -> None:
        started = time.monotonic()
        if self._run is None or started < self._due:
            return
        self._folder.mkdir(mode=0o700, exist_ok=True)
        latest = self._folder / f"{self._run}.{batches:09}"
        artgrove.save(model, latest)
        for path in set(self._folder.iterdir()) - {latest}:
            path.unlink()
        now = time.monotonic()
        self._due = now + max(INTERVAL, WORK_PER_SAVE * (now - started))

    def _saved(self) -> list[Path]:
        return sorted(self._folder.glob(f"{self._run}.*"), reverse=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        if kind is None:
            shutil.rmtree(self._folder, ignore_errors=True)
        elif kind is KeyboardInterrupt and self._saved():
            console.note("Stopped. The same command goes on from the last checkpoint.")
