"""What a trained model remembers of its windows, so that similar ones can be cut from any recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import require_positive
from pqdcore.circuit import Signal
from pqdcore.errors import PQDError
from pqdcore.features.cycles import Frames
from pqdcore.features.labels import NORMAL

MAX_LEVEL_RATIO = 3  # Voltages this many times those of training are no swell, but in another unit.
MIN_LEVEL_RATIO = 20  # Clean voltages this many times smaller are no sag, but in another unit.
MIN_LIVE_RATIO = 3  # In a clean wave, the fundamental is this many times the rest.
UNIT_WINDOWS = 32  # So many are enough to tell the unit.


@dataclass(frozen=True)
class Input:
    """One channel of the windows. Its undisturbed peak lay between `low` and `high`."""

    name: str
    """Empty where none was given."""
    voltage: bool
    """Whether it is known or taken to be a phase voltage."""
    low: float
    high: float

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < self.low <= self.high < math.inf:
            raise PQDError(f"{self} does not describe a channel")

    @property
    def peak(self) -> float | None:
        """The nominal peak, if all the windows had the same."""
        return self.low if self.low == self.high else None


@dataclass(frozen=True)
class InputSpec:
    """The channels that a model takes, and what its training showed of their disturbances."""

    inputs: tuple[Input, ...] = (Input("", True, 1.0, 1.0),)
    normal: tuple[str, ...] = (NORMAL,)
    """The labels that mean no disturbance."""
    onset: tuple[float, float] = (0.5, 1.0)
    """Where disturbances began, as shares of the window: the usual place, and the spread about it."""
    floors: dict[str, tuple[float, float]] = field(default_factory=dict)
    """For each other label: a change and a size well below those of its mildest training windows."""

    def __post_init__(self) -> None:
        if np.array([self.onset, *self.floors.values()], float).shape[1:] != (2,) or not self.inputs:
            raise PQDError("the input specification is incomplete")

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "InputSpec":
        """The specification that a model file has `stored`."""
        inputs = tuple(Input(**channel) for channel in stored["inputs"])
        floors = {label: tuple(floor) for label, floor in dict(stored["floors"]).items()}
        return cls(inputs, tuple(stored["normal"]), tuple(stored["onset"]), floors)

    @property
    def peaks(self) -> tuple[float | None, ...]:
        """Each channel's nominal peak, in the windows' unit; None where it has none."""
        return tuple(channel.peak for channel in self.inputs)

    @property
    def phases_only(self) -> bool:
        """Whether the model needs only the phase voltages of one circuit."""
        return len(self.inputs) <= 3 and all(channel.voltage for channel in self.inputs)

    def takes(self, channels: int) -> bool:
        """Whether it can judge so many channels. A model of one channel judges any number, one by one."""
        return len(self.inputs) in (1, channels)

    def too_calm(self, label: str, change: float, size: float) -> bool:
        """Whether a window is far calmer than the training windows that had its label."""
        least_change, least_size = self.floors.get(label, (0, 0))
        if self.normal:
            return change < least_change and size < least_size
        # A model with no normal class labels even healthy voltage, so its windows must pass both floors.
        return change < least_change or size < least_size

    def gains(self, nominal: ArrayLike) -> NDArray[np.float64]:
        """The gain from per unit to the scale of training: the trained level nearest to each `nominal`."""
        low, high = np.array([(channel.low, channel.high) for channel in self.inputs]).T
        return np.asarray(np.clip(np.sqrt(2) * np.asarray(nominal, float), low, high))

    def scales(self, signals: Sequence[Signal]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Columns of offsets and gains, from samples to the windows' scale. Only voltages are scaled."""
        gains = self.gains([signal.nominal or 1 for signal in signals])
        scaled = [
            gain * signal.gain if signal.nominal else 1 for gain, signal in zip(gains, signals, strict=True)
        ]
        return np.c_[[signal.offset for signal in signals]], np.c_[scaled]

    def in_own_unit(
        self, windows: NDArray[Any], nominal: float | None, samples_per_cycle: float
    ) -> NDArray[Any]:
        """(n, channels, samples) with voltages brought from their `nominal` RMS to the scale of training.

        Without a nominal, voltages that are plainly in another unit are refused.
        """
        voltages = np.array([channel.voltage for channel in self.inputs])
        if nominal is not None:
            peak = np.sqrt(2) * require_positive("the nominal voltage", nominal)
            return windows * np.where(voltages, self.gains(nominal) / peak, 1)[:, None]
        some = windows[:: 1 + len(windows) // UNIT_WINDOWS]
        if not some.size or not np.isfinite(some).all():
            return windows
        frames = Frames.of(some, samples_per_cycle)
        level = abs(frames.phasor)
        live = level > MIN_LIVE_RATIO * frames.distortion
        for row in np.flatnonzero(voltages).tolist():
            found = level[:, row].max(axis=1)
            channel = self.inputs[row]
            too_high = np.median(found) > MAX_LEVEL_RATIO * channel.high
            # An outage is low too, but it is no clean wave throughout.
            too_low = found.max() < channel.low / MIN_LEVEL_RATIO and live[:, row].mean() > 0.5
            if too_high or too_low:
                raise PQDError(
                    f"the windows peak at about {np.median(found):.3g}, and those that trained the model at "
                    f"{channel.high:.3g}; give their nominal RMS, as in nominal=230 or --nominal 230"
                )
        return windows
