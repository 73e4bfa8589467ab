"""Whether an altered window still looks like its class, judged by the class's own examples."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.parallel import run_blocks

Matrix = NDArray[np.float64]

BAND_EDGES = (0, 1.8, 5.5, 24, np.inf)  # harmonic orders
SLACK = 0.25  # How far past its class's range a trait may lie, in standard deviations of all windows.
EXAMPLES = 200  # The most of each class that a window is compared with.

_BLOCK_VALUES = 1 << 18


def traits(windows: NDArray[Any], cycle: float) -> Matrix:
    """For each channel and band: the envelope's low, mean and peak, and whether it rises or falls faster.

    The last changes sign when time is reversed, so it tells a decaying ring from a growing one.
    """
    length = windows.shape[-1]
    orders = np.fft.rfftfreq(length, 1 / cycle)
    out = np.empty((*windows.shape[:-1], len(BAND_EDGES) - 1, 4))

    def describe(part: slice) -> None:
        spectrum = np.fft.rfft(windows[part].astype(float))
        floor = 1e-4 * windows[part].std(axis=-1, keepdims=True, dtype=float) + 1e-30
        for band, (low, high) in enumerate(pairwise(BAND_EDGES)):
            envelope = abs(np.fft.ifft(spectrum * ((orders >= low) & (orders < high)), length)) + floor
            steps = np.diff(envelope / envelope.max(axis=-1, keepdims=True))
            cubes = steps * steps * steps
            lean = cubes.sum(axis=-1) / (abs(cubes).sum(axis=-1) + 1e-12)
            levels = np.log(
                [np.quantile(envelope, 0.1, axis=-1), envelope.mean(axis=-1), envelope.max(axis=-1)]
            )
            out[part, ..., band, :] = np.stack([*levels, lean], axis=-1)

    run_blocks(describe, len(windows), block=_BLOCK_VALUES // windows[0].size)
    return out.reshape(len(windows), -1)


class LabelCheck:
    """The traits of labelled windows, against which altered ones are checked."""

    def __init__(
        self, windows: NDArray[Any], classes: NDArray[np.intp], cycle: float, rng: np.random.Generator
    ) -> None:
        self.cycle, self.classes = cycle, classes
        known = traits(windows, cycle)
        self.spread = known.std(axis=0) + 1e-3
        self.known = known / self.spread
        members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
        self.lowest = np.array([self.known[rows].min(axis=0) for rows in members]) - SLACK
        self.highest = np.array([self.known[rows].max(axis=0) for rows in members]) + SLACK
        self.examples = np.concatenate([rng.permutation(rows)[:EXAMPLES] for rows in members])

    def accepts(self, altered: NDArray[Any], sources: NDArray[np.intp]) -> NDArray[np.bool_]:
        """True where every trait is in the range of the source's class, and the nearest example is of it."""
        own, new = self.classes[sources], traits(altered, self.cycle) / self.spread
        in_range = ((new >= self.lowest[own]) & (new <= self.highest[own])).all(axis=1)
        examples = self.known[self.examples]
        distances = (new**2).sum(axis=1, keepdims=True) - 2 * new @ examples.T + (examples**2).sum(axis=1)
        near_source = ((new - self.known[sources]) ** 2).sum(axis=1) <= distances.min(axis=1)
        return in_range & (near_source | (self.classes[self.examples[distances.argmin(axis=1)]] == own))
