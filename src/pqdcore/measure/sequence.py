"""Symmetrical components."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Phasors = NDArray[np.complex128]
Phasor = TypeVar("Phasor", complex, Phasors)

TURN = complex(-0.5, 0.75**0.5)


def sequences(a: Phasor, b: Phasor, c: Phasor) -> tuple[Phasor, Phasor, Phasor]:
    """The zero, positive and negative sequence of three phases, each one phasor or an array of them."""
    return (a + b + c) / 3, (a + TURN * b + c / TURN) / 3, (a + b / TURN + TURN * c) / 3
