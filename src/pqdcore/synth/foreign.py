"""Signals that are no mains voltage, so that a model can learn to say so."""

import numpy as np

from pqdcore.labels import CYCLE
from pqdcore.synth.dice import TAU, Dice, Wave


def not_mains(dice: Dice, samples: int) -> Wave:
    """Noise, DC, other frequencies, and mains that was never scaled to per unit."""
    t = np.arange(samples, dtype=np.float32) / CYCLE
    rate = dice.among(
        dice.spanning(0.02, 0.8), dice.spanning(1.18, 3), dice.spanning(2, 63), np.round(dice.spanning(2, 20))
    )
    angle = TAU * rate * t + dice.angle()
    tone, mains = np.sin(angle), np.sin(TAU * t + dice.angle())
    spectrum = np.fft.rfft(dice.noise(samples))
    colour = np.arange(1, spectrum.shape[1] + 1) ** -dice.either(0.4, 0, dice.between(0, 1.5))
    noise = np.fft.irfft(spectrum * colour, samples)
    noise /= noise.std(axis=1, keepdims=True)
    shape = dice.among(
        noise, noise, tone, tone, tone, np.sign(tone), angle / TAU % 1 * 2 - 1,
        dice.sign() + dice.either(0.5, 0, dice.between(0, 0.2)) * dice.either(0.5, mains, tone),
        dice.sign() * np.ones_like(t),
        dice.sign() * abs(mains),
        tone + dice.between(0, 1) * np.sin(TAU * dice.spanning(2, 60) * t) + dice.between(-1, 1),
        np.sin(TAU * (dice.spanning(2, 10) + dice.between(0, 2) * t) * t),
        noise + dice.between(0, 0.6) * mains,
    )  # fmt: skip
    rms = dice.either(0.7, dice.spanning(0.11, 1.5), dice.spanning(1, 100))
    shape *= rms / np.sqrt((shape**2).mean(axis=1, keepdims=True))
    shape = dice.either(0.07, mains * dice.spanning(3, 500), shape)
    return shape + dice.either(0.4, 0, dice.spanning(1e-4, 0.1)) * dice.noise(samples)
