"""A whole recording through the engine."""

import os
from dataclasses import replace
from functools import partial

from numpy.typing import ArrayLike

from pqdcore import io
from pqdcore.checks import as_channels, require_finite
from pqdcore.engine import MIN_SHAPE_CYCLES
from pqdcore.errors import PQDError
from pqdcore.events.event import in_order
from pqdcore.events.shapes import visible_kinds
from pqdcore.events.thresholds import Thresholds
from pqdcore.feed import BLOCK, Feed, LabelFeed, RmsFeed, Setup
from pqdcore.labels import SHAPE_KINDS
from pqdcore.model import Model, as_model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import check_feed, wire
from pqdcore.playback import play
from pqdcore.recording import Recording, default_names
from pqdcore.report import Report
from pqdcore.survey import PhaseSet, Selection, Survey, survey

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
    runs: list[tuple[type[Feed], PhaseSet]]
    if classifier.input_spec:
        plan, feeds = wire(classifier.input_spec, recording, frequency, nominal, channels)
        notes = check_feed(classifier, recording.fs, plan.frequency, recording.duration)
        notes += _model_notes(classifier.input_spec, plan, feeds)
        runs = [*((RmsFeed, phases) for phases in plan.sets), *((LabelFeed, feed) for feed in feeds)]
        fed = {name for feed in feeds for name in feed.channels}
        plan = replace(plan, left_out={name: why for name, why in plan.left_out.items() if name not in fed})
        unseen = []
    else:
        plan, notes = survey(recording, frequency, nominal, channels), []
        runs = [(Feed, phases) for phases in plan.sets]
        long_enough = recording.duration * plan.frequency >= MIN_SHAPE_CYCLES
        assessed = visible_kinds(recording.fs / plan.frequency) if long_enough else ()
        unseen = [kind for kind in SHAPE_KINDS if kind not in assessed]
    setup = Setup(float(recording.fs), classifier, thresholds or Thresholds(), workers)
    played = [play(recording, phases, plan.frequency, kind, setup) for kind, phases in runs]
    from_file = isinstance(source, str | os.PathLike)
    return Report(
        source=recording.name,
        station=recording.station,
        start_time=recording.start_time,
        fs=float(recording.fs),
        duration=float(recording.duration),
        frequency=plan.frequency,
        frequency_source=plan.frequency_source,
        thresholds=setup.thresholds,
        sets=list(plan.sets),
        left_out=plan.left_out,
        not_assessed=unseen,
        gaps=list(dict.fromkeys(gap for _, gaps in played for gap in gaps)),
        notes=[*recording.notes, *plan.notes, *notes],
        events=in_order((event for events, _ in played for event in events), recording.start_time),
        reopen=partial(io.reopen, os.path.abspath(recording.name), 0, fs, encoding)
        if from_file
        else partial(replace, recording),
    )


def _model_notes(input_spec: InputSpec, plan: Survey, feeds: list[PhaseSet]) -> list[str]:
    fed = [name for feed in feeds for name in feed.channels]
    notes = [f"the trained model judged {', '.join(fed)}"]
    if unfed := [name for phases in plan.sets for name in phases.channels if name not in fed]:
        notes.append(f"only the RMS of {', '.join(unfed)} was assessed")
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
    for start in range(0, samples.shape[1], BLOCK):
        require_finite(samples[:, start : start + BLOCK], start)
    return recording, None if naming else channels
