"""The files that a command reads and writes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from artgrove.cli import console
from artgrove.tables.files.options import Origin, ReadOptions

if TYPE_CHECKING:
    from artgrove.tables.files.reader import TableFile


def open_for(
    model: Any, path: Path, reading: ReadOptions, target: str | None = None
) -> "TableFile":
    """A table, read as the model's own was."""
    from artgrove.tables.files.reader import Known, TableFile

    state = model.state_
    return TableFile(path, reading, target, Known(state.schema, state.origin or Origin()))


def target_of(model: Any, given: str | None) -> str:
    target = given or (model.state_.origin or Origin()).target
    if target is None:
        raise ValueError("This model does not know its target column. Name it with --target.")
    return target


def check_output(out: Path, *inputs: Path) -> None:
    """Refuse, before any work, an output that cannot be written or that is an input."""
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Give the name of a file to write.")
    for path in inputs:
        if out.is_file() and path.exists() and out.samefile(path):
            raise ValueError(f"{out} is an input of this command. Write to another file.")
    folder = out.resolve().parent
    if (out.is_file() or not out.exists()) and not os.access(folder, os.W_OK):
        problem = "is read-only" if folder.is_dir() else "does not exist"
        raise ValueError(f"Cannot write {out}: the folder {folder} {problem}.")


def tell_reading(table: "TableFile") -> None:
    """Say how the table was read."""
    console.note(f"Read {table.name}: {table.rows:,} rows")
