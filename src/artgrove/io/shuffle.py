"""Shuffle more rows than fit in memory, by way of a file."""

from typing import IO

import numpy as np
import polars as pl

_MOST_PIECES, _FEWEST_PIECES, _PIECE_ROWS = 64, 8, 256


class Shuffle:
    """Each frame is shuffled and cut into pieces, and each batch takes pieces of all frames.

    So every batch is an even sample of the whole, however the rows were sorted.
    """

    def __init__(self, file: IO[bytes], seed: int) -> None:
        self._file, self._seed = file, seed
        self._generator = np.random.default_rng(seed)
        self._pieces: list[tuple[float, int, int]] = []  # sort key, offset and length

    def add(self, frame: pl.DataFrame) -> None:
        count = min(len(frame), _MOST_PIECES, max(_FEWEST_PIECES, len(frame) // _PIECE_ROWS))
        for piece, rows in enumerate(
            np.array_split(self._generator.permutation(len(frame)), count)
        ):
            content = frame[rows].write_ipc(None, compression="lz4").getvalue()
            key = (piece + self._generator.random()) / count
            self._pieces.append((key, self._file.tell(), len(content)))
            self._file.write(content)

    def batch(self, place: int, count: int) -> pl.DataFrame:
        """One of `count` batches, which together hold each row once."""
        pieces, size, frames = sorted(self._pieces), len(self), []
        for _, offset, length in pieces[place * size // count : (place + 1) * size // count]:
            self._file.seek(offset)
            frames.append(pl.read_ipc(self._file.read(length)))
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return frame[np.random.default_rng([self._seed, place]).permutation(len(frame))]

    def __len__(self) -> int:
        """The most batches that there can be."""
        return len(self._pieces)
