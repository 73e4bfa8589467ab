"""What changes the shape of the wave: distortion, trains of notches and spikes, oscillations and lone spikes.

Time and phase are in nominal cycles, and rates are in oscillations a cycle.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU, Draws, Wave, decay, fraction, where

_POINTS = 512  # What repeats every cycle is a table of so many points over its phase.
_PHASE = np.arange(_POINTS, dtype=np.float32) / _POINTS
_SINE = np.sin(TAU * _PHASE)
_ORDERS = np.arange(2, 41)

_Spectrum = NDArray[np.complexfloating[Any, Any]]

_PULSES = 256  # This is more than a window holds, so that each pulse has a draw of its own.


def play(table: Wave, phase: Wave) -> Wave:
    """Each row's table at its own phases, in cycles."""
    # Whole cycles are added, so that a negative phase is rounded down too.
    index = (phase * _POINTS + 64 * _POINTS).astype(np.intp) & (_POINTS - 1)
    return np.asarray(table, np.float32).take(index + _POINTS * np.arange(len(table))[:, None])


def background(draw: Draws, bandwidth: Wave) -> Wave:
    """The distortion of healthy mains: up to 5 % THD, with the odd small commutation dent."""
    slope = _ORDERS ** -draw.between(0.3, 2.2) * np.where(_ORDERS % 2, 1, draw.spanning(0.02, 0.8))
    spread = _scattered(draw, slope * np.exp(draw.noise(len(_ORDERS)) * draw.between(0.3, 1.2)))
    scattered = draw.either(0.3, 0, 1) * _unit(spread)
    flattened = draw.either(0.5, 0, draw.between(0, 2)) * _unit(_flat_top(draw, 0.85, 0.99))
    thd = draw.among(0, draw.spanning(0.001, 0.02), draw.between(0, 0.05), draw.between(0.01, 0.05))
    spectrum = thd * _unit(scattered + flattened + 0.01 * _unit(spread), bandwidth)
    return _table(spectrum) + draw.either(0.15, draw.between(0, 0.025), 0) * _dents(draw)


def harmonics(draw: Draws, bandwidth: Wave) -> Wave:
    """Distortion beyond planning levels, from single-phase loads, converters, resonance or saturation."""
    count = len(_ORDERS)
    odd = _ORDERS % 2 == 1
    loose = draw.between(0.15, 1, count)
    resonance = np.round(draw.spanning(2, np.minimum(25, 0.8 * bandwidth)))
    # In order: low odd orders, odd orders that fall off, a six-pulse converter, a resonance, all low orders,
    # and a few scattered ones.
    sizes = draw.among(
        loose * odd * (draw.among(5, 7, 7, 9, 13) >= _ORDERS),
        loose * odd * _ORDERS ** -draw.between(1, 2.5),
        loose * np.isin(_ORDERS % 6, (1, 5)) * (draw.among(7, 13, 13, 25) >= _ORDERS) / _ORDERS,
        (resonance == _ORDERS) + 0.3 * loose * odd / _ORDERS,
        loose * (draw.between(3, 13) >= _ORDERS) * _ORDERS ** -draw.between(0, 1.5),
        loose * (draw.chance(0.2, count) & (_ORDERS <= 19)) + 0.1 * (_ORDERS == 5),
    )
    spectrum = np.where(draw.chance(0.08), _flat_top(draw, 0.4, 0.85), _scattered(draw, sizes))
    thd = draw.spanning(0.07, draw.either(0.5, 0.2, 0.45))
    draw.record("harmonics", thd=thd)
    return _table(thd * _unit(spectrum, bandwidth))


def _dents(draw: Draws) -> Wave:
    """The marks of distant converters, of height 1."""
    width = draw.spanning(0.005, 0.04)
    count = draw.among(1, 2, 6)
    across = fraction(_PHASE * count - draw.between(0, 1)) / (count * width)
    shape = draw.among(across < 1, across < 1, decay(4 * (across - 1) ** 2), decay(across / 0.8))
    return np.asarray(draw.sign() * shape * np.sign(_SINE), np.float32)


def _scattered(draw: Draws, sizes: NDArray[np.floating]) -> _Spectrum:
    # Equations put every harmonic in sine phase; networks do not.
    angles = draw.either(0.15, -TAU / 4 + TAU / 2 * draw.chance(0.3, len(_ORDERS)), draw.angle(len(_ORDERS)))
    return np.asarray(sizes * np.exp(1j * angles), np.complex64)


