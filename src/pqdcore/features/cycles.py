"""A window cycle by cycle: its frames, its departure from a clean wave, its alignment and its RMS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import sinc_table
from pqdcore.errors import PQDError

Floats = NDArray[np.float64]

NOTICEABLE = 0.015  # A smaller change, in per unit, is only drift.
DISTURBED_SHARE = 0.3  # A frame or a channel is disturbed from this share of the greatest change.

PIECES_PER_CYCLE = 8  # Each piece is resampled by itself.
MIN_ALIGNED_CYCLES = 3
MAX_FREQUENCY_ERROR = 0.03  # This is a share of the nominal frequency.
TOLERANCES_RADIANS = (0.3, 0.1, 0.04)  # A cycle that turns this much more than the rest counts little.
CLIP_LEVEL = 1e6  # Larger samples are clipped, so that they fit float32.

RMS_STEPS_PER_CYCLE = 16  # The one-cycle RMS is refreshed so often, so that it sees a short event's depth.

_BLOCK_VALUES = 1 << 17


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
        """The frames of windows (..., samples). A window that is shorter than a cycle is one frame."""
        rows = np.ascontiguousarray(windows.reshape(-1, windows.shape[-1]), np.float64)
        width = min(round(samples_per_cycle), rows.shape[1])
        hop = max(1, width // 2)
        parts, offset, phasor = _fitted_frames(rows, samples_per_cycle, width, hop)
        count = phasor.shape[1]
        energy = _kernels.cycles.correlate(rows * rows, np.ones((1, width)), 0, hop, count)[..., 0]
        rest = np.sqrt(np.maximum(energy - (parts * parts).sum(axis=2), 0) * 2 / width)
        shape = (*windows.shape[:-1], count)
        return cls(phasor.reshape(shape), offset.reshape(shape), rest.reshape(shape), hop, width)


def _fitted_frames(
    rows: Floats, samples_per_cycle: float, width: int, hop: int
) -> tuple[Floats, Floats, NDArray[np.complex128]]:
    """Each frame's parts along `_basis`, its offset and its phasor."""
    count = (rows.shape[1] - width) // hop + 1
    basis, to_weights = _basis(samples_per_cycle, width)
    parts = _kernels.cycles.correlate(rows, basis, 0, hop, count)
    offset, cosine, sine = ((parts * weights).sum(axis=2) for weights in to_weights)
    phasor = (cosine - 1j * sine) * np.exp(-2j * np.pi * hop * np.arange(count) / samples_per_cycle)
    return parts, offset, phasor


@lru_cache(maxsize=16)
def _basis(samples_per_cycle: float, width: int) -> tuple[Floats, Floats]:
    """Orthonormal rows that span a constant and the fundamental, and the way back to their weights."""
    angle = 2 * np.pi * np.arange(width) / samples_per_cycle
    basis, mixing = np.linalg.qr(np.column_stack([np.ones(width), np.cos(angle), np.sin(angle)]))
    return np.ascontiguousarray(basis.T), np.linalg.pinv(mixing)


@dataclass(frozen=True)
class Deviation:
    """How far each frame is from healthy voltage. Arrays are (windows, channels, frames), per unit."""

    size: Floats
    """How far the cycle is from a clean wave at the nominal level."""
    distortion: Floats
    """The distortion, as a share of the cycle's own fundamental."""
    change: Floats
    """How far it is from the window's calmest cycle; 0 throughout a steady channel."""
    edges: Floats
    """(frames, 2): each frame's start and stop, as shares of the window."""

    @classmethod
    def of(
        cls, windows: NDArray[Any], samples_per_cycle: float, peaks: Sequence[float | None]
    ) -> "Deviation":
        """Measure (windows, channels, samples). A channel with no peak is judged by its opening cycle."""
        frames = Frames.of(windows, samples_per_cycle)
        level = abs(frames.phasor)
        known = np.array(peaks, float)[:, None]
        highest = np.hypot(level, frames.distortion).max(axis=2, keepdims=True) + 1e-30
        scale = np.where(np.isnan(known), highest, known)
        off = abs(level - np.where(np.isnan(known), level[..., :1], known)) / scale
        rough = frames.distortion / scale
        calm = rough.min(axis=2, keepdims=True)
        change = np.hypot(off - off.min(axis=2, keepdims=True), rough - calm)
        # A channel is steady unless its change stands clear of its own background distortion.
        is_changing = change.max(axis=2, keepdims=True) > NOTICEABLE + calm * (0.5 + calm)
        change = np.where(is_changing, change, 0)
        starts = frames.hop * np.arange(level.shape[2])
        edges = np.column_stack([starts, starts + frames.width]) / windows.shape[2]
        return cls(np.hypot(off, rough), rough / np.maximum(level / scale, 0.1), change, edges)

    @cached_property
    def measures(self) -> Floats:
        """(windows, 2): the greatest change and the greatest size."""
        return np.column_stack([self.change.max(axis=(1, 2)), self.size.max(axis=(1, 2))])

    @cached_property
    def disturbed(self) -> NDArray[np.bool_]:
        """Whether each frame is part of the disturbance. In a steady window, every frame is."""
        return np.asarray(self.change >= DISTURBED_SHARE * self.measures[:, 0, None, None])

    @cached_property
    def spans(self) -> Floats:
        """(windows, 2): where the disturbance starts and stops, as shares of the window."""
        hit = self.disturbed.max(axis=1)
        last = len(self.edges) - 1
        first = hit.argmax(axis=1)
        final = last - hit[:, ::-1].argmax(axis=1)
        # The outer half of the outer frames is clean, or the frame beyond would be disturbed too.
        inset = self.edges[0, 1] / 4 * np.clip(final - first, 0, 2)
        starts = np.where(first > 0, self.edges[first, 0] + inset, 0)
        stops = np.where(final < last, self.edges[final, 1] - inset, 1)
        return np.column_stack([starts, stops])


