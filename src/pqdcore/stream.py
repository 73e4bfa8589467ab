"""Events from samples as they arrive."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.dsp.limits import MAX_PER_UNIT, check_rate, per_channel
from pqdcore.engine import Engine
from pqdcore.errors import PQDError
from pqdcore.events.event import Event
from pqdcore.events.thresholds import Thresholds
from pqdcore.model import Model, load_model
from pqdcore.recording import as_channels, require_finite

BLOCK = 1 << 17  # samples handed to the engine at a time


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
        self._scale = 1 / (np.sqrt(2) * per_channel(nominal, len(self.channels))[:, None])
        self._settings = (model or load_model(), thresholds or Thresholds(), workers)
        self._engine: Engine | None = None
        self._origin = 0  # the sample at which the engine began
        self._position = 0

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take more samples. Returns the events that have ended."""
        samples = as_channels(chunk)
        require_finite(samples, self._position)
        if self._engine is None:
            self._engine = Engine(self.fs, self.frequency, self.channels, *self._settings)
            self._origin = self._position
        events = []
        for start in range(0, samples.shape[1], BLOCK):
            events += self._engine.push(self._per_unit(samples[:, start : start + BLOCK]))
        self._position += samples.shape[1]
        return self._placed(events)

    def flush(self) -> list[Event]:
        """End the record. Returns the events that remain."""
        events, self._engine = self._engine.finish() if self._engine else [], None
        return self._placed(events)

    def gap(self, duration: float) -> list[Event]:
        """Declare that `duration` seconds of samples are missing. Returns the events that this ends."""
        events = self.flush()
        self._position += round(duration * self.fs)
        return events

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
