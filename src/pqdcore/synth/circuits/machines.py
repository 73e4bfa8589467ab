"""The currents of a starting motor and of a transformer that is switched on. Units are those of `supply`."""

import numpy as np

from pqdcore.synth.circuits.branch import Response
from pqdcore.synth.circuits.supply import ROTATION, Floats, Supply, spanning, unit_impedance
from pqdcore.synth.draws import TAU

LOCKED_IMPEDANCE_PU = (2.5, 9.0)  # the bus dips by 10 to 28 %
LOCKED_POWER_FACTOR = (0.15, 0.4)  # from large motors to small ones
ROTOR_SHARE = 0.5  # of the resistance at standstill
MAGNETIZING_RATIO = (15.0, 25.0)  # of the locked impedance: the no-load current is a third of the rated one
RUNNING_SLIP_RATIO = (0.08, 0.16)  # of the slip of peak torque: it runs on about a sixth of the start current
SLIP_STEPS = 400  # enough for a smooth run-up
SETTLED = 0.005  # the share of the running slip by which the run-up stops short; the rest would take forever

SATURATED_REACTANCE_PU = (1.5, 6.0)  # of the air-cored winding, for a first peak that dips the bus visibly
KNEE_PU = (1.1, 1.25)  # of the nominal peak flux, for grain-oriented steel
RESIDUAL_FLUX_PU = (0.2, 0.8)  # what a core keeps after it is switched off
MIN_OFFSET_PU = 0.9  # of flux on the worst limb; a luckier closing draws too little to be seen
WINDING_R_OVER_X = (0.005, 0.03)  # with the source's resistance, it sets how fast the inrush decays
FLUX_STEPS = 200  # enough for a smooth decay
LEAST_EXCESS_PU = 1e-4  # of flux above the knee, where the inrush has ended
DELTA = np.eye(3) - np.roll(np.eye(3), 1, axis=1)  # rows AB, BC and CA


def start_motor(
    rng: np.random.Generator, supply: Supply, angle: Floats, on: float, run_up: float
) -> Response:
    """An induction motor started direct on line, which drives a fan up to speed in the angle `run_up`."""
    locked = spanning(rng, LOCKED_IMPEDANCE_PU) * np.exp(1j * np.arccos(rng.uniform(*LOCKED_POWER_FACTOR)))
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
    return Response(current, np.outer(emf, closed * (1j * turning - damping * offset)).real)


def energize(rng: np.random.Generator, supply: Supply, angle: Floats, on: float) -> Response:
    """An unloaded transformer, in delta or earthed star. Each limb saturates alone, above a sharp knee."""
    star = supply.earthing == "solid" and rng.random() < 0.5
    windings = np.eye(3) if star else DELTA / np.sqrt(3)
    emf = windings @ supply.emf[:, 0]
    turning = np.outer(emf, np.exp(1j * angle))
    source = np.diag(windings @ supply.impedance @ windings.T)
    winding = unit_impedance(1 / spanning(rng, WINDING_R_OVER_X)) * spanning(rng, SATURATED_REACTANCE_PU)
    loop, knee = source + winding, rng.uniform(*KNEE_PU)

    offsets = np.zeros(3)
    while np.abs(offsets).max() < MIN_OFFSET_PU:
        residual = rng.uniform(*RESIDUAL_FLUX_PU) * (ROTATION * np.exp(1j * rng.uniform(0, TAU))).real
        offsets = residual - (emf * np.exp(1j * on)).imag

    flux, age = turning.imag.copy(), np.maximum(angle - on, 0)
    for limb, offset in enumerate(offsets):
        flux[limb] += np.sign(offset) * _flux_offset(abs(offset), abs(emf[limb]), knee, loop[limb], age)
    saturated = (np.abs(flux) > knee) * (angle >= on) / loop.imag[:, None]
    current, slope = saturated * (flux - knee * np.sign(flux)), saturated * turning.real
    return Response(windings.T @ current, windings.T @ slope)


def _flux_offset(first: float, swing: float, knee: float, loop: complex, age: Floats) -> Floats:
    """A limb's flux offset, which the resistance wears down by the mean current of each cycle."""
    if first + swing - knee <= LEAST_EXCESS_PU:
        return np.full_like(age, first)
    excess = np.geomspace(first + swing - knee, LEAST_EXCESS_PU, FLUX_STEPS)
    half_width = np.arccos(1 - excess / swing)
    mean_current = swing * (np.sin(half_width) - half_width * np.cos(half_width)) / (np.pi * loop.imag)
    elapsed = np.r_[0, np.cumsum(-np.diff(excess) / (loop.real * mean_current[:-1]))]
    return np.interp(age, elapsed, excess) + knee - swing
