"""Channels stored as one vector each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore.io.disk import Array

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_PIECE_VALUES = 1 << 17  # of all channels together, so that those which share a file's pages stay cached
_LARGEST = 1e30
"""Beyond this a value is a missing-value code or damage, and its square may overflow."""


@dataclass(frozen=True, eq=False)
class Vector:
    """Stored values that stand for gain*x+offset."""

    stored: Array
    gain: float = 1.0
    offset: float = 0.0

    def __len__(self) -> int:
        return len(self.stored)

    def read(self, part: slice) -> Floats:
        with np.errstate(all="ignore"):
            values = np.array(self.stored[part], dtype=np.float64)
            if (self.gain, self.offset) != (1, 0):
                values *= self.gain
                values += self.offset
            values[~(np.abs(values) < _LARGEST)] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class VectorSource:
    vectors: tuple[Vector, ...]
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.empty((len(rows), max(stop - start, 0)))
        size = max(_PIECE_VALUES // len(self.vectors), 32)
        for low in range(start, stop, size):
            part = slice(low, min(low + size, stop))
            for samples, row in zip(block, rows, strict=True):
                samples[low - start : part.stop - start] = self.vectors[row].read(part)
        return block


def columns_of(table: Array) -> list[Vector]:
    """Those of a (rows, columns) table."""
    return [Vector(table.transpose(1, 0)[column]) for column in range(table.shape[1])]
