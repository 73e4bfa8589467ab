"""Trains of notches and spikes. Time and phase are in cycles."""

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU, Draws, Wave, decay, where

_PULSES = 256  # more than a timeline holds, so that each has a draw of its own


def train(draw: Draws, kind: str, phase: Wave, bandwidth: Wave, noise: Wave, alone: bool) -> Wave:
    """Notches cut towards zero as a converter commutates; spikes stand out from the wave."""
    notch = kind == "notch"
    wanders = draw.chance((0.5 if alone else 0.12) * (1 if notch else 0.3))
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
    box = across < 1
    ring = decay((across - 1) / draw.between(0.3, 1)) * np.sin(TAU * draw.between(0.5, 1.5) * (across - 1))
    return draw.among(
        box, box, box,
        np.maximum(0, 1 - abs(across / 0.8 - 1)),
        decay(4 * (across - 1) ** 2),
        decay(across / 0.8),
        box - draw.between(0, 0.35) * ~box * ring,
    )  # fmt: skip


def _ringing(draw: Draws, across: Wave, width: Wave, bandwidth: Wave) -> Wave:
    """The network rings at both edges of a notch, or as it recovers, or the notch is only the first swing."""
    rate = draw.spanning(np.minimum(np.maximum(0.4 / width, 12), 0.7 * bandwidth), 0.9 * bandwidth) * width
    lifetime, after = draw.spanning(0.4, 3) / rate, np.maximum(across - 1, 0)
    opening, closing = (decay(age / lifetime) * np.cos(TAU * rate * age) for age in (across, after))
    box, share = across < 1, draw.between(0.3, 1)
    recovery = box + share * ~box * closing
    return draw.among(recovery, recovery, recovery - share * opening, recovery - share * opening, opening)
