"""Events from samples as they arrive."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import pqdcore
from pqdcore._utils.checks import (
    Nominal,
    as_channels,
    check_rate,
    finite_peak,
    require_plausible,
)
from pqdcore._utils.display import Section, Shown
from pqdcore.analysis.calibration import Calibration
from pqdcore.analysis.engine import Engine
from pqdcore.analysis.lines import on_lines
from pqdcore.analysis.options import Options
from pqdcore.analysis.site import SELECTORS, Site
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Thresholds, visible_kinds
from pqdcore.diagnose.diagnosis import across_circuits
from pqdcore.errors import PQDError
from pqdcore.event import Event, Notice, RapidChange, in_order
from pqdcore.incident import Incident, timed
from pqdcore.io import PathLike
from pqdcore.measure.base import require_carrier
from pqdcore.measure.instrument import Instrument
from pqdcore.measure.values import Interval, Measurements, new_rows
from pqdcore.model import Model, ModelLike, wiring
from pqdcore.recording import SYSTEMS, ArraySource, Recording, default_names
from pqdcore.stream import restored
from pqdcore.survey import survey_labels
from pqdcore.survey.stated import as_wired

SOURCE_NAME = "stream"  # A site file's `path` knows a stream by this name.
NO_RATIO_NOTE = (
    "the currents have no unit, and a distance needs primary values; "
    "give vt_ratio and ct_ratio in a site file (1 for primary values)"
)


class Stream(Shown):
    """Analyses one circuit, a chunk at a time, in constant memory: up to three voltages, and any currents.

    Any chunking gives the events that `analyze` gives for the whole recording with the same `frequency` and
    `nominal`. Streams share nothing, but one stream serves one thread at a time. Measurements, incidents and
    notices wait until they are taken. A pickled stream loads only in the version that pickled it.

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
    site : path, optional
        A TOML file that gives options, wiring, ratios and lines, as in `analyze`.
    station : str, optional
        The stream's name, which chooses the entries of the site file.
    model, thresholds, lamp, signalling, workers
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
        site: Site | PathLike | None = None,
        station: str = "",
        model: ModelLike = None,
        thresholds: Thresholds | Mapping[str, float] | None = None,
        interval: Interval | None = None,
        lamp: int | None = None,
        signalling: float | None = None,
        incidents: bool = False,
        notices: bool = False,
        workers: int = 1,
    ) -> None:
        check_rate(fs, min(SYSTEMS) if frequency is None else frequency)
        given = Options.of(
            frequency=frequency,
            nominal=nominal,
            channels=channels,
            site=site,
            model=model,
            thresholds=thresholds,
            interval=interval,
            start_time=start_time,
            lamp=lamp,
            signalling=signalling,
            workers=workers,
        )
        if not all(isinstance(name, str) for name in given.channels or ()):
            raise PQDError(f"channels is {channels!r}; give their names")
        if not isinstance(station, str):
            raise PQDError(f"station is {station!r}; give its name")
        # The caller's `channels` name the rows. Those of a site file choose among them.
        labels = Recording(ArraySource(np.empty((0, 0))), fs, (), SOURCE_NAME, station)
        options = replace(given, channels=None).for_recording(labels)
        check_rate(fs, options.frequency or min(SYSTEMS))
        require_carrier(options.signalling, fs)
        self._options = options
        self._line_ends = options.site.line_ends(SOURCE_NAME, station)
        self._notes = _unmatched_notes(options.site, station)
        self._fs = float(fs)
        self._diagnoses = incidents
        self._tracker = _Tracker() if notices else None
        self._engine: Engine | Calibration | None = None
        self._channels: tuple[str, ...] = ()
        self._left_out: dict[str, str] = {}
        self._position = 0
        self._taken_to = -math.inf
        if given.channels is not None:
            self._open(tuple(map(str, given.channels)))
        elif isinstance(given.nominal, Mapping):
            self._open(tuple(given.nominal))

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
        return self._engine.frequency if isinstance(self._engine, Calibration) else self._options.frequency

    @property
    def nominal(self) -> dict[str, float] | None:
        """The RMS that is 1 per unit on each voltage, in the samples' unit; None until it is learnt."""
        if not self._engine or not all(self._engine.circuit.nominal):
            return None
        circuit = self._engine.circuit
        return dict(zip(circuit.channels, circuit.nominal, strict=True))

    @property
    def not_assessed(self) -> list[str] | None:
        """The kinds that the sample rate cannot show; None until the frequency is learnt."""
        if self.frequency is None:
            return None
        return self._options.not_assessed(visible_kinds(self._fs / self.frequency))

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each channel that is not used."""
        return dict(self._left_out)

    @property
    def notes(self) -> list[str]:
        """What the stream lacks, such as the ratios that a distance needs."""
        return list(self._notes)

    @property
    def open_events(self) -> list[Event]:
        """The events not yet delivered, as they stand. Those that still go on are `truncated`."""
        return in_order(self._engine.open_events(), self._options.start_time) if self._engine else []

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
        events = engine.push(self._signals_of(samples, engine.circuit))
        return self._deliver(events) if events else []

    def flush(self) -> list[Event]:
        """End the recording. Returns the events that remain. Samples pushed later begin a new run."""
        return self._deliver(self._engine.finish()) if self._engine else []

    def take_notices(self) -> list[Notice]:
        """The events that have started, been delivered or been withdrawn since the last call.

        Each id has one "started" notice, and then one that is "delivered" or "withdrawn". An event that was
        delivered before any call saw it open gets both at once. The stream must have `notices=True`.
        """
        if not self._tracker:
            raise PQDError("the stream gives no notices; make it with notices=True")
        return self._tracker.take(self.open_events)

    def take_measurements(self) -> Measurements:
        """The intervals that have closed since the last call. There are none until the nominal is known.

        `assess` judges a list of them, if the stream's interval is 10 minutes or less.
        """
        instrument = self._instrument()
        if not instrument:
            return self._no_measurements()
        values = instrument.take()
        # A corrected nominal has the opening measured again, and its times may round another way.
        is_new = values.start > self._taken_to + 0.5 / self._fs
        if not is_new.all():
            values = values[is_new]
        self._taken_to = max([self._taken_to, *values.start[-1:]])
        return values

    def take_incidents(self) -> list[Incident]:
        """Those that are complete since the last call. One is complete when no reclosing can follow."""
        if not self._diagnoses:
            raise PQDError("the stream finds no incidents; make it with incidents=True")
        if not self._engine:
            return []
        self._engine.advance()
        found = timed(across_circuits(self._engine.take_incidents()), self._options.start_time)
        placed, notes = on_lines(found, [self._engine.circuit], self._line_ends)
        self._notes += [note for note in notes if note not in self._notes]
        return placed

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

    def __reduce__(self) -> tuple[Any, ...]:
        return restored, (pqdcore.__version__, type(self)), vars(self)

    def _headline(self) -> str:
        return f"Stream at {self._fs:g} Hz: {self._position / self._fs:,.3f} s so far"

    def _sections(self) -> list[Section]:
        """It leaves out the open events, since asking for them makes the stream work."""
        nominal = ", ".join(f"{name} {rms:.4g}" for name, rms in (self.nominal or {}).items())
        facts = {
            "Channels": ", ".join(self._channels),
            "Frequency": f"{self.frequency:g} Hz" if self.frequency else "not yet learnt",
            "Nominal": nominal or "not yet learnt",
            "Interval": self._options.interval,
            "Left out": ", ".join(self._left_out),
        }
        return [Section.of_facts(facts), Section.of("Notes", (), self._notes, lambda note: [note])]

    def _signals_of(self, samples: NDArray[np.number], circuit: Circuit) -> NDArray[np.number]:
        """A row for each of the circuit's signals. A site file may reverse a channel, or sum two."""
        if self._is_as_pushed:
            return samples
        if not self._has_terms:
            return samples[self._rows]
        return as_wired(ArraySource(samples), circuit.signals).block(self._rows, 0, samples.shape[1])

    def _deliver(self, events: list[Event]) -> list[Event]:
        events = in_order(events, self._options.start_time)
        if self._tracker:
            self._tracker.deliver(events)
        return events

    def _open(self, channels: tuple[str, ...]) -> Engine | Calibration:
        if len(set(channels)) < len(channels):
            raise PQDError(f"the channels are {channels}; give each a name of its own")
        options = self._options
        circuit, left_out = survey_labels(
            channels, self._fs, options.nominal, options.channels, options.wiring
        )
        _require_fit(options.model, circuit)
        if not (options.interval or self._diagnoses):
            left_out |= {
                current.name: "a current, with no interval or incidents" for current in circuit.currents
            }
            circuit = replace(circuit, currents=(), bays=())
        if options.nominal is None or options.frequency is None:
            self._engine = Calibration(self._new_engine, circuit, self._fs, options.frequency, self._position)
        else:
            self._engine = self._new_engine(circuit, options.frequency, self._position)
        if self._diagnoses and not all(bay.to_amperes for bay in circuit.bays):
            self._notes.append(NO_RATIO_NOTE)
        self._rows = [signal.row for signal in circuit.signals]
        self._has_terms = any(signal.terms for signal in circuit.signals)
        self._is_as_pushed = self._rows == list(range(len(channels))) and not self._has_terms
        self._channels = channels
        self._left_out = left_out
        return self._engine

    def _new_engine(self, circuit: Circuit, frequency: float, position: int) -> Engine:
        model = self._options.model
        feed: wiring.Feed = ()
        if model.input_spec:
            wiring.check_feed(model, self._fs, frequency)
            feed = wiring.in_order(circuit.voltages, [channel.name for channel in model.input_spec.inputs])
        settings = self._options.settings(self._fs, frequency)
        return self._options.engine(
            circuit, settings, feed, position=position, diagnoses=self._diagnoses, summary=False
        )

    def _instrument(self) -> Instrument | None:
        if not self._options.interval:
            raise PQDError('the stream takes no measurements; give it an interval, as in interval="3s"')
        if self._engine:
            self._engine.advance()
        return self._engine.instrument if self._engine else None

    def _no_measurements(self) -> Measurements:
        """Without values, the lamp and the frequency that are not yet known have no effect."""
        options = self._options
        assert options.interval
        circuit = self._engine.circuit if self._engine else Circuit(())
        return Measurements(
            circuit,
            options.interval,
            options.start_time,
            lamp=options.lamp or 230,
            table=new_rows(circuit, 0),
            nominal_frequency=self.frequency or min(SYSTEMS),
            carrier=options.signalling,
        )

    def _check(self, samples: NDArray[np.number]) -> None:
        if self._engine and len(samples) != len(self._channels):
            raise PQDError(
                f"the chunk has shape {samples.shape}, but the stream has {len(self._channels)} channels; "
                "give (channels, samples), with time on the last axis"
            )
        peak = finite_peak(samples, self._position)
        if self._engine and (lowest := min(self._engine.circuit.nominal)):
            require_plausible(peak / lowest)
        elif isinstance(self._options.nominal, np.ndarray):
            require_plausible(peak / self._options.nominal.min())


