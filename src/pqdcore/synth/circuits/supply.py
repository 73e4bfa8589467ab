"""The supply, as seen from the bus.

All is per unit: voltage of the nominal peak, impedance of the source's, and so current of the three-phase
short-circuit current. Time is an angle, in radians of the power frequency.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pqdcore.synth.draws import TAU

Floats = NDArray[np.float64]
Complexes = NDArray[np.complex128]
Range = tuple[float, float]
Earthing = Literal["solid", "resistor", "isolated"]

ROTATION = np.exp(-1j * TAU / 3 * np.arange(3))  # A, B and C in positive sequence

LV_VOLTS = (120.0, 230.0, 277.0)  # to earth
MV_VOLTS = (3810.0, 6350.0, 7200.0, 11550.0, 19050.0)  # to earth, of 6.6, 11, 12.47, 20 and 33 kV systems
LV_SHARE = 0.3  # of the records; the rest are split evenly among the three earthings at MV
SHORT_CIRCUIT_AMPS = (3e3, 20e3)  # within the ratings of common switchgear
LV_X_OVER_R = (1.5, 5.0)  # a small transformer and cables
MV_X_OVER_R = (4.0, 15.0)  # a large transformer and lines
ZERO_SEQUENCE_RATIO = (0.8, 2.5)  # Z0/Z1 without the neutral: under 1 at a transformer, more down a line
CHARGING_PU = (0.002, 0.015)  # the earth-fault current of an isolated network: tens of amps
LEAKAGE_SHARE = (0.03, 0.1)  # of the charging current, lost in insulation and voltage transformers
RESISTOR_PU = (0.02, 0.15)  # the earth-fault current that a neutral resistor allows: hundreds of amps
SOLID_PU = 1e3  # a conductance so high that the neutral stays at earth
LEVEL_PU = (0.98, 1.04)  # a regulated bus
UNBALANCE = (0.001, 0.01)  # negative over positive sequence; under half of the usual 2 % limit
HARMONICS_PU = {5: 0.012, 7: 0.008, 11: 0.004}  # the most of each order; those of six-pulse rectifiers


def spanning(rng: np.random.Generator, limits: Range) -> float:
    """A draw that is even on a log scale."""
    return float(np.exp(rng.uniform(*np.log(limits))))


def unit_impedance(x_over_r: float) -> complex:
    return complex(np.exp(1j * np.arctan(x_over_r)))


def coupled(positive: complex, zero: complex) -> Complexes:
    """The (3, 3) phase impedances of a symmetrical element with these sequence impedances."""
    return np.asarray(positive * np.eye(3) + (zero - positive) / 3, complex)


def sinusoids(phasors: Complexes, orders: Floats, angle: Floats) -> Floats:
    """(rows, samples), from (rows, orders) phasors."""
    angles = np.outer(orders, angle)
    return phasors.real @ np.cos(angles) - phasors.imag @ np.sin(angles)


@dataclass(frozen=True)
class Supply:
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
        return coupled(self.positive, self.zero)

    def drop(self, current: Floats, slope: Floats) -> Floats:
        """The voltage across the source impedance, for a current and its derivative."""
        return self.impedance.real @ current + self.impedance.imag @ slope


def draw_supply(rng: np.random.Generator, samples_per_cycle: float) -> Supply:
    low = rng.random() < LV_SHARE
    earthings: tuple[Earthing, ...] = ("solid",) if low else ("solid", "resistor", "isolated")
    earthing = earthings[rng.integers(len(earthings))]
    positive = unit_impedance(spanning(rng, LV_X_OVER_R if low else MV_X_OVER_R))
    charging = spanning(rng, CHARGING_PU)
    conductance = {
        "solid": SOLID_PU,
        "resistor": spanning(rng, RESISTOR_PU),
        "isolated": charging * rng.uniform(*LEAKAGE_SHARE),
    }[earthing]

    orders = np.array([1.0, *HARMONICS_PU])
    sizes = np.array([rng.uniform(*LEVEL_PU), *(rng.uniform(0, most) for most in HARMONICS_PU.values())])
    emf = ROTATION[:, None] ** orders * sizes * np.exp(1j * rng.uniform(0, TAU, len(orders)))
    emf[:, 0] += rng.uniform(*UNBALANCE) * np.exp(1j * rng.uniform(0, TAU)) * ROTATION.conj()
    sampled = orders < samples_per_cycle / 2
    return Supply(
        nominal=float(rng.choice(LV_VOLTS if low else MV_VOLTS)),
        short_circuit_amps=spanning(rng, SHORT_CIRCUIT_AMPS),
        earthing=earthing,
        positive=positive,
        zero=positive * spanning(rng, ZERO_SEQUENCE_RATIO),
        neutral=complex(conductance, charging),
        orders=orders[sampled],
        emf=emf[:, sampled],
    )
