"""A recording: evenly spaced samples, with what the file says about them."""

from __future__ import annotations

import math
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import as_channels, require_positive
from pqdcore._utils.display import Section, Shown, counted
from pqdcore.errors import PQDError

SYSTEMS = (50.0, 60.0)
"""The nominal frequencies of public power systems, in hertz."""


class Quantity(StrEnum):
    VOLTAGE = "voltage"
    CURRENT = "current"
    OTHER = "other"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Channel:
    """What a file declares about one analog channel. Only the name is certain to be there."""

    name: str
    """It is distinct within a recording."""
    unit: str = ""
    """That of the samples, such as "kV"."""
    phase: str = ""
    """The file's own label, such as "A"."""
    circuit: str = ""
    """The file's name for the line or the bus that it measures."""
    nominal: float | None = None
    """The declared nominal RMS in `unit`, phase-to-earth or line-to-line."""
    noise_floor: float = 0.0
    """The RMS, in `unit`, up to which this input shows only converter noise and pick-up."""
    to_primary: float = 1.0
    """The factor from stored values to the primary side of the instrument transformer."""
    skew: float = 0.0
    """Seconds by which this channel is sampled after the recording's clock."""
    rating: float | None = None
    """Its voltage transformer's rated voltage between lines, on the side that is stored, in V or kV."""


@dataclass(frozen=True)
class StatusChange:
    """A status channel, such as a breaker's contact, takes a new state.

    Attributes
    ----------
    name
        The channel's.
    start
        In seconds from the first sample.
    state
        The new one.
    """

    name: str
    start: float
    state: bool


class LazyStatus(ABC):
    """Status changes that are looked for in a file only when they are asked for."""

    @abstractmethod
    def between(self, start: float, stop: float) -> Iterator[StatusChange]:
        """Those from `start` up to `stop` seconds, in order of time."""

    def loaded(self) -> Iterable[StatusChange]:
        """The same changes, no longer tied to the file."""
        return tuple(self)

    def __iter__(self) -> Iterator[StatusChange]:
        return self.between(0, math.inf)


