"""Three-phase circuits with currents: a supply, a feeder with a load, one incident, and a recorder.

All is per unit: voltage of the nominal peak, impedance of the source's, and so current of the three-phase
short-circuit current. Time is an angle, in radians of the power frequency.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import check_rate
from pqdcore.errors import PQDError
from pqdcore.recording import ArraySource, Channel, Recording
from pqdcore.synth.draws import TAU, Floats, generator

Complexes = NDArray[np.complex128]
Earthing = Literal["solid", "resistor", "isolated"]

ROTATION = np.exp(-1j * TAU / 3 * np.arange(3))  # Phases A, B and C are in positive sequence.

LV_VOLTS = (120.0, 230.0, 277.0)  # These are to earth.
# These are to earth, in 6.6, 11, 12.47, 20 and 33 kV systems.
MV_VOLTS = (3810.0, 6350.0, 7200.0, 11550.0, 19050.0)
LV_SHARE = 0.3  # The other circuits are at MV, and split evenly among the three earthings.
SHORT_CIRCUIT_AMPS = (3e3, 20e3)  # This is within the ratings of common switchgear.
LV_X_OVER_R = (1.5, 5.0)  # The source is a small transformer and cables.
MV_X_OVER_R = (4.0, 15.0)  # The source is a large transformer and lines.
# Without the neutral, Z0/Z1 is under 1 at a transformer, and more down a line.
ZERO_SEQUENCE_RATIO = (0.8, 2.5)
CHARGING_PU = (0.002, 0.015)  # The earth-fault current of an isolated network is tens of amps.
LEAKAGE_SHARE = (0.03, 0.1)  # Insulation and voltage transformers lose this share of the charging current.
RESISTOR_PU = (0.02, 0.15)  # A neutral resistor allows an earth-fault current of hundreds of amps.
SOLID_PU = 1e3  # This conductance is so high that the neutral stays at earth.
LEVEL_PU = (0.98, 1.04)  # The bus is regulated.
UNBALANCE = (0.001, 0.01)  # Negative over positive sequence stays under half of the usual 2 % limit.
HARMONICS_PU = {5: 0.012, 7: 0.008, 11: 0.004}  # Six-pulse rectifiers leave at most this much of each order.


def _spanning(rng: np.random.Generator, limits: tuple[float, float]) -> float:
    """A draw that is even on a log scale."""
    return float(np.exp(rng.uniform(*np.log(limits))))


def _unit_impedance(x_over_r: float) -> complex:
    return complex(np.exp(1j * np.arctan(x_over_r)))


def _coupled(positive: complex, zero: complex) -> Complexes:
    """The (3, 3) phase impedances of a symmetrical element with these sequence impedances."""
    return np.asarray(positive * np.eye(3) + (zero - positive) / 3, complex)


def _sinusoids(phasors: Complexes, orders: Floats, angle: Floats) -> Floats:
    """(rows, samples), from (rows, orders) phasors."""
    angles = np.outer(orders, angle)
    return phasors.real @ np.cos(angles) - phasors.imag @ np.sin(angles)


@dataclass(frozen=True)
class _Supply:
    """The Thevenin equivalent at the bus. The network's capacitance to earth is lumped at its neutral."""

    nominal: float
    short_circuit_amps: float
    earthing: Earthing
    positive: complex
    zero: complex
    neutral: complex
    """The admittance from the neutral to earth."""
    orders: Floats
    emf: Complexes
    """(3, orders) phasors, the fundamental first."""

    @property
    def impedance(self) -> Complexes:
        return _coupled(self.positive, self.zero)

    def drop(self, current: Floats, slope: Floats) -> Floats:
        """The voltage across the source impedance, for a current and its derivative."""
        return self.impedance.real @ current + self.impedance.imag @ slope


