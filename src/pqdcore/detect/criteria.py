"""What counts as an event, and in which category it falls."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from numbers import Real
from typing import NamedTuple

from pqdcore._utils.checks import check_rate, require_workers
from pqdcore.errors import PQDError

# Below these, a shape cannot be told from the ripple and the noise of healthy mains.
LOWEST_SIZES = {
    "harmonics": 0.01,
    "flicker": 0.002,
    "notch": 0.045,
    "spike": 0.045,
    "oscillatory_transient": 0.06,
}


@dataclass(frozen=True)
class Thresholds:
    """What counts as an event.

    Parameters
    ----------
    sag, swell, interruption : float
        The one-cycle RMS, per unit, at which each of these events begins.
    hysteresis : float
        A sag, swell or interruption ends when the RMS has come back this far past its threshold, per unit.
    harmonics : float
        The THD at which an event begins, as a ratio: 0.08 is 8 %. The lowest allowed is 0.01.
    flicker : float
        The depth of modulation at which an event begins, per unit. The lowest allowed is 0.002.
    notch, spike, oscillatory_transient : float
        The smallest size that is an event, as a share of the nominal peak. Each may only be raised.
    rapid_change, rapid_hysteresis : float
        A rapid voltage change begins when the RMS strays by `rapid_change`, per unit, from its mean of the
        last second. It ends when the RMS stays within `rapid_change - rapid_hysteresis` of that mean.

    Examples
    --------
    >>> Thresholds(sag=0.85, harmonics=0.08).harmonics
    0.08
    """

    sag: float = 0.9
    swell: float = 1.1
    interruption: float = 0.1
    hysteresis: float = 0.02
    harmonics: float = 0.065  # This is clear of the 6 % that healthy mains reaches.
    flicker: float = 0.01
    notch: float = 0.045
    spike: float = 0.045
    oscillatory_transient: float = 0.06
    rapid_change: float = 0.06
    rapid_hysteresis: float = 0.03

    def __post_init__(self) -> None:
        margin = self.hysteresis
        if not (margin >= 0 and 0 < self.interruption < self.sag <= 1 - margin and 1 + margin <= self.swell):
            raise PQDError(
                f"{self} is out of order; give per-unit levels with 0 < interruption < sag < 1 < swell, "
                "and a hysteresis that keeps sag and swell on their sides of 1"
            )
        if not 0 <= self.rapid_hysteresis < self.rapid_change < 1:
            raise PQDError(
                "give per-unit levels with 0 <= rapid_hysteresis < rapid_change, such as 0.03 and 0.06"
            )
        for kind, lowest in LOWEST_SIZES.items():
            size = getattr(self, kind)
            if not (isinstance(size, float | Real) and float(size) >= lowest):
                raise PQDError(
                    f"the threshold for {kind} is {size!r}; give {lowest} or more, per unit, "
                    "since a smaller one cannot be told from healthy mains"
                )


@dataclass(frozen=True)
class Settings:
    """What all the circuits of one recording or stream share."""

    fs: float
    frequency: float
    thresholds: Thresholds
    workers: int

    def __post_init__(self) -> None:
        check_rate(self.fs, self.frequency)
        require_workers(self.workers)

    @cached_property
    def period(self) -> float:
        """Samples in a nominal cycle."""
        return self.fs / self.frequency


_DEFAULTS = Thresholds()


def as_thresholds(thresholds: Thresholds | Mapping[str, float] | None) -> Thresholds:
    """What a `thresholds=` option stands for. A mapping gives those that differ from the defaults."""
    if isinstance(thresholds, Thresholds):
        return thresholds
    if not isinstance(thresholds, Mapping | None):
        raise PQDError(f"thresholds is {thresholds!r}; give a pqdcore.Thresholds, or a mapping of its fields")
    if not thresholds:
        return _DEFAULTS
    known = [field.name for field in fields(Thresholds)]
    for name, value in thresholds.items():
        if name not in known or not isinstance(value, Real):
            raise PQDError(f"the threshold {name} is {value!r}; give numbers for any of {', '.join(known)}")
    return Thresholds(**thresholds)


class Shape(NamedTuple):
    """A kind of disturbance of the wave's shape."""

    category: str
    """Its category in IEEE 1159."""
    samples_per_cycle: int
    """The fewest samples in a cycle that can show it."""
    pause_cycles: float
    """Findings no further apart than this are one event."""
    rate_name: str = ""
    """The key in an event's `details` that holds its rate, if it has one."""


SHAPES = {
    "harmonics": Shape("waveform distortion", 16, 3, "frequency"),
    "oscillatory_transient": Shape("oscillatory transient", 32, 0.5, "frequency"),
    "spike": Shape("impulsive transient", 64, 1.25),
    "flicker": Shape("voltage fluctuation", 16, 4, "rate"),
    "notch": Shape("waveform distortion", 64, 3),
}
TRANSIENTS = ("oscillatory_transient", "spike")
MIN_SHAPE_CYCLES = 2.9  # It takes three cycles, less a frequency error, to tell which one is unlike the rest.
RATE_TOLERANCE = 0.03  # A recorder that follows the frequency may fall this far short of its nominal rate.

# IEEE 1159 sorts RMS events by these durations.
MAX_INSTANTANEOUS_CYCLES = 30
MAX_MOMENTARY_SECONDS = 3
MAX_TEMPORARY_SECONDS = 60
LONG_CATEGORIES = {"sag": "undervoltage", "swell": "overvoltage", "interruption": "sustained"}


@lru_cache(maxsize=64)
def visible_kinds(samples_per_cycle: float) -> tuple[str, ...]:
    """The kinds of wave shape that a sample rate can show."""
    enough = samples_per_cycle / (1 - RATE_TOLERANCE)
    return tuple(kind for kind, shape in SHAPES.items() if enough >= shape.samples_per_cycle)


def rms_category(kind: str, duration: float, frequency: float) -> str:
    """The IEEE 1159 category of a sag, swell or interruption that lasts `duration` seconds."""
    if duration > MAX_TEMPORARY_SECONDS:
        return LONG_CATEGORIES[kind]
    if duration > MAX_MOMENTARY_SECONDS:
        return "temporary"
    if kind == "interruption" or round(duration * frequency, 1) > MAX_INSTANTANEOUS_CYCLES:
        return "momentary"
    return "instantaneous"