def aligned(windows: NDArray[Any], samples_per_cycle: int, workers: int = 1) -> NDArray[np.float32]:
    """Stretch windows (n, samples) to `samples_per_cycle`, and roll them to open on a rising zero.

    The windows hold a whole number of nominal cycles. What the roll takes from the start goes to the end.
    Where the stretch reaches past an end, the wave one cycle further in takes its place.
    """
    length = windows.shape[-1]
    has_whole_pieces = samples_per_cycle >= PIECES_PER_CYCLE and samples_per_cycle % PIECES_PER_CYCLE == 0
    is_long_enough = length >= MIN_ALIGNED_CYCLES * samples_per_cycle
    if windows.ndim != 2 or not has_whole_pieces or not is_long_enough or length % samples_per_cycle:
        raise PQDError(
            f"windows of shape {windows.shape} cannot be aligned at {samples_per_cycle} samples a cycle; "
            f"give (n, samples) of {MIN_ALIGNED_CYCLES} or more whole cycles, each a multiple of "
            f"{PIECES_PER_CYCLE} samples"
        )
    piece_length = samples_per_cycle // PIECES_PER_CYCLE
    out = np.empty(windows.shape, np.float32)

    def run(part: slice) -> None:
        if not np.isfinite(windows[part]).all():
            raise PQDError("a window holds NaN or infinity; remove or repair it")
        rows = np.array(windows[part], np.float64, order="C")
        np.clip(rows, -CLIP_LEVEL, CLIP_LEVEL, out=rows)
        period_samples, zero = _fundamental(rows, samples_per_cycle)
        places = _places(period_samples, zero, length, samples_per_cycle)
        pieces = _kernels.cycles.resample(rows, 0, places, 1, sinc_table(1.0), piece_length)
        out[part] = pieces.reshape(rows.shape)

    run_blocks(run, len(windows), block=_BLOCK_VALUES // length, workers=workers)
    return out


def _fundamental(rows: Floats, samples_per_cycle: int) -> tuple[Floats, Floats]:
    """Columns of the samples in each row's actual cycle, and of a sample at which it rises through zero."""
    hop = samples_per_cycle // 2
    _, _, phasor = _fitted_frames(rows, samples_per_cycle, samples_per_cycle, hop)
    steps = phasor[:, 2:] * phasor[:, :-2].conj()
    turns = np.angle(steps)
    turn = np.zeros((len(rows), 1))
    for tolerance in TOLERANCES_RADIANS:  # Phase jumps and the edges of sags also turn the phasor.
        weights = abs(steps) / (1 + ((turns - turn) / tolerance) ** 2) ** 2
        turn = (weights * turns).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1e-9)
    error = np.clip(turn / (2 * np.pi), -MAX_FREQUENCY_ERROR, MAX_FREQUENCY_ERROR)
    middles = hop * np.arange(phasor.shape[1]) + (samples_per_cycle - 1) / 2
    steady = phasor * np.exp(-2j * np.pi * error * middles / samples_per_cycle)
    phase = np.angle(steady.sum(axis=1, keepdims=True))
    period_samples = samples_per_cycle / (1 + error)
    return period_samples, -(phase / (2 * np.pi) + 0.25) * period_samples


def _places(period_samples: Floats, zero: Floats, length: int, samples_per_cycle: int) -> Floats:
    """The resampler's row, start, step, offset and gain for each piece."""
    count = length // samples_per_cycle * PIECES_PER_CYCLE
    span = period_samples / PIECES_PER_CYCLE
    step = period_samples / samples_per_cycle
    first = np.round((length / 2 - zero) / span - count / 2)  # The pieces are centred on the window.
    opening = PIECES_PER_CYCLE * np.ceil(first / PIECES_PER_CYCLE)
    starts = zero + span * (first + (opening - first + np.arange(count)) % count)
    # A piece that reaches past an end of the window is taken from one cycle further in.
    is_early = starts < 0
    is_late = starts + span > length - 1
    starts += period_samples * is_early - period_samples * is_late
    columns = np.broadcast_arrays(np.arange(len(period_samples))[:, None], starts, step, 0.0, 1.0)
    return np.stack(columns, axis=-1).reshape(-1, len(columns))


def rms_extremes(windows: NDArray[Any], samples_per_cycle: int) -> tuple[Floats, Floats]:
    """The lowest and the highest one-cycle RMS of aligned windows (n, samples), as a sinusoid's peak.

    A cycle may run from a window's end into its start, because alignment rolls the window.
    """
    step, left_over = divmod(samples_per_cycle, RMS_STEPS_PER_CYCLE)
    has_whole_steps = step >= 1 and not left_over
    length = windows.shape[1] if windows.ndim == 2 else 0
    if not has_whole_steps or not length or length % samples_per_cycle:
        raise PQDError(
            f"windows of shape {windows.shape} have no one-cycle RMS at {samples_per_cycle} samples a cycle; "
            f"give (n, samples) of whole cycles, each a multiple of {RMS_STEPS_PER_CYCLE} samples"
        )
    pieces = windows.reshape(len(windows), length // step, step)
    energies = np.einsum("wps,wps->wp", pieces, pieces)
    around = np.hstack([energies, energies[:, :RMS_STEPS_PER_CYCLE]], dtype=np.float64)
    cycles = _kernels.cycles.correlate(around, np.ones((1, RMS_STEPS_PER_CYCLE)), 0, 1, energies.shape[1])
    squares = cycles[..., 0] * (2 / samples_per_cycle)
    return np.sqrt(squares.min(axis=1)), np.sqrt(squares.max(axis=1))
