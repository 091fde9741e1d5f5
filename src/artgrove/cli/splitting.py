"""The flags that decide how rows are held out, and the columns that they name."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from artgrove.evaluation.sampling import Rows
    from artgrove.evaluation.splits import Request
    from artgrove.io.reader import TableFile

Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Score on people or things that were not learned.")
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Score on the latest rows by this.")]
RandomSplit = Annotated[
    Literal["random"] | None, Option(help="Score on random rows, whatever the table has.")
]


def read_request(
    table: "TableFile", group: str | None, time: str | None, split: str | None
) -> "Request":
    from artgrove.evaluation.splits import Request

    if split and (group or time):
        raise ValueError("Give --split random or a column to split by, not both.")
    group = group and table.column_name(group, "given to --group")
    time = time and table.column_name(time, "given to --time")
    if table.target in (group, time):
        raise ValueError(f"{table.target!r} is the target, so the rows cannot be split by it.")
    return Request(group, time, split is not None)


def with_split_columns(table: "TableFile", task: str, request: "Request") -> Iterator["Rows"]:
    """Each part, also with those columns to split by that the model does not read.

    To ignore a person's ID does not make the person's rows independent.
    """
    from artgrove.cli.tasks import rows_of
    from artgrove.evaluation.structure import names_entity

    ignored = [name for name, why in table.account()["set_aside"].items() if why == "--ignore"]
    groups = [request.group] if any(request) else filter(names_entity, ignored)
    wanted = dict.fromkeys(groups, False) | {request.time: True}
    aside = {name: typed for name, typed in wanted.items() if name and name not in table.first.X}
    for part in table:
        rows = rows_of(table, part, task)
        extra = [table.set_aside_column(part, name, typed) for name, typed in aside.items()]
        yield rows._replace(X=rows.X.hstack(extra))
