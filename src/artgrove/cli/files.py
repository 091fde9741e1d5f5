"""The table that a command reads, and the account of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from artgrove.cli import console
from artgrove.core import progress
from artgrove.io.options import Origin, ReadOptions
from artgrove.io.text import listed

if TYPE_CHECKING:
    from artgrove.evaluation.sampling import Rows
    from artgrove.io.reader import Part, TableFile

Batch = TypeVar("Batch", "Part", "Rows")
_KINDS = {
    "number": "numbers",
    "category": "categories",
    "text": "text",
    "vector": "vectors",
    "boolean": "booleans",
    "date": "dates",
    "empty": "empty",
}
_REMARKS = 4


def open_for(
    model: Any, path: Path, reading: ReadOptions, target: str | None = None
) -> "TableFile":
    """A table, read as the model's own was."""
    from artgrove.io.reader import Known, TableFile

    state = model.state_
    known = Known(state.schema, state.origin or Origin(), getattr(model, "classes_", None))
    return TableFile(path, reading, target, known)


def counted(parts: Iterable[Batch], description: str = "Reading rows") -> Iterator[Batch]:
    """A table's parts, with a count of the rows done for the progress bar."""
    with progress.track(description, None) as advance:
        for part in parts:
            yield part
            advance(len(part.X))


def target_of(model: Any, given: str | None) -> str:
    target = given or (model.state_.origin or Origin()).target
    if target is None:
        raise ValueError("This model does not know its target column. Name it with --target.")
    return target


def tell_reading(table: "TableFile") -> None:
    """Say how the table was read, in one short block."""
    account = table.account()
    manner = [account["format"]]
    if account["header_row"]:
        manner.append(f"header in row {account['header_row']}")
    if account["decimal"] == "comma":
        manner.append("decimal commas")
    if account["dates"]:
        manner.append(f"dates {account['dates']}")
    rows = f"{account['rows']:,}"
    if account["rows_without_target"]:
        rows += f", and {account['rows_without_target']:,} left out that have no {table.target}"
    entries = [("rows", rows), ("target", table.target)]
    units = {name: f"{name} (in {symbol})" for name, symbol in account["units"].items()}
    for kind, title in _KINDS.items():
        names = [units.get(name, name) for name, own in account["columns"].items() if own == kind]
        entries.append((title, listed(names)))
    entries += [
        ("missing", listed(f"{name} ({cells:,})" for name, cells in account["missing"].items())),
        ("set aside", listed(f"{name} ({why})" for name, why in account["set_aside"].items())),
    ]
    remarks = account["remarks"]
    entries += [("note", remark) for remark in remarks[:_REMARKS]]
    if len(remarks) > _REMARKS:
        entries.append(("note", f"and {len(remarks) - _REMARKS:,} more, which --json lists"))
    lines = (f"  {title:<10} {text}" for title, text in entries if text)
    console.note(f"Read {table.name}: {', '.join(manner)}", *lines)
