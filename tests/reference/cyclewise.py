"""What the plain twins of the shape kernels share. Each twin takes one window and returns its findings."""

from typing import NamedTuple

import numpy as np

CYCLE, CYCLES = 128, 10
LIVE_PU = 0.15
MAX_SLIP_RADIANS = 0.2


class Finding(NamedTuple):
    start: float
    stop: float
    size: float
    weight: float
    rate: float = np.nan
    excess: float = 0.0


def table(findings_by_window):
    """As the kernels return them."""
    rows = [(window, *found) for window, findings in enumerate(findings_by_window) for found in findings]
    return np.array(rows).reshape(-1, 7)


def carrier(cycle):
    return np.exp(2j * np.pi * np.arange(cycle) / cycle)


def phasors(cycles):
    return cycles @ carrier(CYCLE).conj() / (CYCLE / 2)


def supplied(phasors):
    in_step = np.pad(abs(np.angle(phasors[1:] * phasors[:-1].conj())) <= MAX_SLIP_RADIANS, 1)
    return (abs(phasors) > LIVE_PU) & (in_step[1:] | in_step[:-1])


def quantile(values, share):
    return np.sort(abs(values))[int(share * len(values))]


def span(active):
    where = np.flatnonzero(active)
    return where[0], where[-1] + 1
