"""More windows for rare classes, by random crops, added noise and reversal."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import real_array
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.synth.draws import Wave, generator

Operation = Literal["crop", "noise", "reverse"]

OPERATIONS: tuple[Operation, ...] = get_args(Operation)
MAX_NEW_VALUES = 1 << 30
MOST_CROPPED = 0.3  # A crop takes at most this share of a window.
# With more than this share of a window's own noise added, a classifier could know a rare class by its noise.
MOST_NOISE = 0.5
ATTEMPTS = 8  # After so many altered windows are rejected, a plain copy is used.

# A window's traits are taken in four bands of harmonic orders. The first holds the fundamental.
BAND_EDGE_ORDERS = (0, 1.8, 5.5, 24, np.inf)
SLACK = 0.25  # A trait may lie this far past its class's range, in standard deviations of all windows.
MOST_EXAMPLES = 200  # A window is compared with at most so many of each class.

_BATCH = 256
_BLOCK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Augmented:
    """The given windows, unchanged and in order, then the new ones.

    Attributes
    ----------
    windows
        In the unit and shape of those given.
    labels
        One for each window.
    groups
        A new window is in its source's group, so a split by groups keeps the two together.
    sources
        The row of the given window that each row is, or was made from.
    rejected
        Attempts that no longer looked like their class.
    copied
        New windows that are plain copies, because every attempt at them was rejected.
    """

    windows: Wave
    labels: NDArray[Any]
    groups: NDArray[Any]
    sources: NDArray[np.intp]
    rejected: int
    copied: int


def augment(
    windows: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    seed: int | np.random.Generator = 0,
    per_class: int | None = None,
    cycle: float | None = None,
    operations: Collection[Operation] = OPERATIONS,
    check: bool = True,
) -> Augmented:
    """Bring each class up to `per_class` windows; by default, to the size of the largest.

    Parameters
    ----------
    windows, labels
        (n, samples) or (n, channels, samples) in any unit, and n labels. Give training windows only:
        augmenting before a split leaks.
    groups
        The recording that each window came from. By default each window is its own group.
    seed
        The same seed gives the same windows.
    per_class
        The windows that each class should have.
    cycle
        The samples in a mains cycle. By default the strongest frequency is taken.
    operations
        The alterations to choose from: "crop", "noise" and "reverse".
    check
        Whether a new window must still look like its class. A crop can lose the event, and reversal turns a
        decaying oscillation into a growing one. A window that fails the check is drawn again.
    """
    given, names, owners = _checked(windows, labels, groups)
    _check_options(per_class, cycle, operations)
    rng = generator(seed)
    classes = np.unique(names, return_inverse=True)[1]
    counts = np.bincount(classes).tolist()
    lacking = [max(0, int(per_class or max(counts)) - count) for count in counts]
    if sum(lacking) * given[0].size > MAX_NEW_VALUES:
        raise PQDError(
            f"{sum(lacking):,} new windows would pass the limit of {MAX_NEW_VALUES:,} values; lower per_class"
        )
    # Each member of a class takes its turn, so that none outweighs the rest.
    turns = []
    for number, more in enumerate(lacking):
        members = np.flatnonzero(classes == number)
        turns.append(np.resize(rng.permutation(members), more))
    sources = np.concatenate([np.arange(len(given)), *turns])
    out = given[sources].astype(np.float32 if given.dtype == np.float32 else np.float64, copy=False)
    rejected = 0
    copied = 0
    if sum(lacking):
        cycle = cycle or _strongest_samples_per_cycle(given)
        checker = _LabelCheck(given, classes, cycle, rng) if check else None
        for first in range(len(given), len(out), _BATCH):
            rows = np.arange(first, min(first + _BATCH, len(out)))
            for _ in range(ATTEMPTS):
                altered = np.array([_altered(out[row], operations, cycle, rng) for row in rows])
                good = checker.accepts(altered, sources[rows]) if checker else np.ones(len(rows), bool)
                out[rows[good]] = altered[good]
                rows = rows[~good]
                rejected += len(rows)
                if not len(rows):
                    break
            copied += len(rows)
    return Augmented(out, names[sources], owners[sources], sources, rejected, copied)


def _cropped(window: Wave, cycles: int, samples_per_cycle: float) -> Wave:
    """Cut `cycles` from the start, or if negative from the end, and repeat the cycle at the other end.

    Stretching the rest would change its frequencies, and cutting part of a cycle would change its phase.
    """
    last = window.shape[-1] - 1
    time = np.arange(last + 1) + round(cycles * samples_per_cycle)
    cycles_early = np.ceil(np.maximum(-time, 0) / samples_per_cycle)
    cycles_late = np.ceil(np.maximum(time - last, 0) / samples_per_cycle)
    time = time + samples_per_cycle * (cycles_early - cycles_late)
    before = np.clip(time.astype(int), 0, last - 1)
    return window[..., before] * (before + 1 - time) + window[..., before + 1] * (time - before)


def _noise_floor(window: Wave) -> Wave:
    """Each channel's white noise, as a standard deviation. Third differences hold little else."""
    if window.shape[-1] < 4:
        return np.zeros((*window.shape[:-1], 1))
    # A third difference has 20 times the variance, and the median size of Gaussian noise is 0.6745 sigma.
    return np.median(abs(np.diff(window, 3)), axis=-1, keepdims=True) / (0.6745 * 20**0.5)


