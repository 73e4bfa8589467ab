"""A whole recording through the engine."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Protocol

from pqdcore import io
from pqdcore._utils.checks import BLOCK, MIN_CYCLES, ChannelChoice, Nominal, checked_channels
from pqdcore.analysis.engine import Engine
from pqdcore.analysis.lines import with_lines
from pqdcore.analysis.options import Options
from pqdcore.analysis.site import Site, corrected_clock_note
from pqdcore.circuit import Circuit
from pqdcore.detect.brief import MAX_READING_CYCLES, Reading, brief_kinds, judge
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, Settings, Thresholds, visible_kinds
from pqdcore.detect.custom import CustomDetector
from pqdcore.detect.rms import RmsDetector
from pqdcore.diagnose.diagnosis import across_circuits
from pqdcore.diagnose.status import with_status
from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS, Event, Gap, in_order
from pqdcore.incident import timed
from pqdcore.io import PathLike, RecordingLike, as_recording
from pqdcore.io.folders import stamp
from pqdcore.io.joining import runs, without_holes
from pqdcore.measure.instrument import Instrument, Request
from pqdcore.measure.lines import LineSource, has_lines
from pqdcore.measure.summary import Summary
from pqdcore.measure.values import Interval, Measurements
from pqdcore.model import ModelLike
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import Feed, check_feed, wire
from pqdcore.recording import ArraySource, Recording, Source, fingerprint
from pqdcore.report import Report
from pqdcore.survey import Survey, survey
from pqdcore.survey.nominal import MAX_SWELL
from pqdcore.survey.plan import MIN_RECORDING_CYCLES
from pqdcore.survey.stated import as_wired


class Sink(Protocol):
    """Takes measurements as their intervals close, so that they need not stay in memory."""

    def begin(self, circuits: Sequence[Circuit]) -> None:
        """Forget what was written: a corrected nominal has the recording measured again."""

    def write(self, values: Measurements) -> None:
        """The next intervals of one of the circuits. There may be none."""


def analyze(
    source: RecordingLike,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    nominal: Nominal | None = None,
    channels: ChannelChoice | None = None,
    model: ModelLike = None,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    site: Site | PathLike | None = None,
    interval: Interval | None = None,
    start_time: datetime | None = None,
    lamp: int | None = None,
    signalling: float | None = None,
    encoding: str | None = None,
    workers: int = 1,
) -> Report:
    """Find the disturbances in one recording.

    Whatever is not given is taken from the `site` file, or found from the samples.

    Parameters
    ----------
    source : path, Recording, array or table
        An array is (channels, samples) or (samples,). A table is a pandas, Polars or Arrow table, an xarray
        data set, or a mapping of names to samples. It brings its names and its times.
    fs : float, optional
        The sample rate, in hertz. It is needed where the source has no times.
    frequency : float, optional
        The nominal power frequency, in hertz.
    nominal : float, sequence or mapping, optional
        The RMS that is 1 per unit, in the samples' unit: one for all voltages, or one for each, in order or
        by name.
    channels : str, int, or several, optional
        The channels to analyse, by name or by row from 0. For a bare array, one name for each row names them.
    model : Model or path, optional
        A trained model in place of the bundled one.
    thresholds : Thresholds or mapping, optional
        What counts as an event, per unit. A mapping gives those that differ from the defaults.
    site : path, optional
        A TOML file that gives options, wiring and ratios by station or path.
    interval : "base", "3s", "10min" or "2h", optional
        Adds `measurements` and `rapid_changes` to the report. "base" is 10 or 12 cycles.
    start_time : datetime, optional
        Of the first sample, in place of the source's own. Intervals follow this clock.
    lamp : 230 or 120, optional
        The volts of the lamp that flicker is weighted for, where the nominal voltage does not tell.
    signalling : float, optional
        The carrier of mains signalling, in hertz. The measurements then hold its level on each voltage.
    encoding : str, optional
        Of a file's text, in place of the detected one.
    workers : int
        The number of cores to use.

    Returns
    -------
    Report
        Its times are seconds from the first sample, and its events' sizes are per unit.

    Raises
    ------
    PQDError
        If the input cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> t = np.arange(6400) / 6400
    >>> volts = 325 * np.sin(100 * np.pi * t) * np.where((t > 0.4) & (t < 0.6), 0.5, 1)
    >>> [event.kind for event in pqdcore.analyze(volts, fs=6400).events]
    ['sag']
    """
    options = Options.of(
        fs=fs,
        frequency=frequency,
        nominal=nominal,
        channels=channels,
        model=model,
        thresholds=thresholds,
        site=site,
        interval=interval,
        start_time=start_time,
        lamp=lamp,
        signalling=signalling,
        encoding=encoding,
        workers=workers,
    )
    seen = stamp(source) if isinstance(source, str | os.PathLike) else None
    recording, chosen = as_recording(source, options.fs, options.channels, encoding)
    options = replace(options, channels=checked_channels(chosen))
    report = analyze_recording(recording, options.for_recording(recording))
    report.notes.extend(options.site.notes(options.site.matching(recording.name, recording.station)))
    if seen is None:
        return report
    reopen = partial(io.reopen, os.path.abspath(recording.name), 0, options.fs, encoding, seen)
    return replace(report, reopen=reopen, fingerprint=fingerprint(recording))


def analyze_recording(recording: Recording, options: Options, sink: Sink | None = None) -> Report:
    """As `analyze`, with options that are complete for this recording.

    With a `sink`, the measurements go there as their intervals close, and not into the report.
    """
    if options.start_time is not recording.start_time:
        recording = replace(recording, start_time=options.start_time)
    run = _Run(recording, options)
    events = run.play(sink)
    if options.nominal is None and run.is_sampled:
        energised = _energised(events, recording.fs)
        if energised:
            run = _Run(recording, options, energised)
            events = run.play(sink)
    return with_lines(run.report(events), options.site)


class _Run:
    """One survey of a recording, and one pass of its samples through an engine for each circuit."""

    def __init__(self, recording: Recording, options: Options, also: Sequence[int] = ()) -> None:
        """`also` are places, in samples, that the survey must look at."""
        self._recording = recording
        self._options = options
        surveyed, also = without_holes(recording, also)
        look = partial(
            survey,
            frequency=options.frequency,
            nominal=options.nominal,
            also=also,
            fewest=MIN_RECORDING_CYCLES,
            wiring=options.wiring,
        )
        model = options.model
        self._feeds: list[Feed] = []
        self._model_notes: list[str] = []
        if model.input_spec:
            self._plan, self._feeds = wire(model.input_spec, surveyed, look, options.channels)
            self._model_notes += check_feed(model, surveyed.fs, self._plan.frequency, surveyed.duration)
            self._model_notes += _model_notes(model.input_spec, self._plan, self._feeds)
        else:
            self._plan = look(surveyed, channels=options.channels)
        self._settings = options.settings(recording.fs, self._plan.frequency)
        self._engines = list(self._new_engines())

    @property
    def is_sampled(self) -> bool:
        """Whether the survey saw only excerpts, and so may have missed a brief energisation."""
        return self._plan.is_sampled

    def _new_engines(self) -> Iterator[Engine]:
        """One for each circuit, and one for each group of a trained model's channels that is no circuit."""
        unserved = {frozenset(feed): feed for feed in self._feeds}
        for circuit in self._plan.circuits:
            feed = unserved.pop(frozenset(circuit.voltages), ())
            yield self._options.engine(circuit, self._settings, feed, diagnoses=True)
        for feed in unserved.values():
            voltages = tuple(signal for signal in feed if signal.nominal)
            others = tuple(signal for signal in feed if not signal.nominal)
            mixed = Circuit(voltages, others)
            detector = CustomDetector(mixed, self._settings, self._options.model, feed)
            yield Engine(mixed, self._settings, [detector])

    def play(self, sink: Sink | None) -> list[Event]:
        if sink:
            sink.begin(self._plan.circuits)
        source = self._recording.source
        events: list[Event] = []
        for engine in self._engines:
            for ended in _play(as_wired(source, engine.circuit.signals), runs(source), engine):
                events += ended
                if sink and engine.instrument:
                    sink.write(engine.instrument.take())
        return events

    def report(self, events: list[Event]) -> Report:
        recording = self._recording
        plan = self._plan
        engines = self._engines
        gaps = _gaps(recording, engines)
        incidents = across_circuits(incident for engine in engines for incident in engine.take_incidents())
        cycles = recording.duration * plan.frequency
        assessed = visible_kinds(self._settings.period) if cycles >= MIN_SHAPE_CYCLES else ()
        readings: list[Reading] = []
        if cycles < MAX_READING_CYCLES and not gaps:
            readings, whole_events = self._judge_whole()
            if cycles < MIN_SHAPE_CYCLES:
                assessed = brief_kinds(self._settings.period)
                events = events + [event for event in whole_events if event.kind not in RMS_KINDS]
            if cycles < MIN_CYCLES:
                events = whole_events
                incidents = []
        instruments = [engine.instrument for engine in engines if engine.instrument]
        changes = [change for instrument in instruments for change in instrument.take_changes()]
        used = {signal.name for feed in self._feeds for signal in feed}
        notes = [*recording.notes, *plan.notes, *self._model_notes]
        if offset := self._options.clock_offset:
            notes.append(corrected_clock_note(offset))
        return Report(
            source=recording.name,
            station=recording.station,
            start_time=recording.start_time,
            fs=float(recording.fs),
            duration=float(recording.duration),
            frequency=plan.frequency,
            frequency_source=plan.frequency_source,
            thresholds=self._settings.thresholds,
            circuits=list(plan.circuits),
            left_out={name: why for name, why in plan.left_out.items() if name not in used},
            not_assessed=self._options.not_assessed(assessed),
            gaps=gaps,
            notes=notes + _clipping_notes(engines) + _lamp_notes(instruments),
            events=in_order(events, recording.start_time),
            incidents=with_status(timed(incidents, recording.start_time), recording),
            measurements=[instrument.take() for instrument in instruments],
            rapid_changes=sorted(changes, key=lambda change: change.start),
            summaries=[_summary(recording, engine, self._options) for engine in engines if engine.instrument],
            readings=readings,
            reopen=partial(replace, recording),
        )

    def _judge_whole(self) -> tuple[list[Reading], list[Event]]:
        """The readings of a short recording, and the events of one that is too short for the engine."""
        source = self._recording.source
        clipped = {name for engine in self._engines for name in engine.clipped}
        readings: list[Reading] = []
        events: list[Event] = []
        for circuit in self._plan.circuits:
            samples = as_wired(source, circuit.voltages).block(circuit.rows, 0, source.length)
            own_readings, own_events = judge(samples, circuit, self._settings, self._plan.measured, clipped)
            readings += own_readings
            events += own_events
        return readings, events


