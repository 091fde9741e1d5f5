"""Save a model to a NumPy `.npz` archive without pickle, and load it with every part checked."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from artgrove.io.atomic import replacing
from artgrove.kernels.checks import require
from artgrove.store.codec import Reader, Writer

FORMAT = 1
MAX_BYTES = 16 * 2**30


class _Refusal(ValueError):
    """The file may be sound, but this release does not read it."""


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model. If that fails, a file already at `path` stays as it was."""
    if isinstance(model, str | PathLike):
        raise TypeError("save takes the model first, and then the path.")
    writer = Writer()
    entry = writer.estimator(model)
    model._fitted()
    model._check_parameters()
    manifest = json.dumps({"format": FORMAT, "model": entry}).encode()
    if len(manifest) + sum(array.nbytes for array in writer.arrays) > MAX_BYTES - 2**20:
        raise ValueError(f"The model is past the limit of {MAX_BYTES >> 30} GiB for {path}.")
    members: dict[str, Any] = {
        "manifest": np.frombuffer(manifest, np.uint8),
        "digest": np.frombuffer(_digest(manifest, writer.arrays), np.uint8),
    }
    members |= {f"array_{place}": array for place, array in enumerate(writer.arrays)}
    with replacing(path) as file:
        np.savez(file, **members)


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is ever run."""
    with Path(path).open("rb") as file:
        try:
            return _read(file)
        except _Refusal as refusal:
            raise ValueError(f"{path} {refusal}") from None
        # Damage can surface in zipfile, NumPy, json or our own checks, as almost any exception.
        except Exception as error:
            raise ValueError(
                f"{path} is not an artgrove model file, or it has been cut or altered."
            ) from error


def _read(file: BinaryIO) -> Any:
    with np.load(file, allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
            raise _Refusal(f"holds more than the limit of {MAX_BYTES >> 30} GiB.")
        text = archive["manifest"].tobytes()
        manifest = json.loads(text)
        if manifest["format"] > FORMAT:
            raise _Refusal(
                f"has format {manifest['format']:d}, which is newer than this artgrove reads "
                f"({FORMAT}). Upgrade artgrove to open it."
            )
        arrays = [archive[f"array_{place}"] for place in range(len(archive.files) - 2)]
        require(archive["digest"].tobytes() == _digest(text, arrays), "digest")
    model = Reader(arrays).estimator(manifest["model"])
    model._fitted()
    return model


def _digest(manifest: bytes, arrays: list[np.ndarray]) -> bytes:
    digest = hashlib.sha256(manifest)
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.ravel().data)
    return digest.digest()