def _strongest_samples_per_cycle(windows: NDArray[Any]) -> float:
    """The samples in a cycle of the strongest frequency, from the mean spectrum of some of the windows."""
    some = windows[:: math.ceil(len(windows) / 32)].astype(float)
    length = some.shape[-1]
    tapered = (some - some.mean(axis=-1, keepdims=True)).reshape(-1, length) * np.hanning(length)
    correlation = np.fft.irfft((abs(np.fft.rfft(tapered, 2 * length)) ** 2).sum(axis=0))[:length]
    correlation[0] /= 2
    power = np.fft.rfft(correlation, 64 * length).real  # This is the same spectrum, on a fine grid.
    return 64 * length / (1 + int(power[1:].argmax()))


def _altered(
    window: Wave, operations: Collection[Operation], samples_per_cycle: float, rng: np.random.Generator
) -> Wave:
    """A random choice of the operations, at least one."""
    chosen = rng.permutation(sorted(operations))[: rng.integers(len(operations)) + 1]
    most = int(MOST_CROPPED * window.shape[-1] / samples_per_cycle)
    if "crop" in chosen and most:
        window = _cropped(window, rng.choice([-1, 1]) * rng.integers(1, most + 1), samples_per_cycle)
    if "reverse" in chosen:
        window = window[..., ::-1]
    if "noise" in chosen:
        window = window + rng.uniform(0, MOST_NOISE) * _noise_floor(window) * rng.normal(size=window.shape)
    return window


def _checked(
    windows: ArrayLike, labels: ArrayLike, groups: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    given = real_array(windows, "windows")
    if given.ndim not in (2, 3) or given.size == 0:
        raise PQDError(f"the windows have shape {given.shape}; give (n, samples) or (n, channels, samples)")
    finite = np.isfinite(given).reshape(len(given), -1).all(axis=1)
    if not finite.all():
        raise PQDError(f"window {finite.argmin()} holds NaN or infinity; remove or repair it")
    names = np.asarray(labels)
    owners = np.arange(len(given)) if groups is None else np.asarray(groups)
    for name, values in (("labels", names), ("groups", owners)):
        if values.shape != (len(given),):
            raise PQDError(f"the {name} have shape {values.shape}; give one for each of {len(given)} windows")
        if values.dtype == object and len({isinstance(value, str) for value in values}) > 1:
            raise PQDError(f"the {name} mix text with gaps or numbers; give one kind, for every window")
    return given, names, owners


def _check_options(per_class: object, cycle: object, operations: Collection[str]) -> None:
    if per_class is not None and not (isinstance(per_class, Integral) and int(per_class) > 0):
        raise PQDError(f"per_class is {per_class!r}; give a whole number, 1 or more")
    if cycle is not None and not (isinstance(cycle, Real) and 2 <= float(cycle) < np.inf):
        raise PQDError(f"cycle is {cycle!r}; give the samples in a mains cycle, 2 or more")
    if not operations or not set(operations) <= set(OPERATIONS):
        raise PQDError(f"operations is {operations!r}; give a list of some of {', '.join(OPERATIONS)}")


def _traits(windows: NDArray[Any], samples_per_cycle: float) -> NDArray[np.float64]:
    """For each channel and band: the envelope's low, mean and peak, and whether it rises or falls faster.

    The last changes sign when time is reversed, so it tells a decaying oscillation from a growing one.
    """
    length = windows.shape[-1]
    orders = np.fft.rfftfreq(length, 1 / samples_per_cycle)
    out = np.empty((*windows.shape[:-1], len(BAND_EDGE_ORDERS) - 1, 4))

    def describe(part: slice) -> None:
        spectrum = np.fft.rfft(windows[part].astype(float))
        floor = 1e-4 * windows[part].std(axis=-1, keepdims=True, dtype=float) + 1e-30
        for band, (low, high) in enumerate(pairwise(BAND_EDGE_ORDERS)):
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


class _LabelCheck:
    """The traits of labelled windows, against which altered ones are checked."""

    def __init__(
        self,
        windows: NDArray[Any],
        classes: NDArray[np.intp],
        samples_per_cycle: float,
        rng: np.random.Generator,
    ) -> None:
        self.samples_per_cycle = samples_per_cycle
        self.classes = classes
        known = _traits(windows, samples_per_cycle)
        self.spread = known.std(axis=0) + 1e-3
        self.known = known / self.spread
        members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
        self.lowest = np.array([self.known[rows].min(axis=0) for rows in members]) - SLACK
        self.highest = np.array([self.known[rows].max(axis=0) for rows in members]) + SLACK
        self.examples = np.concatenate([rng.permutation(rows)[:MOST_EXAMPLES] for rows in members])

    def accepts(self, altered: NDArray[Any], sources: NDArray[np.intp]) -> NDArray[np.bool_]:
        """True where every trait is in the range of the source's class, and the nearest example is of it."""
        own = self.classes[sources]
        new = _traits(altered, self.samples_per_cycle) / self.spread
        in_range = ((new >= self.lowest[own]) & (new <= self.highest[own])).all(axis=1)
        examples = self.known[self.examples]
        distances = (new**2).sum(axis=1, keepdims=True) - 2 * new @ examples.T + (examples**2).sum(axis=1)
        near_source = ((new - self.known[sources]) ** 2).sum(axis=1) <= distances.min(axis=1)
        return in_range & (near_source | (self.classes[self.examples[distances.argmin(axis=1)]] == own))
