"""Random linear branches: faults, capacitor banks and loads. Units are those of `supply`."""

import numpy as np

from pqdcore.synth.circuits.branch import Branch
from pqdcore.synth.circuits.supply import Supply, coupled, spanning, unit_impedance

FAULT_SHARES = {  # Earth faults are the most common, but each kind comes often enough to be scored.
    **dict.fromkeys(("AG", "BG", "CG"), 0.14),
    **dict.fromkeys(("AB", "BC", "CA"), 0.08),
    **dict.fromkeys(("ABG", "BCG", "CAG"), 0.07),
    "ABC": 0.13,
}
RETAINED_PU = (0.1, 0.8)  # of the voltage that drives the fault, left at the bus: always a dip
LINE_X_OVER_R = (0.7, 4.0)  # from cables to overhead lines
LINE_ZERO_RATIO = (2.0, 4.0)  # Z0/Z1 of a line with an earth return
FAULT_RESISTANCE_RATIO = (0.02, 1.0)  # of the line's impedance up to the fault: from bolted to arcing
EARTH_RESISTANCE_RATIO = (
    0.01,
    0.8,
)  # of the neutral's impedance, so the neutral shifts by about half or more

RING_HZ = (300.0, 1200.0)  # of a bank against the source's inductance
RING_DAMPING = (0.05, 0.2)  # of critical; the ring lasts from a fraction of a cycle to about two
BANK_REACTANCE_PU = (0.02, 0.5)  # of the line or reactor before the bank

STEP_PU = (0.03, 0.08)  # the change in the bus voltage: a rapid voltage change, but seldom a dip
LOAD_POWER_FACTOR = (0.7, 0.95)  # mixed industrial load
REACTOR_X_OVER_R = (20.0, 100.0)  # a shunt reactor with its leads
REACTOR_SHARE = 0.35  # of the switchings


def _scale(source: complex, branch: complex, retained: float) -> float:
    """The factor k for which k * branch, fed through the source, keeps `retained` of the voltage."""
    ratio = source / branch
    spare = retained**-2 - 1
    return float((ratio.real + np.sqrt(ratio.real**2 + spare * abs(ratio) ** 2)) / spare)


def draw_fault(rng: np.random.Generator, supply: Supply) -> tuple[str, Branch]:
    """The phases of a fault, and the line up to it together with its resistance."""
    phases = str(rng.choice(list(FAULT_SHARES), p=list(FAULT_SHARES.values())))
    poles = tuple("ABC".index(letter) for letter in phases.removesuffix("G"))
    line = unit_impedance(spanning(rng, LINE_X_OVER_R))
    resistance, retained = spanning(rng, FAULT_RESISTANCE_RATIO), rng.uniform(*RETAINED_PU)
    impedance = coupled(line + resistance, line * rng.uniform(*LINE_ZERO_RATIO) + resistance)
    if len(poles) > 1:
        impedance *= _scale(supply.positive, line + resistance, retained)
    else:
        impedance *= _scale(supply.impedance[0, 0], impedance[0, 0], retained)
        if supply.earthing != "solid":
            impedance += np.eye(3) * spanning(rng, EARTH_RESISTANCE_RATIO) / abs(supply.neutral)
    return phases, Branch(impedance, poles, earthed=phases.endswith("G"))


def draw_capacitor(rng: np.random.Generator, supply: Supply, frequency: float) -> Branch:
    """An uncharged bank. Its series resistance stands for all that damps the ring."""
    order, own = spanning(rng, RING_HZ) / frequency, spanning(rng, BANK_REACTANCE_PU)
    reactance = supply.positive.imag + own
    resistance = max(2 * spanning(rng, RING_DAMPING) * order * reactance - supply.positive.real, 0)
    earthed = supply.earthing == "solid" and rng.random() < 0.5
    impedance = complex(resistance, own)
    return Branch(coupled(impedance, impedance), earthed=earthed, capacitive_reactance=order**2 * reactance)


def draw_load(rng: np.random.Generator, supply: Supply) -> Branch:
    """A block of load, or a shunt reactor."""
    if rng.random() < REACTOR_SHARE:
        impedance = unit_impedance(spanning(rng, REACTOR_X_OVER_R))
    else:
        impedance = complex(np.exp(1j * np.arccos(rng.uniform(*LOAD_POWER_FACTOR))))
    impedance *= _scale(supply.positive, impedance, 1 - rng.uniform(*STEP_PU))
    return Branch(coupled(impedance, impedance))