def _draw_supply(rng: np.random.Generator, samples_per_cycle: float) -> _Supply:
    is_lv = rng.random() < LV_SHARE
    earthings: tuple[Earthing, ...] = ("solid",) if is_lv else ("solid", "resistor", "isolated")
    earthing = earthings[rng.integers(len(earthings))]
    positive = _unit_impedance(_spanning(rng, LV_X_OVER_R if is_lv else MV_X_OVER_R))
    charging = _spanning(rng, CHARGING_PU)
    conductance = {
        "solid": SOLID_PU,
        "resistor": _spanning(rng, RESISTOR_PU),
        "isolated": charging * rng.uniform(*LEAKAGE_SHARE),
    }[earthing]

    orders = np.array([1.0, *HARMONICS_PU])
    sizes = np.array([rng.uniform(*LEVEL_PU), *(rng.uniform(0, most) for most in HARMONICS_PU.values())])
    emf = ROTATION[:, None] ** orders * sizes * np.exp(1j * rng.uniform(0, TAU, len(orders)))
    emf[:, 0] += rng.uniform(*UNBALANCE) * np.exp(1j * rng.uniform(0, TAU)) * ROTATION.conj()
    sampled = orders < samples_per_cycle / 2
    return _Supply(
        nominal=float(rng.choice(LV_VOLTS if is_lv else MV_VOLTS)),
        short_circuit_amps=_spanning(rng, SHORT_CIRCUIT_AMPS),
        earthing=earthing,
        positive=positive,
        zero=positive * _spanning(rng, ZERO_SEQUENCE_RATIO),
        neutral=complex(conductance, charging),
        orders=orders[sampled],
        emf=emf[:, sampled],
    )


MODE_LIFE_TIME_CONSTANTS = 25.0  # After so many, a natural mode is far below any noise.
ZERO_SEARCH_ANGLES = np.linspace(0, 2 * TAU, 513)  # Two cycles hold a current zero, despite any offset.


@dataclass(frozen=True)
class _Branch:
    """A star of series R, L and C on some phases. Its star point is earthed or floats."""

    impedance: Complexes
    """(3, 3) resistance and inductive reactance."""
    poles: tuple[int, ...] = (0, 1, 2)
    earthed: bool = False
    capacitive_reactance: float = 0.0


@dataclass
class _Response:
    """What an event draws from the bus. Its angles count from the first sample."""

    current: Floats
    slope: Floats
    """The derivative of the current."""
    neutral: Floats | float = 0.0
    """The voltage from the supply's neutral to earth."""
    charging: Floats | float = 0.0
    """The current into the whole network's capacitance to earth."""
    opened: dict[int, float] = field(default_factory=dict)
    """The angle at which each pole opened."""


class _Stage:
    """The circuit while some poles are closed. Its state is loop currents, loop charges, neutral voltage."""

    def __init__(self, supply: _Supply, branch: _Branch, poles: list[int]) -> None:
        closed = np.eye(3)[:, poles]
        loops = closed if branch.earthed else closed[:, :-1] - closed[:, 1:]
        count = loops.shape[1]
        self.loops = loops
        self.count = count
        impedance = loops.T @ (supply.impedance + branch.impedance) @ loops
        drive = np.linalg.solve(impedance.imag, loops.T)

        # The state's derivative is system @ state + forcing.
        system = np.zeros((2 * count + 1, 2 * count + 1))
        system[:count, :count] = -np.linalg.solve(impedance.imag, impedance.real)
        system[:count, count:-1] = -branch.capacitive_reactance * drive @ loops
        system[:count, -1] = drive.sum(axis=1)
        system[count:-1, :count] = np.eye(count)
        system[-1, :count] = -loops.sum(axis=0) / supply.neutral.imag
        system[-1, -1] = -supply.neutral.real / supply.neutral.imag

        forcing = np.zeros((len(system), len(supply.orders), 1), complex)
        forcing[:count, :, 0] = drive @ supply.emf
        matrices = 1j * supply.orders[:, None, None] * np.eye(len(system)) - system
        self.steady = np.linalg.solve(matrices, forcing.swapaxes(0, 1))[:, :, 0].T.astype(complex)
        self.orders = supply.orders
        self.rates, self.shapes = np.linalg.eig(system)
        self.start = 0.0
        self.modes = np.zeros_like(self.shapes)

    def begin(self, start: float, current: Floats, neutral: float) -> None:
        """Add the natural modes that carry the currents and the neutral voltage on without a step."""
        state = np.r_[np.linalg.pinv(self.loops) @ current, np.zeros(self.count), neutral]
        steady = _sinusoids(self.steady, self.orders, np.array([start]))[:, 0]
        self.start = start
        self.modes = self.shapes * np.linalg.solve(self.shapes, state - steady)

    def at(self, angle: Floats) -> Floats:
        """(8, samples): the three currents and the neutral voltage, then their derivatives."""
        steady = self._by_phase(self.steady)
        modes = self._by_phase(self.modes)
        waves = _sinusoids(np.vstack([steady, 1j * self.orders * steady]), self.orders, angle)
        age = angle - self.start
        for rate, mode in zip(self.rates, modes.T, strict=True):
            if mode.any():
                alive = np.count_nonzero(-rate.real * age < MODE_LIFE_TIME_CONSTANTS)
                waves[:, :alive] += np.outer(np.r_[mode, rate * mode], np.exp(rate * age[:alive])).real
        return waves

    def _by_phase(self, state: NDArray[Any]) -> NDArray[Any]:
        """The rows of the three currents and the neutral voltage, from those of a state."""
        return np.vstack([self.loops @ state[: self.count], state[-1:]])

    def next_zero(self, after: float, poles: list[int]) -> tuple[float, int]:
        """When a current next passes through zero, and on which pole."""
        angle = after + ZERO_SEARCH_ANGLES
        current = self.at(angle)[poles]
        step, row = np.argwhere((current[:, :-1] * current[:, 1:]).T <= 0)[0]
        before, beyond = current[row, step : step + 2]
        return float(angle[step] + ZERO_SEARCH_ANGLES[1] * before / (before - beyond)), poles[row]


