"""Checking the currents' polarity and phase order against the load before an incident."""

import cmath
import math
from itertools import permutations, product
from typing import NamedTuple

from pqdcore.measure.sequence import Phasors

MIN_LOAD_PURITY = 0.9  # of a current's RMS is its fundamental; less is noise, and tells nothing
MIN_BALANCE = 0.5  # of the largest phase; a less even load does not tell its wiring
MAX_SPREAD = 0.35  # The three admittances of a sound load lie this near their mean,
MIN_MISWIRED_SPREAD = 0.9  # and a swap or a reversal takes them this far off.


class Wiring(NamedTuple):
    """For each phase: the column that holds its current, and that column's sign."""

    columns: tuple[int, ...] = (0, 1, 2)
    signs: tuple[int, ...] = (1, 1, 1)
    trusted: bool = True

    @property
    def is_plain(self) -> bool:
        return (self.columns, self.signs) == ((0, 1, 2), (1, 1, 1))

    def mend(self, currents: Phasors) -> None:
        """Of (rows, phases), in place."""
        if not self.is_plain:
            currents[:] = currents[:, list(self.columns)] * self.signs


PLAIN = Wiring()


def check_wiring(voltages: list[complex], currents: list[complex], rms: list[float]) -> Wiring:
    """A balanced load draws its three currents at one angle to their voltages.

    All three reversed look like exported power, so that is taken as it is.
    """
    sizes = list(map(abs, currents))
    if len(currents) < 3 or not min(sizes) > max(MIN_BALANCE * max(sizes), MIN_LOAD_PURITY * min(rms)):
        return PLAIN

    def angles(wiring: Wiring) -> list[complex]:
        pairs = zip(wiring.columns, wiring.signs, voltages, strict=True)
        return [cmath.rect(sign, cmath.phase(currents[column] / voltage)) for column, sign, voltage in pairs]

    def spread(wiring: Wiring) -> float:
        a, b, c = angles(wiring)
        mean = (a + b + c) / 3
        return max(abs(a - mean), abs(b - mean), abs(c - mean))

    if spread(PLAIN) < MIN_MISWIRED_SPREAD:
        return PLAIN
    one_reversed = [Wiring(signs=signs) for signs in product((1, -1), repeat=3) if sum(signs) == 1]
    swapped = [
        Wiring(columns) for columns in permutations(range(3)) if sum(map(int.__eq__, columns, range(3))) == 1
    ]
    if mended := [wiring for wiring in one_reversed if spread(wiring) < MAX_SPREAD]:
        return mended[0]
    # Every swap of two gives a balanced load. The right one gives a load that mostly draws real power.
    best = max(swapped, key=lambda wiring: sum(angles(wiring)).real)
    sound = spread(best) < MAX_SPREAD and abs(cmath.phase(sum(angles(best)))) < math.pi / 4
    return best if sound else Wiring(trusted=False)
