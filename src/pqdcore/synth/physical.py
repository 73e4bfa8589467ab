"""A physical model of what a recorder sees: a supply, the disturbances on it, and the instrument."""

import math

import numpy as np
from numpy.typing import NDArray

from pqdcore.event import RMS_KINDS
from pqdcore.features.labels import CYCLE
from pqdcore.synth import envelope, waveshapes
from pqdcore.synth.draws import TAU, Draws, Sampling, Wave, where
from pqdcore.synth.envelope import Change

# A recorder needs so many harmonic orders to show each of these.
LOWEST_BANDWIDTH = {"notch": 27, "spike": 27, "oscillatory_transient": 13}
RELAY_BANDWIDTH = 6.5  # So many orders show all the others.

OVERSAMPLING = 2
SETTLING_CYCLES = 1  # So many are made before and after the window, for the filters to settle in.
IDEAL_BANDWIDTH = CYCLE / 2  # Plain sampling with no filter passes so many harmonic orders.
USABLE_BAND = 0.45  # At any other than the usual rate, a recorder passes this share of its sample rate.
FINE_OVERSAMPLING = 16  # At this many times the usual rate, straight lines can join the points.


def recorded_windows(draw: Draws, components: tuple[str, ...], sampling: Sampling) -> Wave:
    """Windows that hold all of `components`, as an instrument would record them."""
    cycles = sampling.cycles
    samples_per_cycle = sampling.samples_per_cycle
    noise = _draw_noise(draw) if sampling.snr is None else _noise_level(draw, draw.snr(sampling.snr))
    t = _oversampled_times(math.ceil(cycles))
    needed = [LOWEST_BANDWIDTH[kind] for kind in components if kind in LOWEST_BANDWIDTH]
    bandwidth = _draw_bandwidth(draw, max(needed, default=RELAY_BANDWIDTH))
    if samples_per_cycle != CYCLE:
        bandwidth = np.minimum(bandwidth, USABLE_BAND * min(samples_per_cycle, CYCLE))
    speed = 1 + draw.either(0.5, draw.between(-0.003, 0.003), draw.between(-0.024, 0.024))
    phase = (speed + draw.either(0.2, draw.between(-2e-4, 2e-4), 0) * t) * t + draw.between(0, 1)
    draw.record("supply", frequency=speed, noise=noise, bandwidth=bandwidth)

    changes = _changes(draw, t, phase, components, cycles)
    gain = envelope.everyday(draw, t, cycles)
    extra = np.zeros_like(phase)
    for change in changes:
        gain = _override(gain, change.gain) if change is changes[0] else gain * change.gain
        phase = phase + change.shift
        extra = extra + change.extra
        for edge in (change.start, change.stop):
            extra += waveshapes.edge_oscillation(draw, t, edge, change.step, cycles)
    if "flicker" in components:
        gain = gain * envelope.flicker(draw, t, cycles, noise, mixed=bool(changes))

    # These windows have a lone spike, in place of one in every cycle.
    lone = draw.chance(0.55) & ("spike" in components)
    distortion = _distortion(draw, t, phase, components, cycles, bandwidth, noise, lone, changes)
    # Distortion from upstream shrinks with the voltage; that of local loads stays while they run.
    scale = gain
    if "interruption" not in components:
        scale = np.where(draw.chance(0.25), np.minimum(3 * gain, 1), gain)
    wave = gain * np.sin(TAU * phase) + scale * distortion + extra

    if "oscillatory_transient" in components:
        wave += waveshapes.switching_oscillation(draw, t, _moment(draw, changes, cycles), bandwidth, noise)
    if "spike" in components:
        _add_lone_spikes(draw, wave, t, lone, changes, cycles, bandwidth, noise)
    # Loads switch all the time, and leave ticks too small to matter.
    tick = draw.either(0.15, draw.spanning(0.004, 0.025), 0)
    wave += waveshapes.oscillation(
        draw, t, draw.between(0, cycles), tick, draw.spanning(4, 60), draw.spanning(0.01, 0.5)
    )
    return _through_recorder(draw, wave, bandwidth, noise, samples_per_cycle)[:, : sampling.length]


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
    """One spike, or at times two, in the `lone` rows. The others keep their pulse train, and its truth."""
    train = dict(draw.truth)
    for rows in (lone * draw.either(0.25, 1, 0), lone):
        wave += rows * waveshapes.lone_spike(draw, t, _moment(draw, changes, cycles), bandwidth, noise)
    for name, spike in draw.truth.items():
        if name.startswith("spike."):
            draw.truth[name] = np.where(lone[:, 0], spike, train.get(name, np.nan))


