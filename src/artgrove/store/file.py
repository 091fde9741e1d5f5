"""Save a model to a NumPy `.npz` archive without pickle, and load it with every part checked."""

import hashlib
import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from artgrove.io.atomic import replacing
from artgrove.kernels.checks import require
from artgrove.store.codec import (
    add_pending_rows,
    from_data,
    merge_sections,
    split_sections,
    to_data,
)
from artgrove.store.migrations import migrate
from artgrove.store.packing import arrays_in, packed, unpacked, with_arrays_as
from artgrove.store.parts import FORMAT
from artgrove.store.rare_levels import rare_levels, rename_levels

MAX_BYTES = 16 * 2**30


class _Refusal(ValueError):
    """The file may be sound, but this release does not read it."""


def save(model: Any, path: str | PathLike[str], *, training: bool = True) -> None:
    """Write a fitted model. If that fails, a file already at `path` stays as it was.

    With `training=False` the file can only answer. It leaves out the rows that are kept for
    `partial_fit`, and the names of rare levels, which then count as levels never seen.
    """
    if isinstance(model, str | PathLike):
        raise TypeError("save takes the model first, and then the path.")
    data, state = to_data(model), model._fitted()
    if not training:
        rename_levels(data, rare_levels(state))
        add_pending_rows(data, state)
    predictor, section = split_sections(data)
    content = {"format": FORMAT, "predictor": predictor}
    content["training"] = (section or {}) if training and state.trainable else None
    model._check_parameters()
    if sum(array.nbytes for array in arrays_in(content)) > MAX_BYTES - 2**26:
        raise ValueError(f"The model is past the limit of {MAX_BYTES >> 30} GiB for {path}.")
    _write(with_arrays_as(packed, content), path)


def _write(content: dict[str, Any], path: str | PathLike[str]) -> None:
    arrays: dict[str, Any] = {}

    def stored(array: np.ndarray) -> dict[str, str]:
        arrays[member := f"array_{len(arrays)}"] = array
        return {"kind": "array", "member": member}

    manifest = json.dumps(content, default=stored, allow_nan=False).encode()
    first = {"manifest": manifest, "digest": _digest(manifest, arrays.values())}
    members: dict[str, Any] = {name: np.frombuffer(text, np.uint8) for name, text in first.items()}
    # As np.savez_compressed, which cannot be asked for the quickest level.
    with replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in (members | arrays).items():
            with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, array, allow_pickle=False)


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


def format_of(path: str | PathLike[str]) -> int:
    """Of a file that `load` reads."""
    with np.load(path, allow_pickle=False) as archive:
        return int(json.loads(archive["manifest"].tobytes())["format"])


def _read(file: BinaryIO) -> Any:
    with np.load(file, allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
            raise _Refusal(f"holds more than the limit of {MAX_BYTES >> 30} GiB.")
        text = archive["manifest"].tobytes()
        if (number := json.loads(text)["format"]) > FORMAT:
            raise _Refusal(
                f"has format {number:d}, which is newer than this artgrove reads "
                f"({FORMAT}). Upgrade artgrove to open it."
            )
        names = [f"array_{place}" for place in range(len(archive.files) - 2)]
        arrays = {name: archive[name] for name in names}
        require(archive["digest"].tobytes() == _digest(text, arrays.values()), "digest")

    def with_arrays(part: dict[str, Any]) -> Any:
        # Each is taken once, so that no two fields share memory.
        return arrays.pop(part["member"]) if part.get("kind") == "array" else unpacked(part)

    content = migrate(json.loads(text, object_hook=with_arrays), arrays)
    require(content["format"] == FORMAT, "format")
    data = merge_sections(content["predictor"], content["training"])
    model = from_data(data, trainable=content["training"] is not None)
    model._fitted()
    return model


def _digest(manifest: bytes, arrays: Iterable[np.ndarray]) -> bytes:
    digest = hashlib.sha256(manifest)
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.ravel().data)
    return digest.digest()
