"""Counting the cycles of the actual power frequency."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore.dsp.tape import Tape

MEMORY = 15  # estimates in the running median: enough to outvote the phase jumps at both ends of a sag
OPENING = 9  # blocks that are awaited before the first is timed
GRID = 2.0**16  # positions between two samples
MIN_AMPLITUDE = 0.25  # per unit; below it, a dead line's own ringing would lead the clock astray
MAX_CHANGE = 0.03  # of amplitude, from one block to the next


def phasor_taps(cycle: int) -> NDArray[np.float64]:
    """Real and imaginary taps for the fundamental's peak phasor over two cycles, Hann-weighted.

    They are blind to DC and to every harmonic.
    """
    angle = 2 * np.pi * np.arange(2 * cycle) / cycle
    return np.stack([np.cos(angle), -np.sin(angle)]) * (1 - np.cos(angle / 2)) / cycle


class Clock:
    """Maps a count of actual cycles to a position in samples, and back.

    The stream is cut into blocks of one nominal cycle. How far the fundamental turns in a block is the
    median of the latest trustworthy estimates, so the clock coasts through faults and outages.
    """

    def __init__(self, samples_per_cycle: float) -> None:
        self._block = round(samples_per_cycle)
        self._taps = phasor_taps(self._block)
        self._turn = self._block / samples_per_cycle
        self._estimates = np.full(MEMORY, np.nan)
        self._timed = 0
        self._positions = np.zeros(1)
        self._cycles = np.zeros(1)

    @property
    def cycles(self) -> float:
        """Cycles counted so far."""
        return float(self._cycles[-1])

    def position(self, cycles: ArrayLike) -> NDArray[np.float64]:
        exact = np.interp(np.asarray(cycles, float), self._cycles, self._positions)
        # On a binary grid, a position loses no bits when it is counted from another origin.
        return np.asarray(np.rint(exact * GRID) / GRID)

    def advance(self, tape: Tape) -> None:
        """Time the blocks whose samples have arrived, and to the very end once the tape is closed."""
        count = tape.length // self._block - 2 - self._timed
        if count > 0 and (self._timed or count >= OPENING or tape.closed):
            turns = self._smooth(self._estimate(tape, count))
            self._turn = turns[-1]
            self._extend(self._block * (self._timed + np.arange(1.0, count + 1)), turns)
            self._timed += count
        if tape.closed and (rest := tape.length - self._positions[-1]) > 0:
            self._extend(np.array([float(tape.length)]), np.array([self._turn * rest / self._block]))

    def forget(self, cycles: float) -> None:
        first = max(0, int(np.searchsorted(self._cycles, cycles, "right")) - 1)
        self._positions, self._cycles = self._positions[first:], self._cycles[first:]

    def _estimate(self, tape: Tape, count: int) -> NDArray[np.float64]:
        """Cycles in each new block; NaN where no channel is live and steady."""
        start = self._timed * self._block - tape.origin
        parts = _kernels.cycles.correlate(tape.samples, self._taps, start, self._block, count + 1)
        real, imag = parts[..., 0], parts[..., 1]
        size = np.sqrt(real * real + imag * imag)
        steady = (size[:, 1:] > MIN_AMPLITUDE) & (abs(np.diff(size)) < MAX_CHANGE * size[:, 1:])
        along = (steady * (real[:, 1:] * real[:, :-1] + imag[:, 1:] * imag[:, :-1])).sum(axis=0)
        across = (steady * (imag[:, 1:] * real[:, :-1] - real[:, 1:] * imag[:, :-1])).sum(axis=0)
        slip = np.arctan2(across, along) / (2 * np.pi)
        return np.where(steady.any(axis=0) & (abs(slip) < 0.33), 1 + slip, np.nan)

    def _smooth(self, estimates: NDArray[np.float64]) -> NDArray[np.float64]:
        valid = ~np.isnan(estimates)
        seen = np.cumsum(valid)
        if not self._timed:
            seen[:OPENING] = seen[:OPENING][-1]
        history = np.concatenate([self._estimates, estimates[valid]])
        self._estimates = history[-MEMORY:]
        ordered = np.sort(sliding_window_view(history, MEMORY), axis=1)  # NaN sorts last
        known = np.minimum(np.count_nonzero(~np.isnan(history[:MEMORY])) + seen, MEMORY)
        median = (ordered[seen, (known - 1) // 2] + ordered[seen, known // 2]) / 2
        return np.where(known > 0, median, self._turn)

    def _extend(self, positions: NDArray[np.float64], turns: NDArray[np.float64]) -> None:
        self._positions = np.concatenate([self._positions, positions])
        counted = np.cumsum(np.concatenate([self._cycles[-1:], turns]))
        self._cycles = np.concatenate([self._cycles, counted[1:]])