def _flat_top(draw: Draws, low: float, high: float) -> _Spectrum:
    """The harmonics of a crest that rectifier loads, or a saturating core, have shaved off."""
    level = draw.between(low, high)
    tilt = np.exp(1j * _ORDERS * draw.between(-0.3, 0.3))
    return np.asarray(np.fft.rfft(np.clip(_SINE, -level, level))[:, _ORDERS] * tilt, np.complex64)


def _unit(spectrum: _Spectrum, bandwidth: Wave | float = np.inf) -> _Spectrum:
    """The orders that the recorder passes, scaled to a THD of 1."""
    spectrum = spectrum * (0.9 * bandwidth >= _ORDERS)
    return np.asarray(spectrum / (np.linalg.norm(spectrum, axis=1, keepdims=True) + 1e-12))


def _table(spectrum: _Spectrum) -> Wave:
    """One cycle of these harmonics, for `play`."""
    return np.fft.irfft(np.pad(spectrum, ((0, 0), (2, 0))) * (_POINTS / 2), _POINTS).astype(np.float32)


def pulse_train(draw: Draws, kind: str, phase: Wave, bandwidth: Wave, noise: Wave, alone: bool) -> Wave:
    """Notches cut towards zero as a converter commutates; spikes stand out from the wave."""
    notch = kind == "notch"
    wander_chance = 0.5 if alone else 0.12
    wanders = draw.chance(wander_chance if notch else 0.3 * wander_chance)
    count = draw.among(1, 1, 2, 2, 3, 4, 6, 6, 12) if notch else draw.among(1, 1, 1, 2, 2, 4, 6)
    width = np.minimum(np.maximum(draw.spanning(0.009, 0.055), 0.55 / bandwidth), 0.3 / count)
    # Pulses that do not repeat cannot be averaged out of the noise.
    size = np.maximum(draw.spanning(0.08, draw.either(0.7, 0.45, 0.9)), where(wanders, 6, 1.5) * noise)
    size = np.minimum(size, 0.9)
    draw.record(kind, magnitude=size, width=width, pulses=count)

    across, height = _placed(draw, phase, count, width, wanders)
    rings = draw.chance(0.3 if alone else 0.1) & notch
    shape = where(rings, _ringing(draw, across, width, bandwidth), _plain(draw, across))
    sine = np.sin(TAU * phase)
    # A real notch is deepest where the voltage is high.
    share = where(draw.chance(0.3) & notch & ((count > 3) | wanders), np.maximum(abs(sine), 0.3), 1)
    return np.asarray((-size if notch else size) * height * share * shape * np.sign(sine), np.float32)


def _placed(
    draw: Draws, phase: Wave, count: Wave, width: Wave, wanders: NDArray[np.bool_]
) -> tuple[Wave, Wave]:
    """How many widths ago the latest pulse began, and its height.

    Each has a slot of its own. Those that wander slip against the mains, vary, and are at times left out.
    """

    def some(probability: float, most: float) -> Wave:
        return wanders * draw.either(probability, draw.between(0, most), 0)

    slots = phase * (count + draw.sign() * some(0.4, 0.35) * np.sqrt(count)) - draw.between(0, 1)
    whole = np.floor(slots)
    own = (whole.astype(np.intp) & (_PULSES - 1)) + _PULSES * np.arange(draw.count)[:, None]
    room = np.maximum(1 - 2 * count * width, 0)
    delay = room * np.minimum(some(0.7, 1.2) ** 2, 1) * draw.between(0, 1, _PULSES)
    widths = count * width * (1 + some(0.6, 0.6) * draw.between(-1, 1, _PULSES))
    heights = 1 + some(0.6, 0.6) * draw.between(-1, 1, _PULSES)
    heights *= draw.between(0, 1, _PULSES) >= some(0.25, 0.35)
    across = (slots - whole - delay.take(own)) / widths.take(own)
    return np.maximum(across, 0), heights.take(own) * (across >= 0)


def _plain(draw: Draws, across: Wave) -> Wave:
    """A pulse of height 1: a box, a triangle, a bell, a decay, or a box that overshoots."""
    box = across < 1
    after = across - 1
    ringing = decay(after / draw.between(0.3, 1)) * np.sin(TAU * draw.between(0.5, 1.5) * after)
    return draw.among(
        box, box, box,
        np.maximum(0, 1 - abs(across / 0.8 - 1)),
        decay(4 * (across - 1) ** 2),
        decay(across / 0.8),
        box - draw.between(0, 0.35) * ~box * ringing,
    )  # fmt: skip


