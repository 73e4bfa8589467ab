"""Three-phase voltages: recordings with disturbances at stated times, and healthy mains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS
from pqdcore.features.labels import COMPONENTS
from pqdcore.recording import ArraySource, Channel, Recording
from pqdcore.synth.draws import TAU, Floats, generator, require_snr

PHASE_LETTERS = "ABC"
MAX_RECORDING_SAMPLES = 50_000_000
DEFAULT_RATES = {"oscillatory_transient": 650.0, "flicker": 8.8}  # These are in hertz.
HARMONIC_SIZES = {3: 0.45, 5: 0.75, 7: 0.48}  # The distortion has these orders, in these proportions.
NOTCH_START_CYCLES = 0.3  # A notch comes so long after each zero crossing.
NOTCH_WIDTH_CYCLES = 0.025

HEALTHY_ORDERS = np.array([3, 5, 7, 11, 13])
LOAD_STEP_SECONDS = 5  # On average, a load switches this often.


@dataclass(frozen=True)
class Disturbance:
    """An event to make, described as `analyze` reports it.

    Parameters
    ----------
    kind
        A component, such as "sag" or "notch".
    start, duration
        In seconds.
    magnitude
        Per unit of the nominal voltage; for harmonics, the THD as a ratio.
    phases
        The letters of the phases that it affects.
    rate
        In hertz: 650 by default for an oscillatory transient, and 8.8 for flicker.
    phase_jump
        In degrees, for a sag or swell.
    """

    kind: str
    start: float
    duration: float
    magnitude: float
    phases: str = PHASE_LETTERS
    rate: float | None = None
    phase_jump: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in COMPONENTS:
            raise PQDError(f"unknown kind {self.kind!r}; choose from {', '.join(COMPONENTS)}")
        if not self.phases or not set(self.phases) <= set(PHASE_LETTERS):
            raise PQDError(f"phases is {self.phases!r}; give letters from {PHASE_LETTERS}")
        require_positive("a disturbance's duration", self.duration)
        for name in ("start", "magnitude", "phase_jump"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not math.isfinite(value):
                raise PQDError(f"a disturbance's {name} is {value!r}; give a finite number")
        if self.rate is not None:
            require_positive("a disturbance's rate", self.rate)


EXAMPLE = (
    Disturbance("sag", 0.5, 0.12, 0.55, "A", phase_jump=-10),
    Disturbance("oscillatory_transient", 1.205, 0.02, 0.5, "B"),
    Disturbance("swell", 1.8, 0.2, 1.25, "BC"),
    Disturbance("harmonics", 2.6, 0.8, 0.12),
    Disturbance("interruption", 4.0, 0.4, 0.02),
)
"""The disturbances that `recording` makes by default."""


def recording(
    disturbances: Sequence[Disturbance] = EXAMPLE,
    *,
    duration: float = 5.0,
    fs: float = 6400.0,
    frequency: float = 50.0,
    nominal: float = 230.0,
    thd: float = 0.02,
    snr: float | None = 60.0,
    seed: int = 0,
) -> Recording:
    """Make a synthetic recording of Va, Vb and Vc.

    Parameters
    ----------
    disturbances
        The events in it. By default there are five examples.
    duration
        Its length, in seconds.
    fs, frequency
        The sample rate and the power frequency, in hertz.
    nominal
        The RMS voltage to earth, in volts.
    thd
        The background distortion, as a ratio to the fundamental.
    snr
        White noise, in decibels below the supply, or None for none.
    seed
        The same seed gives the same samples.

    Examples
    --------
    >>> recording([Disturbance("sag", 0.5, 0.1, 0.6, "AB")], duration=2).duration
    2.0
    """
    count = require_positive("the duration", duration) * require_positive("the sample rate", fs)
    if count > MAX_RECORDING_SAMPLES:
        raise PQDError(f"{duration:g} s at {fs:g} Hz is over {MAX_RECORDING_SAMPLES:,} samples; ask for less")
    require_positive("the frequency", frequency)
    require_snr(snr)
    if not isinstance(thd, float | Real) or not 0 <= thd < math.inf:
        raise PQDError(f"thd is {thd!r}; give a finite ratio, 0 or more")
    length = round(duration * fs)
    rng = generator(seed)
    t = np.arange(length) / fs
    opening = rng.random()
    samples = np.empty((len(PHASE_LETTERS), length))
    for row, name in enumerate(PHASE_LETTERS):
        own = [event for event in disturbances if name in event.phases]
        samples[row] = _phase_voltage(t, frequency * t + opening - row / 3, own, thd, fs / frequency / 2)
    if snr is not None:
        samples += 0.5**0.5 * 10 ** (-snr / 20) * rng.standard_normal(samples.shape)
    samples *= require_positive("the nominal voltage", nominal) * 2**0.5
    details = tuple(Channel(f"V{name.lower()}", "V", name) for name in PHASE_LETTERS)
    declared = 50.0 if frequency < 55 else 60.0
    return Recording(ArraySource(samples), fs, details, "synthetic", "pqdcore synthetic", declared)


def _phase_voltage(t: Floats, phase: Floats, events: list[Disturbance], thd: float, nyquist: float) -> Floats:
    """One voltage in per unit. `t` is in seconds, `phase` in cycles, and `nyquist` is a harmonic order."""
    gain = np.ones_like(t)
    distortion = np.full_like(t, thd)
    added = np.zeros_like(t)
    for event in events:
        during = slice(*np.searchsorted(t, (event.start, event.start + event.duration)))
        since = t[during] - event.start
        tone = np.sin(TAU * (event.rate or DEFAULT_RATES.get(event.kind, 0)) * since)
        if event.kind in RMS_KINDS:
            gain[during] *= event.magnitude
            phase[during] += event.phase_jump / 360
        elif event.kind == "flicker":
            gain[during] *= 1 + event.magnitude * tone
        elif event.kind == "harmonics":
            distortion[during] = event.magnitude
        elif event.kind == "oscillatory_transient":
            added[during] += event.magnitude * np.exp(-2 * since / event.duration) * tone
        elif event.kind == "spike":
            added[during] += event.magnitude
        else:  # The one kind left is the notch.
            cutting = (phase[during] - NOTCH_START_CYCLES) % 0.5 < NOTCH_WIDTH_CYCLES
            added[during] -= event.magnitude * cutting * np.sign(np.sin(TAU * phase[during]))
    lines = {order: size for order, size in HARMONIC_SIZES.items() if order < 0.9 * nyquist}
    norm = np.linalg.norm(list(lines.values()))
    harmonics = sum(size / norm * np.sin(order * (TAU * phase + 1)) for order, size in lines.items())
    return np.asarray(gain * (np.sin(TAU * phase) + distortion * harmonics) / np.hypot(1, thd) + added)


def healthy_mains(seconds: float, fs: float, frequency: float = 50, seed: int = 0) -> Floats:
    """(3, samples) in which nothing should be reported. The nominal RMS is 1.

    It has load steps of up to 4 %, wander, 3 to 6 % THD and noise.
    """
    rng = generator(seed)
    t = np.arange(round(seconds * fs)) / fs

    def wander(longest_seconds: float) -> Floats:
        """A slow swing between -1 and 1."""
        period_seconds = rng.uniform(longest_seconds / 4, longest_seconds)
        return np.asarray(np.sin(TAU * (t / period_seconds + rng.random())))

    switchings = np.sort(rng.uniform(0, seconds, rng.poisson(seconds / LOAD_STEP_SECONDS)))
    loads = rng.uniform(-0.02, 0.02, len(switchings) + 1)[switchings.searchsorted(t)]
    level = 1 + loads + 0.03 * wander(200) + 0.005 * wander(8)
    cycles = np.cumsum(frequency + 0.08 * wander(100)) / fs + rng.random()
    sizes = rng.uniform(0.2, 1, len(HEALTHY_ORDERS)) / HEALTHY_ORDERS
    sizes /= np.linalg.norm(sizes)
    thd = 0.045 + 0.015 * wander(100)
    shifts = rng.uniform(0, TAU, len(HEALTHY_ORDERS))
    out = rng.normal(0, 0.003, (3, len(t)))
    for phase, row in enumerate(out):
        angle = TAU * (cycles - phase / 3)
        distortion = sum(
            size * np.sin(order * angle + shift)
            for order, size, shift in zip(HEALTHY_ORDERS, sizes, shifts, strict=True)
        )
        row += np.sqrt(2) * level * (np.sin(angle) + thd * distortion)
    return out
