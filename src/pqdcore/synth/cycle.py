"""What repeats every cycle: background distortion and harmonics, as tables over phase."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU, Draws, Wave, decay, fraction

POINTS = 512
PHASE = np.arange(POINTS, dtype=np.float32) / POINTS
SINE = np.sin(TAU * PHASE)
ORDERS = np.arange(2, 41)

Spectrum = NDArray[np.complexfloating[Any, Any]]


def play(table: Wave, phase: Wave) -> Wave:
    """Each row's table at its own phases, in cycles."""
    index = (phase * POINTS + 64 * POINTS).astype(np.intp) & (POINTS - 1)
    return np.asarray(table, np.float32).take(index + POINTS * np.arange(len(table))[:, None])


def background(draw: Draws, bandwidth: Wave) -> Wave:
    """The distortion of healthy mains: up to 5 % THD, with the odd small commutation dent."""
    slope = ORDERS ** -draw.between(0.3, 2.2) * np.where(ORDERS % 2, 1, draw.spanning(0.02, 0.8))
    spread = _scattered(draw, slope * np.exp(draw.noise(len(ORDERS)) * draw.between(0.3, 1.2)))
    scattered = draw.either(0.3, 0, 1) * _unit(spread)
    flattened = draw.either(0.5, 0, draw.between(0, 2)) * _unit(_flat_top(draw, 0.85, 0.99))
    thd = draw.among(0, draw.spanning(0.001, 0.02), draw.between(0, 0.05), draw.between(0.01, 0.05))
    spectrum = thd * _unit(scattered + flattened + 0.01 * _unit(spread), bandwidth)
    return _table(spectrum) + draw.either(0.15, draw.between(0, 0.025), 0) * _dents(draw)


def harmonics(draw: Draws, bandwidth: Wave) -> Wave:
    """Distortion beyond planning levels, from single-phase loads, converters, resonance or saturation."""
    count, odd = len(ORDERS), ORDERS % 2 == 1
    loose = draw.between(0.15, 1, count)
    resonance = np.round(draw.spanning(2, np.minimum(25, 0.8 * bandwidth)))
    sizes = draw.among(
        loose * odd * (draw.among(5, 7, 7, 9, 13) >= ORDERS),
        loose * odd * ORDERS ** -draw.between(1, 2.5),
        loose * np.isin(ORDERS % 6, (1, 5)) * (draw.among(7, 13, 13, 25) >= ORDERS) / ORDERS,
        (resonance == ORDERS) + 0.3 * loose * odd / ORDERS,
        loose * (draw.between(3, 13) >= ORDERS) * ORDERS ** -draw.between(0, 1.5),
        loose * (draw.chance(0.2, count) & (ORDERS <= 19)) + 0.1 * (ORDERS == 5),
    )
    spectrum = np.where(draw.chance(0.08), _flat_top(draw, 0.4, 0.85), _scattered(draw, sizes))
    thd = draw.spanning(0.07, draw.either(0.5, 0.2, 0.45))
    draw.record("harmonics", thd=thd)
    return _table(thd * _unit(spectrum, bandwidth))


def _dents(draw: Draws) -> Wave:
    """The marks of distant converters, of height 1."""
    width, count = draw.spanning(0.005, 0.04), draw.among(1, 2, 6)
    across = fraction(PHASE * count - draw.between(0, 1)) / (count * width)
    shape = draw.among(across < 1, across < 1, decay(4 * (across - 1) ** 2), decay(across / 0.8))
    return np.asarray(draw.sign() * shape * np.sign(SINE), np.float32)


def _scattered(draw: Draws, sizes: NDArray[np.floating]) -> Spectrum:
    # Equations put every harmonic in sine phase; networks do not.
    angles = draw.either(0.15, -TAU / 4 + TAU / 2 * draw.chance(0.3, len(ORDERS)), draw.angle(len(ORDERS)))
    return np.asarray(sizes * np.exp(1j * angles), np.complex64)


def _flat_top(draw: Draws, low: float, high: float) -> Spectrum:
    """The harmonics of a crest that rectifier loads, or a saturating core, have shaved off."""
    level = draw.between(low, high)
    tilt = np.exp(1j * ORDERS * draw.between(-0.3, 0.3))
    return np.asarray(np.fft.rfft(np.clip(SINE, -level, level))[:, ORDERS] * tilt, np.complex64)


def _unit(spectrum: Spectrum, bandwidth: Wave | float = np.inf) -> Spectrum:
    spectrum = spectrum * (0.9 * bandwidth >= ORDERS)
    return np.asarray(spectrum / (np.linalg.norm(spectrum, axis=1, keepdims=True) + 1e-12))


def _table(spectrum: Spectrum) -> Wave:
    return np.fft.irfft(np.pad(spectrum, ((0, 0), (2, 0))) * (POINTS / 2), POINTS).astype(np.float32)