def _switch(
    supply: _Supply, branch: _Branch, angle: Floats, on: float | None, off: float | None
) -> _Response:
    """Close the branch at `on` (None: long ago), and open each pole at its first current zero after `off`."""
    poles = list(branch.poles)
    stage = _Stage(supply, branch, poles)
    if on is not None:
        stage.begin(on, np.zeros(3), 0.0)
    waves = np.zeros((8, len(angle)))
    opened = {}
    while off is not None and poles:
        off, pole = stage.next_zero(off, poles)
        span = slice(*np.searchsorted(angle, (stage.start, off)))
        waves[:, span] = stage.at(angle[span])
        last = stage.at(np.array([off]))[:, 0]
        opened.update(dict.fromkeys(poles if stage.count == 1 else [pole], off))
        poles = [one for one in poles if one not in opened]
        stage = _Stage(supply, branch, poles)
        stage.begin(off, last[:3], last[3])
    first = np.searchsorted(angle, stage.start)
    waves[:, first:] = stage.at(angle[first:])
    return _Response(waves[:3], waves[4:7], waves[3], supply.neutral.imag * waves[7], opened)


FAULT_SHARES = {  # Earth faults are the most common, but each kind comes often enough to be scored.
    **dict.fromkeys(("AG", "BG", "CG"), 0.14),
    **dict.fromkeys(("AB", "BC", "CA"), 0.08),
    **dict.fromkeys(("ABG", "BCG", "CAG"), 0.07),
    "ABC": 0.13,
}
# The bus keeps this share of the voltage that drives the fault, so there is always a sag.
RESIDUAL_PU = (0.1, 0.8)
LINE_X_OVER_R = (0.7, 4.0)  # This ranges from cables to overhead lines.
LINE_ZERO_RATIO = (2.0, 4.0)  # This is Z0/Z1 of a line with an earth return.
# Against the line's impedance up to the fault, this ranges from bolted to arcing.
FAULT_RESISTANCE_RATIO = (0.02, 1.0)
# This is against the neutral's impedance, so the neutral shifts by about half or more.
EARTH_RESISTANCE_RATIO = (0.01, 0.8)

OSCILLATION_HZ = (300.0, 1200.0)  # A bank rings against the source's inductance.
# With this share of critical damping, an oscillation lasts from a fraction of a cycle to about two.
OSCILLATION_DAMPING = (0.05, 0.2)
BANK_REACTANCE_PU = (0.02, 0.5)  # A line or a reactor lies before the bank.

STEP_PU = (0.03, 0.08)  # Such a step in the bus voltage is a rapid voltage change, but seldom a sag.
LOAD_POWER_FACTOR = (0.7, 0.95)  # The load is a mixed industrial one.
REACTOR_X_OVER_R = (20.0, 100.0)  # This is a shunt reactor with its leads.
REACTOR_SHARE = 0.35  # This share of the switchings is of a reactor.


