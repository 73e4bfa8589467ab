"""What every detector does, and what it hands over."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pqdcore.event import Event
from pqdcore.measure.meter import Cycles, Meter
from pqdcore.model.frozen import EVEN_GRADE

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# These are the columns of a finding, as in _kernels/findings.pxd. Places are in samples, and the rate is in
# oscillations a sample. OPENED is the start if the finding may open an event, and else infinity. EXCESS is a
# transient's overshoot, an interharmonic's size, or the depth of notches that wander. It is infinite for a
# trained model's own label.
KIND, CHANNEL, START, END, OPENED, TRUNCATED, SIZE, WEIGHT, RATE, EXCESS = range(10)
NO_FINDINGS = np.empty((0, EXCESS + 1))


@dataclass
class Evidence:
    """What one detector has found in the latest cycles."""

    events: list[Event] = field(default_factory=list)
    """These events are complete, but for their grades and explanations."""
    findings: list[Floats] = field(default_factory=list)
    """Stretches of one channel, to be joined into events. KIND is an index into the detector's `kinds`."""
    grades: list[tuple[Floats, Floats]] = field(default_factory=list)
    """The channel, start and stop of some windows, and their grades."""
    late: list[Floats] = field(default_factory=list)
    """Findings that may begin before the horizon. They are joined too, but explain no other event."""
    pending: dict[str, float] = field(default_factory=dict)
    """For each kind of late finding, the place before which no further one will begin."""


class Detector(ABC):
    """Reads a meter. Places are in samples from the start of the stream."""

    kinds: dict[str, float]
    """The kinds that it finds, each with the longest pause within one event."""
    components: tuple[str, ...] = ()
    """What its grades stand for."""
    grade_threshold = EVEN_GRADE
    """A component with a higher grade is present."""
    horizon = math.inf
    """No later finding begins before this place."""
    needed = math.inf
    """It has no use for the samples before this place."""
    due = math.inf
    """Until the stream is this long, it will find nothing new."""

    @abstractmethod
    def push(self, meter: Meter, cycles: Cycles) -> Evidence: ...

    def open_events(self, now: int) -> list[Event]:
        """The whole events that are under way, as if the stream ended `now`."""
        return []

    def marks(self) -> list[float]:
        """The places at which the open events may turn out to begin or end."""
        return []
