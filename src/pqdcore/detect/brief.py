"""A record of under three cycles, judged against the steady wave that fits it best."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import SHAPES, TRANSIENTS, Settings, visible_kinds
from pqdcore.detect.detector import Floats
from pqdcore.detect.rms import lasting
from pqdcore.dsp.steady import spectrum, steady_wave
from pqdcore.event import Event, seconds

CLEAR_DEVIATIONS = 4  # of the noise, by which a transient stands above its highest likely sample
EDGE_SHARE = 0.1  # of the highest peak, down to which a transient lasts
PAUSE_CYCLES = 1 / 8  # within one transient; the slowest ring is quiet for less as it crosses zero
RING_SWINGS = 3  # past that edge, to each side in turn; a spike with an overshoot has two
MIN_RING_ORDER = 3.5  # times the power frequency; anything slower is a change of the wave itself
MAX_SPIKE_CYCLES = 1 / 8  # and so is a longer pulse
PADDING = 16  # times a ring's length, for a spectrum fine enough to read its frequency
ECHO_SHARE = 0.5  # of a pulse; with this much half a cycle away, it belongs to a converter's steady train
ECHO_CYCLES = 1 / 64  # by which such a pulse may stray


@dataclass(frozen=True)
class Reading:
    """The values of one voltage over a record of under three cycles.

    Attributes
    ----------
    channel
        Its name.
    rms
        In the samples' unit, without the DC offset.
    thd
        As a share of the fundamental, without any transient. None if the wave cannot show it.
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


def brief_kinds(samples_per_cycle: float) -> list[str]:
    """The shapes that so short a record can show. Flicker and notches take several cycles."""
    return [kind for kind in visible_kinds(samples_per_cycle) if kind in ("harmonics", *TRANSIENTS)]


def judge(
    samples: Floats, circuit: Circuit, settings: Settings, frequency: float, clipped: Container[str]
) -> tuple[list[Reading], list[Event]]:
    """The readings and the events of a row for each voltage, at the actual `frequency` in hertz."""
    period, limits, kinds = settings.fs / frequency, settings.thresholds, brief_kinds(settings.period)
    length, readings, levels = samples.shape[1], [], {}
    found: dict[str, list[_Burst]] = {}
    for voltage, own in zip(circuit.voltages, samples, strict=True):
        wave, shapes = own * voltage.gain, [] if voltage.name in clipped else kinds
        steady = steady_wave(wave, period)
        sought = _transients(wave - steady, period, settings) if TRANSIENTS[0] in shapes else ()
        bursts = [one for one in sought if one.kind in shapes]
        calm = wave.copy()
        for burst in bursts:
            span = slice(burst.start, 2 * burst.stop - burst.start)  # with the tail that noise hides
            calm[span] = steady[span]
        offset, peaks = spectrum(calm, period)
        levels[voltage.name] = _cycle_rms(calm - (offset if voltage.offset else 0), period)
        level = np.ptp(levels[voltage.name]) < limits.rapid_change  # A step would pass for distortion.
        has_thd = "harmonics" in shapes and level and peaks[0] > limits.interruption
        thd = float(np.linalg.norm(peaks[1:]) / peaks[0]) if has_thd else None
        if thd and thd > limits.harmonics:
            bursts.append(_Burst("harmonics", 0, length, thd, {}))
        found[voltage.name] = bursts
        rms = np.sqrt(np.mean(_cycle_rms(wave - offset, period) ** 2) / 2) / voltage.gain
        readings.append(Reading(voltage.name, float(rms), thd))
    return readings, [*_rms_events(levels, length, settings), *_shape_events(found, length, settings.fs)]


def _cycle_rms(wave: Floats, period: float) -> Floats:
    """Per unit, in the first, the middle and the last cycle."""
    whole = np.pad(wave, (0, max(int(np.ceil(period)) - len(wave), 0)), "edge")
    energy, starts = np.append(0, np.cumsum(whole**2)), np.linspace(0, max(len(wave) - period, 0), 3)
    before, after = np.interp([starts, starts + period], np.arange(len(energy)), energy)
    return np.sqrt(2 * (after - before) / period)


