"""A window cycle by cycle: what each cycle holds, and how that moves."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels

Floats = NDArray[np.float64]

MOMENTS = 6  # places along the window at which each course is sampled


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
    def of(cls, windows: NDArray[Any], cycle: float) -> "Frames":
        """`cycle` is in samples, and need not be whole. A window shorter than that is one frame."""
        rows = np.ascontiguousarray(windows.reshape(-1, windows.shape[-1]), np.float64)
        width = min(round(cycle), rows.shape[1])
        hop = max(1, width // 2)
        count = (rows.shape[1] - width) // hop + 1
        basis, to_weights = _basis(cycle, width)
        parts = _kernels.cycles.correlate(rows, basis, 0, hop, count)
        energy = _kernels.cycles.correlate(rows * rows, np.ones((1, width)), 0, hop, count)[..., 0]
        rest = np.sqrt(np.maximum(energy - (parts * parts).sum(axis=2), 0) * 2 / width)
        offset, cosine, sine = ((parts * weights).sum(axis=2) for weights in to_weights)
        phasor = (cosine - 1j * sine) * np.exp(-2j * np.pi * hop * np.arange(count) / cycle)
        shape = (*windows.shape[:-1], count)
        return cls(phasor.reshape(shape), offset.reshape(shape), rest.reshape(shape), hop, width)


@lru_cache(maxsize=16)
def _basis(cycle: float, width: int) -> tuple[Floats, Floats]:
    """Orthonormal rows that span a constant and the fundamental, and the way back to their weights."""
    angle = 2 * np.pi * np.arange(width) / cycle
    basis, mixing = np.linalg.qr(np.column_stack([np.ones(width), np.cos(angle), np.sin(angle)]))
    return np.ascontiguousarray(basis.T), np.linalg.pinv(mixing)


def cycle_features(wave: NDArray[np.float32], cycle: int) -> Floats:
    """Describe (..., samples) of two cycles or more, whose usual peak is near 1, by (..., features)."""
    frames = Frames.of(wave, cycle)
    count = wave.shape[-1] // (cycle // 2)
    halves = wave[..., : count * (cycle // 2)].reshape(*wave.shape[:-1], count, cycle // 2)
    news = halves[..., 2:, :] - halves[..., :-2, :]
    turn = np.angle(frames.phasor[..., 1:] * frames.phasor[..., :-1].conj())
    courses = (
        abs(frames.phasor),
        abs(frames.offset),
        frames.distortion,
        abs(turn - np.median(turn, axis=-1, keepdims=True)),
        abs(halves).max(axis=-1),
        np.sqrt((news * news).mean(axis=-1)),
        abs(np.diff(news)).max(axis=-1),
    )
    return np.concatenate([describe_course(course) for course in courses], axis=-1)


def sequence_features(wave: NDArray[np.float32], cycle: int) -> Floats:
    """How the balance of (n, 3, samples) moves, whichever way the phases rotate."""
    phasor = Frames.of(wave, cycle).phasor
    rotations = np.exp(2j * np.pi / 3 * np.outer(range(3), range(3)))
    zero, *turning = (abs((phasor * rotation[:, None]).mean(axis=1)) for rotation in rotations)
    courses = zero, np.minimum(*turning), np.maximum(*turning)
    return np.concatenate([describe_course(course) for course in courses], axis=-1)


def describe_course(course: NDArray[Any]) -> Floats:
    """A quantity of 0 or more along (..., steps): its range, how far it strays, and for how long."""
    steps = course.shape[-1]
    ranked = np.sort(course)[..., np.linspace(0, steps - 1, 5).round().astype(int)]
    moments = course[..., np.linspace(0, steps - 1, MOMENTS).round().astype(int)]
    stray = abs(course - course[..., :1])
    most = stray.max(axis=-1, keepdims=True) + 1e-4
    away = stray > 0.4 * most
    span = steps - away[..., ::-1].argmax(axis=-1) - away.argmax(axis=-1)
    jumps = abs(np.diff(course, prepend=course[..., :1]))
    sizes = [ranked, moments, most, stray[..., -1:], jumps.max(axis=-1, keepdims=True)]
    shares = [stray.mean(axis=-1), stray[..., -1], jumps.sum(axis=-1)] / most[..., 0]
    timing = [*shares, away.sum(axis=-1), span]
    return np.concatenate(
        [
            np.log(np.concatenate(sizes, axis=-1) + 3e-3),
            np.arcsinh((ranked - course[..., :1]) / 0.03),
            np.log(np.stack(timing, axis=-1) + 0.02),
        ],
        axis=-1,
        dtype=np.float64,
    )
