"""Events from samples as they arrive."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.calibration import Calibration, Scale
from pqdcore.checks import (
    as_channels,
    check_rate,
    per_channel,
    require_plausible,
    require_time,
    require_workers,
)
from pqdcore.circuit import Circuit, Connection, Signal
from pqdcore.detect.criteria import Settings, Thresholds, as_thresholds
from pqdcore.diagnose.incidents import Scope
from pqdcore.engine import Engine, detectors_for, finite_peak
from pqdcore.errors import PQDError
from pqdcore.event import Event, RapidChange, in_order
from pqdcore.incident import Incident, timed
from pqdcore.measure.instrument import Instrument, Request
from pqdcore.measure.values import Interval, Measurements
from pqdcore.model import Model, ModelLike, as_model, wiring
from pqdcore.recording import Channel, default_names
from pqdcore.survey.frequency import SYSTEMS
from pqdcore.survey.names import in_phase_order, is_current, is_line_voltage, phase_of

MAX_PHASES = 3


@dataclass(frozen=True)
class _Recipe:
    """All that an engine needs but its scale."""

    fs: float
    names: tuple[str, ...]
    currents: tuple[str, ...]
    request: Request | None
    scope: Scope | None
    nominal_source: str
    model: Model
    thresholds: Thresholds
    workers: int

    def __post_init__(self) -> None:
        spec = self.model.input_spec
        if spec and not (spec.phases_only and spec.takes(len(self.names))):
            wanted = ", ".join(channel.name or "unnamed" for channel in spec.inputs)
            raise PQDError(
                f"the model takes the channels {wanted}, and this stream is a set of {len(self.names)} "
                "phase voltages; use analyze, or train a model on such a set"
            )

    def __call__(self, scale: Scale, position: int) -> Engine:
        levels = zip(self.names, scale.nominal.tolist(), scale.offsets.tolist(), strict=True)
        voltages = tuple(Signal(name, row, *rest) for row, (name, *rest) in enumerate(levels))
        currents = tuple(Signal(name, row) for row, name in enumerate(self.currents, len(voltages)))
        connection = Connection.DELTA if is_line_voltage(Channel(self.names[0])) else Connection.STAR
        circuit = Circuit(voltages, currents, connection, nominal_source=self.nominal_source)
        settings = Settings(self.fs, float(scale.frequency), self.thresholds, self.workers)
        inputs: wiring.Feed = ()
        if spec := self.model.input_spec:
            wiring.check_feed(self.model, self.fs, scale.frequency)
            inputs = wiring.in_order(circuit.voltages, [channel.name for channel in spec.inputs])
        detectors = detectors_for(circuit, settings, self.model, inputs)
        return Engine(circuit, settings, detectors, position, self.request, self.scope)


class Stream:
    """Analyses one circuit, a chunk at a time, in constant memory: up to three voltages, and any currents.

    Any chunking gives the events that `analyze` gives for the whole record with the same `frequency` and
    `nominal`, the RMS in the samples' unit. Either is learnt from the opening cycles if it is not given.
    Streams share nothing, but one stream serves one thread at a time. With an `interval`, as in `analyze`, it
    also measures, and with `incidents` it diagnoses. Both results wait until they are taken.
    """

    def __init__(
        self,
        fs: float,
        frequency: float | None = None,
        nominal: ArrayLike | None = None,
        *,
        channels: Sequence[str] | None = None,
        start_time: datetime | None = None,
        model: ModelLike = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
        interval: Interval | None = None,
        lamp: int | None = None,
        incidents: bool = False,
        workers: int = 1,
    ) -> None:
        check_rate(fs, min(SYSTEMS) if frequency is None else frequency)
        require_workers(workers)
        if not isinstance(channels, Iterable | None):
            raise PQDError(f"channels is {channels!r}; give their names")
        self._request = (
            None if interval is None else Request(interval, require_time(start_time), lamp, summary=False)
        )
        self._scope = Scope.CONTINUOUS if incidents else None
        self._taken_to = -math.inf
        self._fs, self._options = float(fs), (as_model(model), as_thresholds(thresholds), workers)
        self._frequency = frequency
        self._nominal = None if nominal is None else per_channel(nominal)
        self._start_time = require_time(start_time)
        self._channels: tuple[str, ...] = ()
        self._voltages: list[int] = []
        self._engine: Engine | Calibration | None = None
        self._position = 0
        if channels is not None:
            self._open((channels,) if isinstance(channels, str) else tuple(channels))

    @property
    def fs(self) -> float:
        return self._fs

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names. Unless they were given, they are ch1, ch2... from the first chunk on."""
        return self._channels

    @property
    def frequency(self) -> float | None:
        """The nominal power frequency; None until it is learnt."""
        return self._engine.frequency if isinstance(self._engine, Calibration) else self._frequency

    @property
    def nominal(self) -> dict[str, float] | None:
        """The RMS that is 1 per unit on each voltage; None until it is learnt."""
        levels = self._levels()
        if not self._engine or levels is None:
            return None
        return dict(zip((self._channels[row] for row in self._voltages), levels.tolist(), strict=True))

    @property
    def open_events(self) -> list[Event]:
        """The events not yet delivered, as they stand. Those that still go on are `truncated`."""
        return in_order(self._engine.open_events(), self._start_time) if self._engine else []

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take (samples,) or (channels, samples). Returns the events that have ended.

        A chunk that is refused leaves the stream as it was.
        """
        samples = as_channels(chunk)
        if not samples.size:
            return []
        self._check(samples)
        engine = self._engine or self._open(default_names(len(samples)))
        self._position += samples.shape[1]
        events = engine.push(samples if self._rows is None else samples[self._rows])
        return events and in_order(events, self._start_time)

    def flush(self) -> list[Event]:
        """End the record. Returns the events that remain. Samples pushed later begin a new run."""
        return in_order(self._engine.finish(), self._start_time) if self._engine else []

    def take_measurements(self) -> Measurements | None:
        """The intervals that have closed since the last call. None until the nominal is known."""
        if not (instrument := self._instrument()):
            return None
        values = instrument.take()
        values = values[values.start > self._taken_to]  # A corrected nominal has the opening measured again.
        self._taken_to = max([self._taken_to, *values.start[-1:]])
        return values

    def take_incidents(self) -> list[Incident]:
        """Those that are complete since the last call. One is complete when no reclosing can follow."""
        if not self._scope:
            raise PQDError("the stream finds no incidents; make it with incidents=True")
        if not self._engine:
            return []
        self._engine.advance()
        return timed(self._engine.take_incidents(), self._start_time)

    def take_rapid_changes(self) -> list[RapidChange]:
        """Those that have ended since the last call."""
        return instrument.take_changes() if (instrument := self._instrument()) else []

    @property
    def latest(self) -> Measurements | None:
        """The last base interval of 10 or 12 cycles, whatever the stream's `interval`."""
        instrument = self._instrument()
        return instrument.latest if instrument and len(instrument.latest) else None

    def gap(self, duration: float) -> list[Event]:
        """Declare that `duration` seconds of samples are missing. Returns the events that this ends."""
        if not isinstance(duration, int | float | Real) or not 0 <= duration * self.fs < math.inf:
            raise PQDError(f"the gap lasts {duration!r}; give a finite number of seconds, 0 or more")
        missing = round(duration * self.fs)
        self._position += missing
        return in_order(self._engine.skip(missing), self._start_time) if self._engine else []

    def _open(self, channels: tuple[str, ...]) -> Engine | Calibration:
        if len(set(channels)) < len(channels) or not all(isinstance(name, str) for name in channels):
            raise PQDError(f"the channels are {channels}; give each a name of its own")
        rows = [row for row, name in enumerate(channels) if not is_current(Channel(name))]
        if not 1 <= len(rows) <= MAX_PHASES:
            raise PQDError(
                f"got {len(rows)} voltages, but a stream takes one set of up to {MAX_PHASES} phases; "
                "put time on the last axis, name any currents, and make a stream for each set"
            )
        order = in_phase_order([Channel(channels[row]) for row in rows])
        nominal = None if self._nominal is None else per_channel(self._nominal, len(rows))[order]
        rows = [rows[index] for index in order]
        currents = _currents_of(rows, channels) if self._request or self._scope else []
        voltages, others = (tuple(channels[row] for row in some) for some in (rows, currents))
        source = "estimated from the opening voltage" if nominal is None else "given"
        recipe = _Recipe(self._fs, voltages, others, self._request, self._scope, source, *self._options)
        if nominal is None or self._frequency is None:
            self._engine = Calibration(recipe, self._fs, self._frequency, nominal, len(rows), self._position)
        else:
            self._engine = recipe(Scale(self._frequency, nominal, np.zeros(len(rows))), self._position)
        self._channels, self._voltages, self._nominal = channels, rows, nominal
        self._rows = None if rows + currents == list(range(len(channels))) else rows + currents
        return self._engine

    def _instrument(self) -> Instrument | None:
        if not self._request:
            raise PQDError('the stream takes no measurements; give it an interval, as in interval="3s"')
        if self._engine:
            self._engine.advance()
        return self._engine.instrument if self._engine else None

    def _levels(self) -> NDArray[np.float64] | None:
        return self._engine.nominal if isinstance(self._engine, Calibration) else self._nominal

    def _check(self, samples: NDArray[np.number]) -> None:
        if self._engine and len(samples) != len(self._channels):
            raise PQDError(
                f"the chunk has shape {samples.shape}, but the stream has {len(self._channels)} channels; "
                "give (channels, samples), with time on the last axis"
            )
        peak = finite_peak(samples, self._position)
        if (levels := self._levels()) is not None:
            require_plausible(peak / min(levels.tolist()))


def _currents_of(voltages: list[int], channels: tuple[str, ...]) -> list[int]:
    """The row of a current for each voltage, by phase as far as the names tell. None if one is lacking."""
    phases = [phase_of(Channel(name)) for name in channels]
    rows = [row for row in range(len(channels)) if row not in voltages]
    if named := {phases[row]: row for row in reversed(rows) if phases[row]}:
        wanted = [phases[row] for row in voltages]
        rows = [named[phase] for phase in (wanted if all(wanted) else sorted(named)) if phase in named]
    return rows[: len(voltages)] if len(rows) >= len(voltages) else []
