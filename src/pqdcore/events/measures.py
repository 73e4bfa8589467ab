"""Where in a window a lasting disturbance of wave shape lies, and how large it is.

The model says that a kind is present; these measure it. Windows are ten cycles, locked to the mains.
The first `recorded` cycles are real; the rest only lengthen a short record.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from pqdcore.labels import CYCLE, WINDOW_CYCLES

Floats = NDArray[np.floating]

LIVE = 0.15  # per unit; a dead line's shape is of no interest
MIN_THD = 0.05
MIN_PULSE = 0.045
PROMINENCE = 4
MODULATION = (0.01, 0.35)
HIGHEST_ORDER = 40


class Finding(NamedTuple):
    """A stretch of one window, in cycles from its start."""

    start: float
    stop: float
    size: float
    weight: float
    """Of several findings in one event, the one with most weight gives the size."""
    rate: float = np.nan
    """Oscillations in a mains cycle, for a ring or flicker."""


def by_cycle(windows: Floats) -> Floats:
    return windows.reshape(len(windows), WINDOW_CYCLES, -1)


def carrier(cycle: int) -> NDArray[np.complex128]:
    return np.exp(2j * np.pi * np.arange(cycle) / cycle)


def _supplied(phasors: NDArray[np.complexfloating]) -> NDArray[np.bool_]:
    """The cycles that are live and in step with the mains, as a tripped line's own ringing is not."""
    slipping = np.pad(abs(np.angle(phasors[:, 1:] * phasors[:, :-1].conj())) > 0.2, ((0, 0), (1, 1)), "edge")
    return np.asarray((abs(phasors) > LIVE) & ~(slipping[:, 1:] & slipping[:, :-1]))


def _span(active: NDArray[np.bool_], size: float, weight: float, rate: float = np.nan) -> list[Finding]:
    """One finding from the first to the last active slot, if there is any."""
    slots = np.flatnonzero(active) * (WINDOW_CYCLES / len(active))
    return (
        [Finding(slots[0], slots[-1] + WINDOW_CYCLES / len(active), size, weight, rate)] if len(slots) else []
    )


def harmonics(windows: Floats, _recorded: float) -> list[list[Finding]]:
    """THD by harmonic subgroups; where the window is not uniform, from its distorted cycles alone."""
    spectra = np.fft.rfft(by_cycle(windows))[..., 1 : HIGHEST_ORDER + 1] / (CYCLE / 2)
    level = abs(spectra[..., 0])
    relative = spectra[..., 1:] / np.maximum(level, LIVE)[..., None]
    distortion = np.linalg.norm(relative, axis=2) * _supplied(spectra[..., 0])
    # The two highest may be the edges of a sag.
    typical = np.sort(distortion)[:, -3:-2]
    active = distortion > np.maximum(0.9 * MIN_THD, 0.6 * typical)
    lasting = (abs(distortion - typical) < 0.25 * typical).sum(axis=1) >= 3  # unlike a ring, which dies away
    uniform = active.all(axis=1) & (np.ptp(level, axis=1) < 0.05)

    power = abs(np.fft.rfft(windows)) ** 2
    centres = WINDOW_CYCLES * np.arange(1, HIGHEST_ORDER + 1)
    subgroups = power[:, centres - 1] + power[:, centres] + power[:, centres + 1]
    thd = np.sqrt(subgroups[:, 1:].sum(axis=1) / np.maximum(subgroups[:, 0], 1))
    for k in np.flatnonzero(~uniform & active.any(axis=1)):
        kept = relative[k, active[k]]
        thd[k] = np.linalg.norm([np.median(kept.real, axis=0), np.median(kept.imag, axis=0)])
    found = lasting & (thd > MIN_THD)
    return [_span(active[k] & found[k], thd[k], thd[k] + uniform[k]) for k in range(len(windows))]


