"""Rings and lone impulses. Time is in nominal cycles, and rates in oscillations a cycle."""

import numpy as np

from pqdcore.synth.draws import TAU, Draws, Wave, decay, fraction, where


def ring(draw: Draws, t: Wave, start: Wave, size: Wave, rate: Wave, lifetime: Wave) -> Wave:
    """A damped resonance, sometimes with a second mode."""
    since = np.clip(t - start, 0, 12)
    wave = np.sin(TAU * rate * since + draw.either(0.5, 0, draw.angle()))
    wave += draw.either(0.3, draw.between(0, 0.5), 0) * np.sin(TAU * rate * draw.spanning(0.5, 3) * since)
    return np.asarray(draw.sign() * size * (t >= start) * decay(since / lifetime) * wave)


def switching_ring(draw: Draws, t: Wave, start: Wave, bandwidth: Wave, noise: Wave) -> Wave:
    """Capacitor or line energising: 200 Hz up, for at least a few oscillations. An arc may strike again."""
    rate = draw.spanning(4.2, np.minimum(58, 0.75 * bandwidth))
    lifetime = np.maximum(draw.spanning(0.04, 2), 1 / rate)
    size = draw.spanning(0.08, draw.either(0.85, 0.8, 1.5))
    size = np.maximum(size, np.minimum(0.8 * noise / np.sqrt(np.minimum(lifetime, 0.5)), 1))
    duration = draw.either(0.35, np.maximum(draw.between(0.3, 3), 3 / rate), 5 * lifetime)
    draw.record("oscillatory_transient", start=start, duration=duration, magnitude=size, rate=rate)
    draw.doubt(size > 0.85, "swell")
    strikes = (lifetime < 0.25) * draw.either(0.2, draw.among(2, 3, 3, 4), 0)
    t = where((t >= start) & (t < start + strikes), start + fraction(t - start), t)
    return ring(draw, t, start, size, rate, lifetime) * (t < start + duration)


def impulse(draw: Draws, t: Wave, start: Wave, bandwidth: Wave, noise: Wave) -> Wave:
    """Lightning or load switching: of either polarity, rising fast and not swinging back."""
    width = np.maximum(draw.spanning(0.008, 0.06), 0.5 / bandwidth)
    size = np.maximum(draw.spanning(0.05, draw.either(0.7, 1, 3)), 6 * noise)
    across = np.clip((t - start) / width, -1, 20)
    after, box = np.maximum(across, 0), (across >= 0) & (across < 1)
    surge = 1.87 * (np.exp(-after) - decay(5 * after))
    shape = draw.among(
        box, surge, (across >= 0) * np.exp(-after), decay(4 * (across - 0.5) ** 2) * (across > -1),
        box * np.minimum(after * draw.between(1.3, 4), 1),
    )  # fmt: skip
    draw.record("spike", start=start, magnitude=size, width=width, pulses=0)
    draw.doubt(size * np.sqrt(width) > 0.15, "swell", "sag")
    return draw.sign() * size * shape


def edge_ring(draw: Draws, t: Wave, edge: Wave, step: Wave, cycles: float) -> Wave:
    """The ringing with which a network answers a fault, or its clearing."""
    size = draw.either(0.35, draw.spanning(0.03, 1.2), 0) * step
    draw.doubt((size > 0.04) & (edge > -1) & (edge < cycles), "oscillatory_transient", "spike")
    return ring(draw, t, edge, size, draw.spanning(2.5, 60), draw.spanning(0.01, 0.4))