def _changes(draw: Draws, t: Wave, phase: Wave, components: tuple[str, ...], cycles: float) -> list[Change]:
    """The RMS events, each in its own part of the window, in any order."""
    kinds = [kind for kind in RMS_KINDS if kind in components]
    order = draw.rng.permuted(np.tile(np.arange(len(kinds)), (draw.count, 1)), axis=1)
    alone = len(components) == 1
    changes = []
    for kind, slot in zip(kinds, order.T.astype(np.float32)[..., None], strict=True):
        first = slot * cycles / len(kinds)
        last = (slot + 1) * cycles / len(kinds)
        if kind == "interruption":
            # Whatever else is in the window needs a live stretch to show in.
            share = 0.8 if components[-1] == "harmonics" else 0.5
            longest = cycles if alone else share * cycles
            span = envelope.place(draw, first, last, draw.between(1.2, 1.2), longest, cycles)
            changes.append(envelope.outage(draw, t, span, cycles, alone))
        else:
            longest = cycles if set(components) <= {kind, "harmonics"} else 0.75 * cycles
            brief_chance = 0.15 if alone else 0
            shortest = draw.either(brief_chance, 0.55, 1)
            span = envelope.place(draw, first, last, shortest, longest, cycles)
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
    total = waveshapes.play(waveshapes.background(draw, bandwidth), phase) + signalling
    alone = len(components) == 1
    for kind in ("harmonics", "notch", "spike"):
        if kind not in components:
            continue
        partly = draw.chance(0.2) & (cycles > 7) & alone
        least_share = 0.3 if kind == "harmonics" else 0.35
        on = where(partly, envelope.part_of_window(draw, t, cycles, least_share), 1)
        if kind != "harmonics":
            on = on * ~(lone & (kind == "spike"))
            total += on * waveshapes.pulse_train(draw, kind, phase, bandwidth, noise, alone)
            continue
        if len(components) == 2 and components[0] in ("sag", "swell"):  # The fault itself may distort.
            start = changes[0].start
            stop = changes[0].stop
            lasts = np.minimum(stop, cycles) - np.maximum(start, 0) > 3
            on = where(draw.chance(0.2) & lasts, envelope.gate(t, start, stop), 1)
        total += on * _harmonics(draw, t, phase, bandwidth, alone & ~partly)
    return total


def _harmonics(draw: Draws, t: Wave, phase: Wave, bandwidth: Wave, steady: NDArray[np.bool_]) -> Wave:
    """Strong harmonics or, in a few `steady` rows, an interharmonic such as a cycloconverter makes."""
    wave = waveshapes.play(waveshapes.harmonics(draw, bandwidth), phase)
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


def _oversampled_times(cycles: int) -> Wave:
    points = CYCLE * OVERSAMPLING
    lead = SETTLING_CYCLES * points
    return np.arange(-lead, cycles * points + lead, dtype=np.float32) / points


def _draw_bandwidth(draw: Draws, lowest: float) -> Wave:
    """A bandwidth in harmonic orders. A relay's 16 samples a cycle give 8 at most."""
    widest_filter = IDEAL_BANDWIDTH - 1
    return draw.among(IDEAL_BANDWIDTH, draw.between(52, widest_filter), draw.spanning(lowest, widest_filter))


def _draw_noise(draw: Draws) -> Wave:
    """Per-unit RMS, from 10 dB below the supply to none."""
    snr = draw.among(
        draw.between(10, 30),
        draw.between(18, 45),
        draw.between(30, 60),
        draw.between(40, 80),
        draw.between(50, 120),
    )
    return _noise_level(draw, snr)


def _noise_level(draw: Draws, snr: Wave | float) -> Wave:
    """The per-unit RMS that lies `snr` dB below the nominal supply."""
    return np.full((draw.count, 1), 0.5**0.5 * 10 ** (-snr / 20), np.float32)


