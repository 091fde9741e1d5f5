"""One schema for a table whose files were each learned on their own."""

from dataclasses import replace

from artgrove.encoding.derivation import Derivation
from artgrove.encoding.schema import Column, Schema
from artgrove.encoding.words import has_words


def merged(schema: Schema, other: Schema) -> Schema:
    """The schema with another file's levels and ranges, and its kinds for empty columns."""
    theirs = dict(zip(other.names, other.inputs, strict=True))
    if odd := theirs.keys() ^ set(schema.names):
        raise ValueError(f"Column {min(odd)!r} is not in every file.")
    inputs = tuple(_merged_column(column, theirs[column.name]) for column in schema.inputs)
    if schema.derivations is None:
        return replace(schema, inputs=inputs)
    found = {derivation.source: derivation for derivation in schema.derivations}
    for new in other.derivations or ():
        name = other.names[new.source]
        new = replace(new, source=schema.names.index(name))
        old = found.get(new.source)
        found[new.source] = (
            _merged_derivation(old, new, name) if old else new.after([*found.values()])
        )
    return replace(schema, inputs=inputs, derivations=tuple(found.values()))


def _merged_column(column: Column, new: Column) -> Column:
    kinds = {column.kind, new.kind} - {"empty"}
    levels = tuple(dict.fromkeys(column.levels + new.levels))
    if kinds == {"text", "category"}:  # a short file cannot tell, and many repeated levels can
        return (
            Column(new.name, "category", levels) if has_words(levels) else Column(new.name, "text")
        )
    if len(kinds) > 1:
        raise ValueError(f"Column {new.name!r} is a {new.kind} here, but not elsewhere.")
    return Column(new.name, kinds.pop() if kinds else "empty", levels)


def _merged_derivation(old: Derivation, new: Derivation, name: str) -> Derivation:
    if old.kind == "vector" and old.size != new.size:
        raise ValueError(
            f"Column {name!r} has vectors of {new.size:,} numbers here, and {old.size:,} elsewhere."
        )
    if old.kind == "date":
        return old.covering(new.least, new.greatest)
    if "words" in (old.kind, new.kind):
        return max(old, new, key=lambda one: one.size)
    return old
