"""Compressed files, and zip archives that hold one table."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from artgrove.io.signatures import TABLE_SUFFIXES
from artgrove.io.text import listed


class Compression(NamedTuple):
    name: str
    module: str
    signature: bytes  # a regular expression


_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {
    ".gz": Compression("gzip", "gzip", rb"\x1f\x8b"),
    ".bz2": Compression("bzip2", "bz2", rb"BZh[1-9]1AY&SY"),
    ".xz": Compression("xz", "lzma", rb"\xfd7zXZ\x00"),
    ".zst": Compression("Zstandard", _ZSTD, rb"(?:\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"),
}
_WORKBOOK_MEMBERS = ("[Content_Types].xml", "xl/workbook.xml", "content.xml")


def compressing(file: Any, suffix: str) -> Any:
    module = import_module(COMPRESSIONS[suffix].module)
    if suffix == ".gz":  # with no name and no time, so that equal tables give equal files
        return module.GzipFile("", "wb", 1, file, 0)
    return module.open(file, "wb", **({"preset": 1} if suffix == ".xz" else {}))


def unpacked(stream: Any) -> Any:
    """A buffered stream of the table itself: the same one, if it is not packed."""
    stream = _decompressed(stream)
    if stream.peek(4).startswith(b"PK\x03\x04"):
        stream = _decompressed(_unzipped(stream))
    if stream.peek(263)[257:263] in (b"ustar\0", b"ustar "):
        raise ValueError("This is a tar archive. Unpack it, and name the table.")
    return stream


def _decompressed(stream: Any) -> Any:
    start = stream.peek(10)
    for name, module, signature in COMPRESSIONS.values():
        if re.match(signature, start):
            return io.BufferedReader(_Checked(import_module(module).open(stream), name))
    return stream


def _unzipped(stream: Any) -> Any:
    """The archive's one table. A workbook is a zip archive too, and stays whole."""
    from zipfile import ZipFile

    if not stream.seekable():
        stream = io.BufferedReader(io.BytesIO(stream.read()))
    try:
        with _naming_damage("zip"):
            archive = ZipFile(stream)
    except ValueError:
        raise ValueError("This is not a workbook or a zip archive, or it is damaged.") from None
    if not set(archive.namelist()).isdisjoint(_WORKBOOK_MEMBERS):
        stream.seek(0)
        return stream
    names = [name for name in archive.namelist() if not re.search(r"(^|/)\.[^/]|/$", name)]
    tables = [name for name in names if PurePosixPath(name).suffix.lower() in TABLE_SUFFIXES]
    if len(found := tables or names) != 1:
        raise ValueError(
            f"This zip archive holds {listed(found) or 'no file'}. Unpack it, and name one table."
        )
    if archive.getinfo(found[0]).flag_bits & 1:
        raise ValueError("This zip archive needs a password. Unpack it first.")
    with _naming_damage("zip"):
        return io.BufferedReader(_Checked(archive.open(found[0]), "zip"))


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise ValueError(f"The {name} file is packed in an unusual way. Unpack it first.") from None
    except Exception as error:  # each module has errors of its own
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise ValueError(f"The {name} file is cut or damaged.") from None


class _Checked(io.RawIOBase):
    """A decompressor's stream, on which damage is a ValueError."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _naming_damage(self._name):
            return self._stream.readinto(buffer)
