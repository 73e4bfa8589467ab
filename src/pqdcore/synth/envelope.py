"""What changes the fundamental: faults, motor starts, inrush, outages and fluctuating loads.

Time `t` is in nominal cycles; the window is 0..cycles.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU, Draws, Wave, choose, decay, fraction, where

# A fault takes one of these forms.
LEVEL, DRIFTING, FADING, GROWING, STAGED, RESTRIKING, INRUSH = range(7)

# A dying voltage has its lowest one-cycle RMS in these ranges, so that noise cannot carry it across 0.1 pu.
DYING_SAG_PU = (0.125, 0.85)
DYING_OUTAGE_PU = (0.02, 0.085)
DYING_HIGHEST_PU = 1.05  # If it were any higher, it could be a swell too.

LONG_CYCLES = 2.5  # A shorter event has no room to drift, fade, restrike or die away.
OUTSIDE_CYCLES = 5  # An event that meets an end of the window goes on for so long beyond it.


@dataclass
class Change:
    """One RMS event. The supply becomes `gain` times itself, `shift` cycles on, plus `extra`."""

    start: Wave
    stop: Wave
    step: Wave
    gain: Wave
    shift: Wave
    extra: Wave


def place(
    draw: Draws, first: Wave, last: Wave, shortest: Wave, longest: float, cycles: float
) -> tuple[Wave, Wave]:
    """A stretch within first..last. One that meets an end of the window goes on beyond it."""
    room = last - first
    length = draw.either(0.5, draw.between(shortest, room), draw.spanning(shortest, room))
    length = np.minimum(draw.either(0.12, room, length), longest)
    # One stretch in five opens at `first`, one in five closes at `last`, and the rest lie anywhere.
    anywhere = draw.between(0, 1, 3).T[..., None]
    start = first + draw.among(0, 1, *anywhere) * (room - length)
    stop = start + length
    meets_start = start < 0.01
    meets_end = stop > cycles - 0.01
    return where(meets_start, -OUTSIDE_CYCLES, start), where(meets_end, cycles + OUTSIDE_CYCLES, stop)


def gate(t: Wave, start: Wave, stop: Wave, ramp: Wave | float = 1e-3) -> Wave:
    """1 from `start` to `stop`, reached by ramps that lie outside them."""
    return np.asarray(np.clip(np.minimum(t - start, stop - t) / ramp + 1, 0, 1))


def fault(
    draw: Draws, t: Wave, phase: Wave, kind: str, span: tuple[Wave, Wave], cycles: float, alone: bool
) -> Change:
    """A sag or swell, with its phase jump, distortion and offset; or a line that has tripped."""
    start, stop = span
    first = np.maximum(start, 0)
    last = np.minimum(stop, cycles)
    sag = kind == "sag"
    level = _level(draw, sag, last - first)
    step = abs(1 - level)
    since = np.maximum(t - first, 0)
    form, course = _course(draw, t, first, last)
    inside = gate(t, start, stop, draw.either(0.55, 1e-3, draw.spanning(0.03, 1)))
    depth: Wave = inside * course

    shift = draw.either(0.5, 0, draw.between(-1, 1) * (0.02 + 0.12 * step)) * depth
    running_down = (form == GROWING) & sag & draw.chance(0.5)
    shift -= running_down * draw.between(0, 0.03) * inside * since**2 * step
    # Inrush and arcs distort the wave, and an unearthed network's neutral drifts after a fault.
    crest = np.square(np.square(np.maximum(np.sin(TAU * phase + draw.angle()), 0)))
    rough = where(form == INRUSH, draw.between(0, 0.5), draw.either(0.2, draw.between(0, 0.25), 0)) * step
    offset = draw.either(0.25, draw.between(-1, 1) * (0.6 if sag else 1.5), 0) * step
    swing = decay(since / draw.spanning(0.3, 6)) * np.cos(TAU * draw.between(0, 0.5) * since)
    extra: Wave = rough * depth * (crest - 3 / 16) * draw.sign()  # The crest's mean is 3/16.
    extra = extra + offset * inside * swing * np.minimum(level + 0.1, 1)

    # Only an event that is alone in its window may be a tripped line.
    trip_chance = 0.55 if sag else 0.3
    tripped = draw.chance(trip_chance if alone else 0) & (stop > cycles) & (last - first > LONG_CYCLES)
    if sag:
        lowest = draw.spanning(*DYING_SAG_PU)
        ringing, possible = _dying(draw, t, start, cycles, lowest)
        tripped &= possible
        level = where(tripped, lowest, level)
    else:
        modes, beat = _modes(draw, since, draw.between(0.5, 0.92))
        ringing = level * decay(since / draw.spanning(12, where(start > 0, 100, 25))) * modes / (1 - beat / 2)
        draw.doubt(tripped, "sag", "interruption")
    depth = where(tripped, inside / (1 - level), depth)
    extra = where(tripped, inside * ringing, extra)
    draw.doubt(~tripped & (rough > 0.08 * level), "harmonics")
    draw.doubt(~tripped & (form == RESTRIKING) & (last - first > LONG_CYCLES), "flicker")
    draw.doubt(last - first < 1, "spike")
    draw.doubt(abs(offset) > 0.3, "swell", "sag")
    draw.record(kind, start=start, duration=stop - start, magnitude=level)
    return Change(start, stop, step, 1 + (level - 1) * depth, shift, extra)


def _level(draw: Draws, sag: bool, length: Wave) -> Wave:
    """The level of a sag or a swell, in per unit. An event of under a cycle must go far to move the RMS."""
    if sag:
        mildest = where(length < 1, 0.55, 0.88)
        worst = 0.115
    else:
        mildest = where(length < 1, 1.45, 1.12)
        worst = 1.9
    return np.asarray(mildest + (worst - mildest) * draw.between(0, 1) ** draw.either(0.5, 1, 2))


def _course(draw: Draws, t: Wave, first: Wave, last: Wave) -> tuple[NDArray[np.integer], Wave]:
    """A fault's form, and its share of the full depth over time. Each holds the full depth for a cycle."""
    since = np.maximum(t - first, 0)
    along = np.clip((t - first) / (last - first), 0, 1)
    fading = decay((since - 1) / draw.spanning(0.7, 12))
    growing = decay((last - 1 - t) / draw.spanning(1.5, 12))
    staged = where(along < draw.between(0.4, 0.8), 1, draw.between(0.2, 0.8))
    restrike_cycles = draw.between(2.5, 6)
    restriking = decay((fraction(since / restrike_cycles) * restrike_cycles - 1) / draw.spanning(0.1, 3))
    form = draw.rng.choice(7, (draw.count, 1), p=(0.42, 0.14, 0.14, 0.08, 0.08, 0.07, 0.07))
    drifting = 1 - draw.between(0, 0.3) * where(draw.chance(0.5), along, 1 - along)
    shaped = np.where(last - first >= LONG_CYCLES, form, LEVEL)
    return form, choose(shaped, 1, drifting, fading, growing, staged, restriking, fading)


