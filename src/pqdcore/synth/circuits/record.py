"""What a recorder at the head of a feeder sees of one incident."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import check_rate
from pqdcore.errors import PQDError
from pqdcore.recording import ArraySource, Channel, Recording
from pqdcore.synth.circuits.branch import Response, switch
from pqdcore.synth.circuits.causes import draw_capacitor, draw_fault, draw_load
from pqdcore.synth.circuits.machines import energize, start_motor
from pqdcore.synth.circuits.supply import Earthing, Floats, Supply, draw_supply, sinusoids, spanning
from pqdcore.synth.draws import TAU, generator

CAUSES = ("fault", "motor_start", "transformer_energizing", "capacitor_switching", "switching")
CHANNELS = ("Va", "Vb", "Vc", "Ia", "Ib", "Ic")
SEQUENCES = (("cleared",), ("tripped",), ("tripped", "reclosed"))
SEQUENCE_SHARES = (0.6, 0.2, 0.2)  # Most faults that a recorder sees are cleared by another's breaker.

FREQUENCY_ERROR = 0.004  # of nominal, either way: 0.2 Hz at 50 Hz
LEAD_CYCLES = (10.0, 14.0)  # clean, before the onset
TAIL_CYCLES = 16.0  # after the last change, for the circuit to settle
FAULT_CYCLES = (2.5, 25.0)  # from a fast breaker to a time-graded relay
DEAD_SECONDS = (0.3, 1.0)  # before a fast reclosure
RUN_UP_SECONDS = (0.3, 3.0)  # from a small pump to a large fan
INRUSH_SECONDS = 1.5  # by then the dip is over, though a little inrush may remain

STANDING_LOAD_PU = (0.01, 0.05)  # a feeder's load is a few percent of the short-circuit current
STANDING_POWER_FACTOR = (0.8, 0.98)  # from industrial to residential
RESISTIVE_SHARE = (0.2, 0.7)  # of the load's power; the rest is drawn through an inductance
FEEDER_CHARGING_SHARE = (0.05, 0.4)  # of the network's capacitance to earth, beyond the recorder
GAIN_ERROR = 0.003  # either way on each channel, within class 0.5
NOISE = (2e-4, 2e-3)  # of the nominal voltage or the standing current: 74 to 54 dB


@dataclass(frozen=True, eq=False)
class GeneratedIncident:
    """A record of one incident, with the truth about it.

    Attributes
    ----------
    samples
        (6, n): Va, Vb and Vc in volts to earth, then Ia, Ib and Ic in amps, positive downstream.
    channels
        The rows' names.
    fs
        The sample rate, in hertz.
    frequency
        The nominal power frequency, in hertz. The true one is slightly off it.
    nominal
        RMS volts to earth.
    cause
        One of `CAUSES`.
    phases
        Of a fault, such as "AG".
    direction
        Where the cause lies, seen from the recorder.
    onset
        Seconds from the first sample.
    sequence
        How a fault ended. Empty for the other causes.
    earthing
        "solid", "resistor" or "isolated".
    """

    samples: Floats
    channels: tuple[str, ...]
    fs: float
    frequency: float
    nominal: float
    cause: str
    phases: str | None
    direction: Literal["downstream", "upstream"]
    onset: float
    sequence: tuple[str, ...]
    earthing: Earthing

    def recording(self) -> Recording:
        """As a recorder that was triggered by it would keep it, with units."""
        details = tuple(Channel(name, "V" if name[0] == "V" else "A") for name in self.channels)
        return Recording(
            ArraySource(self.samples), self.fs, details, frequency=self.frequency, trigger=self.onset
        )


def incident(cause: str, seed: int, *, fs: float = 6400, frequency: float | None = None) -> GeneratedIncident:
    """Simulate one incident in a random three-phase circuit.

    Parameters
    ----------
    cause
        "fault", "motor_start", "transformer_energizing", "capacitor_switching" or "switching".
    seed
        It chooses the circuit, the place and size of the incident, and the point on wave.
    fs
        Samples a second. There is no anti-alias filter, so a ring above half of it folds down.
    frequency
        The nominal power frequency in hertz. By default the seed chooses 50 or 60.

    Examples
    --------
    >>> made = incident("fault", 1)
    >>> len(made.samples), made.cause
    (6, 'fault')
    """
    if cause not in CAUSES:
        raise PQDError(f"unknown cause {cause!r}; choose from {', '.join(CAUSES)}")
    rng = generator(seed).spawn(len(CAUSES))[CAUSES.index(cause)]
    drawn = float(rng.choice((50, 60)))
    frequency = drawn if frequency is None else frequency
    check_rate(fs, frequency)
    actual = frequency * (1 + rng.uniform(-FREQUENCY_ERROR, FREQUENCY_ERROR))
    speed = TAU * actual  # radians a second
    supply = draw_supply(rng, fs / actual)
    on, downstream = TAU * rng.uniform(*LEAD_CYCLES), rng.random() < 0.5

    def until(end: float) -> Floats:
        return np.arange(0, end + TAU * TAIL_CYCLES, speed / fs)

    phases, dead = None, 0.0
    sequence: tuple[str, ...] = ()
    if cause == "fault":
        phases, branch = draw_fault(rng, supply)
        sequence = SEQUENCES[rng.choice(len(SEQUENCES), p=SEQUENCE_SHARES)]
        off = on + TAU * spanning(rng, FAULT_CYCLES)
        dead = speed * rng.uniform(*DEAD_SECONDS) if "reclosed" in sequence else 0.0
        angle = until(off + dead)
        response = switch(supply, branch, angle, on, off)
    elif cause == "motor_start":
        run_up = speed * spanning(rng, RUN_UP_SECONDS)
        angle = until(on + run_up)
        response = start_motor(rng, supply, angle, on, run_up)
    elif cause == "transformer_energizing":
        angle = until(on + speed * INRUSH_SECONDS)
        response = energize(rng, supply, angle, on)
    elif cause == "capacitor_switching":
        angle = until(on)
        response = switch(supply, draw_capacitor(rng, supply, actual), angle, on, None)
    else:
        angle, closing = until(on), rng.random() < 0.5
        response = switch(supply, draw_load(rng, supply), angle, *((on, None) if closing else (None, on)))
        on = min(response.opened.values(), default=on)

    live = np.ones((3, len(angle)), bool)
    if "tripped" in sequence:
        last = max(response.opened.values())
        live = angle < np.array([[response.opened.get(pole, last)] for pole in range(3)])
        if dead:
            live |= angle >= last + dead
    return GeneratedIncident(
        samples=_measure(rng, supply, angle, response, live, downstream),
        channels=CHANNELS,
        fs=float(fs),
        frequency=float(frequency),
        nominal=supply.nominal,
        cause=cause,
        phases=phases,
        direction="downstream" if downstream else "upstream",
        onset=on / speed,
        sequence=sequence,
        earthing=supply.earthing,
    )


def _measure(
    rng: np.random.Generator,
    supply: Supply,
    angle: Floats,
    response: Response,
    live: NDArray[np.bool_],
    downstream: bool,
) -> Floats:
    """Volts and amps at the recorder. The event's own current passes it only if the event is downstream."""
    emf = sinusoids(supply.emf, supply.orders, angle)
    voltage = live * (emf + response.neutral - supply.drop(response.current, response.slope))
    size = spanning(rng, STANDING_LOAD_PU)
    current = size * _standing_load(rng, supply, voltage, angle)
    current += rng.uniform(*FEEDER_CHARGING_SHARE) * response.charging / 3
    if downstream:
        current += response.current
    samples = np.vstack([voltage, live * current])
    samples *= 1 + rng.uniform(-GAIN_ERROR, GAIN_ERROR, (len(CHANNELS), 1))
    noise = np.repeat([spanning(rng, NOISE), size * spanning(rng, NOISE)], 3)[:, None] / np.sqrt(2)
    samples += noise * rng.standard_normal(samples.shape, np.float32)
    return samples * np.sqrt(2) * np.repeat([supply.nominal, supply.short_circuit_amps], 3)[:, None]


def _standing_load(rng: np.random.Generator, supply: Supply, voltage: Floats, angle: Floats) -> Floats:
    """The current of an unearthed load of unit admittance: a resistor in parallel with a lossy coil."""
    from scipy.signal import lfilter  # It is slow to import, and analysis does not need it.

    admittance = np.exp(-1j * np.arccos(rng.uniform(*STANDING_POWER_FACTOR)))
    conductance = rng.uniform(*RESISTIVE_SHARE) * admittance.real
    coil = 1 / (admittance - conductance)
    across = voltage - voltage.mean(axis=0)

    # The trapezoidal rule for X di/dt + R i = v, started in its steady state.
    inertia = 2 * coil.imag / angle[1]
    gain, memory = 1 / (inertia + coil.real), (inertia - coil.real) / (inertia + coil.real)
    first = (supply.emf / (coil.real + 1j * coil.imag * supply.orders)).real.sum(axis=1, keepdims=True)
    lagging, _ = lfilter([gain, gain], [1, -memory], across, zi=first - gain * across[:, :1])
    return conductance * across + lagging