class Source(Protocol):
    """Samples that can be fetched a block at a time, so that a long file need not fit in memory."""

    @property
    def length(self) -> int:
        """Samples in each channel."""

    def block(self, rows: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        """Samples start..stop of the given channels, in their units. NaN marks missing data."""


@dataclass(frozen=True, eq=False)
class ArraySource:
    """A `Source` over a (channels, samples) array of any real type."""

    array: NDArray[np.number]

    @property
    def length(self) -> int:
        return int(self.array.shape[1])

    def block(self, rows: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        every = list(rows) == list(range(len(self.array)))
        block = np.asarray(self.array[slice(None) if every else list(rows), start:stop], dtype=np.float64)
        block.flags.writeable = False  # It may be a view of the caller's own array.
        return block


@dataclass(frozen=True, eq=False, repr=False)
class Recording(Shown):
    """Channels sampled together at `fs` hertz. Missing data is NaN.

    Attributes
    ----------
    source
        Where the samples are read from.
    fs
        The sample rate, in hertz.
    details
        Each channel's name, unit and the like.
    name
        What reports call it, such as its file's path.
    station
        The station that the file names, if any.
    frequency
        The power frequency that the file declares, in hertz.
    start_time
        When the first sample was taken, if that is known.
    notes
        What the reader repaired or assumed.
    trigger
        When the recorder was triggered, in seconds from the first sample.
    status
        The changes of the status channels, in order of time. A file's are read as you iterate.
    """

    source: Source
    fs: float
    details: tuple[Channel, ...]
    name: str = "array"
    station: str = ""
    frequency: float | None = None
    start_time: datetime | None = None
    notes: tuple[str, ...] = ()
    trigger: float | None = None
    status: Iterable[StatusChange] = ()

    def __post_init__(self) -> None:
        require_positive("the sample rate", self.fs)

    @classmethod
    def from_array(cls, samples: ArrayLike, fs: float, channels: Sequence[str] | None = None) -> Recording:
        """Wrap an array without copying.

        Parameters
        ----------
        samples : array of (samples,) or (channels, samples)
            In any unit.
        fs : float
            The sample rate, in hertz.
        channels : sequence of str, optional
            The rows' names. By default they are ch1, ch2...
        """
        array = as_channels(samples)
        if array.shape[0] > array.shape[1] > 0:
            raise PQDError(
                f"the array has shape {array.shape}, more channels than samples; "
                "time goes on the last axis, so pass its transpose"
            )
        names = default_names(len(array)) if channels is None else tuple(channels)
        if len(names) != len(array):
            raise PQDError(f"got {len(names)} channel names for {len(array)} channels; give one name a row")
        return cls(ArraySource(array), fs, tuple(Channel(name) for name in names))

    @cached_property
    def channels(self) -> tuple[str, ...]:
        """Channel names. One that is empty or repeated gains its number, as in "Va #5"."""
        return distinct_names([channel.name for channel in self.details])

    @property
    def samples(self) -> NDArray[np.float64]:
        """All samples, as (channels, samples)."""
        if isinstance(self.source, ArraySource):
            return np.asarray(self.source.array, dtype=np.float64)
        return self.source.block(range(len(self.details)), 0, self.source.length)

    @property
    def duration(self) -> float:
        """In seconds."""
        return self.source.length / self.fs

    def status_between(self, start: float, stop: float) -> Iterator[StatusChange]:
        """The status changes in a span. Only that part of a file is read.

        Parameters
        ----------
        start, stop : float
            In seconds from the first sample. The span runs up to `stop`.
        """
        if isinstance(self.status, LazyStatus):
            return self.status.between(start, stop)
        return (change for change in self.status if start <= change.start < stop)

    def loaded(self) -> Recording:
        """This recording held in memory, no longer tied to its file."""
        status = self.status.loaded() if isinstance(self.status, LazyStatus) else self.status
        return replace(self, source=ArraySource(self.samples), status=status)

    def _headline(self) -> str:
        channels = counted(len(self.details), "channel")
        return f"Recording of {self.name}: {channels}, {self.duration:,.3f} s at {self.fs:g} Hz"

    def _sections(self) -> list[Section]:
        """It reads nothing from the file."""

        def row(number: int) -> tuple[str, ...]:
            channel = self.details[number]
            return str(number), self.channels[number], channel.unit, f"{channel.to_primary:g}"

        facts = {
            "Station": self.station,
            "From": self.start_time.isoformat(" ") if self.start_time else None,
            "Frequency": f"{self.frequency:g} Hz" if self.frequency else None,
            "Trigger": None if self.trigger is None else f"{self.trigger:.3f} s",
        }
        return [
            Section.of_facts(facts),
            Section.of("Channels", ("Row", "Name", "Unit", "To primary"), range(len(self.details)), row),
            Section.of("Notes", (), self.notes, lambda note: [note]),
        ]


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    if all(names) and len(set(names)) == len(names):
        return tuple(names)
    uses = Counter(names)
    return tuple(
        name if name and uses[name] == 1 else f"{name} #{number}".strip()
        for number, name in enumerate(names, 1)
    )


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))


# This many samples at each end of a recording span over a second, and are quick to read.
FINGERPRINT_SAMPLES = 1 << 13


def fingerprint(recording: Recording) -> str:
    """A checksum of the ends of a `recording`. Unlike a file's dates, it survives a copy."""
    rows = range(len(recording.details))
    length = recording.source.length
    count = min(length, FINGERPRINT_SAMPLES)
    checksum = 0
    for start in sorted({0, length - count}):
        block = recording.source.block(rows, start, start + count)
        with np.errstate(over="ignore"):  # Machines differ in the last bits of a double, and in those of NaN.
            singles = block.astype("<f4", order="C")
        if not np.isfinite(singles).all():
            singles = np.nan_to_num(singles)
        checksum = zlib.crc32(singles.data, checksum)
    return f"{checksum:08x}"
