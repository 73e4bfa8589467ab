"""What repeats every cycle: background distortion, harmonics and pulse trains, as tables over phase."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.dice import TAU, Dice, Wave, decay, fraction

POINTS = 512
PHASE = np.arange(POINTS, dtype=np.float32) / POINTS
SINE = np.sin(TAU * PHASE)
ORDERS = np.arange(2, 41)

Spectrum = NDArray[np.complexfloating[Any, Any]]


def play(table: Wave, phase: Wave) -> Wave:
    """Each row's table at its own phases, in cycles."""
    index = (phase * POINTS + 64 * POINTS).astype(np.intp) & (POINTS - 1)
    return np.asarray(table, np.float32).take(index + POINTS * np.arange(len(table))[:, None])


def background(dice: Dice, bandwidth: Wave) -> Wave:
    """The distortion of healthy mains: up to 5 % THD, with the odd small commutation dent."""
    slope = ORDERS ** -dice.between(0.3, 2.2) * np.where(ORDERS % 2, 1, dice.spanning(0.02, 0.8))
    spread = _scattered(dice, slope * np.exp(dice.noise(len(ORDERS)) * dice.between(0.3, 1.2)))
    scattered = dice.either(0.3, 0, 1) * _unit(spread)
    flattened = dice.either(0.5, 0, dice.between(0, 2)) * _unit(_flat_top(dice, 0.85, 0.99))
    thd = dice.among(0, dice.spanning(0.001, 0.02), dice.between(0, 0.05), dice.between(0.01, 0.05))
    dents = _pulses(dice, dice.spanning(0.005, 0.04), dice.among(1, 2, 6)) * dice.sign()
    spectrum = thd * _unit(scattered + flattened + 0.01 * _unit(spread), bandwidth)
    return _table(spectrum) + dice.either(0.15, dice.between(0, 0.025), 0) * dents


def harmonics(dice: Dice, bandwidth: Wave) -> Wave:
    """Distortion beyond planning levels, from single-phase loads, converters, resonance or saturation."""
    count, odd = len(ORDERS), ORDERS % 2 == 1
    loose = dice.between(0.15, 1, count)
    resonance = np.round(dice.spanning(2, np.minimum(25, 0.8 * bandwidth)))
    sizes = dice.among(
        loose * odd * (dice.among(5, 7, 7, 9, 13) >= ORDERS),
        loose * odd * ORDERS ** -dice.between(1, 2.5),
        loose * np.isin(ORDERS % 6, (1, 5)) * (dice.among(7, 13, 13, 25) >= ORDERS) / ORDERS,
        (resonance == ORDERS) + 0.3 * loose * odd / ORDERS,
        loose * (dice.between(3, 13) >= ORDERS) * ORDERS ** -dice.between(0, 1.5),
        loose * (dice.chance(0.2, count) & (ORDERS <= 19)) + 0.1 * (ORDERS == 5),
    )
    spectrum = np.where(dice.chance(0.08), _flat_top(dice, 0.4, 0.85), _scattered(dice, sizes))
    thd = dice.spanning(0.07, dice.either(0.5, 0.2, 0.45))
    dice.record("harmonics", thd=thd)
    return _table(thd * _unit(spectrum, bandwidth))


def pulse_train(dice: Dice, kind: str, bandwidth: Wave, noise: Wave) -> Wave:
    """Notches cut towards zero as a converter commutates; spikes stand out from the wave."""
    width = np.maximum(dice.spanning(0.009, 0.055), 0.55 / bandwidth)
    size = np.maximum(dice.spanning(0.08, dice.either(0.7, 0.45, 0.9)), 1.5 * noise)
    count = dice.among(1, 1, 2, 2, 3, 4, 6, 6, 12) if kind == "notch" else dice.among(1, 1, 1, 2, 2, 4, 6)
    width = np.minimum(width, 0.3 / count)
    dice.record(kind, magnitude=size, width=width, pulses=count)
    train = _pulses(dice, width, count)
    if kind == "spike":
        return np.asarray(size * train)
    # A real notch is deepest where the voltage is high.
    share = np.where(dice.chance(0.3) & (count > 3), np.maximum(abs(SINE), 0.3), 1)
    return np.asarray(-size * share * train, np.float32)


def _pulses(dice: Dice, width: Wave, count: Wave) -> Wave:
    """`count` outward pulses a cycle, of height 1."""
    across = fraction(PHASE * count - dice.between(0, 1)) / (count * width)
    box = across < 1
    ring = decay((across - 1) / dice.between(0.3, 1)) * np.sin(TAU * dice.between(0.5, 1.5) * (across - 1))
    shape = dice.among(
        box, box, box,
        np.maximum(0, 1 - abs(across / 0.8 - 1)),
        decay(4 * (across - 1) ** 2),
        decay(across / 0.8),
        box - dice.between(0, 0.35) * ~box * ring,
    )  # fmt: skip
    return np.asarray(shape * np.sign(SINE), np.float32)


def _scattered(dice: Dice, sizes: NDArray[np.floating]) -> Spectrum:
    # Equations put every harmonic in sine phase; networks do not.
    angles = dice.either(0.15, -TAU / 4 + TAU / 2 * dice.chance(0.3, len(ORDERS)), dice.angle(len(ORDERS)))
    return np.asarray(sizes * np.exp(1j * angles), np.complex64)


def _flat_top(dice: Dice, low: float, high: float) -> Spectrum:
    """The harmonics of a crest that rectifier loads, or a saturating core, have shaved off."""
    level = dice.between(low, high)
    tilt = np.exp(1j * ORDERS * dice.between(-0.3, 0.3))
    return np.asarray(np.fft.rfft(np.clip(SINE, -level, level))[:, ORDERS] * tilt, np.complex64)


def _unit(spectrum: Spectrum, bandwidth: Wave | float = np.inf) -> Spectrum:
    spectrum = spectrum * (0.9 * bandwidth >= ORDERS)
    return np.asarray(spectrum / (np.linalg.norm(spectrum, axis=1, keepdims=True) + 1e-12))


def _table(spectrum: Spectrum) -> Wave:
    return np.fft.irfft(np.pad(spectrum, ((0, 0), (2, 0))) * (POINTS / 2), POINTS).astype(np.float32)
