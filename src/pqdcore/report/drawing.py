"""What the plots and the page share: colours, the time axis, and lines that are thinned in bounded memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from itertools import cycle
from typing import get_args

import numpy as np

from pqdcore.circuit import Circuit
from pqdcore.errors import PQDError
from pqdcore.incident import Cause
from pqdcore.measure.meter import Floats, Meter
from pqdcore.recording import Recording
from pqdcore.report.result import ReportData
from pqdcore.survey.stated import as_wired

# Colours

PHASE_COLOURS = ("#1f5fa8", "#d97706", "#15803d")
CHANNEL_COLOURS = (*PHASE_COLOURS, "#6b7280")  # The fourth is the neutral.
POWER_COLOURS = ("#374151", "#9333ea", "#0d9488")
INK_COLOUR = "#1c2430"
LIMIT_COLOUR = "#b91c1c"
FLAGGED_COLOUR = "#fdeaa3"
MISSING_COLOUR = "#d5dae1"
PASS_COLOUR = "#15803d"
WITHIN_COLOUR = "#1f5fa8"
OVER_COLOUR = "#dc2626"
HIGHEST_COLOUR = "#b7c9e0"
RESULT_COLOURS = {False: LIMIT_COLOUR, None: "#92600a", True: PASS_COLOUR}
KIND_COLOURS = {
    "sag": "#dc2626",
    "swell": "#9333ea",
    "interruption": "#374151",
    "harmonics": "#0d9488",
    "oscillatory_transient": "#0284c7",
    "spike": "#b45309",
    "flicker": "#65a30d",
    "notch": "#db2777",
}
SPARE_COLOURS = ("#0891b2", "#ca8a04", "#4f46e5", "#be123c", "#047857", "#78716c")
CAUSE_COLOURS = dict.fromkeys(get_args(Cause), SPARE_COLOURS[0]) | {
    "fault": "#dc2626",
    "motor_start": "#1f5fa8",
    "transformer_energizing": "#9333ea",
    "capacitor_switching": "#0d9488",
    "switching": "#d97706",
    "voltage_signal_lost": "#78716c",
    "unknown": "#6b7280",
}


def kind_colours(kinds: Iterable[str]) -> dict[str, str]:
    """A colour for each of the kinds: the usual ones in their order, then a trained model's own."""
    present = set(kinds)
    usual = {kind: colour for kind, colour in KIND_COLOURS.items() if kind in present}
    return usual | dict(zip(sorted(present - set(KIND_COLOURS)), cycle(SPARE_COLOURS)))


# The time axis, which follows the clock where there is one

MINUTE = 60
HOUR = 3600
DAY = 86_400
STEP_SECONDS = (
    0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)), DAY, 2 * DAY, 7 * DAY,
)  # fmt: skip
TIME_UNITS = {"days": DAY, "h": HOUR, "min": MINUTE, "s": 1}
MOST_TICKS = 10  # More labels of a time would overlap.


def time_ticks(began: datetime | None, start: float, stop: float) -> tuple[str, dict[float, str]]:
    """The axis's title, and the text of each tick by its seconds from the first sample."""
    least = (stop - start) / MOST_TICKS
    step = next((size for size in STEP_SECONDS if size >= least), math.ceil(least / DAY) * DAY)

    def places(ahead: float) -> list[float]:
        counts = range(math.ceil((start + ahead) / step), math.floor((stop + ahead) / step) + 1)
        return [count * step - ahead for count in counts]

    if began is None:
        unit = next(name for name, size in TIME_UNITS.items() if size <= max(step, 1))
        return f"Time from the first sample ({unit})", {at: f"{at / TIME_UNITS[unit]:g}" for at in places(0)}
    offset = began.utcoffset()  # It holds throughout, so that summer time leaves the axis even.
    zone = "" if offset is None else f" ({timezone(offset)})"
    began = began.replace(tzinfo=None)
    midnight = began.replace(hour=0, minute=0, second=0, microsecond=0)
    labels = {
        at: _tick_label(began + timedelta(seconds=at), step)
        for at in places((began - midnight).total_seconds())
    }
    return f"Time{zone}, from {began + timedelta(seconds=start):%Y-%m-%d %H:%M}", labels


def _tick_label(time: datetime, step: float) -> str:
    if step < 1:
        return f"{time:%H:%M:%S}.{time.microsecond // 100_000}"
    if step < MINUTE:
        return f"{time:%H:%M:%S}"
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time:%a} {time.day} {time:%b}"


# Lines to draw, from any stretch of a recording

BLOCK_SAMPLES = 1 << 16  # Samples are read so many at a time, which bounds the memory.
LEAD_CYCLES = 12  # So many are read on each side of an RMS trace, for the meter to find the frequency.
# A shorter pause between intervals is no gap, as 10-second values leave out up to two base intervals.
MIN_GAP_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Polyline:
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
        """Take the next `values`, of (rows, n), and their `times` in seconds."""
        rest = -self._seen % self._step  # So many points belong to the last column.
        if values[:, :rest].size:
            self._low[:, -1] = np.fmin(self._low[:, -1], np.fmin.reduce(values[:, :rest], axis=1))
            self._high[:, -1] = np.fmax(self._high[:, -1], np.fmax.reduce(values[:, :rest], axis=1))
        cuts = np.arange(rest, len(times), self._step)
        if cuts.size:
            self._times += times[cuts].tolist()
            self._low = np.hstack([self._low, np.fmin.reduceat(values, cuts, axis=1)])
            self._high = np.hstack([self._high, np.fmax.reduceat(values, cuts, axis=1)])
        self._seen += len(times)

    def trace(self) -> Polyline:
        """The lowest and the highest value of each step in turn, or all values if there are few."""
        if self._step == 1:
            return Polyline(np.array(self._times), self._low)
        zigzag = np.stack([self._low, self._high], axis=2).reshape(len(self._low), -1)
        return Polyline(np.repeat(self._times, 2), zigzag)


