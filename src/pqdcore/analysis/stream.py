"""Events from samples as they arrive."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import (
    Nominal,
    as_channels,
    check_rate,
    checked_channels,
    checked_nominal,
    nominal_of,
    require_plausible,
    require_time,
    require_workers,
)
from pqdcore.analysis.calibration import Calibration, Scale
from pqdcore.analysis.engine import Engine, detectors_for, finite_peak
from pqdcore.analysis.notices import Tracker
from pqdcore.circuit import Circuit, Connection, Signal
from pqdcore.detect.criteria import Settings, Thresholds, as_thresholds, visible_kinds
from pqdcore.diagnose.incidents import Scope
from pqdcore.errors import PQDError
from pqdcore.event import SHAPE_KINDS, Event, Notice, RapidChange, in_order
from pqdcore.incident import Incident, timed
from pqdcore.measure.instrument import Instrument, Request
from pqdcore.measure.values import Interval, Measurements
from pqdcore.model import Model, ModelLike, as_model, wiring
from pqdcore.recording import SYSTEMS, Channel, default_names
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
    `nominal`. Streams share nothing, but one stream serves one thread at a time. Measurements, incidents and
    notices wait until they are taken.

    Parameters
    ----------
    fs : float
        The sample rate, in hertz.
    frequency : float, optional
        The nominal power frequency, in hertz. Without it, it is learnt from the opening cycles.
    nominal : float, sequence or mapping, optional
        The RMS that is 1 per unit, in the samples' unit: one for all voltages, or one for each, in order or
        by name. Without it, it is learnt too.
    channels : sequence of str, optional
        A name for each row of a chunk. Currents are known by their names. Without it, the names are the keys
        of `nominal`, or else ch1, ch2 and so on.
    start_time : datetime, optional
        Of the first sample. It gives each event its `time`, and puts the intervals on the clock.
    model, thresholds, lamp, workers
        As in `analyze`.
    interval : "base", "3s", "10min" or "2h", optional
        Measures too, for `take_measurements`, `take_rapid_changes` and `latest`.
    incidents : bool
        Diagnoses too, for `take_incidents`.
    notices : bool
        Follows each event under an id, for `take_notices`.

    Examples
    --------
    >>> stream = pqdcore.Stream(fs=6400, frequency=50, nominal=230)
    >>> stream.push(325 * np.sin(np.arange(6400) * np.pi / 64)) + stream.flush()
    []
    """

    def __init__(
        self,
        fs: float,
        frequency: float | None = None,
        nominal: Nominal | None = None,
        *,
        channels: Iterable[str] | None = None,
        start_time: datetime | None = None,
        model: ModelLike = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
        interval: Interval | None = None,
        lamp: int | None = None,
        incidents: bool = False,
        notices: bool = False,
        workers: int = 1,
    ) -> None:
        check_rate(fs, min(SYSTEMS) if frequency is None else frequency)
        require_workers(workers)
        names = checked_channels(channels)
        if names and not all(isinstance(name, str) for name in names):
            raise PQDError(f"channels is {channels!r}; give their names")
        self._request = (
            None if interval is None else Request(interval, require_time(start_time), lamp, summary=False)
        )
        self._scope = Scope.CONTINUOUS if incidents else None
        self._taken_to = -math.inf
        self._fs, self._options = float(fs), (as_model(model), as_thresholds(thresholds), workers)
        self._frequency = frequency
        self._given = checked_nominal(nominal)
        self._nominal = np.array([*self._given.values()]) if isinstance(self._given, dict) else self._given
        self._tracker = Tracker() if notices else None
        self._start_time = require_time(start_time)
        self._channels: tuple[str, ...] = ()
        self._voltages: list[int] = []
        self._engine: Engine | Calibration | None = None
        self._position = 0
        if names is not None:
            self._open(tuple(map(str, names)))
        elif isinstance(self._given, dict):
            self._open(tuple(self._given))

    @property
    def fs(self) -> float:
        """The sample rate, in hertz."""
        return self._fs

    @property
    def channels(self) -> tuple[str, ...]:
        """Their names. Unless they were given, they are ch1, ch2... from the first chunk on."""
        return self._channels

    @property
    def frequency(self) -> float | None:
        """The nominal power frequency, in hertz; None until it is learnt."""
        return self._engine.frequency if isinstance(self._engine, Calibration) else self._frequency

    @property
    def nominal(self) -> dict[str, float] | None:
        """The RMS that is 1 per unit on each voltage, in the samples' unit; None until it is learnt."""
        levels = self._levels()
        if not self._engine or levels is None:
            return None
        return dict(zip((self._channels[row] for row in self._voltages), levels.tolist(), strict=True))

    @property
    def not_assessed(self) -> list[str] | None:
        """The kinds that the sample rate cannot show; None until the frequency is learnt."""
        if self.frequency is None:
            return None
        visible, model = visible_kinds(self._fs / self.frequency), self._options[0]
        return [kind for kind in SHAPE_KINDS if kind not in visible and not model.input_spec]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each channel that is not used."""
        if not self._engine or self._rows is None:
            return {}
        wanted = self._request or self._scope
        reason = (
            "a current that is not one of a full set"
            if wanted
            else "a current, with no interval or incidents"
        )
        return {name: reason for row, name in enumerate(self._channels) if row not in self._rows}

    @property
    def open_events(self) -> list[Event]:
        """The events not yet delivered, as they stand. Those that still go on are `truncated`."""
        return in_order(self._engine.open_events(), self._start_time) if self._engine else []

    def push(self, chunk: ArrayLike) -> list[Event]:
        """Take the next samples.

        Parameters
        ----------
        chunk : array of (channels, samples) or (samples,)
            Of any length, in the unit of the nominal. One that is refused leaves the stream as it was.

        Returns
        -------
        list of Event
            Those that have ended. Their times are seconds from the stream's first sample.
        """
        samples = as_channels(chunk)
        if not samples.size:
            return []
        self._check(samples)
        engine = self._engine or self._open(default_names(len(samples)))
        self._position += samples.shape[1]
        events = engine.push(samples if self._rows is None else samples[self._rows])
        return events and self._deliver(events)

    def flush(self) -> list[Event]:
        """End the record. Returns the events that remain. Samples pushed later begin a new run."""
        return self._deliver(self._engine.finish()) if self._engine else []

    def take_notices(self) -> list[Notice]:
        """The events that have started, been delivered or been withdrawn since the last call.

        Each id has one "started" notice, and then one that is "delivered" or "withdrawn". An event that was
        delivered before any call saw it open gets both at once. The stream must have `notices=True`.
        """
        if not self._tracker:
            raise PQDError("the stream gives no notices; make it with notices=True")
        return self._tracker.take(self.open_events)

    def take_measurements(self) -> Measurements | None:
        """The intervals that have closed since the last call. None until the nominal is known."""
        if not (instrument := self._instrument()):
            return None
        values = instrument.take()
        # A corrected nominal has the opening measured again, and its times may round another way.
        values = values[values.start > self._taken_to + 0.5 / self._fs]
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
        """Declare that samples are missing, so that later events keep their true times.

        Parameters
        ----------
        duration : float
            In seconds.

        Returns
        -------
        list of Event
            Those that were open, cut short.
        """
        if not isinstance(duration, int | float | Real) or not 0 <= duration * self.fs < math.inf:
            raise PQDError(f"the gap lasts {duration!r}; give a finite number of seconds, 0 or more")
        missing = round(duration * self.fs)
        self._position += missing
        return self._deliver(self._engine.skip(missing)) if self._engine else []

    def _deliver(self, events: list[Event]) -> list[Event]:
        events = in_order(events, self._start_time)
        if self._tracker:
            self._tracker.deliver(events)
        return events

    def _open(self, channels: tuple[str, ...]) -> Engine | Calibration:
        if len(set(channels)) < len(channels):
            raise PQDError(f"the channels are {channels}; give each a name of its own")
        rows = [row for row, name in enumerate(channels) if not is_current(Channel(name))]
        if not 1 <= len(rows) <= MAX_PHASES:
            raise PQDError(
                f"got {len(rows)} voltages, but a stream takes one set of up to {MAX_PHASES} phases; "
                "put time on the last axis, name any currents, and make a stream for each set"
            )
        order = in_phase_order([Channel(channels[row]) for row in rows])
        given = self._given
        nominal = None if given is None else nominal_of([channels[row] for row in rows], given)[order]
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