def _scale(source: complex, branch: complex, residual: float) -> float:
    """The factor k for which k * branch, fed through the source, keeps `residual` of the voltage."""
    ratio = source / branch
    spare = residual**-2 - 1
    return float((ratio.real + np.sqrt(ratio.real**2 + spare * abs(ratio) ** 2)) / spare)


def _draw_fault(rng: np.random.Generator, supply: _Supply) -> tuple[str, _Branch]:
    """The phases of a fault, and the line up to it together with its resistance."""
    phases = str(rng.choice(list(FAULT_SHARES), p=list(FAULT_SHARES.values())))
    poles = tuple("ABC".index(letter) for letter in phases.removesuffix("G"))
    line = _unit_impedance(_spanning(rng, LINE_X_OVER_R))
    resistance = _spanning(rng, FAULT_RESISTANCE_RATIO)
    residual = rng.uniform(*RESIDUAL_PU)
    impedance = _coupled(line + resistance, line * rng.uniform(*LINE_ZERO_RATIO) + resistance)
    if len(poles) > 1:
        impedance *= _scale(supply.positive, line + resistance, residual)
    else:
        impedance *= _scale(supply.impedance[0, 0], impedance[0, 0], residual)
        if supply.earthing != "solid":
            impedance += np.eye(3) * _spanning(rng, EARTH_RESISTANCE_RATIO) / abs(supply.neutral)
    return phases, _Branch(impedance, poles, earthed=phases.endswith("G"))


def _draw_capacitor(rng: np.random.Generator, supply: _Supply, frequency: float) -> _Branch:
    """An uncharged bank. Its series resistance stands for all that damps the oscillation."""
    order = _spanning(rng, OSCILLATION_HZ) / frequency
    own = _spanning(rng, BANK_REACTANCE_PU)
    reactance = supply.positive.imag + own
    resistance = max(2 * _spanning(rng, OSCILLATION_DAMPING) * order * reactance - supply.positive.real, 0)
    earthed = supply.earthing == "solid" and rng.random() < 0.5
    impedance = complex(resistance, own)
    return _Branch(_coupled(impedance, impedance), earthed=earthed, capacitive_reactance=order**2 * reactance)


def _draw_load(rng: np.random.Generator, supply: _Supply) -> _Branch:
    """A block of load, or a shunt reactor."""
    if rng.random() < REACTOR_SHARE:
        impedance = _unit_impedance(_spanning(rng, REACTOR_X_OVER_R))
    else:
        impedance = complex(np.exp(1j * np.arccos(rng.uniform(*LOAD_POWER_FACTOR))))
    impedance *= _scale(supply.positive, impedance, 1 - rng.uniform(*STEP_PU))
    return _Branch(_coupled(impedance, impedance))


LOCKED_IMPEDANCE_PU = (2.5, 9.0)  # The bus sags by 10 to 28 %.
LOCKED_POWER_FACTOR = (0.15, 0.4)  # This ranges from large motors to small ones.
ROTOR_SHARE = 0.5  # The rotor has this share of the resistance at standstill.
# At this many times the locked impedance, the no-load current is a third of the rated one.
MAGNETIZING_RATIO = (15.0, 25.0)
# At this share of the slip of peak torque, a motor draws about a sixth of its starting current.
RUNNING_SLIP_RATIO = (0.08, 0.16)
SLIP_STEPS = 400  # These are enough for a smooth run-up.
# The run-up stops short by this share of the running slip, since the rest would take forever.
SETTLED = 0.005

SATURATED_REACTANCE_PU = (1.5, 6.0)  # With this air-cored winding, the first peak visibly lowers the bus.
KNEE_PU = (1.1, 1.25)  # Grain-oriented steel saturates at this many times the nominal peak flux.
RESIDUAL_FLUX_PU = (0.2, 0.8)  # A core keeps this after it is switched off.
MIN_OFFSET_PU = 0.9  # With less flux offset on the worst limb, a closing draws too little to be seen.
WINDING_R_OVER_X = (0.005, 0.03)  # With the source's resistance, this sets how fast the inrush decays.
FLUX_STEPS = 200  # These are enough for a smooth decay.
LEAST_EXCESS_PU = 1e-4  # The inrush has ended when the flux is only this far above the knee.
DELTA = np.eye(3) - np.roll(np.eye(3), 1, axis=1)  # The rows are AB, BC and CA.


