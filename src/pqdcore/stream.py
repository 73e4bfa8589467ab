"""Events from samples as they arrive."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.dsp.limits import MAX_PER_UNIT, check_rate, per_channel
from pqdcore.engine import Engine
from pqdcore.errors import PQDError
from pqdcore.events.event import Event
from pqdcore.events.labelled import LabelDetector
from pqdcore.events.thresholds import Thresholds
from pqdcore.model import Model, load_model
from pqdcore.model.wiring import check_feed
from pqdcore.recording import as_channels, require_finite

BLOCK = 1 << 17  # samples handed to the engine at a time

Detector = Engine | LabelDetector


class Stream:
    """Analyses one set of phases, a chunk at a time."""

    def __init__(
        self,
        fs: float,
        frequency: float,
        nominal: ArrayLike,
        *,
        channels: Sequence[str],
        model: Model | None = None,
        thresholds: Thresholds | None = None,
        workers: int = 1,
    ) -> None:
        check_rate(fs, frequency)
        self.fs, self.frequency, self.channels = float(fs), float(frequency), tuple(channels)
        self._nominal = per_channel(nominal, len(self.channels))
        self._scale = 1 / (np.sqrt(2) * self._nominal[:, None])
        self._model, self._thresholds = model or load_model(), thresholds or Thresholds()
        self._workers = workers
        self._detectors = self._start()  # so that a model that does not fit is refused at once
        self._running = False
        self._origin = 0  # the sample at which the detectors began
        self._position = 0

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take more samples. Returns the events that have ended."""
        samples = as_channels(chunk)
        require_finite(samples, self._position)
        if not self._running:
            self._detectors = self._detectors or self._start()
            self._running, self._origin = True, self._position
        events = []
        for start in range(0, samples.shape[1], BLOCK):
            block = self._per_unit(samples[:, start : start + BLOCK])
            for detector in self._detectors:
                events += detector.push(block)
        self._position += samples.shape[1]
        return self._placed(events)

    def flush(self) -> list[Event]:
        """End the record. Returns the events that remain."""
        if not self._running:
            return []
        detectors, self._detectors, self._running = self._detectors, [], False
        return self._placed([event for detector in detectors for event in detector.finish()])

    def gap(self, duration: float) -> list[Event]:
        """Declare that `duration` seconds of samples are missing. Returns the events that this ends."""
        events = self.flush()
        self._position += round(duration * self.fs)
        return events

    def _start(self) -> list[Detector]:
        intake = self._model.intake
        if intake is None:
            return [self._engine(self._model)]
        if not intake.phases_only or not intake.takes(len(self.channels)):
            wanted = ", ".join(channel.name or "unnamed" for channel in intake.inputs)
            raise PQDError(
                f"the model takes the channels {wanted}, and this stream is a set of {len(self.channels)} "
                "phase voltages; use analyze, or train a model on such a set"
            )
        return [self._engine(None), self._labeller()]

    def _engine(self, model: Model | None) -> Engine:
        return Engine(self.fs, self.frequency, self.channels, model, self._thresholds, self._workers)

    def _labeller(self) -> LabelDetector:
        check_feed(self._model, self.fs, self.frequency)
        return LabelDetector(
            self._model, self.fs, self.frequency, self.channels, self._nominal, self._workers
        )

    def _per_unit(self, samples: NDArray[np.number]) -> NDArray[np.float64]:
        scaled = np.multiply(samples, self._scale, dtype=np.float64, order="C")
        if abs(scaled).max() > MAX_PER_UNIT:
            raise PQDError(
                "a sample is over a million times the nominal voltage; check the nominal and the unit"
            )
        return scaled

    def _placed(self, events: list[Event]) -> list[Event]:
        events = [replace(event, start=event.start + self._origin / self.fs) for event in events]
        return sorted(events, key=lambda event: (event.start, event.kind))


class RmsStream(Stream):
    """Only the measured events."""

    def _start(self) -> list[Detector]:
        return [self._engine(None)]


class LabelStream(Stream):
    """Only a trained model's events, from channels that need not be voltages."""

    def _start(self) -> list[Detector]:
        return [self._labeller()]
