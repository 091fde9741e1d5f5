"""Tell a model file from a table, so that neither is read as the other or written over it."""

from pathlib import Path

TABLE_SUFFIXES = (".csv", ".tsv", ".arff", ".parquet", ".xlsx", ".gz", ".bz2", ".xz", ".zst")
_MEMBER, _NAME_AT = b"manifest.npy", 30  # a model is a zip archive that opens with this member


def holds_model(path: Path) -> bool:
    """Whether an ordinary file starts as a model does. It may still be cut or altered."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_NAME_AT + len(_MEMBER))
    return start.startswith(b"PK") and start[_NAME_AT:] == _MEMBER