def _start_motor(
    rng: np.random.Generator, supply: _Supply, angle: Floats, on: float, run_up: float
) -> _Response:
    """An induction motor started direct on line, which drives a fan up to speed in the angle `run_up`."""
    locked = _spanning(rng, LOCKED_IMPEDANCE_PU) * np.exp(1j * np.arccos(rng.uniform(*LOCKED_POWER_FACTOR)))
    rotor = ROTOR_SHARE * locked.real
    running = rng.uniform(*RUNNING_SLIP_RATIO) * rotor / locked.imag
    slip = running + np.geomspace(1 - running, SETTLED * running, SLIP_STEPS)
    working = locked - rotor + rotor / slip
    motor = 1 / (1 / working + 1 / (1j * rng.uniform(*MAGNETIZING_RATIO) * abs(locked)))
    admittance = 1 / (supply.positive + motor)

    torque = np.abs(admittance * motor / working) ** 2 * rotor / slip
    fan = np.interp(running, slip[::-1], torque[::-1]) * (1 - slip) ** 2 * (1 - SETTLED)
    elapsed = np.r_[0, np.cumsum(-np.diff(slip) / (torque - fan)[:-1])]

    age = np.maximum(angle - on, 0)
    emf = ROTATION * np.mean(supply.emf[:, 0] / ROTATION)
    turning = np.interp(age, elapsed * run_up / elapsed[-1], admittance) * np.exp(1j * angle)
    loop = supply.positive + locked
    damping = loop.real / loop.imag
    offset = -admittance[0] * np.exp(1j * on) * np.exp(-damping * age)
    closed = angle >= on
    current = np.outer(emf, closed * (turning + offset)).real
    return _Response(current, np.outer(emf, closed * (1j * turning - damping * offset)).real)


def _energize(rng: np.random.Generator, supply: _Supply, angle: Floats, on: float) -> _Response:
    """An unloaded transformer, in delta or earthed star. Each limb saturates alone, above a sharp knee."""
    star = supply.earthing == "solid" and rng.random() < 0.5
    windings = np.eye(3) if star else DELTA / np.sqrt(3)
    emf = windings @ supply.emf[:, 0]
    turning = np.outer(emf, np.exp(1j * angle))
    source = np.diag(windings @ supply.impedance @ windings.T)
    winding = _unit_impedance(1 / _spanning(rng, WINDING_R_OVER_X)) * _spanning(rng, SATURATED_REACTANCE_PU)
    loop = source + winding
    knee = rng.uniform(*KNEE_PU)

    offsets = np.zeros(3)
    while np.abs(offsets).max() < MIN_OFFSET_PU:
        residual = rng.uniform(*RESIDUAL_FLUX_PU) * (ROTATION * np.exp(1j * rng.uniform(0, TAU))).real
        offsets = residual - (emf * np.exp(1j * on)).imag

    flux = turning.imag.copy()
    age = np.maximum(angle - on, 0)
    for limb, offset in enumerate(offsets):
        flux[limb] += np.sign(offset) * _flux_offset(abs(offset), abs(emf[limb]), knee, loop[limb], age)
    saturated = (np.abs(flux) > knee) * (angle >= on) / loop.imag[:, None]
    current = saturated * (flux - knee * np.sign(flux))
    slope = saturated * turning.real
    return _Response(windings.T @ current, windings.T @ slope)


def _flux_offset(first: float, swing: float, knee: float, loop: complex, age: Floats) -> Floats:
    """A limb's flux offset, which the resistance wears down by the mean current of each cycle."""
    if first + swing - knee <= LEAST_EXCESS_PU:
        return np.full_like(age, first)
    excess = np.geomspace(first + swing - knee, LEAST_EXCESS_PU, FLUX_STEPS)
    half_width = np.arccos(1 - excess / swing)
    mean_current = swing * (np.sin(half_width) - half_width * np.cos(half_width)) / (np.pi * loop.imag)
    elapsed = np.r_[0, np.cumsum(-np.diff(excess) / (loop.real * mean_current[:-1]))]
    return np.interp(age, elapsed, excess) + knee - swing


