"""A whole recording through the engine."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from numpy.typing import ArrayLike

from pqdcore import io
from pqdcore.checks import require_time
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, Settings, Thresholds, as_thresholds, visible_kinds
from pqdcore.detect.custom import CustomDetector
from pqdcore.diagnose.diagnosis import across_circuits
from pqdcore.diagnose.incidents import Scope
from pqdcore.engine import BLOCK, Engine, detectors_for
from pqdcore.event import Event, in_order
from pqdcore.incident import timed
from pqdcore.labels import SHAPE_KINDS
from pqdcore.measure.instrument import Instrument, Request
from pqdcore.measure.values import Interval
from pqdcore.model import Model, as_model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import Feed, check_feed, wire
from pqdcore.recording import Recording
from pqdcore.report import Report
from pqdcore.site import Site, as_site
from pqdcore.sources import PathLike, as_recording
from pqdcore.survey import Selection, Survey, survey
from pqdcore.survey.excerpts import SHORT_SECONDS
from pqdcore.survey.nominal import MAX_SWELL


def analyze(
    source: PathLike | Recording | ArrayLike,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    nominal: ArrayLike | None = None,
    channels: Selection | None = None,
    model: Model | PathLike | None = None,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    site: Site | PathLike | None = None,
    interval: Interval | None = None,
    start_time: datetime | None = None,
    lamp: int | None = None,
    encoding: str | None = None,
    workers: int = 1,
) -> Report:
    """Find the disturbances in a file, a `Recording`, a DataFrame, or an array of (channels, samples).

    An array needs `fs`, in hertz. Whatever else is not given is taken from the `site` file, or found from the
    samples: the power `frequency`, the `nominal` RMS in the samples' unit, and which `channels` are phase
    voltages. Choose channels by name or by row; for a bare array, one name for each row names them.

    With an `interval` of "base", "3s", "10min" or "2h", the report also has `measurements` and
    `rapid_changes`. They follow the clock if the file, or `start_time`, says when the first sample was taken.
    `lamp` is 230 or 120, for flicker, where the nominal voltage does not tell.
    """
    recording, channels = as_recording(source, fs, channels, encoding)
    if require_time(start_time):
        recording = replace(recording, start_time=start_time)
    classifier, known = as_model(model), as_site(site).options(recording.name, recording.station)
    frequency = known.get("frequency") if frequency is None else frequency
    nominal = known.get("nominal") if nominal is None else nominal
    channels = known.get("channels") if channels is None else channels
    if isinstance(thresholds, Mapping | None):
        thresholds = {**known.get("thresholds", {}), **(thresholds or {})}
    limits = as_thresholds(thresholds)

    request = None if interval is None else Request(interval, recording.start_time, lamp or known.get("lamp"))

    def attempt(also: Sequence[int]) -> tuple[Survey, list[Feed], list[str], list[Engine], list[Event]]:
        look = partial(survey, frequency=frequency, nominal=nominal, also=also)
        if spec := classifier.input_spec:
            plan, feeds = wire(spec, recording, look, channels)
            notes = check_feed(classifier, recording.fs, plan.frequency, recording.duration)
            notes += _model_notes(spec, plan, feeds)
        else:
            plan, feeds, notes = look(recording, channels=channels), [], []
        settings = Settings(float(recording.fs), float(plan.frequency), limits, workers)
        scope = Scope.TRIGGERED if recording.duration <= SHORT_SECONDS else Scope.CONTINUOUS
        engines = list(_engines(plan, settings, classifier, feeds, request, scope))
        return plan, feeds, notes, engines, [event for one in engines for event in _play(recording, one)]

    plan, feeds, notes, engines, events = attempt(())
    if nominal is None and recording.duration > SHORT_SECONDS and (live := _energised(events, recording.fs)):
        plan, feeds, notes, engines, events = attempt(live)
    long_enough = recording.duration * plan.frequency >= MIN_SHAPE_CYCLES
    assessed = visible_kinds(recording.fs / plan.frequency) if long_enough else ()
    unseen = [kind for kind in SHAPE_KINDS if kind not in assessed and not classifier.input_spec]
    fed = {signal.name for feed in feeds for signal in feed}
    instruments = [engine.instrument for engine in engines if engine.instrument]
    fed |= {signal.name for circuit in plan.circuits for signal in circuit.currents}
    from_file = isinstance(source, str | os.PathLike)
    return Report(
        source=recording.name,
        station=recording.station,
        start_time=recording.start_time,
        fs=float(recording.fs),
        duration=float(recording.duration),
        frequency=plan.frequency,
        frequency_source=plan.frequency_source,
        thresholds=limits,
        circuits=list(plan.circuits),
        left_out={name: why for name, why in plan.left_out.items() if name not in fed},
        not_assessed=unseen,
        gaps=list(dict.fromkeys(gap for engine in engines for gap in engine.gaps)),
        notes=[*recording.notes, *plan.notes, *notes, *_clipping_notes(engines), *_lamp_notes(instruments)],
        events=in_order(events, recording.start_time),
        incidents=timed(
            across_circuits(one for each in engines for one in each.take_incidents()), recording.start_time
        ),
        measurements=[instrument.take() for instrument in instruments],
        rapid_changes=sorted(
            (one for each in instruments for one in each.take_changes()), key=lambda one: one.start
        ),
        summaries=[instrument.summary() for instrument in instruments],
        reopen=partial(io.reopen, os.path.abspath(recording.name), 0, fs, encoding)
        if from_file
        else partial(replace, recording),
    )


def _engines(
    plan: Survey,
    settings: Settings,
    model: Model,
    feeds: list[Feed],
    request: Request | None,
    scope: Scope,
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


def _play(recording: Recording, engine: Engine) -> list[Event]:
    source, rows, events = recording.source, [signal.row for signal in engine.circuit.signals], []
    for start in range(0, source.length, BLOCK):
        events += engine.push(source.block(rows, start, min(start + BLOCK, source.length)))
    return events + engine.finish()


def _energised(events: list[Event], fs: float) -> list[int]:
    """Where the voltage rose beyond any swell: the survey's excerpts had met only a dead line's pick-up."""
    beyond = [event for event in events if event.kind == "swell" and event.magnitude > MAX_SWELL]
    longest = {event.channels: event for event in sorted(beyond, key=lambda event: event.duration)}
    return [
        round(fs * (event.start + share * event.duration)) for event in longest.values() for share in (0, 0.5)
    ]


def _clipping_notes(engines: list[Engine]) -> list[str]:
    names = ", ".join(dict.fromkeys(name for engine in engines for name in engine.clipped))
    return [
        f"the recorder clipped {names}; there, magnitudes are lower bounds and shapes are not assessed"
    ] * bool(names)


def _lamp_notes(instruments: list[Instrument]) -> list[str]:
    assumed = {
        (one.latest.lamp, one.lamp_source): 0 for one in instruments if one.lamp_source.startswith("assumed")
    }
    return [
        f"flicker is weighted for the {lamp} V lamp, {source}; give another with --lamp"
        for lamp, source in assumed
    ]


def _model_notes(input_spec: InputSpec, plan: Survey, feeds: list[Feed]) -> list[str]:
    fed = [signal.name for feed in feeds for signal in feed]
    notes = [f"the trained model judged {', '.join(fed)}"]
    if unfed := [name for phases in plan.sets for name in phases.channels if name not in fed]:
        notes.append(f"only the RMS and THD of {', '.join(unfed)} were assessed")
    if not input_spec.normal:
        notes.append("the model has no normal class, so it gives every disturbance one of its labels")
    return notes
