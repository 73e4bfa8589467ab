"""A physical model of what a recorder sees: a supply, the disturbances on it, and the instrument."""

import math

import numpy as np
from numpy.typing import NDArray

from pqdcore.event import RMS_KINDS
from pqdcore.features.labels import CYCLE
from pqdcore.synth import cycle, envelope, pulses, recorder, transients
from pqdcore.synth.draws import TAU, Draws, Wave, where
from pqdcore.synth.envelope import Change

LOWEST_BANDWIDTH = {"notch": 27, "spike": 27, "oscillatory_transient": 13}  # orders needed to show each


def disturbance(
    draw: Draws, components: tuple[str, ...], cycles: float, noise: Wave, rate: float = CYCLE
) -> Wave:
    """Recorded windows of `cycles` nominal cycles, at `rate` samples a cycle, with all of `components`."""
    t = recorder.timeline(math.ceil(cycles))
    bandwidth = recorder.draw_bandwidth(
        draw, max(LOWEST_BANDWIDTH.get(kind, 6.5) for kind in ("", *components))
    )
    if rate != CYCLE:
        bandwidth = np.minimum(bandwidth, recorder.USABLE_BAND * min(rate, CYCLE))
    speed = 1 + draw.either(0.5, draw.between(-0.003, 0.003), draw.between(-0.024, 0.024))
    phase = (speed + draw.either(0.2, draw.between(-2e-4, 2e-4), 0) * t) * t + draw.between(0, 1)
    draw.record("supply", frequency=speed, noise=noise, bandwidth=bandwidth)

    changes = _changes(draw, t, phase, components, cycles)
    gain, extra = envelope.everyday(draw, t, cycles), np.zeros_like(phase)
    for change in changes:
        gain = _override(gain, change.gain) if change is changes[0] else gain * change.gain
        phase, extra = phase + change.shift, extra + change.extra
        for edge in (change.start, change.stop):
            extra += transients.edge_ring(draw, t, edge, change.step, cycles)
    if "flicker" in components:
        gain = gain * envelope.flicker(draw, t, cycles, noise, mixed=bool(changes))

    lone = draw.chance(0.55) & ("spike" in components)
    distortion = _distortion(draw, t, phase, components, cycles, bandwidth, noise, lone, changes)
    # Distortion from upstream shrinks with the voltage; that of local loads stays while they run.
    scale = (
        gain if "interruption" in components else np.where(draw.chance(0.25), np.minimum(3 * gain, 1), gain)
    )
    wave = gain * np.sin(TAU * phase) + scale * distortion + extra

    if "oscillatory_transient" in components:
        wave += transients.switching_ring(draw, t, _moment(draw, changes, cycles), bandwidth, noise)
    if "spike" in components:
        _add_lone_spikes(draw, wave, t, lone, changes, cycles, bandwidth, noise)
    # Loads switch all the time, and leave ticks too small to matter.
    tick = draw.either(0.15, draw.spanning(0.004, 0.025), 0)
    wave += transients.ring(
        draw, t, draw.between(0, cycles), tick, draw.spanning(4, 60), draw.spanning(0.01, 0.5)
    )
    return recorder.record(draw, wave, bandwidth, noise, rate)[:, : round(cycles * rate)]


def _override(everyday: Wave, event: Wave) -> Wave:
    """An event's level is per unit of nominal, so the everyday offset fades out as the event takes hold."""
    remaining = np.clip(1 - abs(1 - event) / 0.1, 0, 1)
    return np.asarray(event + (everyday - 1) * remaining)


def _add_lone_spikes(
    draw: Draws,
    wave: Wave,
    t: Wave,
    lone: NDArray[np.bool_],
    changes: list[Change],
    cycles: float,
    bandwidth: Wave,
    noise: Wave,
) -> None:
    """One impulse, or at times two, in the `lone` rows. The others keep their pulse train, and its truth."""
    train = dict(draw.truth)
    for rows in (lone * draw.either(0.25, 1, 0), lone):
        wave += rows * transients.impulse(draw, t, _moment(draw, changes, cycles), bandwidth, noise)
    for name, impulse in draw.truth.items():
        if name.startswith("spike."):
            draw.truth[name] = np.where(lone[:, 0], impulse, train.get(name, np.nan))