def _through_recorder(
    draw: Draws, wave: Wave, bandwidth: Wave, noise: Wave, samples_per_cycle: float
) -> Wave:
    """What an instrument keeps of an oversampled wave, with its bandwidth, noise, offset and quantisation."""
    from scipy import fft  # It keeps to float32, and is several times faster here than NumPy's.

    length = wave.shape[1] // OVERSAMPLING
    lead = SETTLING_CYCLES * CYCLE
    order = np.arange(length // 2 + 1, dtype=np.float32) * (CYCLE / length)
    index = np.arange(wave.shape[1])
    taper = np.minimum(np.minimum(index, index[::-1]) / lead, 1)
    taper = np.sin(taper * np.pi / 2).astype(np.float32) ** 2
    steepness = draw.among(8, 16, 40)
    passband = _passband(order, bandwidth, steepness)
    # An analogue filter delays its upper band, so that its ringing follows an edge instead of flanking it.
    lag = draw.either(0.5, 0, draw.between(0, 2.5)) * np.minimum(order / bandwidth, 1.5) ** 3
    response = passband * (np.cos(lag) - 1j * np.sin(lag))
    filtered = fft.irfft(fft.rfft(wave * taper)[:, : len(order)] * response, length) / OVERSAMPLING
    ideal = bandwidth >= IDEAL_BANDWIDTH
    samples = np.where(ideal, wave[:, ::OVERSAMPLING], filtered)
    if samples_per_cycle != CYCLE:
        samples = _resampled(samples, samples_per_cycle)
        lead = _settling_samples(samples_per_cycle)
        length = samples.shape[1]
        order = np.arange(length // 2 + 1, dtype=np.float32) * (samples_per_cycle / length)
        passband = _passband(order, bandwidth, steepness)

    colour = (1 + order / draw.spanning(1, 30)) ** -draw.either(0.6, 0, draw.between(0, 1.2))
    colour *= where(ideal | draw.chance(0.2), 1, passband)
    colour /= np.sqrt((colour**2).mean(axis=1, keepdims=True))
    # Noise that crowds around the fundamental would be flicker or a sag if it were as strong as white noise.
    at_fundamental = colour[:, round(length / samples_per_cycle), None]
    crowding = at_fundamental * math.sqrt(min(CYCLE / samples_per_cycle, 1))
    noise = noise / np.maximum(crowding, 1)
    samples += noise * fft.irfft(fft.rfft(draw.noise(length)) * colour, length)
    samples += draw.either(0.5, draw.sign() * draw.spanning(0.0005, 0.045), 0)
    step = draw.either(0.3, draw.spanning(2**-12, 2**-6), 2**-20)
    return np.asarray((np.round(samples / step) * step)[:, lead:-lead], np.float32)


def _settling_samples(samples_per_cycle: float) -> int:
    return math.floor(SETTLING_CYCLES * samples_per_cycle) - 1


def _passband(order: Wave, bandwidth: Wave, steepness: Wave) -> Wave:
    return np.asarray(1 / np.sqrt(1 + np.minimum(order / bandwidth, 3) ** steepness))


def _resampled(samples: Wave, samples_per_cycle: float) -> Wave:
    """The samples at another rate, without aliases, and with `_settling_samples` before the window."""
    from scipy import fft

    length = samples.shape[1]
    lead = _settling_samples(samples_per_cycle)
    cycles = length // CYCLE
    below_nyquist = fft.rfft(samples)[:, : math.ceil(cycles * samples_per_cycle / 2)]
    fine = FINE_OVERSAMPLING * fft.irfft(below_nyquist, FINE_OVERSAMPLING * length)
    window_length = math.ceil((cycles - 2 * SETTLING_CYCLES) * samples_per_cycle)
    times = SETTLING_CYCLES + np.arange(-lead, window_length + lead) / samples_per_cycle
    known = np.arange(FINE_OVERSAMPLING * length) / (FINE_OVERSAMPLING * CYCLE)
    return np.array([np.interp(times, known, row) for row in fine], np.float32)


def not_mains(draw: Draws, samples: int) -> Wave:
    """Noise, DC, other frequencies, and mains that was never scaled to per unit."""
    t = np.arange(samples, dtype=np.float32) / CYCLE
    rate = draw.among(
        draw.spanning(0.02, 0.8), draw.spanning(1.18, 3), draw.spanning(2, 63), np.round(draw.spanning(2, 20))
    )
    angle = TAU * rate * t + draw.angle()
    tone = np.sin(angle)
    mains = np.sin(TAU * t + draw.angle())
    spectrum = np.fft.rfft(draw.noise(samples))
    colour = np.arange(1, spectrum.shape[1] + 1) ** -draw.either(0.4, 0, draw.between(0, 1.5))
    noise = np.fft.irfft(spectrum * colour, samples)
    noise /= noise.std(axis=1, keepdims=True)
    square = np.sign(tone)
    sawtooth = angle / TAU % 1 * 2 - 1
    # After the plain shapes come DC with ripple, DC, rectified mains, two tones, a chirp and buried mains.
    shape = draw.among(
        noise, noise, tone, tone, tone, square, sawtooth,
        draw.sign() + draw.either(0.5, 0, draw.between(0, 0.2)) * draw.either(0.5, mains, tone),
        draw.sign() * np.ones_like(t),
        draw.sign() * abs(mains),
        tone + draw.between(0, 1) * np.sin(TAU * draw.spanning(2, 60) * t) + draw.between(-1, 1),
        np.sin(TAU * (draw.spanning(2, 10) + draw.between(0, 2) * t) * t),
        noise + draw.between(0, 0.6) * mains,
    )  # fmt: skip
    rms = draw.either(0.7, draw.spanning(0.11, 1.5), draw.spanning(1, 100))
    shape *= rms / np.sqrt((shape**2).mean(axis=1, keepdims=True))
    unscaled_mains = mains * draw.spanning(3, 500)
    shape = draw.either(0.07, unscaled_mains, shape)
    return shape + draw.either(0.4, 0, draw.spanning(1e-4, 0.1)) * draw.noise(samples)
