"""A whole recording through the engine."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

from pqdcore import io
from pqdcore._utils.checks import MIN_CYCLES, ChannelChoice, Nominal, require_time
from pqdcore.analysis.engine import Engine, detectors_for
from pqdcore.analysis.notes import clipping_notes, lamp_notes, model_notes
from pqdcore.analysis.options import Options, options_for
from pqdcore.analysis.playback import play, summary_of
from pqdcore.analysis.site import Site
from pqdcore.analysis.sources import PathLike, Samples, as_recording
from pqdcore.analysis.status import with_status
from pqdcore.circuit import Circuit
from pqdcore.detect.brief import brief_kinds, judge
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, Settings, Thresholds, visible_kinds
from pqdcore.detect.custom import CustomDetector
from pqdcore.diagnose.diagnosis import across_circuits
from pqdcore.diagnose.incidents import Scope
from pqdcore.event import RMS_KINDS, SHAPE_KINDS, Event, Gap, in_order
from pqdcore.incident import timed
from pqdcore.io.folders import stamp
from pqdcore.io.joining import runs, without_holes
from pqdcore.measure.instrument import Request
from pqdcore.measure.values import Interval, Measurements
from pqdcore.model import Model, ModelLike
from pqdcore.model.wiring import Feed, check_feed, wire
from pqdcore.recording import Recording
from pqdcore.report import Report
from pqdcore.report.schema import fingerprint
from pqdcore.survey import Survey, survey
from pqdcore.survey.excerpts import SHORT_SECONDS
from pqdcore.survey.nominal import MAX_SWELL
from pqdcore.survey.plan import MIN_RECORD_CYCLES


class Sink(Protocol):
    """Takes measurements as their intervals close, so that they need not stay in memory."""

    def begin(self, circuits: Sequence[Circuit]) -> None:
        """Forget what was written: a corrected nominal has the recording measured again."""

    def write(self, values: Measurements) -> None:
        """The next intervals of one of the circuits. There may be none."""


class _Setup(NamedTuple):
    plan: Survey
    feeds: list[Feed]
    notes: list[str]
    engines: list[Engine]


def analyze(
    source: Samples,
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
        A TOML file that gives options by station or path.
    interval : "base", "3s", "10min" or "2h", optional
        Adds `measurements` and `rapid_changes` to the report. "base" is 10 or 12 cycles.
    start_time : datetime, optional
        Of the first sample, in place of the source's own. Intervals follow this clock.
    lamp : 230 or 120, optional
        The volts of the lamp that flicker is weighted for, where the nominal voltage does not tell.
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
    seen = stamp(source) if isinstance(source, str | os.PathLike) else None
    recording, chosen = as_recording(source, fs, channels, encoding)
    if require_time(start_time):
        recording = replace(recording, start_time=start_time)
    options = options_for(
        recording, frequency=frequency, nominal=nominal, channels=chosen, model=model,
        thresholds=thresholds, site=site, interval=interval, lamp=lamp, workers=workers,
    )  # fmt: skip
    report = analyze_recording(recording, options)
    if seen is None:
        return report
    reopen = partial(io.reopen, os.path.abspath(recording.name), 0, fs, encoding, seen)
    return replace(report, reopen=reopen, fingerprint=fingerprint(recording))


def analyze_recording(recording: Recording, options: Options, sink: Sink | None = None) -> Report:
    """As `analyze`, with the source and the options already settled.

    Parameters
    ----------
    recording : Recording
    options : Options
        From `options_for`.
    sink : Sink, optional
        The measurements go there as their intervals close, and not into the report.
    """
    setup = _set_up(recording, options)
    events = _play_all(recording, setup, sink)
    guessed = options.nominal is None and recording.duration > SHORT_SECONDS
    if guessed and (live := _energised(events, recording.fs)):
        setup = _set_up(recording, options, live)
        events = _play_all(recording, setup, sink)
    report = _report(recording, options, setup, events)
    brief = recording.duration * report.frequency < MIN_SHAPE_CYCLES
    return _with_brief(report, recording, setup) if brief and not report.gaps else report


def _with_brief(report: Report, recording: Recording, setup: _Setup) -> Report:
    """Add what the engine cannot find in so few cycles."""
    metered = report.duration * report.frequency >= MIN_CYCLES
    readings, events = [], list(report.events) if metered else []
    clipped = {name for engine in setup.engines for name in engine.clipped}
    for circuit, engine in zip(report.circuits, setup.engines, strict=False):
        samples = recording.source.block([one.row for one in circuit.voltages], 0, recording.source.length)
        own, found = judge(samples, circuit, engine.settings, setup.plan.measured, clipped)
        readings += own
        events += [event for event in found if not (metered and event.kind in RMS_KINDS)]
    assessed = brief_kinds(recording.fs / report.frequency)
    return replace(
        report,
        readings=readings,
        events=in_order(events, recording.start_time),
        incidents=report.incidents if metered else [],
        not_assessed=[kind for kind in report.not_assessed if kind not in assessed],
    )


def _set_up(recording: Recording, options: Options, also: Sequence[int] = ()) -> _Setup:
    """Survey the recording, with the places `also` among the excerpts, and build its engines."""
    surveyed, also = without_holes(recording, also)
    look = partial(
        survey, frequency=options.frequency, nominal=options.nominal, also=also, fewest=MIN_RECORD_CYCLES
    )
    if spec := options.model.input_spec:
        plan, feeds = wire(spec, surveyed, look, options.channels)
        notes = check_feed(options.model, surveyed.fs, plan.frequency, surveyed.duration)
        notes += model_notes(spec, plan, feeds)
    else:
        plan, feeds, notes = look(surveyed, channels=options.channels), [], []
    settings = Settings(float(recording.fs), float(plan.frequency), options.thresholds, options.workers)
    scope = Scope.TRIGGERED if recording.duration <= SHORT_SECONDS else Scope.CONTINUOUS
    engines = _engines(plan, settings, options.model, feeds, options.request, scope)
    return _Setup(plan, feeds, notes, list(engines))


def _engines(
    plan: Survey, settings: Settings, model: Model, feeds: list[Feed], request: Request | None, scope: Scope
) -> Iterator[Engine]:
    """One for each circuit, and one for each group of a trained model's channels that is no circuit."""
    unserved = {frozenset(feed): feed for feed in feeds}
    for circuit in plan.circuits:
        feed = unserved.pop(frozenset(circuit.voltages), ())
        yield Engine(circuit, settings, detectors_for(circuit, settings, model, feed), 0, request, scope)
    for feed in unserved.values():
        mixed = Circuit(
            tuple(one for one in feed if one.nominal), tuple(one for one in feed if not one.nominal)
        )
        yield Engine(mixed, settings, [CustomDetector(mixed, settings, model, feed)])


