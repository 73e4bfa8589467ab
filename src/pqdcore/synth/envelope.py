"""What changes the fundamental: faults, motor starts, inrush, outages and fluctuating loads.

Time `t` is in nominal cycles; the window is 0..cycles.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.dice import TAU, Dice, Wave, choose, decay, fraction, where

LEVEL, DRIFTING, FADING, GROWING, STAGED, RESTRIKING, INRUSH = range(7)  # the forms of a fault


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
    dice: Dice, first: Wave, last: Wave, shortest: Wave, longest: float, cycles: float
) -> tuple[Wave, Wave]:
    """A stretch within first..last. One that meets an end of the window goes on beyond it."""
    room = last - first
    length = dice.either(0.5, dice.between(shortest, room), dice.spanning(shortest, room))
    length = np.minimum(dice.either(0.12, room, length), longest)
    start = first + dice.among(0, 1, *dice.between(0, 1, 3).T[..., None]) * (room - length)
    stop = start + length
    return where(start < 0.01, -5, start), where(stop > cycles - 0.01, cycles + 5, stop)


def gate(t: Wave, start: Wave, stop: Wave, ramp: Wave | float = 1e-3) -> Wave:
    """1 from `start` to `stop`, reached by ramps that lie outside them."""
    return np.asarray(np.clip(np.minimum(t - start, stop - t) / ramp + 1, 0, 1))


def fault(
    dice: Dice, t: Wave, phase: Wave, kind: str, span: tuple[Wave, Wave], cycles: float, alone: bool
) -> Change:
    """A sag or swell, with its phase jump, distortion and offset; or a line that has tripped."""
    start, stop = span
    first, last = np.maximum(start, 0), np.minimum(stop, cycles)
    sag = kind == "sag"
    level = _level(dice, sag, last - first)
    step, since = abs(1 - level), np.maximum(t - first, 0)
    form, course = _course(dice, t, first, last)
    inside = gate(t, start, stop, dice.either(0.55, 1e-3, dice.spanning(0.03, 1)))
    depth: Wave = inside * course

    shift = dice.either(0.5, 0, dice.between(-1, 1) * (0.02 + 0.12 * step)) * depth
    running_down = (form == GROWING) & sag & dice.chance(0.5)
    shift -= running_down * dice.between(0, 0.03) * inside * since**2 * step
    # Inrush and arcs distort the wave, and an unearthed network's neutral drifts after a fault.
    crest = np.square(np.square(np.maximum(np.sin(TAU * phase + dice.angle()), 0)))
    rough = where(form == INRUSH, dice.between(0, 0.5), dice.either(0.2, dice.between(0, 0.25), 0)) * step
    offset = dice.either(0.25, dice.between(-1, 1) * (0.6 if sag else 1.5), 0) * step
    swing = decay(since / dice.spanning(0.3, 6)) * np.cos(TAU * dice.between(0, 0.5) * since)
    extra: Wave = rough * depth * (crest - 3 / 16) * dice.sign()
    extra = extra + offset * inside * swing * np.minimum(level + 0.1, 1)

    tripped = dice.chance(0.3 * alone) & (stop > cycles) & (last - first > 2.5)
    ringing, beat = _tripped_line(dice, since, level, sag, start > 0)
    depth, extra = where(tripped, inside / (1 - level), depth), where(tripped, inside * ringing, extra)
    dice.doubt(tripped & (not sag or beat > 0.3), "sag", "interruption")
    dice.doubt(~tripped & (rough > 0.08 * level), "harmonics")
    dice.doubt(~tripped & (form == RESTRIKING) & (last - first > 2.5), "flicker")
    dice.doubt(last - first < 1, "spike")
    dice.doubt(abs(offset) > 0.3, "swell", "sag")
    dice.record(kind, start=start, duration=stop - start, magnitude=level)
    return Change(start, stop, step, 1 + (level - 1) * depth, shift, extra)


def _level(dice: Dice, sag: bool, length: Wave) -> Wave:
    mild, worst = (0.88, 0.115) if sag else (1.12, 1.9)
    # A part of a cycle must go deep to move the one-cycle RMS.
    mildest = where(length < 1, 0.55 if sag else 1.45, mild)
    return np.asarray(mildest + (worst - mildest) * dice.between(0, 1) ** dice.either(0.5, 1, 2))


def _course(dice: Dice, t: Wave, first: Wave, last: Wave) -> tuple[NDArray[np.integer], Wave]:
    """A fault's form, and its share of the full depth over time. Each holds the full depth for a cycle."""
    since, along = np.maximum(t - first, 0), np.clip((t - first) / (last - first), 0, 1)
    fading = decay((since - 1) / dice.spanning(0.7, 12))
    growing = decay((last - 1 - t) / dice.spanning(1.5, 12))
    staged = where(along < dice.between(0.4, 0.8), 1, dice.between(0.2, 0.8))
    period = dice.between(2.5, 6)
    restriking = decay((fraction(since / period) * period - 1) / dice.spanning(0.1, 3))
    form = dice.rng.choice(7, (dice.count, 1), p=(0.42, 0.14, 0.14, 0.08, 0.08, 0.07, 0.07))
    drifting = 1 - dice.between(0, 0.3) * where(dice.chance(0.5), along, 1 - along)
    shaped = np.where(last - first >= 2.5, form, LEVEL)
    return form, choose(shaped, 1, drifting, fading, growing, staged, restriking, fading)


