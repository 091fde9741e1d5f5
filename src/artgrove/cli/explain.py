"""`artgrove explain`"""

from typing import Annotated, Any

from typer import Option

from artgrove.cli import console
from artgrove.cli.files import counted, open_for, tell_reading
from artgrove.cli.models import load_model, need_reasons
from artgrove.cli.options import Data, Json, ModelFile
from artgrove.io.options import ReadOptions

_USUAL_ROWS = 5
RowList = Annotated[
    str | None,
    Option(metavar="LIST", help=f"Data rows, counted from 1: 3,10-12. By default 1-{_USUAL_ROWS}."),
]


def explain(
    model_file: ModelFile,
    data: Data,
    *,
    rows: RowList = None,
    min_samples_leaf: Annotated[
        int, Option(min=1, metavar="N", help="The fewest rows of a region, box or step to show.")
    ] = 5,
    as_json: Json = False,
    reading: ReadOptions,
) -> None:
    """Show why some rows get their predictions.

    Gives each row's answer, its signed reasons, and a region of training rows that supports it.
    """
    spans = [(1, _USUAL_ROWS)] if rows is None else _spans(rows)

    import numpy as np

    model = load_model(model_file)
    need_reasons(model, model_file, "explain")
    found: dict[int, Any] = {}
    done, last = 0, max(stop for _, stop in spans)
    table = open_for(model, data, reading)
    for part in counted(table, "Explaining rows"):
        numbers, done = done + 1 + np.arange(len(part.X)), done + len(part.X)
        wanted = np.any([(start <= numbers) & (numbers <= stop) for start, stop in spans], 0)
        if wanted.any():
            reasons = model.explain(part.X.filter(wanted), min_samples_leaf)
            found.update(zip(numbers[wanted].tolist(), reasons, strict=True))
        if done > last:
            break
    else:
        tell_reading(table)
    if rows is not None and last > done:
        raise ValueError(f"--rows asks for row {last:,}, but {table.name} has {done:,} rows.")
    if rows is None and done > last:
        console.note(f"These are the first {last} rows of {table.name}. Choose others with --rows.")
    values = [{"row": row, **one.to_dict()} for row, one in found.items() if as_json]
    lines = [line for row, one in found.items() for line in ("", f"Row {row:,}", *one.lines())]
    console.result({"rows": values}, lines[1:], as_json)


def _spans(rows: str) -> list[tuple[int, int]]:
    """The first and last row of each item of a list such as 3,10-12."""
    spans = []
    for item in rows.split(","):
        ends = [end.strip() for end in item.split("-", 1)]
        if not all(end.isdecimal() for end in ends) or not 0 < int(ends[0]) <= int(ends[-1]):
            raise ValueError(f"--rows takes row numbers from 1, such as 3,10-12; not {item!r}.")
        spans.append((int(ends[0]), int(ends[-1])))
    return spans
