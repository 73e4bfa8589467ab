"""A whole recording through the engine."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from pqdcore import io
from pqdcore.checks import as_channels
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, Settings, Thresholds, as_thresholds, visible_kinds
from pqdcore.detect.custom import CustomDetector
from pqdcore.engine import BLOCK, Engine, detectors_for, finite_peak
from pqdcore.errors import PQDError
from pqdcore.event import Event, in_order
from pqdcore.labels import SHAPE_KINDS
from pqdcore.model import Model, as_model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import Feed, check_feed, wire
from pqdcore.recording import Recording, default_names
from pqdcore.report import Report
from pqdcore.survey import Selection, Survey, survey

PathLike = str | os.PathLike[str]


def analyze(
    source: PathLike | Recording | ArrayLike,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    nominal: ArrayLike | None = None,
    channels: Selection | None = None,
    model: Model | PathLike | None = None,
    thresholds: Thresholds | None = None,
    encoding: str | None = None,
    workers: int = 1,
) -> Report:
    """Find the disturbances in a file, a `Recording`, or an array of (samples,) or (channels, samples).

    An array needs `fs`, in hertz. Whatever else is not given is found from the samples: the power
    `frequency`, the `nominal` RMS in the samples' unit, and which `channels` are phase voltages.
    Choose channels by name or by row; for an array, one name for each row names them.
    """
    recording, channels = _as_recording(source, fs, channels, encoding)
    classifier = as_model(model)
    feeds: list[Feed] = []
    if spec := classifier.input_spec:
        plan, feeds = wire(spec, recording, frequency, nominal, channels)
        notes = check_feed(classifier, recording.fs, plan.frequency, recording.duration)
        notes += _model_notes(spec, plan, feeds)
        unseen = []
    else:
        plan, notes = survey(recording, frequency, nominal, channels), []
        long_enough = recording.duration * plan.frequency >= MIN_SHAPE_CYCLES
        assessed = visible_kinds(recording.fs / plan.frequency) if long_enough else ()
        unseen = [kind for kind in SHAPE_KINDS if kind not in assessed]
    settings = Settings(float(recording.fs), float(plan.frequency), as_thresholds(thresholds), workers)
    engines = list(_engines(plan, settings, classifier, feeds))
    events = [event for engine in engines for event in _play(recording, engine)]
    fed = {signal.name for feed in feeds for signal in feed}
    from_file = isinstance(source, str | os.PathLike)
    return Report(
        source=recording.name,
        station=recording.station,
        start_time=recording.start_time,
        fs=float(recording.fs),
        duration=float(recording.duration),
        frequency=plan.frequency,
        frequency_source=plan.frequency_source,
        thresholds=settings.thresholds,
        circuits=list(plan.circuits),
        left_out={name: why for name, why in plan.left_out.items() if name not in fed},
        not_assessed=unseen,
        gaps=list(dict.fromkeys(gap for engine in engines for gap in engine.gaps)),
        notes=[*recording.notes, *plan.notes, *notes],
        events=in_order(events, recording.start_time),
        reopen=partial(io.reopen, os.path.abspath(recording.name), 0, fs, encoding)
        if from_file
        else partial(replace, recording),
    )


def _engines(plan: Survey, settings: Settings, model: Model, feeds: list[Feed]) -> Iterator[Engine]:
    """One for each circuit, and one for each group of a trained model's channels that is no circuit."""
    unserved = {frozenset(feed): feed for feed in feeds}
    for circuit in plan.circuits:
        voltages = replace(circuit, currents=())  # Events need no currents, so those are not read.
        feed = unserved.pop(frozenset(circuit.voltages), ())
        yield Engine(voltages, settings, detectors_for(voltages, settings, model, feed))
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


def _model_notes(input_spec: InputSpec, plan: Survey, feeds: list[Feed]) -> list[str]:
    fed = [signal.name for feed in feeds for signal in feed]
    notes = [f"the trained model judged {', '.join(fed)}"]
    if unfed := [name for phases in plan.sets for name in phases.channels if name not in fed]:
        notes.append(f"only the RMS and THD of {', '.join(unfed)} were assessed")
    if not input_spec.normal:
        notes.append("the model has no normal class, so it gives every disturbance one of its labels")
    return notes


def _as_recording(
    source: PathLike | Recording | ArrayLike,
    fs: float | None,
    channels: Selection | None,
    encoding: str | None,
) -> tuple[Recording, Selection | None]:
    if isinstance(source, Recording):
        if fs is not None and fs != source.fs:
            raise PQDError(f"fs is {fs}, but the recording is sampled at {source.fs:g} Hz; leave fs out")
        return source, channels
    if isinstance(source, str | os.PathLike):
        return io.open_one(source, fs=fs, encoding=encoding), channels
    samples = as_channels(source)
    if fs is None:
        raise PQDError("an array does not say its sample rate; give it in hertz, as in fs=6400")
    names = (
        [channels]
        if isinstance(channels, str)
        else []
        if channels is None or isinstance(channels, int)
        else list(channels)
    )
    naming = (
        len(names) == len(samples)
        and all(isinstance(name, str) for name in names)
        and set(names) != set(default_names(len(samples)))
    )
    recording = Recording.from_array(samples, fs, [str(name) for name in names] if naming else None)
    finite_peak(samples)
    return recording, None if naming else channels