def flicker(windows: Floats, recorded: float) -> list[list[Finding]]:
    """Depth and rate of the sinusoid that best fits the half-cycle RMS.

    It is fitted to the relative changes from one value to the next, less any that stand out as steps,
    so that a sag in the same window does not count as modulation.
    """
    envelope = np.sqrt(2 * (windows.reshape(len(windows), 2 * WINDOW_CYCLES, -1) ** 2).mean(axis=2))
    envelope = envelope[:, : int(2 * recorded)]
    changes = np.diff(np.log(np.maximum(envelope, LIVE)))
    usual = np.sort(abs(changes))[:, changes.shape[1] * 3 // 4, None]
    smooth = (abs(changes) < 2 * usual) & (np.minimum(envelope[:, 1:], envelope[:, :-1]) > LIVE)
    changes *= smooth
    rates = np.arange(0.05, 0.7, 0.004)
    angle = np.pi * rates[:, None] * np.arange(changes.shape[1])
    basis = np.stack([np.cos(angle), np.sin(angle)], axis=2)
    moments = np.einsum("rtc,nt->nrc", basis, changes)
    grams = np.einsum("rtcd,nt->nrcd", basis[..., None] * basis[:, :, None], smooth * 1.0) + 0.01 * np.eye(2)
    fits = np.linalg.solve(grams, moments[..., None])[..., 0]
    explained = (fits * moments).sum(axis=2) / ((changes**2).sum(axis=1, keepdims=True) + 1e-12)
    # In the thick of a fault, only a clean tone is flicker.
    needed = np.where(envelope.min(axis=1) < 0.55 * envelope.max(axis=1), 0.8, 0.35)
    # A tripped line rings at its own frequency, and beats against what its neighbours induce.
    needed[envelope.max(axis=1) < 0.7] = np.inf
    findings = []
    for k, best in enumerate(explained.argmax(axis=1)):
        rate, swing = rates[best], np.hypot(*fits[k, best])
        moves = abs(changes[k]) > 0.3 * swing
        # Fit again from the first move to the last, as the flicker may begin or end within the window.
        lasting = smooth[k] & np.maximum.accumulate(moves) & np.maximum.accumulate(moves[::-1])[::-1]
        if lasting.sum() * rate > 2:
            swing = np.hypot(*np.linalg.lstsq(basis[best, lasting], changes[k, lasting])[0])
        # Differencing and the half-cycle mean each scale a sinusoid by a known factor.
        depth = np.tanh(swing / (2 * np.sin(np.pi * rate / 2))) / np.sinc(rate / 2)
        found = (
            MODULATION[0] < depth < MODULATION[1] and 0.06 < rate < 0.62 and explained[k, best] > needed[k]
        )
        moving = np.pad(moves, (1, 2 * WINDOW_CYCLES - changes.shape[1]))
        findings.append(
            _span((moving[1:] | moving[:-1]) & found, depth, explained[k, best] * smooth[k].mean(), rate)
        )
    return findings


def pulse_trains(
    windows: Floats, recorded: float, outward: int, clearance: ArrayLike = 0
) -> list[list[Finding]]:
    """The tallest pulse that recurs each cycle, away from zero (`outward` 1) or towards it (-1).

    It is sought where the fundamental is at least `clearance` from zero, which may differ by window.
    """
    cycles = by_cycle(windows)
    phasors = np.einsum("ncs,s->nc", cycles, carrier(CYCLE).conj()) / (CYCLE / 2)
    fundamental = (phasors[..., None] * carrier(CYCLE)).real
    excess = cycles - fundamental
    # A running median follows harmonics but not pulses.
    pulses = excess - np.median(_around(_shared(excess), 10), axis=2)[:, None]
    pulses *= outward * np.sign(fundamental) * _supplied(phasors)[..., None]
    pulses *= abs(fundamental) >= np.reshape(clearance, (-1, 1, 1))
    recurring = np.sort(pulses, axis=1)[:, -4:-1].mean(axis=1)
    recurring *= _stands_out(recurring, _shared(pulses)) | _is_sharp(excess)
    findings = []
    for pulse, typical in zip(pulses, recurring, strict=True):
        phase = typical.argmax()
        heights = pulse.take(range(phase - 1, phase + 2), axis=1, mode="wrap").max(axis=1)
        active = heights > max(MIN_PULSE, 0.5 * np.sort(heights)[-2])
        found = typical[phase] > 0 and active[: int(recorded)].sum() >= min(3, 0.4 * int(recorded))
        size = float(np.median(heights[active])) if found else 0.0
        findings.append(_span(active & found, size, size))
    return findings


def _stands_out(values: Floats, usual: Floats) -> NDArray[np.bool_]:
    """Where in a cycle values are far above most of `usual`, as the crests of harmonics are not."""
    return np.asarray(values > PROMINENCE * np.sort(abs(usual))[:, CYCLE * 6 // 10, None])


def _shared(cycles: Floats) -> Floats:
    """The mean cycle, without what only one has, such as the edge of a sag."""
    return np.asarray(np.sort(cycles, axis=1)[:, 1:-1].mean(axis=1))


def _is_sharp(cycles: Floats) -> NDArray[np.bool_]:
    """The phases near a corner that recurs."""
    bends = abs(_shared(np.roll(cycles, 1, axis=2) - 2 * cycles + np.roll(cycles, -1, axis=2)))
    return _stands_out(_around(bends, 3).max(axis=2), bends)


def _around(cycle: Floats, reach: int) -> Floats:
    return sliding_window_view(np.pad(cycle, ((0, 0), (reach, reach)), "wrap"), 2 * reach + 1, axis=1)


def notches(windows: Floats, recorded: float) -> list[list[Finding]]:
    return pulse_trains(windows, recorded, -1)