def _tripped_line(
    dice: Dice, since: Wave, level: Wave, sag: bool, fresh: NDArray[np.bool_]
) -> tuple[Wave, Wave]:
    """It holds its charge or, with a shunt reactor, rings on below the mains frequency.

    Returns the voltage, and the relative size of the second mode, which beats with the first.
    """
    pitch, beat = dice.between(0.5, 0.92), dice.either(0.3, 0, dice.between(0, 0.6))
    modes = np.sin(TAU * pitch * since + dice.angle())
    modes += beat * np.sin(TAU * (pitch + dice.between(-0.25, 0.25)) * since + dice.angle())
    modes *= 1 / (1 + beat) if sag else 1 / (1 - beat / 2)
    charge = 0.7 * dice.sign() + dice.between(0, 0.3) * modes
    modes = where(dice.chance(0.3 * sag) & fresh, charge, modes)
    return np.maximum(level, 0.3) * decay(since / dice.spanning(12, where(fresh, 100, 25))) * modes, beat


def outage(dice: Dice, t: Wave, span: tuple[Wave, Wave], cycles: float) -> Change:
    """An interruption: at once or as motors run down, leaving pick-up, trapped charge or nothing."""
    start, stop = span
    first, last = np.maximum(start, 0), np.minimum(stop, cycles)
    level = dice.among(0, dice.spanning(0.001, 0.03), dice.between(0, 0.09))
    inside = gate(t, start, stop, dice.either(0.7, 1e-3, dice.spanning(0.03, 0.5)))
    since = np.maximum(t - first, 0)

    # What the line holds dies away before the last cycle and a half.
    lifetime = np.maximum(last - first - 1.5, 0.01) / 4 * dice.between(0.1, 1) * where(start < 0, 1.5, 1)
    slow = dice.chance(0.4) & (last - first > 2.5)
    held = slow * where(start < 0, dice.spanning(0.02, 1), dice.either(0.5, 1, dice.between(0.3, 1)))
    fade = held * decay(2 * (since / lifetime / 2) ** dice.between(1, 2))
    turning = dice.chance(0.6)
    slip = np.minimum(dice.between(0, 0.3) + dice.between(0, 0.1) * since, 0.5)
    shift = -slip * since * turning * slow * inside * (fade > 0.002)
    charge = ~turning * fade * np.cos(TAU * dice.spanning(0.03, 0.9) * since + dice.angle())
    pickup = dice.either(0.5, dice.spanning(0.001, 0.04), 0)
    wander = pickup * np.cos(TAU * dice.spanning(0.01, 0.5) * t + dice.angle())
    # A voltage transformer that saturates on the trapped charge swings it slowly to and fro.
    swinging = dice.chance(0.25) & (last - first > 6)
    sway = np.sin(TAU * dice.spanning(0.03, 0.2) * (t - dice.between(first + 1, last - 1)))
    sway = np.tanh(dice.spanning(1, 8) * sway * sway * sway) * decay(since / dice.spanning(4, 30))
    wander += swinging * dice.sign() * dice.between(0.08, 0.6) * sway
    dice.doubt(swinging, "sag")
    dice.doubt(slow & (held > 0.08), "sag")
    dice.record("interruption", start=start, duration=stop - start, magnitude=level)
    gain = 1 + inside * (np.maximum(level, turning * fade) - 1)
    reclosing = dice.either(0.3, dice.between(-0.5, 0.5), 0) * (t > stop - 0.5)  # out of phase
    return Change(start, stop, 1 - level, gain, shift + reclosing, inside * (charge + wander))


def flicker(dice: Dice, t: Wave, cycles: float, noise: Wave, mixed: bool) -> Wave:
    """Modulation by one tone, by several as from an arc furnace, or by a load that switches."""
    depth = np.maximum(dice.either(0.5, dice.spanning(0.025, 0.25), dice.between(0.05, 0.22)), 0.6 * noise)
    depth = np.maximum(depth, 0.05 * mixed)
    rate = dice.between(0.85 / cycles, 0.55)
    tone = np.sin(TAU * rate * t + dice.angle())
    other = np.sin(TAU * dice.between(0.1, 0.55) * t + dice.angle())
    switched = where((depth < 0.08) & (rate > 0.2), np.clip(8 * tone, -1, 1), tone)
    shape = dice.among(tone, tone, tone, tone, 0.8 * tone + dice.between(0.1, 0.5) * other, switched)
    partly = dice.chance(0.12) & (rate * cycles > 2.5) & (not mixed)
    dice.record("flicker", magnitude=depth, rate=rate)
    return np.asarray(1 + depth * shape * where(partly, part_of_window(dice, t, cycles, 0.6), 1))


def part_of_window(dice: Dice, t: Wave, cycles: float, least: float) -> Wave:
    """1 over at least the share `least` of the window."""
    first, last, shortest = (dice.between(value, value) for value in (0, cycles, least * cycles))
    start, stop = place(dice, first, last, shortest, cycles, cycles)
    return gate(t, start, stop, dice.either(0.6, 1e-3, dice.between(0.1, 1)))


def everyday(dice: Dice, t: Wave, cycles: float) -> Wave:
    """The level of a healthy supply: off nominal, wandering, and stepping as loads switch."""
    level = 1 + dice.among(0, dice.between(-0.02, 0.02), dice.between(-0.05, 0.05), dice.between(-0.08, 0.08))
    depth = dice.either(0.5, dice.spanning(0.0005, 0.008), 0)
    wander = depth * np.sin(TAU * dice.spanning(0.02, 0.5) * t + dice.angle())
    start = dice.between(-1, cycles)
    step = np.clip(dice.either(0.3, dice.between(-0.065, 0.065), 0), 0.92 - level, 1.08 - level)
    easing = decay((t - start) / dice.spanning(1, 100))
    switched = gate(t, start, start + dice.spanning(1, 30), dice.spanning(0.003, 3))
    return np.asarray(level + wander + step * easing * switched)