def _modes(draw: Draws, age: Wave, pitch: Wave) -> tuple[Wave, Wave]:
    """A tripped line's ringing, and the relative size of its second mode, which beats with the first."""
    beat = draw.either(0.4, 0, draw.between(0, 0.6))
    second = np.sin(TAU * (pitch + draw.between(-0.25, 0.25)) * age + draw.angle())
    return np.sin(TAU * pitch * age + draw.angle()) + beat * second, beat


def _dying(draw: Draws, t: Wave, start: Wave, cycles: float, lowest: Wave) -> tuple[Wave, NDArray[np.bool_]]:
    """A voltage that is still dying when the window ends, and whose least one-cycle RMS is `lowest`.

    Motors run down, or a line holds its charge or rings with its shunt reactor. A sag and an interruption
    differ here in `lowest` alone. Also returns the rows that need not start too high to end at that level.
    """
    first = np.maximum(start, 0)
    fresh = start > 0
    since = np.maximum(t - first, 0)
    slowing = 1 - draw.either(0.5, 0, draw.between(0, 0.02)) * since
    pitch = draw.either(0.25, draw.between(0.9, 1), draw.between(0.35, 0.92))
    modes, beat = _modes(draw, since * slowing, pitch)
    modes /= 1 + beat
    modes = where(draw.chance(0.2) & fresh, 0.7 * draw.sign() + draw.between(0, 0.3) * modes, modes)
    # One that fills the window must fall clearly, or it would be a steady tone and no mains.
    fall = where(
        fresh, np.maximum(draw.between(0.3, 1) / lowest, 1), draw.spanning(1.4, draw.either(0.6, 4, 20))
    )
    wave = modes * decay(np.log(fall) * since / np.maximum(cycles - first - 0.5, 1))

    samples_per_cycle = round(1 / float(t[1] - t[0]))
    energy = np.cumsum(np.square(wave), axis=1, dtype=float)
    rms = np.sqrt(2 / samples_per_cycle * (energy[:, samples_per_cycle:] - energy[:, :-samples_per_cycle]))
    within = (t[:-samples_per_cycle] >= first) & (t[samples_per_cycle:] <= cycles)
    scale = lowest / np.maximum(rms.min(axis=1, keepdims=True, where=within, initial=1), 1e-3)
    highest = scale * rms.max(axis=1, keepdims=True, where=within, initial=0)
    return wave * scale.astype(np.float32), highest < DYING_HIGHEST_PU


