"""Aligning windows to their fundamental, so that neither their start phase nor their frequency matters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import sinc_table
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Floats, Frames

PIECES_PER_CYCLE = 8  # Each piece is resampled by itself.
MIN_ALIGNED_CYCLES = 3
MAX_FREQUENCY_ERROR = 0.03  # This is a share of the nominal frequency.
TOLERANCES_RADIANS = (0.3, 0.1, 0.04)  # A cycle that turns this much more than the rest counts little.
CLIP_LEVEL = 1e6  # Larger samples are clipped, so that they fit float32.

_BLOCK_VALUES = 1 << 17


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
        rows = np.clip(np.ascontiguousarray(windows[part], np.float64), -CLIP_LEVEL, CLIP_LEVEL)
        places = _places(*_fundamental(rows, samples_per_cycle), length, samples_per_cycle)
        pieces = _kernels.cycles.resample(rows, 0, places, 1, sinc_table(1.0), piece_length)
        out[part] = pieces.reshape(rows.shape)

    run_blocks(run, len(windows), block=_BLOCK_VALUES // length, workers=workers)
    return out


def _fundamental(rows: Floats, samples_per_cycle: int) -> tuple[Floats, Floats]:
    """Columns of the samples in each row's actual cycle, and of a sample at which it rises through zero."""
    frames = Frames.of(rows, samples_per_cycle)
    steps = frames.phasor[:, 2:] * frames.phasor[:, :-2].conj()
    turns = np.angle(steps)
    turn = np.zeros((len(rows), 1))
    for tolerance in TOLERANCES_RADIANS:  # Phase jumps and the edges of sags also turn the phasor.
        weights = abs(steps) / (1 + ((turns - turn) / tolerance) ** 2) ** 2
        turn = (weights * turns).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1e-9)
    error = np.clip(turn / (2 * np.pi), -MAX_FREQUENCY_ERROR, MAX_FREQUENCY_ERROR)
    middles = frames.hop * np.arange(frames.phasor.shape[1]) + (samples_per_cycle - 1) / 2
    steady = frames.phasor * np.exp(-2j * np.pi * error * middles / samples_per_cycle)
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
    starts += period_samples * (starts < 0) - period_samples * (starts + span > length - 1)
    columns = np.broadcast_arrays(np.arange(len(period_samples))[:, None], starts, step, 0.0, 1.0)
    return np.stack(columns, axis=-1).reshape(-1, len(columns))
