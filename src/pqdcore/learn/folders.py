"""Labelled windows from a folder of recordings, with one sub-folder a class."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pqdcore import io
from pqdcore._utils.checks import require_positive
from pqdcore.circuit import Signal
from pqdcore.dsp.windows import SHORTEST, Cutter
from pqdcore.errors import PQDError
from pqdcore.features.cycles import NOTICEABLE, Deviation
from pqdcore.features.labels import WINDOW_CYCLES
from pqdcore.io.disk import File
from pqdcore.io.folders import is_note, is_visible, recording_files
from pqdcore.learn.labelled import naming
from pqdcore.learn.training_set import TrainingSet
from pqdcore.model import Model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import Feed, check_feed, wire
from pqdcore.recording import Recording
from pqdcore.survey import Selection, survey
from pqdcore.survey.choice import selected

_MOST_SAMPLES_PER_CYCLE = 256  # Faster recordings are brought down to this rate.
_WHOLE_CYCLES = 20  # Recordings up to this long are one window.
_MOST_WINDOWS = 8  # One recording gives at most so many, so that a long one does not outweigh the rest.
# A window is chosen if it lies this far along from the recording's calmest window to its most disturbed.
_CHOSEN_SHARE = 0.6
_EDGE_SHARE = 0.1  # A disturbance within this share of a window's end may be cut off, so it counts half.
_BLOCK_SAMPLES = 1 << 17  # So many are read at a time.


@dataclass(frozen=True)
class FolderOptions:
    """What the user says of every recording. The rest is found from each file."""

    fs: float | None = None
    frequency: float | None = None
    nominal: float | None = None
    channels: Selection | None = None


@dataclass(frozen=True)
class _Example:
    label: str
    recording: Recording
    frequency: float
    feeds: Sequence[Feed]


def training_set(folder: str | os.PathLike[str], options: FolderOptions, cycles: float | None) -> TrainingSet:
    """Voltages in per unit, at the lowest rate among the recordings. Each recording is a group."""
    examples = []
    for label, recording in _recordings(folder, options.fs):
        with naming(recording.name):
            examples.append(_surveyed(label, recording, options))
    names: tuple[str, ...] = ()
    if options.channels is not None:
        names = tuple(signal.name for signal in examples[0].feeds[0])
    elif all(any(len(feed) == 3 for feed in example.feeds) for example in examples):
        examples = [replace(one, feeds=[feed for feed in one.feeds if len(feed) == 3]) for one in examples]
        names = ("Va", "Vb", "Vc")
    # A channel goes in per unit only if it is a voltage in every recording.
    voltages = [all(example.feeds[0][row].nominal for example in examples) for row in range(len(names) or 1)]
    peaks = tuple(1.0 if voltage else None for voltage in voltages)

    lengths = [example.recording.duration * example.frequency for example in examples]
    if cycles is None:
        usual = float(np.median(lengths))
        cycles = math.floor(min(usual if usual <= _WHOLE_CYCLES else WINDOW_CYCLES, min(lengths) / SHORTEST))
    elif not 1 <= require_positive("cycles", cycles) <= min(lengths) / SHORTEST:
        raise PQDError(
            f"cycles is {cycles:g}, and {examples[np.argmin(lengths)].recording.name} lasts "
            f"{min(lengths):.3g}; give 1 to {min(lengths) / SHORTEST:.3g}"
        )
    samples_per_cycle = min(
        _MOST_SAMPLES_PER_CYCLE, *(example.recording.fs / example.frequency for example in examples)
    )
    length = round(cycles * samples_per_cycle)
    frequency = examples[0].frequency
    found = []
    for example in examples:
        feeds = [_as_voltages(feed, voltages) for feed in example.feeds]
        with naming(example.recording.name):
            found.append(
                _chosen_windows(replace(example, feeds=feeds), InputSpec(), peaks, length, samples_per_cycle)
            )
    shape = (len(peaks), length) if len(peaks) > 1 else (length,)
    return replace(
        _joined(examples, found, shape, samples_per_cycle * frequency, frequency), channels=names, peaks=peaks
    )


def windows_for(model: Model, folder: str | os.PathLike[str], options: FolderOptions) -> TrainingSet:
    """The same choice of windows, in the shape, rate and scale of a model."""
    input_spec = model.input_spec or InputSpec()
    length = model.shape[-1]
    examples = []
    found = []
    for label, recording in _recordings(folder, options.fs):
        with naming(recording.name):
            look = partial(survey, frequency=options.frequency, nominal=options.nominal)
            plan, feeds = wire(input_spec, recording, look, options.channels)
            check_feed(model, recording.fs, plan.frequency, recording.duration)
            example = _Example(label, recording, plan.frequency, feeds)
            examples.append(example)
            found.append(
                _chosen_windows(example, input_spec, input_spec.peaks, length, model.samples_per_cycle)
            )
    return _joined(examples, found, model.shape, model.fs, model.frequency)


def _recordings(folder: str | os.PathLike[str], fs: float | None) -> Iterator[tuple[str, Recording]]:
    root = Path(folder)
    files = [
        file
        for file in recording_files(root)
        if not (file.parent == root and file.is_file() and is_note(File.at(file), fs, by_name=False))
    ]
    layout = f"put {', '.join(io.SUFFIXES)} files in one sub-folder for each class"
    if not files:
        raise PQDError(f"{root} has no recordings; {layout}")
    for file in files:
        if file.parent == root:
            raise PQDError(f"{file} is in no class; {layout}")
    labels = [file.relative_to(root).parts[0] for file in files]
    for child in sorted(root.iterdir()):
        if child.is_dir() and is_visible(child.name) and child.name not in labels:
            raise PQDError(f"{child} has no recordings of its own; remove it, or {layout}")
    for label, file in zip(labels, files, strict=True):
        with naming(file):
            recordings = io.open_recordings(file, fs=fs)
        yield from ((label, recording) for recording in recordings)


def _surveyed(label: str, recording: Recording, options: FolderOptions) -> _Example:
    """An example with a feed for each circuit's voltages, or one feed of the chosen channels."""
    plan = survey(recording, options.frequency, options.nominal)
    if options.channels is None:
        return _Example(label, recording, plan.frequency, [circuit.voltages for circuit in plan.circuits])
    rows = selected(recording, options.channels)
    feed = tuple(plan.voltages.get(row, Signal(recording.channels[row], row)) for row in rows)
    return _Example(label, recording, plan.frequency, [feed])