def _changes(draw: Draws, t: Wave, phase: Wave, components: tuple[str, ...], cycles: float) -> list[Change]:
    """The RMS events, each in its own part of the window, in any order."""
    kinds = [kind for kind in RMS_KINDS if kind in components]
    order = draw.rng.permuted(np.tile(np.arange(len(kinds)), (draw.count, 1)), axis=1)
    alone = len(components) == 1
    changes = []
    for kind, slot in zip(kinds, order.T.astype(np.float32)[..., None], strict=True):
        first, last = slot * cycles / len(kinds), (slot + 1) * cycles / len(kinds)
        if kind == "interruption":
            # Whatever else is in the window needs a live stretch to show in.
            longest = cycles if alone else (0.8 if components[-1] == "harmonics" else 0.5) * cycles
            span = envelope.place(draw, first, last, draw.between(1.2, 1.2), longest, cycles)
            changes.append(envelope.outage(draw, t, span, cycles, alone))
        else:
            longest = cycles if set(components) <= {kind, "harmonics"} else 0.75 * cycles
            span = envelope.place(draw, first, last, draw.either(0.15 * alone, 0.55, 1), longest, cycles)
            changes.append(envelope.fault(draw, t, phase, kind, span, cycles, alone))
    return changes


def _distortion(
    draw: Draws,
    t: Wave,
    phase: Wave,
    components: tuple[str, ...],
    cycles: float,
    bandwidth: Wave,
    noise: Wave,
    lone: NDArray[np.bool_],
    changes: list[Change],
) -> Wave:
    """Everything that repeats, some of it beginning or ending within the window."""
    signalling = draw.either(0.12, draw.spanning(0.002, 0.025), 0) * np.sin(TAU * draw.spanning(3, 40) * t)
    total = cycle.play(cycle.background(draw, bandwidth), phase) + signalling
    alone = len(components) == 1
    for kind in (kind for kind in ("harmonics", "notch", "spike") if kind in components):
        partly = draw.chance(0.2) & (cycles > 7) & alone
        on = where(partly, envelope.part_of_window(draw, t, cycles, 0.3 if kind == "harmonics" else 0.35), 1)
        if kind != "harmonics":
            on = on * ~(lone & (kind == "spike"))
            total += on * pulses.train(draw, kind, phase, bandwidth, noise, alone)
            continue
        if len(components) == 2 and components[0] in ("sag", "swell"):  # The fault itself may distort.
            start, stop = changes[0].start, changes[0].stop
            lasts = np.minimum(stop, cycles) - np.maximum(start, 0) > 3
            on = where(draw.chance(0.2) & lasts, envelope.gate(t, start, stop), 1)
        total += on * _harmonics(draw, t, phase, bandwidth, alone & ~partly)
    return total


def _harmonics(draw: Draws, t: Wave, phase: Wave, bandwidth: Wave, steady: NDArray[np.bool_]) -> Wave:
    """In a few `steady` rows it is an interharmonic, as from a cycloconverter."""
    wave = cycle.play(cycle.harmonics(draw, bandwidth), phase)
    size = draw.truth["harmonics.thd"][:, None].astype(np.float32)
    tone = size * np.sin(TAU * draw.spanning(1.8, np.minimum(40, 0.8 * bandwidth)) * t + draw.angle())
    return where(draw.chance(0.1) & steady, tone, wave)


def _moment(draw: Draws, changes: list[Change], cycles: float) -> Wave:
    """When a transient strikes: if it can, while the supply is up and clear of the edges of a sag."""
    tries = draw.between(0.05, cycles - 0.35, 12)
    clear = np.ones(tries.shape, bool)
    for change in changes:
        clear &= (abs(tries - change.start + 0.25) > 0.9) & (abs(tries - change.stop + 0.25) > 0.9)
        clear &= (change.step < 0.9) | (tries < change.start) | (tries > change.stop)
    return np.take_along_axis(tries, clear.argmax(axis=1, keepdims=True), axis=1)
