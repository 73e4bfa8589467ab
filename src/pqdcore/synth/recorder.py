"""What an instrument does to a voltage: limited bandwidth, noise, offset and quantisation."""

import math

import numpy as np

from pqdcore.features.labels import CYCLE
from pqdcore.synth.draws import Draws, Wave, where

OVERSAMPLING = 2
LEAD = 1  # cycles made before and after the window, for the filters to settle in
IDEAL = CYCLE / 2  # the bandwidth, in harmonic orders, of plain sampling with no filter
USABLE_BAND = 0.45  # of the sample rate, where that is not the usual one
FINE = 16  # times the usual rate: dense enough to join the points by straight lines


def timeline(cycles: int) -> Wave:
    points = CYCLE * OVERSAMPLING
    return np.arange(-LEAD * points, (cycles + LEAD) * points, dtype=np.float32) / points


def draw_bandwidth(draw: Draws, lowest: float) -> Wave:
    """In harmonic orders: a relay's 16 samples a cycle give 8 at most."""
    return draw.among(IDEAL, draw.between(52, IDEAL - 1), draw.spanning(lowest, IDEAL - 1))


def draw_noise(draw: Draws) -> Wave:
    """Per-unit RMS, from 10 dB below the supply to none."""
    snr = draw.among(
        draw.between(10, 30),
        draw.between(18, 45),
        draw.between(30, 60),
        draw.between(40, 80),
        draw.between(50, 120),
    )
    return noise_level(draw, snr)


def noise_level(draw: Draws, snr: Wave | float) -> Wave:
    """The per-unit RMS that lies `snr` dB below the nominal supply."""
    return np.full((draw.count, 1), 0.5**0.5 * 10 ** (-snr / 20), np.float32)


def record(draw: Draws, wave: Wave, bandwidth: Wave, noise: Wave, rate: float = CYCLE) -> Wave:
    """From the oversampled `timeline` to the window's own samples, `rate` a cycle."""
    from scipy import fft  # It keeps to float32, and is several times faster here than NumPy's.

    length, lead = wave.shape[1] // OVERSAMPLING, LEAD * CYCLE
    order = np.arange(length // 2 + 1, dtype=np.float32) * (CYCLE / length)
    taper = np.minimum(np.minimum(np.arange(wave.shape[1]), np.arange(wave.shape[1])[::-1]) / lead, 1)
    taper = np.sin(taper * np.pi / 2).astype(np.float32) ** 2
    steepness = draw.among(8, 16, 40)
    passband = _passband(order, bandwidth, steepness)
    # An analogue filter delays its upper band, so that its ringing follows an edge instead of flanking it.
    lag = draw.either(0.5, 0, draw.between(0, 2.5)) * np.minimum(order / bandwidth, 1.5) ** 3
    response = passband * (np.cos(lag) - 1j * np.sin(lag))
    filtered = fft.irfft(fft.rfft(wave * taper)[:, : len(order)] * response, length) / OVERSAMPLING
    ideal = bandwidth >= IDEAL
    samples = np.where(ideal, wave[:, ::OVERSAMPLING], filtered)
    if rate != CYCLE:
        samples, lead = _resampled(samples, rate), math.floor(LEAD * rate) - 1
        length = samples.shape[1]
        order = np.arange(length // 2 + 1, dtype=np.float32) * (rate / length)
        passband = _passband(order, bandwidth, steepness)

    colour = (1 + order / draw.spanning(1, 30)) ** -draw.either(0.6, 0, draw.between(0, 1.2))
    colour *= where(ideal | draw.chance(0.2), 1, passband)
    colour /= np.sqrt((colour**2).mean(axis=1, keepdims=True))
    # Noise that crowds around the fundamental would be flicker or a sag if it were as strong as white noise.
    crowding = colour[:, round(length / rate), None] * math.sqrt(min(CYCLE / rate, 1))
    noise = noise / np.maximum(crowding, 1)
    samples += noise * fft.irfft(fft.rfft(draw.noise(length)) * colour, length)
    samples += draw.either(0.5, draw.sign() * draw.spanning(0.0005, 0.045), 0)
    step = draw.either(0.3, draw.spanning(2**-12, 2**-6), 2**-20)
    return np.asarray((np.round(samples / step) * step)[:, lead:-lead], np.float32)


def _passband(order: Wave, bandwidth: Wave, steepness: Wave) -> Wave:
    return np.asarray(1 / np.sqrt(1 + np.minimum(order / bandwidth, 3) ** steepness))


def _resampled(samples: Wave, rate: float) -> Wave:
    """At `rate` samples a cycle, without aliases. The window opens at sample floor(LEAD * rate) - 1."""
    from scipy import fft

    length, lead = samples.shape[1], math.floor(LEAD * rate) - 1
    cycles = length // CYCLE
    fine = FINE * fft.irfft(fft.rfft(samples)[:, : math.ceil(cycles * rate / 2)], FINE * length)
    times = LEAD + np.arange(-lead, math.ceil((cycles - 2 * LEAD) * rate) + lead) / rate
    known = np.arange(FINE * length) / (FINE * CYCLE)
    return np.array([np.interp(times, known, row) for row in fine], np.float32)
