"""What the generators share: how windows are sampled, and random columns with a value for each window."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.errors import PQDError

Wave = NDArray[np.floating[Any]]
"""(waveforms, samples), or a (waveforms, 1) column that broadcasts over them. Mostly float32, for speed."""
Floats = NDArray[np.float64]
Range = float | tuple[float, float]
"""One value, or the lowest and the highest."""

TAU = 2 * np.pi
LOWEST_SNR = -100  # This is in decibels. Nothing of the wave is left long before it.


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise PQDError(f"the seed is {seed!r}; give a whole number, 0 or more") from error


def require_snr(snr: object) -> None:
    if snr is not None and not (isinstance(snr, float | Real) and float(snr) >= LOWEST_SNR):
        raise PQDError(f"snr is {snr!r}; give decibels, {LOWEST_SNR} or more")


def choose(which: NDArray[np.integer], *options: ArrayLike) -> Wave:
    """Row i of option which[i]. Whole rows are copied, which np.choose cannot do."""
    chosen = np.empty(np.broadcast_shapes(which.shape, *map(np.shape, options)), np.float32)
    for number, option in enumerate(options):
        rows = which[:, 0] == number
        chosen[rows] = np.broadcast_to(option, chosen.shape)[rows]
    return chosen


def where(rows: NDArray[np.bool_], then: ArrayLike, otherwise: ArrayLike) -> Wave:
    """As np.where, but always float32: one float64 column would double the cost of all that follows."""
    return np.where(rows, np.asarray(then, np.float32), np.asarray(otherwise, np.float32))


def fraction(x: Wave) -> Wave:
    """x % 1, many times faster."""
    return x - np.floor(x)


def decay(age: Wave) -> Wave:
    """exp(-age), and 1 before age 0. It stops short of subnormal numbers, which are very slow."""
    return np.exp(-np.clip(age, 0, 20))


@dataclass(frozen=True)
class Sampling:
    """The length, rate and noise of the windows that a caller asks for."""

    cycles: float
    samples_per_cycle: float
    fs: float
    frequency: float
    snr: Range | None

    @property
    def length(self) -> int:
        """The samples in a window."""
        return round(self.cycles * self.samples_per_cycle)

    @cached_property
    def times(self) -> Wave:
        """The time of each sample, in nominal cycles."""
        return np.arange(self.length, dtype=np.float32) / self.samples_per_cycle


@dataclass
class Draws:
    """Random draws for a batch of `count` waveforms, with the true parameters of what is made from them.

    A seed's windows depend on the order of the draws. The shipped weights were trained on those windows.
    """

    rng: np.random.Generator
    count: int
    truth: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    doubts: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The caller's ranges that no draw has met yet, by the parameter's name."""

    def within(self, name: str, low: float, high: float) -> Wave:
        """A parameter, in the caller's range if there is one."""
        return self.between(*self.ranges.pop(name, (low, high)))

    def in_ranges(self) -> NDArray[np.intp]:
        """The waveforms whose parameters happen to lie in the ranges that were not drawn from."""
        inside = np.ones(self.count, bool)
        for name, (low, high) in self.ranges.items():
            if name in self.truth:
                inside &= (low <= self.truth[name]) & (self.truth[name] <= high)
        return np.flatnonzero(inside)

    def snr(self, snr: Range) -> float | Wave:
        """Decibels: as given, or drawn from a range."""
        if not isinstance(snr, tuple):
            return snr
        drawn = self.between(*snr)
        self.record("noise", snr=drawn)
        return drawn

    def between(self, low: ArrayLike, high: ArrayLike, columns: int = 1) -> Wave:
        """A uniform draw. Equal ends still use random numbers, so removing such a draw changes the rest."""
        share = self.rng.random((self.count, columns))
        return np.asarray(np.add(low, share * np.subtract(high, low)), np.float32)

    def spanning(self, low: ArrayLike, high: ArrayLike) -> Wave:
        """A draw that is uniform on a log scale."""
        return np.exp(self.between(np.log(low), np.log(high)))

    def angle(self, columns: int = 1) -> Wave:
        return self.between(0, TAU, columns)

    def chance(self, probability: float, columns: int = 1) -> NDArray[np.bool_]:
        return self.between(0, 1, columns) < probability

    def sign(self) -> Wave:
        return self.among(-1, 1)

    def among(self, *options: ArrayLike) -> Wave:
        """For each waveform, one of the options, which may be columns or whole waves."""
        return choose(self.rng.integers(len(options), size=(self.count, 1)), *options)

    def either(self, probability: float, then: ArrayLike, otherwise: ArrayLike) -> Wave:
        """For each waveform, `then` with this probability, and else `otherwise`."""
        return where(self.chance(probability), then, otherwise)

    def noise(self, columns: int) -> Wave:
        return self.rng.standard_normal((self.count, columns), np.float32)

    def record(self, component: str, **values: ArrayLike) -> None:
        """Keep these true values, under names such as "sag.magnitude"."""
        for name, value in values.items():
            self.truth[f"{component}.{name}"] = np.broadcast_to(value, (self.count, 1))[:, 0].astype(float)

    def doubt(self, rows: ArrayLike, *components: str) -> None:
        """Mark side effects that could fairly be called these components, or not."""
        marked = np.broadcast_to(rows, (self.count, 1))[:, 0]
        for component in components:
            self.doubts[component] = self.doubts.get(component, False) | marked
