"""Symmetrical components."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Phasors = NDArray[np.complex128]
Phasor = TypeVar("Phasor", complex, Phasors)

TURN = complex(-0.5, 0.75**0.5)  # This is the operator a, which turns a phasor by 120 degrees.


def sequences(a: Phasor, b: Phasor, c: Phasor) -> tuple[Phasor, Phasor, Phasor]:
    """The zero, positive and negative sequence of three phases, each one phasor or an array of them."""
    return (a + b + c) / 3, (a + TURN * b + c / TURN) / 3, (a + b / TURN + TURN * c) / 3


class Sequences(NamedTuple):
    zero: complex
    positive: complex
    negative: complex

    @classmethod
    def of(cls, phasors: Sequence[complex]) -> "Sequences":
        """The components of three phases. With fewer, the largest phasor is the positive sequence."""
        if len(phasors) < 3:
            return cls(0, max(phasors, key=abs, default=0), 0)
        return cls(*sequences(*phasors))
