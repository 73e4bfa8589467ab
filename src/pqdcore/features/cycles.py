"""A window cycle by cycle: what each cycle holds, and how that moves."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Frames:
    """One-cycle frames, half a cycle apart. Arrays are (..., frames), and sizes are a sinusoid's peak."""

    phasor: NDArray[np.complex128]
    """The fundamental, against a clock that runs at the nominal frequency."""
    offset: Floats
    distortion: Floats
    """What is neither fundamental nor offset."""
    hop: int
    width: int

    @classmethod
    def of(cls, windows: NDArray[Any], samples_per_cycle: float) -> "Frames":
        """`samples_per_cycle` need not be whole. A window shorter than a cycle is one frame."""
        rows = np.ascontiguousarray(windows.reshape(-1, windows.shape[-1]), np.float64)
        width = min(round(samples_per_cycle), rows.shape[1])
        hop = max(1, width // 2)
        count = (rows.shape[1] - width) // hop + 1
        basis, to_weights = _basis(samples_per_cycle, width)
        parts = _kernels.cycles.correlate(rows, basis, 0, hop, count)
        energy = _kernels.cycles.correlate(rows * rows, np.ones((1, width)), 0, hop, count)[..., 0]
        rest = np.sqrt(np.maximum(energy - (parts * parts).sum(axis=2), 0) * 2 / width)
        offset, cosine, sine = ((parts * weights).sum(axis=2) for weights in to_weights)
        phasor = (cosine - 1j * sine) * np.exp(-2j * np.pi * hop * np.arange(count) / samples_per_cycle)
        shape = (*windows.shape[:-1], count)
        return cls(phasor.reshape(shape), offset.reshape(shape), rest.reshape(shape), hop, width)


@lru_cache(maxsize=16)
def _basis(samples_per_cycle: float, width: int) -> tuple[Floats, Floats]:
    """Orthonormal rows that span a constant and the fundamental, and the way back to their weights."""
    angle = 2 * np.pi * np.arange(width) / samples_per_cycle
    basis, mixing = np.linalg.qr(np.column_stack([np.ones(width), np.cos(angle), np.sin(angle)]))
    return np.ascontiguousarray(basis.T), np.linalg.pinv(mixing)
