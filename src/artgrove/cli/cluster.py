"""`artgrove cluster`"""

from typing import Annotated

from typer import Option

import artgrove
from artgrove.cli import console
from artgrove.cli.files import counted, tell_reading
from artgrove.cli.options import Data, Out, Seed
from artgrove.cli.outputs import check_output
from artgrove.io.options import ReadOptions


def cluster(
    data: Data,
    *,
    out: Out = None,
    separation: Annotated[
        float, Option(min=-1, max=1, metavar="S", help="The silhouette that a further split needs.")
    ] = 0.5,
    max_depth: Annotated[int, Option(min=1, metavar="N", help="Levels of clusters.")] = 4,
    seed: Seed = 0,
    reading: ReadOptions,
) -> None:
    """Group the rows of a table that has no labels.

    Writes the table's own columns, then `cluster`, and `path`: the nodes that lead to it.
    """
    import numpy as np
    import polars as pl

    from artgrove.io.reader import TableFile
    from artgrove.io.writer import table_writer

    check_output(out, data)
    model = artgrove.HierarchyClusterer(
        separation, max_depth=max_depth, n_jobs=-1, random_state=seed
    )
    with table_writer(out) as write:
        table = TableFile(data, reading)
        parts = list(counted(table))
        model.fit(pl.concat([part.X for part in parts], how="vertical_relaxed"))
        for part in parts:
            paths = [" > ".join(map(str, path)) for path in model.predict_path(part.X)]
            write(part, {"cluster": model.predict(part.X), "path": pl.Series(paths)})
    tell_reading(table)
    sizes = np.bincount(model.labels_)
    console.note(f"Found {len(sizes):,} clusters, of {sizes.min():,} to {sizes.max():,} rows.")
    if out is not None:
        console.note(f"Wrote {out}.")
