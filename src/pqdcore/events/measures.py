"""Where in a window a disturbance of wave shape lies, and how large it is.

The model says that a kind is present; these measure it. Windows are (n, WINDOW), locked to the mains.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pqdcore.labels import CYCLE, WINDOW, WINDOW_CYCLES

Floats = NDArray[np.floating]

LIVE = 0.15  # per unit; a dead line's shape is of no interest
MIN_THD = 0.045
MIN_PULSE = 0.04
MIN_MODULATION = 0.01
HIGHEST_ORDER = 40
SLOT = CYCLE // 8  # samples, the step in which transients are located
CARRIER = np.exp(2j * np.pi * np.arange(CYCLE) / CYCLE)


class Finding(NamedTuple):
    """A stretch of one window, in cycles from its start."""

    start: float
    stop: float
    size: float
    weight: float
    """Of several findings in one event, the one with most weight gives the size."""
    rate: float = np.nan
    """Oscillations in a mains cycle, for a ring or flicker."""


def _cycles(windows: Floats) -> Floats:
    return windows.reshape(len(windows), WINDOW_CYCLES, CYCLE)


def _span(active: NDArray[np.bool_], size: float, weight: float, rate: float = np.nan) -> list[Finding]:
    """One finding from the first to the last active slot, if there is any."""
    slots = np.flatnonzero(active) * (WINDOW_CYCLES / len(active))
    return [Finding(slots[0], slots[-1] + WINDOW_CYCLES / len(active), size, weight, rate)] if len(slots) else []


def harmonics(windows: Floats) -> list[list[Finding]]:
    """THD by harmonic subgroups; where the window is not uniform, from its distorted cycles alone."""
    spectra = np.fft.rfft(_cycles(windows))[..., 1 : HIGHEST_ORDER + 1] / (CYCLE / 2)
    level = abs(spectra[..., 0])
    relative = spectra[..., 1:] / np.maximum(level, LIVE)[..., None]
    distortion = np.linalg.norm(relative, axis=2) * (level > LIVE)
    # The two highest may be the edges of a sag.
    active = distortion > np.maximum(MIN_THD, 0.6 * np.sort(distortion)[:, -3:-2])
    uniform = active.all(axis=1) & (np.ptp(level, axis=1) < 0.05)

    power = abs(np.fft.rfft(windows)) ** 2
    centres = WINDOW_CYCLES * np.arange(1, HIGHEST_ORDER + 1)
    subgroups = power[:, centres - 1] + power[:, centres] + power[:, centres + 1]
    thd = np.sqrt(subgroups[:, 1:].sum(axis=1) / np.maximum(subgroups[:, 0], 1))
    for k in np.flatnonzero(~uniform & active.any(axis=1)):
        kept = relative[k, active[k]]
        thd[k] = np.linalg.norm([np.median(kept.real, axis=0), np.median(kept.imag, axis=0)])
    found = (active.sum(axis=1) >= 2) & (thd > MIN_THD)
    return [_span(active[k] & found[k], thd[k], thd[k] + uniform[k]) for k in range(len(windows))]


def flicker(windows: Floats) -> list[list[Finding]]:
    """Depth and rate of the sinusoid that best fits the half-cycle RMS."""
    envelope = np.sqrt(2 * (windows.reshape(len(windows), 2 * WINDOW_CYCLES, -1) ** 2).mean(axis=2))
    rates = np.arange(0.05, 0.7, 0.004)
    angle = np.pi * rates[:, None] * np.arange(envelope.shape[1])
    basis = np.stack([np.ones_like(angle), np.cos(angle), np.sin(angle)], axis=2)
    moments = np.einsum("rtc,nt->nrc", basis, envelope)
    fits = np.einsum("rcd,nrd->nrc", np.linalg.inv(basis.transpose(0, 2, 1) @ basis), moments)
    misfit = (envelope**2).sum(axis=1, keepdims=True) - (fits * moments).sum(axis=2)
    findings = []
    for k, best in enumerate(misfit.argmin(axis=1)):
        level, swing = fits[k, best, 0], np.hypot(*fits[k, best, 1:])
        depth = swing / max(level, LIVE) / np.sinc(rates[best] / 2)  # averaging shrinks a fast swing
        explained = 1 - misfit[k, best] / (envelope.shape[1] * envelope[k].var() + 1e-12)
        moving = abs(np.gradient(envelope[k])) > 0.25 * swing * np.sin(np.pi * rates[best])
        findings.append(_span(moving & (depth > MIN_MODULATION) & (level > LIVE), depth, explained, rates[best]))
    return findings


def _pulse_trains(windows: Floats, outward: int) -> list[list[Finding]]:
    """The tallest pulse that recurs each cycle, away from zero (`outward` 1) or towards it (-1)."""
    cycles = _cycles(windows)
    phasors = np.einsum("ncs,s->nc", cycles, CARRIER.conj()) / (CYCLE / 2)
    fundamental = (phasors[..., None] * CARRIER).real
    excess = cycles - fundamental
    # A running median follows harmonics but not pulses.
    wrapped = np.pad(excess.mean(axis=1), ((0, 0), (10, 10)), "wrap")
    pulses = excess - np.median(sliding_window_view(wrapped, 21, axis=1), axis=2)[:, None]
    pulses *= outward * np.sign(fundamental) * (abs(phasors) > LIVE)[..., None]
    findings = []
    for pulse in pulses:
        phase = np.sort(pulse, axis=0)[-4:-1].mean(axis=0).argmax()
        heights = pulse.take(range(phase - 1, phase + 2), axis=1, mode="wrap").max(axis=1)
        active = heights > max(MIN_PULSE, 0.5 * np.sort(heights)[-3])
        size = float(np.median(heights[active])) if active.sum() >= 3 else 0.0
        findings.append(_span(active & (size > 0), size, size))
    return findings


def notches(windows: Floats) -> list[list[Finding]]:
    return _pulse_trains(windows, -1)


def _aperiodic(windows: Floats) -> Floats:
    """What is left without the local fundamental and the shape that every cycle shares."""
    carrier = np.tile(CARRIER, WINDOW_CYCLES)
    total = np.cumsum(np.pad(windows * carrier.conj(), ((0, 0), (1, 0))), axis=1)
    phasor = np.pad((total[:, CYCLE:] - total[:, :-CYCLE]) / (CYCLE / 2), ((0, 0), (CYCLE // 2, CYCLE // 2 - 1)), "edge")
    rest = _cycles(windows - (phasor * carrier).real)
    level = _cycles(abs(phasor))
    shape = np.median(rest / np.maximum(level, LIVE), axis=1, keepdims=True)
    return np.asarray((rest - level * shape).reshape(-1, WINDOW))


def _bursts(residual: Floats) -> list[tuple[Finding, bool]]:
    """Stretches of one window's residual that stand out, and whether each swings both ways."""
    peaks = abs(residual).reshape(-1, SLOT).max(axis=1)
    floor = 2.2 * np.quantile(peaks, 0.4)
    loud = np.flatnonzero(peaks >= min(max(floor, 0.15 * peaks.max(), MIN_PULSE / 2), 0.8 * peaks.max()))
    bursts = []
    for slots in np.split(loud, np.flatnonzero(np.diff(loud) > 3) + 1):
        start, stop = slots[0] * SLOT, (slots[-1] + 1) * SLOT
        part = residual[start:stop]
        size = float(abs(part).max())
        if size > MIN_PULSE:
            spectrum = abs(np.fft.rfft(part, 2 * WINDOW))
            spectrum[: 4 * WINDOW_CYCLES] = 0  # below the second harmonic, it is a change of level
            rate = spectrum.argmax() / (2 * WINDOW_CYCLES)
            rings = min(part.max(), -part.min()) > 0.33 * size
            bursts.append((Finding(start / CYCLE, stop / CYCLE, size, size, rate), rings))
    return bursts


def _transients(residual: Floats, ringing: bool) -> list[Finding]:
    """The bursts of the wanted form or, as the model is sure that there is one, the largest."""
    bursts = _bursts(residual)
    wanted = [burst for burst, rings in bursts if rings == ringing]
    return wanted or sorted((burst for burst, _ in bursts), key=lambda burst: burst.size)[-1:]


def rings(windows: Floats) -> list[list[Finding]]:
    return [_transients(residual, ringing=True) for residual in _aperiodic(windows)]


def spikes(windows: Floats) -> list[list[Finding]]:
    """Lone impulses, and trains of them."""
    findings = []
    for train, residual in zip(_pulse_trains(windows, 1), _aperiodic(windows), strict=True):
        lone = [burst._replace(rate=np.nan) for burst in _transients(residual, ringing=False)]
        # The jitter of a train's edges leaves small bursts of its own.
        tall = train and train[0].size > 0.5 * max((burst.size for burst in lone), default=0)
        findings.append(train if tall else lone)
    return findings


MEASURES: dict[str, Callable[[Floats], list[list[Finding]]]] = {
    "harmonics": harmonics,
    "oscillatory_transient": rings,
    "spike": spikes,
    "flicker": flicker,
    "notch": notches,
}