def outage(draw: Draws, t: Wave, span: tuple[Wave, Wave], cycles: float, alone: bool) -> Change:
    """An interruption: at once or as motors run down, leaving pick-up, trapped charge or nothing."""
    start, stop = span
    first = np.maximum(start, 0)
    last = np.minimum(stop, cycles)
    level = draw.among(0, draw.spanning(0.001, 0.03), draw.between(0, 0.09))
    inside = gate(t, start, stop, draw.either(0.7, 1e-3, draw.spanning(0.03, 0.5)))
    since = np.maximum(t - first, 0)

    # What the line holds dies away before the last cycle and a half.
    lifetime = np.maximum(last - first - 1.5, 0.01) / 4 * draw.between(0.1, 1) * where(start < 0, 1.5, 1)
    slow = draw.chance(0.4) & (last - first > LONG_CYCLES)
    held = slow * where(start < 0, draw.spanning(0.02, 1), draw.either(0.5, 1, draw.between(0.3, 1)))
    fade = held * decay(2 * (since / lifetime / 2) ** draw.between(1, 2))
    turning = draw.chance(0.6)
    slip = np.minimum(draw.between(0, 0.3) + draw.between(0, 0.1) * since, 0.5)
    shift = -slip * since * turning * slow * inside * (fade > 0.002)
    charge = ~turning * fade * np.cos(TAU * draw.spanning(0.03, 0.9) * since + draw.angle())
    pickup = draw.either(0.5, draw.spanning(0.001, 0.04), 0)
    wander = pickup * np.cos(TAU * draw.spanning(0.01, 0.5) * t + draw.angle())
    # A voltage transformer that saturates on the trapped charge swings it slowly to and fro.
    swinging = draw.chance(0.25) & (last - first > 6)
    sway = np.sin(TAU * draw.spanning(0.03, 0.2) * (t - draw.between(first + 1, last - 1)))
    sway = np.tanh(draw.spanning(1, 8) * sway * sway * sway) * decay(since / draw.spanning(4, 30))
    wander += swinging * draw.sign() * draw.between(0.08, 0.6) * sway

    lowest = draw.spanning(*DYING_OUTAGE_PU)
    dying, possible = _dying(draw, t, start, cycles, lowest)
    tripped = draw.chance(0.45 if alone else 0) & (stop > cycles) & (last - first > LONG_CYCLES) & possible
    level = where(tripped, lowest, level)
    draw.doubt(swinging | tripped, "sag")
    draw.doubt(slow & (held > 0.08), "sag")
    draw.record("interruption", start=start, duration=stop - start, magnitude=level)
    gain = 1 + inside * (~tripped * np.maximum(level, turning * fade) - 1)
    # The supply may return out of phase.
    reclosing = draw.either(0.3, draw.between(-0.5, 0.5), 0) * (t > stop - 0.5)
    extra = inside * where(tripped, dying, charge + wander)
    return Change(start, stop, 1 - level, gain, shift + reclosing, extra)


def flicker(draw: Draws, t: Wave, cycles: float, noise: Wave, mixed: bool) -> Wave:
    """Modulation by one tone, by several as from an arc furnace, or by a load that switches."""
    depth = np.maximum(draw.either(0.5, draw.spanning(0.025, 0.25), draw.between(0.05, 0.22)), 0.6 * noise)
    depth = np.maximum(depth, 0.05 if mixed else 0)
    rate = draw.between(0.85 / cycles, 0.55)
    tone = np.sin(TAU * rate * t + draw.angle())
    other = np.sin(TAU * draw.between(0.1, 0.55) * t + draw.angle())
    switched = where((depth < 0.08) & (rate > 0.12), np.clip(draw.spanning(4, 400) * tone, -1, 1), tone)
    shape = draw.among(tone, tone, tone, tone, 0.8 * tone + draw.between(0.1, 0.5) * other, switched)
    partly = draw.chance(0.12) & (rate * cycles > 2.5) & (not mixed)
    draw.record("flicker", magnitude=depth, rate=rate)
    return np.asarray(1 + depth * shape * where(partly, part_of_window(draw, t, cycles, 0.6), 1))


def part_of_window(draw: Draws, t: Wave, cycles: float, least: float) -> Wave:
    """1 over at least the share `least` of the window."""
    first = draw.between(0, 0)
    last = draw.between(cycles, cycles)
    shortest = draw.between(least * cycles, least * cycles)
    start, stop = place(draw, first, last, shortest, cycles, cycles)
    return gate(t, start, stop, draw.either(0.6, 1e-3, draw.between(0.1, 1)))


def everyday(draw: Draws, t: Wave, cycles: float) -> Wave:
    """The level of a healthy supply: off nominal, wandering, and stepping as loads switch."""
    level = 1 + draw.among(0, draw.between(-0.02, 0.02), draw.between(-0.05, 0.05), draw.between(-0.08, 0.08))
    depth = draw.either(0.5, draw.spanning(0.0005, 0.008), 0)
    wander = depth * np.sin(TAU * draw.spanning(0.02, 0.5) * t + draw.angle())
    start = draw.between(-1, cycles)
    step = draw.either(0.3, draw.between(-1, 1) * draw.either(0.7, 0.065, 0.14), 0)
    step = np.clip(step, 0.92 - level, 1.08 - level)
    easing = decay((t - start) / draw.spanning(1, 100))
    switched = gate(t, start, start + draw.spanning(1, 30), draw.spanning(0.003, 3))
    return np.asarray(level + wander + step * easing * switched)
