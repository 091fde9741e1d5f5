"""The file that `--taxonomy` names."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

from artgrove.encoding.schema import Schema
from artgrove.hierarchy.taxonomy import read_taxonomy
from artgrove.io.grid import stripped
from artgrove.io.options import Origin, ReadOptions
from artgrove.io.reader import Known, TableFile


def taxonomy_in(path: Path, encoding: str | None) -> dict[Any, Any]:
    """A JSON object as `taxonomy=` takes it, or a table whose rows go from a class to the top."""
    taxonomy = None if path.suffix.lower() == ".json" else _from_table(path, encoding)
    try:
        taxonomy = json.loads(path.read_bytes()) if taxonomy is None else taxonomy
        if not isinstance(taxonomy, dict):
            raise ValueError("A taxonomy in JSON must be an object.")
        if not taxonomy:
            raise ValueError("The taxonomy is empty.")
        read_taxonomy(taxonomy)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    return taxonomy


def _from_table(path: Path, encoding: str | None) -> dict[str, list[str]]:
    # A header needs no telling apart: it only adds a branch that no row ever takes.
    options = ReadOptions(encoding=encoding, no_header=True)
    children: dict[str, list[str]] = {}
    for _, cells, *_ in TableFile(path, options, known=Known(Schema((), True), Origin())):
        if cells.width < 2:
            raise ValueError(f"{path}: A taxonomy needs two columns: a class, and its parent.")
        for row in zip(*map(stripped, cells.get_columns()), strict=True):
            names = [name for name in row if name]
            for name in names:
                children.setdefault(name, [])
            for child, parent in pairwise(names):
                children[parent].append(child)
    return children
