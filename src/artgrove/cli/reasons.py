"""The columns that `predict --reasons` adds."""

from typing import Any

import numpy as np
import polars as pl

from artgrove.cli.answers import label_column


def reason_columns(
    model: Any, X: pl.DataFrame, prediction: pl.Series, count: int
) -> dict[str, pl.Series]:
    """The reasons are those for the `prediction` that is written. A row may have fewer."""
    chosen, count = None, min(count, model.n_features_in_)
    if hasattr(model, "classes_"):
        place_of = {label: place for place, label in enumerate(label_column(model.classes_))}
        chosen = np.array([place_of[label] for label in prediction], np.int64)
    rows, columns = model._reasons(X, count, chosen), {}
    for rank in range(count):
        reasons = [own[rank] if rank < len(own) else None for own in rows]
        texts = [one and str(one) for one in reasons]
        sizes = [one and float(f"{one.contribution:.4g}") for one in reasons]
        columns[f"reason_{rank + 1}"] = pl.Series(texts, dtype=pl.String)
        columns[f"contribution_{rank + 1}"] = pl.Series(sizes, dtype=pl.Float64)
    return columns