def _as_voltages(feed: Feed, voltages: list[bool]) -> Feed:
    """The feed, with no nominal for the channels that are not `voltages`."""
    return tuple(
        one if voltage else replace(one, nominal=None)
        for one, voltage in zip(feed, itertools.cycle(voltages))
    )


def _joined(
    examples: list[_Example],
    found: list[NDArray[np.float32]],
    shape: tuple[int, ...],
    fs: float,
    frequency: float,
) -> TrainingSet:
    groups = np.repeat(np.arange(len(found)), [len(windows) for windows in found])
    labels = np.array([example.label for example in examples])[groups]
    return TrainingSet(np.concatenate(found).reshape(-1, *shape), labels, groups, fs, frequency)


def _chosen_windows(
    example: _Example,
    input_spec: InputSpec,
    peaks: Sequence[float | None],
    length: int,
    samples_per_cycle: float,
) -> NDArray[np.float32]:
    """The windows that show what the recording was kept for, since most of a fault record is healthy.

    They are the windows that are far more disturbed than its calmest. In a steady recording, any will do.
    The label plays no part. The recording is read twice, so that only the chosen windows are kept in memory.
    """

    def batches() -> Iterator[NDArray[np.float32]]:
        source = example.recording.source
        for feed in example.feeds:
            offsets, gains = input_spec.scales(feed)
            step = example.recording.fs / example.frequency / samples_per_cycle
            cutter = Cutter(len(feed), length, step, samples_per_cycle)
            for start in range(0, source.length, _BLOCK_SAMPLES):
                stop = min(start + _BLOCK_SAMPLES, source.length)
                block = source.block([signal.row for signal in feed], start, stop)
                cut = list(cutter.push(np.ascontiguousarray((block - offsets) * gains)))
                if stop == source.length:
                    cut += cutter.finish()
                for _, windows in cut:
                    rows = windows.reshape(-1, len(peaks), length)
                    yield rows[np.isfinite(rows).all(axis=(1, 2))]

    found = [_scores(rows, samples_per_cycle, peaks) for rows in batches() if len(rows)]
    if not found:
        raise PQDError("every window of it has missing data; leave it out, or choose fewer cycles")
    scores = np.hstack(found)
    chosen = _most_disturbed(scores)
    wanted = np.zeros(scores.shape[1], bool)
    wanted[chosen[np.linspace(0, len(chosen) - 1, _MOST_WINDOWS).round().astype(int)]] = True
    kept = []
    for rows in batches():
        kept.append(rows[wanted[: len(rows)]])
        wanted = wanted[len(rows) :]
    return np.concatenate(kept)


def _most_disturbed(scores: NDArray[np.float64]) -> NDArray[np.intp]:
    """The windows that stand out by the first row of `_scores`, or else by the second. If none do, all."""
    for row in scores:
        calmest = row.min()
        reach = np.ptp(row)
        if reach > NOTICEABLE + calmest / 4:
            return np.flatnonzero(row >= calmest + _CHOSEN_SHARE * reach)
    return np.arange(scores.shape[1])


def _scores(
    rows: NDArray[np.float32], samples_per_cycle: float, peaks: Sequence[float | None]
) -> NDArray[np.float64]:
    """(2, windows): how disturbed the voltages are, and how much any channel changes."""
    deviation = Deviation.of(rows, samples_per_cycle, peaks)
    voltages = deviation.size * np.array([peak is not None for peak in peaks])[:, None]
    inner = (deviation.edges[:, 0] >= _EDGE_SHARE) & (deviation.edges[:, 1] <= 1 - _EDGE_SHARE)
    return np.asarray((np.stack([voltages, deviation.change]) * np.where(inner, 1, 0.5)).max(axis=(2, 3)))