def _ringing(draw: Draws, across: Wave, width: Wave, bandwidth: Wave) -> Wave:
    """The network rings at both edges of a notch, or as it recovers, or the notch is only the first swing."""
    rate = draw.spanning(np.minimum(np.maximum(0.4 / width, 12), 0.7 * bandwidth), 0.9 * bandwidth) * width
    lifetime = draw.spanning(0.4, 3) / rate
    after = np.maximum(across - 1, 0)
    opening = decay(across / lifetime) * np.cos(TAU * rate * across)
    closing = decay(after / lifetime) * np.cos(TAU * rate * after)
    box = across < 1
    share = draw.between(0.3, 1)
    recovery = box + share * ~box * closing
    return draw.among(recovery, recovery, recovery - share * opening, recovery - share * opening, opening)


def oscillation(draw: Draws, t: Wave, start: Wave, size: Wave, rate: Wave, lifetime: Wave) -> Wave:
    """A damped resonance, sometimes with a second mode."""
    since = np.clip(t - start, 0, 12)
    wave = np.sin(TAU * rate * since + draw.either(0.5, 0, draw.angle()))
    wave += draw.either(0.3, draw.between(0, 0.5), 0) * np.sin(TAU * rate * draw.spanning(0.5, 3) * since)
    return np.asarray(draw.sign() * size * (t >= start) * decay(since / lifetime) * wave)


def switching_oscillation(draw: Draws, t: Wave, start: Wave, bandwidth: Wave, noise: Wave) -> Wave:
    """Capacitor or line energising: 200 Hz up, for at least a few periods. An arc may strike again."""
    rate = draw.spanning(4.2, np.minimum(58, 0.75 * bandwidth))
    lifetime = np.maximum(draw.spanning(0.04, 2), 1 / rate)
    size = draw.spanning(0.08, draw.either(0.85, 0.8, 1.5))
    size = np.maximum(size, np.minimum(0.8 * noise / np.sqrt(np.minimum(lifetime, 0.5)), 1))
    duration = draw.either(0.35, np.maximum(draw.between(0.3, 3), 3 / rate), 5 * lifetime)
    draw.record("oscillatory_transient", start=start, duration=duration, magnitude=size, rate=rate)
    draw.doubt(size > 0.85, "swell")
    strikes = (lifetime < 0.25) * draw.either(0.2, draw.among(2, 3, 3, 4), 0)
    t = where((t >= start) & (t < start + strikes), start + fraction(t - start), t)
    return oscillation(draw, t, start, size, rate, lifetime) * (t < start + duration)


def lone_spike(draw: Draws, t: Wave, start: Wave, bandwidth: Wave, noise: Wave) -> Wave:
    """Lightning or load switching: of either polarity, rising fast and not swinging back."""
    width = np.maximum(draw.spanning(0.008, 0.06), 0.5 / bandwidth)
    size = np.maximum(draw.spanning(0.05, draw.either(0.7, 1, 3)), 6 * noise)
    across = np.clip((t - start) / width, -1, 20)
    after = np.maximum(across, 0)
    box = (across >= 0) & (across < 1)
    surge = 1.87 * (np.exp(-after) - decay(5 * after))  # This double exponential peaks at 1.
    shape = draw.among(
        box, surge, (across >= 0) * np.exp(-after), decay(4 * (across - 0.5) ** 2) * (across > -1),
        box * np.minimum(after * draw.between(1.3, 4), 1),
    )  # fmt: skip
    draw.record("spike", start=start, magnitude=size, width=width, pulses=0)
    draw.doubt(size * np.sqrt(width) > 0.15, "swell", "sag")
    return draw.sign() * size * shape


def edge_oscillation(draw: Draws, t: Wave, edge: Wave, step: Wave, cycles: float) -> Wave:
    """The ringing with which a network answers a fault, or its clearing."""
    size = draw.either(0.35, draw.spanning(0.03, 1.2), 0) * step
    draw.doubt((size > 0.04) & (edge > -1) & (edge < cycles), "oscillatory_transient", "spike")
    return oscillation(draw, t, edge, size, draw.spanning(2.5, 60), draw.spanning(0.01, 0.4))