def _unmatched_notes(site: Site, station: str) -> list[str]:
    """One file may serve many streams, so only a stream that matches none of its entries is told."""
    selective = [index for index, entry in enumerate(site.entries) if entry.keys() & SELECTORS]
    if not selective or set(selective) & set(site.matching(SOURCE_NAME, station)):
        return []
    return [f"no entry of the site file is for the station {station!r}; give the stream its station"]


def _require_fit(model: Model, circuit: Circuit) -> None:
    spec = model.input_spec
    phases = len(circuit.voltages)
    if spec and not (spec.phases_only and spec.takes(phases)):
        wanted = ", ".join(channel.name or "unnamed" for channel in spec.inputs)
        raise PQDError(
            f"the model takes the channels {wanted}, and this stream is a set of {phases} "
            "phase voltages; use analyze, or train a model on such a set"
        )


class _Tracker:
    """Knows an event again by its kind and its time, since its start and its end may both still move."""

    def __init__(self) -> None:
        self._open: dict[int, Event] = {}
        self._notices: list[Notice] = []
        self._last_id = 0

    def deliver(self, events: list[Event]) -> None:
        """Take note of events that are final."""
        for event in events:
            self._notices.append(Notice(self._claim(event), "delivered", event))

    def take(self, open_events: list[Event]) -> list[Notice]:
        """The notices since the last call, now that these events are open."""
        still_open = {self._claim(event): event for event in open_events}
        withdrawn = [Notice(number, "withdrawn", event) for number, event in self._open.items()]
        notices = self._notices + withdrawn
        self._notices = []
        self._open = still_open
        return notices

    def _claim(self, event: Event) -> int:
        """The id of the first open event that this one continues, or a new id."""
        for number, old in self._open.items():
            if old.kind == event.kind and old.start <= event.end and event.start <= old.end:
                del self._open[number]
                return number
        self._last_id += 1
        self._notices.append(Notice(self._last_id, "started", event))
        return self._last_id
