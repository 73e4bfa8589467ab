"""Symmetrical components."""

import numpy as np
from numpy.typing import NDArray

Phasors = NDArray[np.complex128]

TURN = complex(-0.5, 0.75**0.5)


def sequences(phasors: Phasors) -> tuple[Phasors, Phasors, Phasors]:
    """The zero, positive and negative sequence of (..., 3) in the order A, B, C."""
    a, b, c = np.moveaxis(phasors, -1, 0)
    return (a + b + c) / 3, (a + TURN * b + c / TURN) / 3, (a + b / TURN + TURN * c) / 3