def _play(source: Source, unbroken: list[tuple[int, int]], engine: Engine) -> Iterator[list[Event]]:
    """The events that end with each block."""
    rows = [signal.row for signal in engine.circuit.signals]
    reached = 0
    for first, last in unbroken:
        if first > reached:
            yield engine.skip(first - reached)
        for start in range(first, last, BLOCK):
            stop = min(start + BLOCK, last)
            block = source.block(rows, start, stop)
            yield engine.finish(block) if stop == source.length else engine.push(block)
        reached = last


def _energised(events: list[Event], fs: float) -> list[int]:
    """Where the voltage rose beyond any swell: the survey's excerpts had met only a dead line's pick-up."""
    beyond = [event for event in events if event.kind == "swell" and event.magnitude > MAX_SWELL]
    longest = {event.channels: event for event in sorted(beyond, key=lambda event: event.duration)}
    return [
        round(fs * (event.start + share * event.duration)) for event in longest.values() for share in (0, 0.5)
    ]


def _gaps(recording: Recording, engines: list[Engine]) -> list[Gap]:
    """The samples that files lack, and the holes between files."""
    fs = recording.fs
    names = tuple(dict.fromkeys(signal.name for engine in engines for signal in engine.circuit.signals))
    holes = [
        Gap(start / fs, (stop - start) / fs, names)
        for (_, start), (stop, _) in pairwise(runs(recording.source))
    ]
    missing = dict.fromkeys(gap for engine in engines for gap in engine.gaps)
    return sorted([*missing, *holes], key=lambda gap: gap.start)


