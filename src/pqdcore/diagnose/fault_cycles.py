"""The phasors that a fault is located from, taken while its samples are still at hand."""

import cmath
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pqdcore._kernels import onset as onset_kernel
from pqdcore.diagnose.episode import Episode
from pqdcore.diagnose.states import Plateau
from pqdcore.diagnose.trace import Mark, Trace
from pqdcore.line import FaultCycles
from pqdcore.measure.sequence import Phasors, Sequences, sequences

MOST_WINDOWS = 8  # They reach nearly five cycles into a fault, by when most have been cleared.
STEP_CYCLES = 0.5
RINGING_CYCLES = 0.25  # The travelling waves of the onset have mostly died away by then.
MAX_TRIMMED_SHARE = 0.1  # A fault of under a cycle can spare only this share at each end.
MIN_WINDOW_CYCLES = 0.25  # A shorter piece of a sine does not show its size and its angle apart.
BEFORE_CYCLES = 1.25  # The cycle before a fault begins so long before its onset, which may be found late.
FREQUENCY_CYCLES = 2  # The frequency is measured over so many cycles before that one.
MAX_CALM_PU = 0.002  # The sizes of a healthy voltage's sequences move by less in that time.
# A fault has its full current from this share of its highest, and has ended under the smaller share.
FULL_SHARE = 0.3
ENDED_SHARE = 0.2


def fault_cycles(episode: Episode, marks: Sequence[Mark], faulted: str | None) -> FaultCycles | None:
    """None without three voltages and three currents."""
    trace = episode.trace
    if not (trace.bay and trace.phases == len(trace.poles) == 3 and trace.is_trusted):
        return None
    # An earth fault or a tree may draw little for a long time, and then flash over.
    changes = [_change_of_current(episode, state) for state in episode.during]
    least = FULL_SHARE * max(changes)
    full = next(state for state, own in zip(episode.during, changes, strict=True) if own >= least)
    found = _from_samples(episode, marks, full.start * trace.fs) or _from_state(full, trace)
    if not found:
        return None
    scales = np.repeat([trace.circuit.phase_volts, trace.bay.scale, trace.bay.scale], 3)
    return FaultCycles(
        phases=trace.letters,
        faulted=faulted or "",
        frequency=trace.fs / found.period,
        before=tuple((found.before * scales).ravel().tolist()),
        during=tuple(map(tuple, (found.during * scales).tolist())),
        skipped=found.skipped,
        cycles=found.cycles,
        shows_earth=trace.to_earth and trace.has_residual,
    )


class _Found(NamedTuple):
    before: Phasors
    """It has one row, or none if the cycle before the fault was not recorded."""
    during: Phasors
    cycles: float
    period: float
    skipped: int = 0


def _change_of_current(episode: Episode, state: Plateau) -> float:
    """It is in proportion at both ends of a line, whatever their loads. Sizes hold when angles drift."""
    pairs = zip(Sequences.of(state.middle[3:]), Sequences.of(episode.load), strict=True)
    return sum(abs(abs(now) - abs(was)) for now, was in pairs)


