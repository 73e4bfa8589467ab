"""Signals that are no mains voltage, so that a model can learn to say so."""

import numpy as np

from pqdcore.features.labels import CYCLE
from pqdcore.synth.draws import TAU, Draws, Wave


def signals(draw: Draws, samples: int) -> Wave:
    """Noise, DC, other frequencies, and mains that was never scaled to per unit."""
    t = np.arange(samples, dtype=np.float32) / CYCLE
    rate = draw.among(
        draw.spanning(0.02, 0.8), draw.spanning(1.18, 3), draw.spanning(2, 63), np.round(draw.spanning(2, 20))
    )
    angle = TAU * rate * t + draw.angle()
    tone, mains = np.sin(angle), np.sin(TAU * t + draw.angle())
    spectrum = np.fft.rfft(draw.noise(samples))
    colour = np.arange(1, spectrum.shape[1] + 1) ** -draw.either(0.4, 0, draw.between(0, 1.5))
    noise = np.fft.irfft(spectrum * colour, samples)
    noise /= noise.std(axis=1, keepdims=True)
    shape = draw.among(
        noise, noise, tone, tone, tone, np.sign(tone), angle / TAU % 1 * 2 - 1,
        draw.sign() + draw.either(0.5, 0, draw.between(0, 0.2)) * draw.either(0.5, mains, tone),
        draw.sign() * np.ones_like(t),
        draw.sign() * abs(mains),
        tone + draw.between(0, 1) * np.sin(TAU * draw.spanning(2, 60) * t) + draw.between(-1, 1),
        np.sin(TAU * (draw.spanning(2, 10) + draw.between(0, 2) * t) * t),
        noise + draw.between(0, 0.6) * mains,
    )  # fmt: skip
    rms = draw.either(0.7, draw.spanning(0.11, 1.5), draw.spanning(1, 100))
    shape *= rms / np.sqrt((shape**2).mean(axis=1, keepdims=True))
    shape = draw.either(0.07, mains * draw.spanning(3, 500), shape)
    return shape + draw.either(0.4, 0, draw.spanning(1e-4, 0.1)) * draw.noise(samples)