def _summary(recording: Recording, engine: Engine, options: Options) -> Summary:
    """What a verdict needs of one circuit, with a way to measure it again between lines."""
    assert engine.instrument
    summary = engine.instrument.summary()
    if not has_lines(engine.circuit):
        return summary
    # A file knows when it has changed, but the caller may fill an array again.
    seen = fingerprint(recording) if isinstance(recording.source, ArraySource) else None
    request = Request("2h", options.start_time, options.lamp)
    again = partial(_between_lines, engine.circuit, engine.settings, request, engine.gaps, seen)
    return replace(summary, between_lines=again)


def _between_lines(
    recorded: Circuit,
    settings: Settings,
    request: Request,
    gaps: list[Gap],
    seen: str | None,
    recording: Recording,
) -> Summary:
    """Only the events between lines flag these values: an earth fault may leave them healthy."""
    if seen and seen != fingerprint(recording):
        raise PQDError(f"{recording.name} has changed; analyse it again")
    lines = LineSource(as_wired(recording.source, recorded.signals), recorded, recording.fs, gaps)
    engine = Engine(lines.circuit, settings, [RmsDetector(lines.circuit, settings)], request=request)
    for _ in _play(lines, runs(recording.source), engine):
        pass
    assert engine.instrument
    return engine.instrument.summary()


def _clipping_notes(engines: list[Engine]) -> list[str]:
    names = ", ".join(dict.fromkeys(name for engine in engines for name in engine.clipped))
    if not names:
        return []
    return [f"the recorder clipped {names}; there, magnitudes are lower bounds and shapes are not assessed"]


def _lamp_notes(instruments: list[Instrument]) -> list[str]:
    notes = (
        f"flicker is weighted for the {one.lamp.volts} V lamp, {one.lamp.source}; give another with --lamp"
        for one in instruments
        if one.lamp.is_assumed
    )
    return list(dict.fromkeys(notes))


def _model_notes(input_spec: InputSpec, plan: Survey, feeds: list[Feed]) -> list[str]:
    fed = [signal.name for feed in feeds for signal in feed]
    notes = [f"the trained model judged {', '.join(fed)}"]
    unfed = [name for circuit in plan.circuits for name in circuit.channels if name not in fed]
    if unfed:
        notes.append(f"only the RMS and THD of {', '.join(unfed)} were assessed")
    if not input_spec.normal:
        notes.append("the model has no normal class, so it gives every disturbance one of its labels")
    return notes