def _from_samples(episode: Episode, marks: Sequence[Mark], start: float) -> _Found | None:
    """`start` is where the fault has its full current, in samples."""
    trace = episode.trace
    period = trace.period
    onset = episode.start * trace.fs
    holding = [mark for mark in marks if mark.samples is not None and mark.origin <= onset]
    mark = min(holding, key=lambda mark: abs(mark.start - onset), default=None)
    if not mark or mark.samples is None:
        return None
    # The windows keep in step with the onset, so that those of two ends can be paired.
    skipped = int((start - onset) / (STEP_CYCLES * period))
    start = onset + skipped * STEP_CYCLES * period
    stop = min(_end_of(episode), mark.origin + mark.samples.shape[1] - 2)
    settle = min(RINGING_CYCLES * period, MAX_TRIMMED_SHARE * (stop - start))
    count = round(min(period, stop - start - 2 * settle))
    if count < max(MIN_WINDOW_CYCLES * period, 2):
        return None
    places = (start + settle + number * STEP_CYCLES * period for number in range(MOST_WINDOWS))
    starts = [max(round(place) - mark.origin, 1) for place in places if place + count <= stop]
    if not starts or starts[-1] + count >= mark.samples.shape[1]:
        return None
    earlier = round(onset - BEFORE_CYCLES * period) - mark.origin
    has_before = episode.last is not None and earlier >= 1
    before = np.empty((0, 9), complex)
    if has_before:
        before, period = _before(trace, mark, earlier)
    during = _fitted(trace, mark, starts, count, period)
    cycles = (starts[-1] - starts[0] + count) / period
    return _Found(before, during, cycles, period, skipped) if len(during) else None


def _end_of(episode: Episode) -> float:
    """Where a fault ends, in samples. The states time that only to a cycle, so a brief one needs samples."""
    end = episode.during[-1].end * episode.trace.fs
    changes = episode.onset.changes
    if changes is None or not episode.is_fed:
        return end
    sizes = abs(changes[3:]).max(axis=0)
    last = int(np.flatnonzero(sizes >= ENDED_SHARE * sizes.max())[-1])
    has_ended = last < len(sizes) - episode.trace.period
    return min(end, episode.onset.place + last + 1) if has_ended else end


def _before(trace: Trace, mark: Mark, last: int) -> tuple[Phasors, float]:
    """The last calm cycle that begins no later than `last`, and the period. A fault misleads the meter's own.

    A weak end may notice a growing fault late, so the cycle before its onset need not be calm.
    """
    count = round(trace.period)
    first = max(last - round(FREQUENCY_CYCLES * trace.period), 1)
    starts = sorted({*range(last, first, -max(count // 2, 1)), first})
    fitted = _fitted(trace, mark, starts, count, trace.period)
    if len(fitted) < len(starts):
        return fitted[-1:], trace.period
    _, positive, negative = sequences(*fitted.T[:3])
    has_moved = abs(abs(negative) - abs(negative[0])) + abs(abs(positive) - abs(positive[0])) > MAX_CALM_PU
    calm = int(np.append(has_moved, True).argmax()) - 1
    period = trace.period
    if starts[calm] - first >= period / 4 and abs(positive[0]) > trace.thresholds.sag:
        turned = cmath.phase(positive[calm] / positive[0]) / math.tau
        period = 1 / (1 / period + turned / (starts[calm] - first))
    return _fitted(trace, mark, [starts[calm]], round(period), period), period


def _fitted(trace: Trace, mark: Mark, starts: list[int], count: int, period: float) -> Phasors:
    """(windows, 9), with the voltages per unit. A window with a missing sample is left out."""
    assert mark.samples is not None
    signals = trace.circuit.signals
    fitted = onset_kernel.fitted_phasors(mark.samples, starts, count, period)
    delays = np.array([signal.skew for signal in signals]) * trace.fs / period
    fitted = fitted * np.exp(-1j * math.tau * delays) / [signal.nominal or 1 for signal in signals]
    volts = fitted[:, 0, trace.voltage_channels] @ np.transpose(trace.voltage_weights)
    amps = fitted[:, :, trace.current_channels] @ np.transpose(trace.current_weights)
    found = np.hstack([volts, amps.reshape(-1, 6)])
    return found[~np.isnan(found).any(axis=1)]


def _from_state(state: Plateau, trace: Trace) -> _Found | None:
    """Long after the onset no samples are kept. By then the offset is gone, and the meter's phasors do."""
    if not state.is_steady:
        return None
    during = np.array([[*phasors, *phasors[3:]] for phasors in (state.early, state.middle, state.late)])
    return _Found(during[:0], during, state.duration / trace.half_cycle / 2, trace.period)
