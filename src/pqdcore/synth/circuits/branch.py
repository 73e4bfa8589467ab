"""The exact response of a linear branch that is switched on to the bus, and off pole by pole."""

from dataclasses import dataclass, field

import numpy as np

from pqdcore.synth.circuits.supply import Complexes, Floats, Supply, sinusoids
from pqdcore.synth.draws import TAU

MODE_LIFE = 25.0  # time constants; after that a natural mode is far below any noise
ZERO_SEARCH_ANGLES = np.linspace(0, 2 * TAU, 513)  # two cycles, which hold a current zero despite any offset


@dataclass(frozen=True)
class Branch:
    """A star of series R, L and C on some phases. Its star point is earthed or floats."""

    impedance: Complexes
    """(3, 3) resistance and inductive reactance."""
    poles: tuple[int, ...] = (0, 1, 2)
    earthed: bool = False
    capacitive_reactance: float = 0.0


@dataclass
class Response:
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

    def __init__(self, supply: Supply, branch: Branch, poles: list[int]) -> None:
        closed = np.eye(3)[:, poles]
        self.loops = loops = closed if branch.earthed else closed[:, :-1] - closed[:, 1:]
        self.count = count = loops.shape[1]
        impedance = loops.T @ (supply.impedance + branch.impedance) @ loops
        drive = np.linalg.solve(impedance.imag, loops.T)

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
        self.start, self.modes = 0.0, np.zeros_like(self.shapes)

    def begin(self, start: float, current: Floats, neutral: float) -> None:
        """Add the natural modes that carry the currents and the neutral voltage on without a step."""
        state = np.r_[np.linalg.pinv(self.loops) @ current, np.zeros(self.count), neutral]
        steady = sinusoids(self.steady, self.orders, np.array([start]))[:, 0]
        self.start, self.modes = start, self.shapes * np.linalg.solve(self.shapes, state - steady)

    def at(self, angle: Floats) -> Floats:
        """(8, samples): the three currents and the neutral voltage, then their derivatives."""
        steady, modes = (np.vstack([self.loops @ x[: self.count], x[-1:]]) for x in (self.steady, self.modes))
        waves = sinusoids(np.vstack([steady, 1j * self.orders * steady]), self.orders, angle)
        age = angle - self.start
        for rate, mode in zip(self.rates, modes.T, strict=True):
            if mode.any():
                alive = np.count_nonzero(-rate.real * age < MODE_LIFE)
                waves[:, :alive] += np.outer(np.r_[mode, rate * mode], np.exp(rate * age[:alive])).real
        return waves

    def next_zero(self, after: float, poles: list[int]) -> tuple[float, int]:
        """When a current next passes through zero, and on which pole."""
        angle = after + ZERO_SEARCH_ANGLES
        current = self.at(angle)[poles]
        step, row = np.argwhere((current[:, :-1] * current[:, 1:]).T <= 0)[0]
        before, beyond = current[row, step : step + 2]
        return float(angle[step] + ZERO_SEARCH_ANGLES[1] * before / (before - beyond)), poles[row]


def switch(supply: Supply, branch: Branch, angle: Floats, on: float | None, off: float | None) -> Response:
    """Close the branch at `on` (None: long ago), and open each pole at its first current zero after `off`."""
    poles = list(branch.poles)
    stage = _Stage(supply, branch, poles)
    if on is not None:
        stage.begin(on, np.zeros(3), 0.0)
    waves, opened = np.zeros((8, len(angle))), {}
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
    return Response(waves[:3], waves[4:7], waves[3], supply.neutral.imag * waves[7], opened)
