"""Events from samples as they arrive."""

import math
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.calibration import CalibratingFeed, CentringFeed
from pqdcore.checks import as_channels, check_rate, per_channel, require_finite, require_workers
from pqdcore.errors import PQDError
from pqdcore.events.event import Event, in_order
from pqdcore.events.thresholds import Thresholds
from pqdcore.feed import Feed, Setup, require_plausible
from pqdcore.model import Model, as_model
from pqdcore.recording import default_names
from pqdcore.survey.frequency import SYSTEMS

MAX_PHASES = 3


def _require(name: str, value: object, kind: type, wanted: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise PQDError(f"{name} is {value!r}; give {wanted}")


class Stream:
    """Analyses one set of up to three phase voltages, a chunk at a time, in constant memory.

    Any chunking gives the events that `analyze` gives for the whole record with the same `frequency` and
    `nominal`, the RMS in the samples' unit. Either is learnt from the opening cycles if it is not given.
    Streams share nothing, but one stream serves one thread at a time.
    """

    def __init__(
        self,
        fs: float,
        frequency: float | None = None,
        nominal: ArrayLike | None = None,
        *,
        channels: Sequence[str] | None = None,
        start_time: datetime | None = None,
        model: Model | str | os.PathLike[str] | None = None,
        thresholds: Thresholds | None = None,
        workers: int = 1,
    ) -> None:
        check_rate(fs, min(SYSTEMS) if frequency is None else frequency)
        require_workers(workers)
        _require("start_time", start_time, datetime, "a datetime")
        _require("channels", channels, Iterable, "their names")
        classifier = as_model(model)
        self._setup = Setup(float(fs), classifier, thresholds or Thresholds(), workers)
        self._frequency = frequency
        self._nominal = None if nominal is None else per_channel(nominal, np.size(nominal))
        self._start_time = start_time
        self._channels: tuple[str, ...] = ()
        self._feed: Feed | CalibratingFeed | None = None
        # Small chunks wait until they make a cycle, since nothing can be measured on less.
        self._cycle = round(fs / (frequency or max(SYSTEMS)))
        self._waiting = np.empty((0, self._cycle))
        self._filled = 0
        self._position = 0
        if channels is not None:
            self._open((channels,) if isinstance(channels, str) else tuple(channels))

    @property
    def fs(self) -> float:
        return self._setup.fs

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names. Unless they were given, they are ch1, ch2... from the first chunk on."""
        return self._channels

    @property
    def frequency(self) -> float | None:
        """The nominal power frequency; None until it is learnt."""
        return self._feed.frequency if self._feed else self._frequency

    @property
    def nominal(self) -> dict[str, float] | None:
        """The RMS that is 1 per unit on each channel; None until it is learnt."""
        if not self._feed or self._feed.nominal is None:
            return None
        return dict(zip(self._channels, self._feed.nominal.tolist(), strict=True))

    @property
    def open_events(self) -> list[Event]:
        """The events not yet delivered, as they stand. Those that still go on are `truncated`."""
        return in_order(self._feed.open_events(), self._start_time) if self._feed else []

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take (samples,) or (channels, samples). Returns the events that have ended.

        A chunk that is refused leaves the stream as it was.
        """
        samples = as_channels(chunk)
        if not samples.size:
            return []
        self._check(samples)
        feed = self._feed or self._open(default_names(len(samples)))
        count = samples.shape[1]
        self._position += count
        if self._filled + count < self._cycle:
            self._waiting[:, self._filled : self._filled + count] = samples
            self._filled += count
            return []
        if count < self._cycle:
            samples = np.concatenate([self._take_waiting(), samples], axis=1)
        return in_order(feed.push(self._take_waiting()) + feed.push(samples), self._start_time)

    def flush(self) -> list[Event]:
        """End the record. Returns the events that remain. Samples pushed later begin a new run."""
        return self.gap(0)

    def gap(self, duration: float) -> list[Event]:
        """Declare that `duration` seconds of samples are missing. Returns the events that this ends."""
        if not isinstance(duration, int | float | Real) or not 0 <= duration * self.fs < math.inf:
            raise PQDError(f"the gap lasts {duration!r}; give a finite number of seconds, 0 or more")
        missing = round(duration * self.fs)
        self._position += missing
        if not self._feed:
            return []
        return in_order(self._feed.push(self._take_waiting()) + self._feed.gap(missing), self._start_time)

    def _open(self, channels: tuple[str, ...]) -> Feed | CalibratingFeed:
        if not 1 <= len(channels) <= MAX_PHASES:
            raise PQDError(
                f"got {len(channels)} channels, but a stream takes one set of up to {MAX_PHASES} phases; "
                "put time on the last axis, and make a stream for each set"
            )
        if len(set(channels)) < len(channels) or not all(isinstance(name, str) for name in channels):
            raise PQDError(f"the channels are {channels}; give each a name of its own")
        nominal = None if self._nominal is None else per_channel(self._nominal, len(channels))
        if nominal is None or self._frequency is None:
            self._feed = CalibratingFeed(self._setup, channels, self._frequency, nominal, self._position)
        else:
            self._feed = CentringFeed(
                self._setup, channels, self._frequency, nominal, position=self._position
            )
        self._channels, self._waiting = channels, np.empty((len(channels), self._cycle))
        return self._feed

    def _check(self, samples: NDArray[np.number]) -> None:
        if self._feed and len(samples) != len(self._channels):
            raise PQDError(
                f"the chunk has shape {samples.shape}, but the stream has {len(self._channels)} channels; "
                "give (channels, samples), with time on the last axis"
            )
        peak = max(float(samples.max()), -float(samples.min()))
        if not math.isfinite(peak):
            require_finite(samples, self._position)
        if (nominal := self._feed.nominal if self._feed else self._nominal) is not None:
            require_plausible(peak / nominal.min())

    def _take_waiting(self) -> NDArray[np.float64]:
        filled, self._filled = self._filled, 0
        return self._waiting[:, :filled]
