"""Lines to draw, from any stretch of a recording, in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.clock import Clock
from pqdcore.dsp.tape import Tape
from pqdcore.errors import PQDError
from pqdcore.recording import Recording
from pqdcore.report.result import Report
from pqdcore.survey import PhaseSet

Floats = NDArray[np.float64]

BLOCK = 1 << 16
LEAD = 12  # cycles read on each side of an RMS trace, for the clock to find the actual frequency


@dataclass(frozen=True, eq=False)
class Trace:
    """`values` (channels, points) at `times`, in seconds. NaN is missing data."""

    times: Floats
    values: Floats


class Envelope:
    """Thins about `count` points to the lowest and the highest of each of `columns`, so no peak is lost."""

    def __init__(self, channels: int, count: float, columns: int) -> None:
        self._step = 1 if count <= 2 * columns else math.ceil(count / columns)
        self._seen = 0
        self._times: list[float] = []
        self._low: Floats = np.empty((channels, 0))
        self._high: Floats = np.empty((channels, 0))

    def add(self, times: Floats, values: Floats) -> None:
        rest = -self._seen % self._step  # points that belong to the last column
        if values[:, :rest].size:
            self._low[:, -1] = np.fmin(self._low[:, -1], np.fmin.reduce(values[:, :rest], axis=1))
            self._high[:, -1] = np.fmax(self._high[:, -1], np.fmax.reduce(values[:, :rest], axis=1))
        if (cuts := np.arange(rest, len(times), self._step)).size:
            self._times += times[cuts].tolist()
            self._low = np.hstack([self._low, np.fmin.reduceat(values, cuts, axis=1)])
            self._high = np.hstack([self._high, np.fmax.reduceat(values, cuts, axis=1)])
        self._seen += len(times)

    def trace(self) -> Trace:
        if self._step == 1:
            return Trace(np.array(self._times), self._low)
        zigzag = np.stack([self._low, self._high], axis=2).reshape(len(self._low), -1)
        return Trace(np.repeat(self._times, 2), zigzag)


def reopened(report: Report) -> Recording:
    """The report's recording, if it still has the shape that was analysed."""
    recording = report.reopen()
    named = {*report.channels, *(name for event in report.events for name in event.channels)}
    rows = {pair for phases in report.sets for pair in zip(phases.rows, phases.channels, strict=True)}
    same = named <= set(recording.channels) and rows <= set(enumerate(recording.channels))
    if not same or (recording.duration, recording.start_time) != (report.duration, report.start_time):
        raise PQDError(f"{report.source} has changed; analyse it again")
    return recording


def waveform(recording: Recording, rows: Sequence[int], start: float, stop: float, columns: int) -> Trace:
    """The rows' samples from `start` to `stop` seconds, in their own units."""
    first, last = _samples(recording, start, stop)
    envelope = Envelope(len(rows), last - first, columns)
    for position, block in _blocks(recording, rows, first, last):
        envelope.add((position + np.arange(block.shape[1])) / recording.fs, block)
    return envelope.trace()


def rms(
    recording: Recording, phases: PhaseSet, frequency: float, start: float, stop: float, columns: int
) -> Trace:
    """Per-unit RMS over each actual cycle, every half cycle, placed at the middle of its cycle."""
    envelope = Envelope(len(phases.rows), 2 * frequency * (stop - start), columns)
    first, last = _samples(recording, start - LEAD / frequency, stop + LEAD / frequency)
    squares, times = np.empty((len(phases.rows), 0)), np.empty(0)
    for new_times, new_squares in _half_cycles(recording, phases, frequency, first, last):
        squares, times = np.hstack([squares[:, -1:], new_squares]), np.append(times[-1:], new_times)
        shown = (times[1:] >= start - 0.5 / frequency) & (times[1:] <= stop + 0.5 / frequency)
        envelope.add(times[1:][shown], np.sqrt((squares[:, 1:] + squares[:, :-1])[:, shown] / 2))
    return envelope.trace()


def _half_cycles(
    recording: Recording, phases: PhaseSet, frequency: float, first: int, last: int
) -> Iterator[tuple[Floats, Floats]]:
    """Start times and per-unit mean squares, on the clock that the events were measured with."""
    nominal, offsets = np.array([phases.nominal, phases.offsets])[..., None]
    wave, missing = Tape(len(nominal), 4), Tape(len(nominal), 4)
    clock, done = Clock(recording.fs / frequency), 0
    for position, block in _blocks(recording, phases.rows, first, last):
        lacking = np.isnan(block)
        wave.append(np.where(lacking, 0, (block - offsets) / (math.sqrt(2) * nominal)))
        missing.append(lacking.astype(float))
        if position + block.shape[1] == last:
            wave.close()
        clock.advance(wave)
        edges = clock.position(np.arange(done, math.floor(2 * clock.cycles) + 1) / 2)
        if len(edges := edges[edges <= wave.length - 1]) > 1:
            squares, holes = (
                _kernels.cycles.mean_squares(tape.samples, edges - tape.origin) for tape in (wave, missing)
            )
            yield (first + edges[:-1]) / recording.fs, np.where(holes, np.nan, 2 * squares)
            done += len(edges) - 1
            wave.forget(edges[-1])
            missing.forget(edges[-1])
            clock.forget(done / 2)


def _samples(recording: Recording, start: float, stop: float) -> tuple[int, int]:
    first, last = math.floor(start * recording.fs), math.ceil(stop * recording.fs) + 1
    return max(first, 0), min(last, recording.source.length)


def _blocks(recording: Recording, rows: Sequence[int], first: int, last: int) -> Iterator[tuple[int, Floats]]:
    for position in range(first, last, BLOCK):
        block = recording.source.block(rows, position, min(position + BLOCK, last))
        yield position, np.where(np.isinf(block), np.nan, block)