CAUSES = ("fault", "motor_start", "transformer_energizing", "capacitor_switching", "switching")
"""The causes that `incident` can simulate."""
RECORDED_CHANNELS = ("Va", "Vb", "Vc", "Ia", "Ib", "Ic")
SEQUENCES = (("cleared",), ("tripped",), ("tripped", "reclosed"))
SEQUENCE_SHARES = (0.6, 0.2, 0.2)  # Most faults that a recorder sees are cleared by another's breaker.

FREQUENCY_ERROR = 0.004  # This share of the nominal, either way, is 0.2 Hz at 50 Hz.
CLEAN_CYCLES = (10.0, 14.0)  # So many come before the onset.
TAIL_CYCLES = 16.0  # The circuit settles for so long after the last change.
CLEARING_CYCLES = (2.5, 25.0)  # This ranges from a fast breaker to a time-graded relay.
DEAD_SECONDS = (0.3, 1.0)  # The line is dead for so long before a fast reclosure.
RUN_UP_SECONDS = (0.3, 3.0)  # This ranges from a small pump to a large fan.
INRUSH_SECONDS = 1.5  # By then the sag is over, though a little inrush may remain.

STANDING_LOAD_PU = (0.01, 0.05)  # A feeder's load is a few percent of the short-circuit current.
STANDING_POWER_FACTOR = (0.8, 0.98)  # This ranges from industrial to residential.
RESISTIVE_SHARE = (0.2, 0.7)  # The rest of the load's power is drawn through an inductance.
# This share of the network's capacitance to earth lies beyond the recorder.
FEEDER_CHARGING_SHARE = (0.05, 0.4)
GAIN_ERROR = 0.003  # Each channel errs by up to this, either way, which is within class 0.5.
NOISE = (2e-4, 2e-3)  # The noise lies 74 to 54 dB below the nominal voltage or the standing current.


@dataclass(frozen=True, eq=False)
class GeneratedIncident:
    """A recording of one incident, with the truth about it.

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
        The phases of a fault, such as "AG". It is None for the other causes.
    direction
        Where the cause lies, seen from the recorder.
    onset
        Seconds from the first sample.
    sequence
        How a fault ended: ("cleared",) if the voltage recovers, ("tripped",) if the recorder loses its
        supply, and ("tripped", "reclosed") if the supply returns. It is empty for the other causes.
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
        """The samples as a `Recording`, with their units, and with the trigger at the onset."""
        details = tuple(Channel(name, "V" if name[0] == "V" else "A") for name in self.channels)
        return Recording(
            ArraySource(self.samples), self.fs, details, frequency=self.frequency, trigger=self.onset
        )


def incident(cause: str, seed: int, *, fs: float = 6400, frequency: float | None = None) -> GeneratedIncident:
    """Simulate one incident in a random three-phase circuit.

    The circuit is a source impedance, a bus, and a recorder at the head of a loaded feeder. The incident is
    on that feeder (downstream) or elsewhere on the bus (upstream), after 10 to 14 clean cycles. The supply
    is 120 V to 19 kV to earth, with slight harmonics, unbalance, frequency error and noise.

    Parameters
    ----------
    cause
        "fault", "motor_start", "transformer_energizing", "capacitor_switching" or "switching".
    seed
        It chooses the circuit, the place and size of the incident, and the point on wave.
    fs
        Samples a second. There is no anti-alias filter, so an oscillation above half of it folds down.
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
    # It is drawn even if it is given, so that a seed always gives the same circuit.
    drawn = float(rng.choice((50, 60)))
    if frequency is None:
        frequency = drawn
    check_rate(fs, frequency)
    actual = frequency * (1 + rng.uniform(-FREQUENCY_ERROR, FREQUENCY_ERROR))
    radians_per_second = TAU * actual
    supply = _draw_supply(rng, fs / actual)
    on = TAU * rng.uniform(*CLEAN_CYCLES)
    downstream = rng.random() < 0.5

    def until(end: float) -> Floats:
        return np.arange(0, end + TAU * TAIL_CYCLES, radians_per_second / fs)

    phases = None
    dead = 0.0
    sequence: tuple[str, ...] = ()
    if cause == "fault":
        phases, branch = _draw_fault(rng, supply)
        sequence = SEQUENCES[rng.choice(len(SEQUENCES), p=SEQUENCE_SHARES)]
        off = on + TAU * _spanning(rng, CLEARING_CYCLES)
        dead = radians_per_second * rng.uniform(*DEAD_SECONDS) if "reclosed" in sequence else 0.0
        angle = until(off + dead)
        response = _switch(supply, branch, angle, on, off)
    elif cause == "motor_start":
        run_up = radians_per_second * _spanning(rng, RUN_UP_SECONDS)
        angle = until(on + run_up)
        response = _start_motor(rng, supply, angle, on, run_up)
    elif cause == "transformer_energizing":
        angle = until(on + radians_per_second * INRUSH_SECONDS)
        response = _energize(rng, supply, angle, on)
    elif cause == "capacitor_switching":
        angle = until(on)
        response = _switch(supply, _draw_capacitor(rng, supply, actual), angle, on, None)
    else:
        angle = until(on)
        closing = rng.random() < 0.5
        load = _draw_load(rng, supply)
        if closing:
            response = _switch(supply, load, angle, on, None)
        else:
            response = _switch(supply, load, angle, None, on)
            on = min(response.opened.values())

    live = np.ones((3, len(angle)), bool)
    if "tripped" in sequence:
        last = max(response.opened.values())
        live = angle < np.array([[response.opened.get(pole, last)] for pole in range(3)])
        if dead:
            live |= angle >= last + dead
    return GeneratedIncident(
        samples=_measure(rng, supply, angle, response, live, downstream),
        channels=RECORDED_CHANNELS,
        fs=float(fs),
        frequency=float(frequency),
        nominal=supply.nominal,
        cause=cause,
        phases=phases,
        direction="downstream" if downstream else "upstream",
        onset=on / radians_per_second,
        sequence=sequence,
        earthing=supply.earthing,
    )


