"""Samples of a known scale into the detectors, and their events placed in time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.checks import MAX_PER_UNIT, check_rate, per_channel
from pqdcore.engine import Engine
from pqdcore.errors import PQDError
from pqdcore.events.event import Event
from pqdcore.events.labelled import LabelDetector
from pqdcore.events.thresholds import Thresholds
from pqdcore.model import Model
from pqdcore.model.wiring import check_feed

BLOCK = 1 << 17  # samples handed to the detectors at a time

Detector = Engine | LabelDetector


@dataclass(frozen=True)
class Setup:
    """What all the feeds of one recording or stream share."""

    fs: float
    model: Model
    thresholds: Thresholds
    workers: int

    def __post_init__(self) -> None:
        if not isinstance(self.thresholds, Thresholds):
            raise PQDError(f"thresholds is {self.thresholds!r}; give a pqdcore.Thresholds")


class Feed:
    """Analyses one set of phases. `position` is the place, in samples, of the first sample that it gets."""

    def __init__(
        self,
        setup: Setup,
        channels: tuple[str, ...],
        frequency: float,
        nominal: ArrayLike,
        offsets: ArrayLike = 0.0,
        position: int = 0,
    ) -> None:
        check_rate(setup.fs, frequency)
        self.frequency = float(frequency)
        self.nominal = per_channel(nominal, len(channels))
        self._setup, self._channels = setup, channels
        self._offsets = np.broadcast_to(offsets, len(channels))[:, None]
        self._scale = 1 / (np.sqrt(2) * self.nominal[:, None])
        self._detectors = self._start()  # so that a model that does not fit is refused at once
        self._origin = self._position = position  # The detectors began at the origin.

    def push(self, samples: NDArray[np.number]) -> list[Event]:
        """Take finite (channels, samples). Returns the events that have ended."""
        self._detectors = self._detectors or self._start()
        events = []
        for start in range(0, samples.shape[1], BLOCK):
            block = self._per_unit(samples[:, start : start + BLOCK])
            for detector in self._detectors:
                events += detector.push(block)
        self._position += samples.shape[1]
        return self._placed(events)

    def gap(self, samples: int) -> list[Event]:
        """End the unbroken run, and skip that many samples. Returns the events that remain."""
        events = []
        if self._position > self._origin:
            events = self._placed([event for detector in self._detectors for event in detector.finish()])
            self._detectors = []
        self._origin = self._position = self._position + samples
        return events

    def open_events(self) -> list[Event]:
        return self._placed([event for detector in self._detectors for event in detector.open_events()])

    def _start(self) -> list[Detector]:
        input_spec = self._setup.model.input_spec
        if input_spec is None:
            return [self._engine(self._setup.model)]
        if not input_spec.phases_only or not input_spec.takes(len(self._channels)):
            wanted = ", ".join(channel.name or "unnamed" for channel in input_spec.inputs)
            raise PQDError(
                f"the model takes the channels {wanted}, and this stream is a set of {len(self._channels)} "
                "phase voltages; use analyze, or train a model on such a set"
            )
        return [self._engine(None), self._labeller()]

    def _engine(self, model: Model | None) -> Engine:
        setup = self._setup
        return Engine(setup.fs, self.frequency, self._channels, model, setup.thresholds, setup.workers)

    def _labeller(self) -> LabelDetector:
        setup = self._setup
        check_feed(setup.model, setup.fs, self.frequency)
        return LabelDetector(
            setup.model, setup.fs, self.frequency, self._channels, self.nominal, setup.workers
        )

    def _per_unit(self, samples: NDArray[np.number]) -> NDArray[np.float64]:
        centred = samples - self._offsets if self._offsets.any() else samples
        scaled = np.multiply(centred, self._scale, dtype=np.float64, order="C")
        require_plausible(max(scaled.max(), -scaled.min()))
        return scaled

    def _placed(self, events: list[Event]) -> list[Event]:
        if self._origin:
            events = [replace(event, start=event.start + self._origin / self._setup.fs) for event in events]
        return events


class RmsFeed(Feed):
    """Only the measured events."""

    def _start(self) -> list[Detector]:
        return [self._engine(None)]


class LabelFeed(Feed):
    """Only a trained model's events, from channels that need not be voltages."""

    def _start(self) -> list[Detector]:
        return [self._labeller()]


def require_plausible(peak: float) -> None:
    """Refuse a per-unit peak that no voltage reaches."""
    if peak > MAX_PER_UNIT:
        raise PQDError("a sample is over a million times the nominal voltage; check the nominal and the unit")
