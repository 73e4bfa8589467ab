"""The flickermeter of IEC 61000-4-15, edition 2: its filters, and Pst from its Pinst."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pqdcore import _kernels
from pqdcore.circuit import Circuit
from pqdcore.errors import PQDError
from pqdcore.measure.meter import OFFSET, Cycles, Floats, Meter


class Lamp(NamedTuple):
    """The response of a lamp and an eye. Frequencies are in hertz."""

    damping: float
    resonance: float
    zero: float
    poles: tuple[float, float]
    unit_depth: float
    """A modulation at UNIT_HERTZ with this depth, peak to peak, has a highest Pinst of 1."""


class LampChoice(NamedTuple):
    volts: int
    source: str
    """How it was chosen, in words."""
    is_assumed: bool


LAMPS = {
    230: Lamp(4.05981, 9.15494, 2.27979, (1.22535, 21.9), 0.00250),
    120: Lamp(4.167375, 9.077169, 2.939902, (1.394468, 17.31512), 0.00321),
}
# Each lamp is made for supplies in this range of volts, from phase to neutral.
LAMP_VOLTS = {120: (90, 160), 230: (160, 300)}
# The standard sets the next five. The eye is most sensitive at UNIT_HERTZ.
UNIT_HERTZ = 8.8
LEVEL_SECONDS = 27.3
HIGH_PASS_HERTZ = 0.05
LOW_PASS_HERTZ = {50: 35, 60: 42}
SENSATION_SECONDS = 0.3
FADE_SECONDS = 1.0  # The input fades in over this time, so that its start does not read as flicker.
STEP_HERTZ = 3200  # The squared wave is averaged down to this; the filters pass a hundredth of it.
PINST_HERTZ = 100  # Pinst is sampled at about this rate.
MIN_SAMPLES_PER_CYCLE = 8  # With fewer, the squared wave's ripple folds into the lamp's band.
OPENING_VALUES = 4  # So many values of Urms(1/2) set the opening level, since the first may not be valid.
MIN_OPENING_PU = 0.1  # A line that opens below this is dead, and its supply is expected at the nominal.
# Pst² is a weighted sum of means of the levels that Pinst exceeds for some percentages of the time.
PST_TERMS = (
    (0.0314, (0.1,)),
    (0.0525, (0.7, 1, 1.5)),
    (0.0657, (2.2, 3, 4)),
    (0.28, (6, 8, 10, 13, 17)),
    (0.08, (30, 50, 80)),
)


def require_lamp(lamp: int | None) -> int | None:
    if lamp not in (None, *LAMPS):
        raise PQDError(f"lamp is {lamp!r}; give its volts, 230 or 120")
    return lamp


def choose_lamp(circuit: Circuit, frequency: float, given: int | None) -> LampChoice:
    """A low-voltage supply tells its lamp. Any other voltage does not tell what its customers use."""
    if given:
        return LampChoice(given, "given", is_assumed=False)
    for volts, (lowest, highest) in LAMP_VOLTS.items():
        if lowest <= circuit.phase_volts < highest:
            source = "by the nominal voltage" if circuit.is_declared else "assumed from the estimated voltage"
            return LampChoice(volts, source, is_assumed=not circuit.is_declared)
    volts = 120 if round(frequency, -1) == 60 else 230
    return LampChoice(volts, "assumed from the frequency", is_assumed=True)


def pst(pinst: Floats) -> Floats:
    """The Pst of each phase, from Pinst of shape (values, phases). It is NaN for a phase with no values."""
    ordered = np.sort(pinst.T)
    counts = np.count_nonzero(~np.isnan(pinst), axis=0)
    if not ordered.size:
        return np.full(pinst.shape[1], np.nan)
    percents = np.concatenate([percents for _, percents in PST_TERMS])
    weights = [weight / len(percents) for weight, percents in PST_TERMS for _ in percents]
    ranks = np.rint(np.outer(counts - 1, 1 - percents / 100)).astype(np.intp)
    return np.sqrt(np.take_along_axis(ordered, ranks, axis=1) @ weights)


class Flickermeter:
    """Follows the voltages of one unbroken run. Places are in samples."""

    def __init__(self, circuit: Circuit, fs: float, frequency: float, lamp: int, first: int) -> None:
        self._step = max(1, int(fs / STEP_HERTZ))
        rate = fs / self._step
        self._steps = max(1, int(rate / PINST_HERTZ))
        self._sections = _sections(rate, 60 if frequency > 55 else 50, lamp)
        self._rates = {
            "level": -math.expm1(-1 / (LEVEL_SECONDS * rate)),
            "fade": 1 / (FADE_SECONDS * rate),
            "sensation": -math.expm1(-1 / (SENSATION_SECONDS * rate)),
        }
        self._scales = np.array([(voltage.offset, voltage.gain) for voltage in circuit.voltages])
        self._state: Floats | None = None
        self._is_rate_enough = fs / frequency >= MIN_SAMPLES_PER_CYCLE
        self.position = first
        """Where the samples of the next value begin."""

    def push(self, meter: Meter, cycles: Cycles) -> tuple[Floats, Floats]:
        """The places of the new values of Pinst, and the (values, phases) themselves."""
        phases = len(self._scales)
        hop = self._step * self._steps
        if self._state is None and len(cycles.table):
            opening = np.fmax.reduce(cycles.rms[:OPENING_VALUES, :phases])
            self._scales[:, 0] = cycles.table[0, :phases, OFFSET]
            self._state = _kernels.flickermeter.new_state(np.where(opening > MIN_OPENING_PU, opening**2, 1))
        if self._state is None:
            return np.empty(0), np.empty((0, phases))
        samples = meter.samples[:phases, self.position - meter.origin : meter.settled - meter.origin]
        values = _kernels.flickermeter.follow(
            self._state, samples, self._scales, self._sections, self._rates, self._step, self._steps
        )
        places = self.position + hop * np.arange(0.5, len(values))
        self.position += hop * len(values)
        return places, values if self._is_rate_enough else values * np.nan


@lru_cache(maxsize=16)
def _sections(rate: float, system: int, lamp: int) -> Floats:
    """(6, 5): the high-pass, the Butterworth low-pass and the lamp, scaled so that their square is Pinst."""
    damping, resonance, zero, (slow, fast), depth = LAMPS[lamp]
    # Each is the numerator and the denominator in s / 2 pi, highest power first, and where it must be exact.
    corner = LOW_PASS_HERTZ[system]
    analog = [
        ((0, 1, 0), (0, 1, HIGH_PASS_HERTZ), UNIT_HERTZ),
        *(
            ((0, 0, corner**2), (1, 2 * corner * math.sin(k * math.pi / 12), corner**2), corner)
            for k in (1, 3, 5)
        ),
        ((0, resonance, 0), (1, 2 * damping, resonance**2), UNIT_HERTZ),
        ((0, 1, zero), (1, slow + fast, slow * fast), UNIT_HERTZ),
    ]
    sections = np.array([_bilinear(*section, rate) for section in analog])
    delays = np.exp(-2j * np.pi * UNIT_HERTZ / rate * np.arange(3))
    gain = abs(np.prod(sections[:, :3] @ delays / (1 + sections[:, 3:] @ delays[1:])))
    # A depth d swings the squared wave by d. The square of that has a mean of d² / 2, and a ripple on it.
    ripple = 1 / math.hypot(1, 4 * math.pi * UNIT_HERTZ * SENSATION_SECONDS)
    sections[-1, :3] /= gain * depth * math.sqrt((1 + ripple) / 2)
    return sections


def _bilinear(top: tuple[float, ...], bottom: tuple[float, ...], exact: float, rate: float) -> Floats:
    """b0, b1, b2, a1 and a2 of the digital filter that equals an analog one at `exact` hertz."""
    warp = exact / math.tan(math.pi * exact / rate)
    second_order = [[warp**2, -2 * warp**2, warp**2], [warp, 0, -warp], [1, 2, 1]]
    powers = np.array(second_order if bottom[0] else [[0, 0, 0], [warp, -warp, 0], [1, 1, 0]])
    b = np.dot(top, powers)
    a = np.dot(bottom, powers)
    return np.concatenate([b, a[1:]]) / a[0]
