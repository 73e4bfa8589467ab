"""A recording too short for a measuring interval, judged as a whole.

Under three cycles, no cycle can be compared with another. Such a recording is judged against the steady wave
that fits it best.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pqdcore.circuit import Circuit, Signal
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, TRANSIENTS, Settings, visible_kinds
from pqdcore.detect.detector import Floats
from pqdcore.detect.merge import shape_event
from pqdcore.detect.rms import rms_event
from pqdcore.dsp.fundamental import spectrum, steady_wave
from pqdcore.event import Event, seconds
from pqdcore.measure.base import whole_cycles
from pqdcore.measure.meter import Cycles, Meter

MAX_READING_CYCLES = 16  # A longer recording holds a whole base interval, even of 12 cycles on a slow supply.
MIN_SPECTRUM_CYCLES = 3  # With fewer, the subgroups of two harmonics would share their bins.
CLEAR_DEVIATIONS = 4  # A transient stands so many deviations above the noise's highest likely sample.
EDGE_SHARE = 0.1  # A transient lasts until it is down to this share of its peak.
PAUSE_CYCLES = 1 / 8  # Even the slowest oscillation is quiet for less than this as it crosses zero.
# An oscillation swings to each side in turn. A spike with an overshoot has only two swings.
OSCILLATION_SWINGS = 3
# Anything slower than this multiple of the power frequency is a change of the wave.
MIN_OSCILLATION_ORDER = 3.5
MAX_SPIKE_CYCLES = 1 / 8  # A longer pulse is a change of the wave, too.
# An oscillation is padded to so many times its length, so that its spectrum shows its frequency.
PADDING = 16
ECHO_SHARE = 0.5  # A pulse with an echo this large, half a cycle away, belongs to a converter's steady train.
ECHO_CYCLES = 1 / 64  # Such an echo may stray by this much.
# An oscillation may fill most of a recording, so the noise is that of its quietest quarter.
QUIET_SHARE = 0.25


@dataclass(frozen=True)
class Reading:
    """The values of one voltage over a recording that is too short for a measuring interval.

    Attributes
    ----------
    channel
        The name of the voltage's channel.
    rms
        The RMS in the samples' unit, without the DC offset.
    thd
        The total harmonic distortion, as a ratio: 0.05 is 5 %. It is None if the level steps, the recorder
        clips, or the sample rate is too low.
    """

    channel: str
    rms: float
    thd: float | None


class _Burst(NamedTuple):
    kind: str
    start: int
    stop: int
    size: float
    details: dict[str, float]


class _Phase(NamedTuple):
    """What the fit shows of one voltage. Sizes are per unit."""

    reading: Reading
    levels: Floats
    peak: float
    bursts: list[_Burst]


def brief_kinds(samples_per_cycle: float) -> tuple[str, ...]:
    """The shapes that under three cycles can show. Flicker and notches take more."""
    return tuple(kind for kind in visible_kinds(samples_per_cycle) if kind in ("harmonics", *TRANSIENTS))


def judge(
    samples: Floats, circuit: Circuit, settings: Settings, frequency: float, clipped: Container[str]
) -> tuple[list[Reading], list[Event]]:
    """The readings of a row for each voltage, and the events too if it has under three cycles.

    `frequency` is the actual one, in hertz, as far as the survey could tell it.
    """
    length = samples.shape[1]
    period = settings.fs / frequency
    if length >= MIN_SHAPE_CYCLES * max(period, settings.period):
        readings = _measured(samples, circuit, settings, clipped)
        if readings:
            return readings, []
    kinds = brief_kinds(settings.period)
    fits = []
    for voltage, row in zip(circuit.voltages, samples, strict=True):
        # A clipped crest would pass for distortion.
        own_kinds = () if voltage.name in clipped else kinds
        fits.append(_fit(row, voltage, period, settings, own_kinds))
    events = [*_rms_events(fits, length, settings), *_shape_events(fits, length, settings.fs)]
    return [fit.reading for fit in fits], events


def _measured(
    samples: Floats, circuit: Circuit, settings: Settings, clipped: Container[str]
) -> list[Reading]:
    """As the instrument measures an interval, over all the whole cycles. Empty if they are too few."""
    voltages = replace(circuit, currents=())
    meter = Meter(voltages, settings.fs, settings.frequency)
    meter.append(np.ascontiguousarray(samples))
    meter.close()
    cycles = meter.measure()
    measured = Cycles(cycles.table[cycles.valid.all(axis=1)], settings.fs)
    values = whole_cycles(voltages, meter, measured, MIN_SPECTRUM_CYCLES)
    if values is None:
        return []
    shows_harmonics = "harmonics" in visible_kinds(settings.period)
    readings = []
    for index, name in enumerate(circuit.channels):
        has_thd = shows_harmonics and name not in clipped and _is_level(measured.rms[:, index], settings)
        thd = float(values.thd[0, index]) if has_thd else np.nan
        readings.append(Reading(name, float(values.rms[0, index]), None if np.isnan(thd) else thd))
    return readings


def _is_level(levels: Floats, settings: Settings) -> bool:
    """Whether a live voltage holds its RMS. A step would pass for distortion."""
    limits = settings.thresholds
    return bool(np.ptp(levels) < limits.rapid_change and levels.min() > limits.interruption)


def _fit(
    samples: Floats, voltage: Signal, period: float, settings: Settings, kinds: Container[str]
) -> _Phase:
    wave = samples * voltage.gain
    steady = steady_wave(wave, period)
    bursts = []
    if TRANSIENTS[0] in kinds:
        bursts = [burst for burst in _transients(wave - steady, period, settings) if burst.kind in kinds]
    calm = wave.copy()
    for burst in bursts:
        # Noise hides a transient's tail, so as much again is taken out after it.
        span = slice(burst.start, 2 * burst.stop - burst.start)
        calm[span] = steady[span]
    offset, peaks = spectrum(calm, period)
    standing = offset if voltage.offset else 0
    levels = _cycle_rms(calm - standing, period)
    thd = None
    if "harmonics" in kinds and _is_level(levels, settings) and peaks[0] > settings.thresholds.interruption:
        thd = float(np.linalg.norm(peaks[1:]) / peaks[0])
        if thd > settings.thresholds.harmonics:
            bursts.append(_Burst("harmonics", 0, len(wave), thd, {}))
    rms = np.sqrt(np.mean(_cycle_rms(wave - offset, period) ** 2) / 2) / voltage.gain
    return _Phase(Reading(voltage.name, float(rms), thd), levels, float(abs(wave - standing).max()), bursts)


def _cycle_rms(wave: Floats, period: float) -> Floats:
    """The RMS of the first, the middle and the last cycle, per unit."""
    whole = np.pad(wave, (0, max(int(np.ceil(period)) - len(wave), 0)), "edge")
    energy = np.append(0, np.cumsum(whole**2))
    starts = np.linspace(0, max(len(wave) - period, 0), 3)
    before, after = np.interp([starts, starts + period], np.arange(len(energy)), energy)
    return np.sqrt(2 * (after - before) / period)


def _transients(misfit: Floats, period: float, settings: Settings) -> Iterator[_Burst]:
    size = abs(misfit)
    limits = vars(settings.thresholds)
    stretches = np.array_split(misfit, round(len(misfit) / (PAUSE_CYCLES * period)))
    deviation = np.quantile([np.sqrt(np.mean(one**2)) for one in stretches], QUIET_SHARE)
    # So many samples of noise are likely to reach this high.
    noise = deviation * (1 + np.sqrt(2 * np.log(len(misfit))))
    loud = np.flatnonzero(size > max(noise, EDGE_SHARE * size.max()))
    if not len(loud):
        return
    for run in np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_CYCLES * period) + 1):
        start = int(run[0])
        stop = int(run[-1]) + 1
        crest = run[size[run].argmax()]
        apart = abs(abs(np.arange(len(size)) - crest) - period / 2)
        echo = -np.sign(misfit[crest]) * misfit[apart <= max(ECHO_CYCLES * period, 1)]
        if echo.max(initial=0) > ECHO_SHARE * size[crest]:
            continue
        burst = _Burst("spike", start, stop, size[crest], {})
        quick = stop - start < MAX_SPIKE_CYCLES * period
        if 1 + np.count_nonzero(np.diff(np.sign(misfit[run]))) >= OSCILLATION_SWINGS:
            rate = _strongest(misfit[start:stop])
            burst = burst._replace(kind="oscillatory_transient", details={"frequency": rate * settings.fs})
            quick = rate * period > MIN_OSCILLATION_ORDER
        if quick and burst.size > max(limits[burst.kind], noise + CLEAR_DEVIATIONS * deviation):
            yield burst


def _strongest(oscillation: Floats) -> float:
    """Its frequency, in cycles a sample."""
    padded = PADDING * len(oscillation)
    return float(abs(np.fft.rfft(oscillation, padded)).argmax() / padded)


def _shape_events(phases: list[_Phase], length: int, fs: float) -> Iterator[Event]:
    """Transients that overlap on several phases are one event, of the largest one's kind."""
    names = [phase.reading.channel for phase in phases]
    members = [(burst, phase.reading.channel) for phase in phases for burst in phase.bursts]
    members.sort(key=lambda member: member[0].start)
    steady: list[tuple[_Burst, str]] = []
    groups: list[list[tuple[_Burst, str]]] = []
    for burst, name in members:
        if burst.kind not in TRANSIENTS:
            steady.append((burst, name))
        elif groups and burst.start <= max(other.stop for other, _ in groups[-1]):
            groups[-1].append((burst, name))
        else:
            groups.append([(burst, name)])
    for group in filter(None, [steady, *groups]):
        start = group[0][0].start
        stop = max(burst.stop for burst, _ in group)
        group.sort(key=lambda member: member[0].size)
        largest = {name: float(burst.size) for burst, name in group}
        sizes = {name: largest[name] for name in names if name in largest}
        worst = group[-1][0]
        truncated = start == 0 or stop == length
        yield shape_event(worst.kind, seconds(start, fs), seconds(stop, fs), truncated, sizes, worst.details)


def _rms_events(phases: list[_Phase], length: int, settings: Settings) -> Iterator[Event]:
    """Each fills the recording, which is too short to show where one begins or ends."""
    limits = settings.thresholds
    end = seconds(length, settings.fs)
    details = {"peak": max(phase.peak for phase in phases)}
    lowest = {phase.reading.channel: float(phase.levels.min()) for phase in phases}
    highest = {phase.reading.channel: float(phase.levels.max()) for phase in phases}
    if (np.max([phase.levels for phase in phases], axis=0) < limits.interruption).any():
        yield rms_event("interruption", 0.0, end, True, lowest, details, settings)
    elif min(lowest.values()) < limits.sag:
        yield rms_event("sag", 0.0, end, True, lowest, details, settings)
    if max(highest.values()) > limits.swell:
        yield rms_event("swell", 0.0, end, True, highest, dict(details), settings)