@dataclass(frozen=True, eq=False)
class Steps:
    """Stretches of time in rising order, each with its `low` and `high` values: (stretches, channels)."""

    start: Floats
    stop: Floats
    low: Floats
    high: Floats

    @classmethod
    def joined(cls, parts: Sequence["Steps"]) -> "Steps":
        """All the `parts` as one, in order of time."""
        arrays = [np.concatenate(own) for own in zip(*(vars(part).values() for part in parts), strict=True)]
        order = np.argsort(arrays[0], kind="stable")
        return cls(*(array[order] for array in arrays))

    def thinned(self, column_seconds: float) -> "Steps":
        """One stretch for each column, with its lowest and highest value, so that no extreme is lost."""
        cuts = np.flatnonzero(np.diff(self.start // column_seconds, prepend=-np.inf))
        low = np.fmin.reduceat(self.low, cuts)
        high = np.fmax.reduceat(self.high, cuts)
        return Steps(self.start[cuts], np.maximum.reduceat(self.stop, cuts), low, high)

    def trace(self) -> Polyline:
        """A step for a single value, a zigzag for several, and a break at a gap."""
        times = np.column_stack([self.start, self.stop, self.stop])
        # On a falling slope the highest value comes first, or a smooth line would look like a saw.
        levels = np.concatenate([self.high[:1], self.high, self.high[-1:]])
        falls = levels[2:] < levels[:-2]
        first = np.where(falls, self.high, self.low).T
        last = np.where(falls, self.low, self.high).T
        values = np.stack([first, last, np.full_like(first, np.nan)], axis=2)
        kept = np.ones(times.shape, bool)
        kept[:, 2] = np.append(self.start[1:], -np.inf) - self.stop > MIN_GAP_SECONDS
        return Polyline(times[kept], values[:, kept])


def merged(spans: Floats, apart: float) -> Floats:
    """(n, 2) starts and stops, joined where they are less than `apart` from each other."""
    start, stop = spans[spans[:, 0].argsort()].T
    cuts = np.flatnonzero(start - np.append(-np.inf, np.maximum.accumulate(stop)[:-1]) >= apart)
    return np.column_stack([start[cuts], np.maximum.reduceat(stop, cuts)])


def reopened(report: ReportData) -> Recording:
    """The report's recording, if it still has the shape that was analysed."""
    recording = report.reopen()
    named = {*report.channels, *(name for event in report.events for name in event.channels)}
    signals = [signal for circuit in report.circuits for signal in circuit.signals]
    # The sum of two breakers' currents has a name of its own.
    rows = {(signal.row, signal.name) for signal in signals if len(signal.terms) < 2}
    same = named <= set(recording.channels) and rows <= set(enumerate(recording.channels))
    if not same or (recording.duration, recording.start_time) != (report.duration, report.start_time):
        raise PQDError(f"{report.source} has changed; analyse it again")
    return replace(recording, source=as_wired(recording.source, signals))


def waveform(recording: Recording, rows: Sequence[int], start: float, stop: float, columns: int) -> Polyline:
    """The rows' samples from `start` to `stop` seconds, in their own units."""
    first, last = _samples(recording, start, stop)
    envelope = Envelope(len(rows), last - first, columns)
    for position, block in _blocks(recording, rows, first, last):
        envelope.add((position + np.arange(block.shape[1])) / recording.fs, block)
    return envelope.trace()


def rms(
    recording: Recording, circuit: Circuit, frequency: float, start: float, stop: float, columns: int
) -> list[Polyline]:
    """The meter's Urms(1/2) of each voltage, per unit, placed at the middle of its cycle."""
    envelopes = [Envelope(1, 2 * frequency * (stop - start), columns) for _ in circuit.voltages]
    first, last = _samples(recording, start - LEAD_CYCLES / frequency, stop + LEAD_CYCLES / frequency)
    earliest = max(start - 0.5 / frequency, 0)
    latest = min(stop + 0.5 / frequency, recording.duration)
    meter = Meter(replace(circuit, currents=()), recording.fs, frequency, first)
    for position, block in _blocks(recording, circuit.rows, first, last):
        meter.append(block)
        if position + block.shape[1] == last:
            meter.close()
        cycles = meter.measure()
        meter.forget(math.inf)
        for envelope, times, values in zip(envelopes, cycles.time.T, cycles.rms.T, strict=True):
            shown = (earliest <= times) & (times <= latest)
            envelope.add(times[shown], values[None, shown])
    return [envelope.trace() for envelope in envelopes]


def _samples(recording: Recording, start: float, stop: float) -> tuple[int, int]:
    first = math.floor(start * recording.fs)
    last = math.ceil(stop * recording.fs) + 1
    return max(first, 0), min(last, recording.source.length)


def _blocks(recording: Recording, rows: Sequence[int], first: int, last: int) -> Iterator[tuple[int, Floats]]:
    for position in range(first, last, BLOCK_SAMPLES):
        block = recording.source.block(rows, position, min(position + BLOCK_SAMPLES, last))
        yield position, np.where(np.isinf(block), np.nan, block)