def _measure(
    rng: np.random.Generator,
    supply: _Supply,
    angle: Floats,
    response: _Response,
    live: NDArray[np.bool_],
    downstream: bool,
) -> Floats:
    """Volts and amps at the recorder. The event's own current passes it only if the event is downstream."""
    emf = _sinusoids(supply.emf, supply.orders, angle)
    voltage = live * (emf + response.neutral - supply.drop(response.current, response.slope))
    size = _spanning(rng, STANDING_LOAD_PU)
    current = size * _standing_load(rng, supply, voltage, angle)
    current += rng.uniform(*FEEDER_CHARGING_SHARE) * response.charging / 3
    if downstream:
        current += response.current
    samples = np.vstack([voltage, live * current])
    samples *= 1 + rng.uniform(-GAIN_ERROR, GAIN_ERROR, (len(RECORDED_CHANNELS), 1))
    noise = np.repeat([_spanning(rng, NOISE), size * _spanning(rng, NOISE)], 3)[:, None] / np.sqrt(2)
    samples += noise * rng.standard_normal(samples.shape, np.float32)
    return samples * np.sqrt(2) * np.repeat([supply.nominal, supply.short_circuit_amps], 3)[:, None]


def _standing_load(rng: np.random.Generator, supply: _Supply, voltage: Floats, angle: Floats) -> Floats:
    """The current of an unearthed load of unit admittance: a resistor in parallel with a lossy coil."""
    from scipy.signal import lfilter  # It is slow to import, and analysis does not need it.

    admittance = np.exp(-1j * np.arccos(rng.uniform(*STANDING_POWER_FACTOR)))
    conductance = rng.uniform(*RESISTIVE_SHARE) * admittance.real
    coil = 1 / (admittance - conductance)
    across = voltage - voltage.mean(axis=0)

    # The trapezoidal rule for X di/dt + R i = v, started in its steady state.
    inertia = 2 * coil.imag / angle[1]
    gain = 1 / (inertia + coil.real)
    memory = (inertia - coil.real) / (inertia + coil.real)
    first = (supply.emf / (coil.real + 1j * coil.imag * supply.orders)).real.sum(axis=1, keepdims=True)
    lagging, _ = lfilter([gain, gain], [1, -memory], across, zi=first - gain * across[:, :1])
    return conductance * across + lagging
