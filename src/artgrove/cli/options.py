"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from artgrove.io.options import DateOrder, Decimal, Lookalikes, ReadOptions

DATA_HELP = "A CSV, TSV, ARFF, Parquet or xlsx file, maybe compressed, or - for standard input."
Data = Annotated[Path, Argument(metavar="DATA", help=DATA_HELP)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Target = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column to predict, if not the one that the model learned."),
]
Out = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="A .csv, .csv.gz, .tsv, .parquet or .xlsx file, not standard output."
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Seeds every random choice.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, as in tcp://host:8786.")
]
Drift = Annotated[
    bool, Option("--drift", help="From now on, let updates retire what has gone stale.")
]
Positive = Annotated[
    str | None, Option(metavar="LABEL", help="Of two classes, the one that thresholds are for.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]


def _option(kind: Any, metavar: str | None, help: str, **limits: Any) -> Any:
    return Annotated[kind, Option(metavar=metavar, help=help, show_default=False, **limits)]


_READING = {
    "categorical": _option(list[str], "COLUMNS", "Columns of codes or categories, as a,b,c."),
    "text": _option(list[str], "COLUMNS", "Columns of free text, whatever they look like."),
    "numeric": _option(list[str], "COLUMNS", "Columns that are numbers, even with leading zeros."),
    "ignore": _option(list[str], "COLUMNS", "Columns to set aside."),
    "keep": _option(list[str], "COLUMNS", "Columns to use although they look like IDs."),
    "missing": _option(list[str], "TEXT", "Text that stands for a missing cell. Repeatable."),
    "separator": _option(str | None, "CHAR", "One character, 'tab' or 'space'."),
    "encoding": _option(str | None, "NAME", "Such as cp1252 or utf-16, if the text is not UTF-8."),
    "sheet": _option(str | None, "NAME", "The sheet of a workbook."),
    "header_row": _option(int | None, "N", "The row that holds the column names.", min=1),
    "no_header": Annotated[bool, Option("--no-header", help="Name the columns column_1 and on.")],
    "units_rows": _option(int, "N", "Rows to skip below the header.", min=0),
    "footer_rows": _option(int | None, "N", "Rows to skip at the end, such as totals.", min=0),
    "decimal": _option(Decimal | None, None, "The decimal mark, where 1,234 could be either."),
    "dates": _option(DateOrder | None, None, "How to read 01/02/2024."),
    "last_year": _option(
        int | None, "YEAR", "The latest year that 1/2/55 can mean.", min=1100, max=2999
    ),
    "lookalikes": _option(Lookalikes | None, None, "Whether 'Yes' and 'yes' are one value."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put an option for each field of `ReadOptions` in place of the parameter `reading`."""
    own = dict(inspect.signature(command).parameters)
    if own.pop("reading", None) is None:
        return command
    shared = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=_READING[field.name],
        )
        for field in fields(ReadOptions)
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        reading = ReadOptions(**{name: values.pop(name) for name in _READING})
        command(reading=reading, **values)

    run.__signature__ = inspect.Signature([*own.values(), *shared])  # type: ignore[attr-defined]
    return run