def _play_all(recording: Recording, setup: _Setup, sink: Sink | None) -> list[Event]:
    if sink:
        sink.begin(setup.plan.circuits)
    events: list[Event] = []
    for engine in setup.engines:
        for ended in play(recording.source, runs(recording.source), engine):
            events += ended
            if sink and engine.instrument:
                sink.write(engine.instrument.take())
    return events


def _report(recording: Recording, options: Options, setup: _Setup, events: list[Event]) -> Report:
    plan, feeds, notes, engines = setup
    long_enough = recording.duration * plan.frequency >= MIN_SHAPE_CYCLES
    assessed = visible_kinds(recording.fs / plan.frequency) if long_enough else ()
    instruments = [engine.instrument for engine in engines if engine.instrument]
    used = {signal.name for feed in feeds for signal in feed}
    used |= {signal.name for circuit in plan.circuits for signal in circuit.currents}
    changes = [change for instrument in instruments for change in instrument.take_changes()]
    incidents = across_circuits(incident for engine in engines for incident in engine.take_incidents())
    return Report(
        source=recording.name,
        station=recording.station,
        start_time=recording.start_time,
        fs=float(recording.fs),
        duration=float(recording.duration),
        frequency=plan.frequency,
        frequency_source=plan.frequency_source,
        thresholds=options.thresholds,
        circuits=list(plan.circuits),
        left_out={name: why for name, why in plan.left_out.items() if name not in used},
        not_assessed=[kind for kind in SHAPE_KINDS if kind not in assessed and not options.model.input_spec],
        gaps=_gaps(recording, engines),
        notes=[*recording.notes, *plan.notes, *notes, *clipping_notes(engines), *lamp_notes(instruments)],
        events=in_order(events, recording.start_time),
        incidents=with_status(timed(incidents, recording.start_time), recording),
        measurements=[instrument.take() for instrument in instruments],
        rapid_changes=sorted(changes, key=lambda change: change.start),
        summaries=[summary_of(recording, engine, options.request) for engine in engines if engine.instrument],
        reopen=partial(replace, recording),
    )


def _gaps(recording: Recording, engines: list[Engine]) -> list[Gap]:
    """The samples that files lack, and the holes between files."""
    names, fs = [signal.name for engine in engines for signal in engine.circuit.signals], recording.fs
    holes = [
        Gap(start / fs, (stop - start) / fs, tuple(dict.fromkeys(names)))
        for (_, start), (stop, _) in pairwise(runs(recording.source))
    ]
    missing = dict.fromkeys(gap for engine in engines for gap in engine.gaps)
    return sorted([*missing, *holes], key=lambda gap: gap.start)


def _energised(events: list[Event], fs: float) -> list[int]:
    """Where the voltage rose beyond any swell: the survey's excerpts had met only a dead line's pick-up."""
    beyond = [event for event in events if event.kind == "swell" and event.magnitude > MAX_SWELL]
    longest = {event.channels: event for event in sorted(beyond, key=lambda event: event.duration)}
    return [
        round(fs * (event.start + share * event.duration)) for event in longest.values() for share in (0, 0.5)
    ]
