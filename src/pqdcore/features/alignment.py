"""Aligning windows to their fundamental, so that neither their start phase nor their frequency matters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._utils.parallel import run_blocks
from pqdcore.dsp.windows import sinc_table
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Floats, Frames

PIECES = 8  # of a cycle, each resampled by itself
MIN_CYCLES = 3
MAX_FREQUENCY_ERROR = 0.03  # of the nominal frequency
TOLERANCES_RADIANS = (0.3, 0.1, 0.04)  # A cycle that turns this much more than the rest counts little.
MAX_VALUE = 1e6  # Larger samples are clipped, so that they fit float32.

_BLOCK_VALUES = 1 << 17


def aligned(windows: NDArray[Any], cycle: int, workers: int = 1) -> NDArray[np.float32]:
    """Stretch windows (n, samples) to `cycle` samples a cycle, and roll them to open on a rising zero.

    The windows hold a whole number of nominal cycles. What the roll takes from the start goes to the end.
    Where the stretch reaches past an end, the wave one cycle further in takes its place.
    """
    length = windows.shape[-1]
    if windows.ndim != 2 or cycle < PIECES or cycle % PIECES or length % cycle or length < MIN_CYCLES * cycle:
        raise PQDError(
            f"windows of shape {windows.shape} cannot be aligned at {cycle} samples a cycle; give "
            f"(n, samples) of {MIN_CYCLES} or more whole cycles, each a multiple of {PIECES} samples"
        )
    out = np.empty(windows.shape, np.float32)

    def run(part: slice) -> None:
        if not np.isfinite(windows[part]).all():
            raise PQDError("a window holds NaN or infinity; remove or repair it")
        rows = np.clip(np.ascontiguousarray(windows[part], np.float64), -MAX_VALUE, MAX_VALUE)
        places = _places(*_fundamental(rows, cycle), length, cycle)
        pieces = _kernels.cycles.resample(rows, 0, places, 1, sinc_table(1.0), cycle // PIECES)
        out[part] = pieces.reshape(rows.shape)

    run_blocks(run, len(windows), block=_BLOCK_VALUES // length, workers=workers)
    return out


def _fundamental(rows: Floats, cycle: int) -> tuple[Floats, Floats]:
    """Columns of each row's period, and of a place where it rises through zero, in samples."""
    frames = Frames.of(rows, cycle)
    steps = frames.phasor[:, 2:] * frames.phasor[:, :-2].conj()
    turns, turn = np.angle(steps), np.zeros((len(rows), 1))
    for tolerance in TOLERANCES_RADIANS:  # Phase jumps and the edges of sags also turn the phasor.
        weights = abs(steps) / (1 + ((turns - turn) / tolerance) ** 2) ** 2
        turn = (weights * turns).sum(axis=1, keepdims=True) / (weights.sum(axis=1, keepdims=True) + 1e-9)
    error = np.clip(turn / (2 * np.pi), -MAX_FREQUENCY_ERROR, MAX_FREQUENCY_ERROR)
    middles = frames.hop * np.arange(frames.phasor.shape[1]) + (cycle - 1) / 2
    steady = frames.phasor * np.exp(-2j * np.pi * error * middles / cycle)
    phase = np.angle(steady.sum(axis=1, keepdims=True))
    period = cycle / (1 + error)
    return period, -(phase / (2 * np.pi) + 0.25) * period


def _places(period: Floats, zero: Floats, length: int, cycle: int) -> Floats:
    """The resampler's row, start, step, offset and gain for each piece."""
    count, span, step = length // cycle * PIECES, period / PIECES, period / cycle
    first = np.round((length / 2 - zero) / span - count / 2)  # The pieces are centred on the window.
    opening = PIECES * np.ceil(first / PIECES)
    starts = zero + span * (first + (opening - first + np.arange(count)) % count)
    starts += period * (starts < 0) - period * (starts + span > length - 1)
    columns = np.broadcast_arrays(np.arange(len(period))[:, None], starts, step, 0.0, 1.0)
    return np.stack(columns, axis=-1).reshape(-1, len(columns))