def _transients(misfit: Floats, period: float, settings: Settings) -> Iterator[_Burst]:
    size, limits = abs(misfit), vars(settings.thresholds)
    stretches = np.array_split(misfit, round(len(misfit) / (PAUSE_CYCLES * period)))
    deviation = np.quantile([np.sqrt(np.mean(one**2)) for one in stretches], 0.25)  # A ring may fill most.
    noise = deviation * (
        1 + np.sqrt(2 * np.log(len(misfit)))
    )  # the highest that so many samples are likely to reach
    loud = np.flatnonzero(size > max(noise, EDGE_SHARE * size.max()))
    for run in np.split(loud, np.flatnonzero(np.diff(loud) > PAUSE_CYCLES * period) + 1) if len(loud) else ():
        start, stop, crest = int(run[0]), int(run[-1]) + 1, run[size[run].argmax()]
        apart = abs(abs(np.arange(len(size)) - crest) - period / 2)
        echo = -np.sign(misfit[crest]) * misfit[apart <= max(ECHO_CYCLES * period, 1)]
        if echo.max(initial=0) > ECHO_SHARE * size[crest]:
            continue
        burst = _Burst("spike", start, stop, size[crest], {})
        quick = stop - start < MAX_SPIKE_CYCLES * period
        if 1 + np.count_nonzero(np.diff(np.sign(misfit[run]))) >= RING_SWINGS:
            rate = _strongest(misfit[start:stop])
            burst = burst._replace(kind="oscillatory_transient", details={"frequency": rate * settings.fs})
            quick = rate * period > MIN_RING_ORDER
        if quick and burst.size > max(limits[burst.kind], noise + CLEAR_DEVIATIONS * deviation):
            yield burst


def _strongest(ring: Floats) -> float:
    """Its frequency, in cycles a sample."""
    padded = PADDING * len(ring)
    return float(abs(np.fft.rfft(ring, padded)).argmax() / padded)


def _shape_events(found: dict[str, list[_Burst]], length: int, fs: float) -> Iterator[Event]:
    """Transients that overlap on several phases are one event, of the largest one's kind."""
    members = [(burst, name) for name, bursts in found.items() for burst in bursts]
    steady = [(burst, name) for burst, name in members if burst.kind not in TRANSIENTS]
    groups: list[list[tuple[_Burst, str]]] = []
    for burst, name in sorted((one for one in members if one not in steady), key=lambda one: one[0].start):
        if not groups or burst.start > max(other.stop for other, _ in groups[-1]):
            groups.append([])
        groups[-1].append((burst, name))
    for group in filter(None, [steady, *groups]):
        start, stop = group[0][0].start, max(one.stop for one, _ in group)
        group.sort(key=lambda member: member[0].size)
        sizes, worst = {name: float(one.size) for one, name in group}, group[-1][0]
        yield Event(
            kind=worst.kind,
            start=seconds(start, fs),
            duration=seconds(stop - start, fs),
            channels=tuple(name for name in found if name in sizes),
            magnitude=float(worst.size),
            truncated=start == 0 or stop == length,
            category=SHAPES[worst.kind].category,
            magnitudes=sizes,
            details=worst.details,
        )


def _rms_events(levels: dict[str, Floats], length: int, settings: Settings) -> Iterator[Event]:
    """Each fills the record, which is too short to show where one begins or ends."""
    limits = settings.thresholds
    dead = (np.max(list(levels.values()), axis=0) < limits.interruption).any()
    for kind, sign in (("interruption" if dead else "sag", -1), ("swell", 1)):
        worst = {name: sign * float((sign * own).max()) for name, own in levels.items()}
        if beyond := tuple(name for name in worst if sign * (worst[name] - vars(limits)[kind]) > 0):
            magnitude = sign * max(sign * level for level in worst.values())
            event = Event(kind, 0, 0, beyond, magnitude, truncated=True, category="", magnitudes=worst)
            yield lasting(event, 0.0, seconds(length, settings.fs), settings.frequency)
