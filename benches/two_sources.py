"""A fault on a line between two sources, solved exactly in time. It shares no code with pqdcore.

The network has only resistance and inductance, so its currents have their decaying offsets.
"""

from dataclasses import dataclass

import numpy as np

NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
ABC = np.exp(-2j * np.pi / 3 * np.arange(3))
INSULATION_OHMS = 1e7


def matrix(z1, z0):
    return z1 * np.eye(3) + (z0 - z1) / 3


@dataclass
class Network:
    """`share` places the fault. Below 0 or above 1 it lies inside a source, behind that end's recorder."""

    share: float = 0.3
    phases: str = "AG"
    resistance: float = 0.01
    z1: complex = 9.5 + 29.1j
    z0: complex = 24.8 + 94.1j
    sources: tuple = ((3 + 20j, 5 + 25j), (4 + 30j, 9 + 45j))
    """The positive-sequence and the zero-sequence impedance behind each end."""
    load_degrees: float = 10
    volts: float = 132_790
    frequency: float = 50
    onset: float = 0.2
    cycles: float = 5
    noise: float = 1e-4

    def recorded(self, end=0, fs=3200, start=0.0, seconds=0.5):
        """(6, samples) at one end, with the currents positive into the line."""
        omega = 2 * np.pi * self.frequency
        near, far = (matrix(*source) for source in self.sources)
        line = matrix(self.z1, self.z0)
        to_fault = (
            near * (1 + min(self.share, 0)) + line * np.clip(self.share, 0, 1) + far * max(self.share - 1, 0)
        )
        sides = np.kron([[1, 0], [0, 0]], to_fault) + np.kron([[0, 0], [0, 1]], near + line + far - to_fault)
        emfs = np.sqrt(2) * self.volts * np.append(ABC, ABC * np.exp(-1j * np.radians(self.load_degrees)))
        t = start + np.arange(round(seconds * fs)) / fs
        amps = np.zeros((2, 6, len(t)))
        state = None
        clearing = self.onset + self.cycles / self.frequency
        for began, stop, is_faulted in ((-1, self.onset, 0), (self.onset, clearing, 1), (clearing, 1e3, 0)):
            shunt = np.linalg.inv(is_faulted * self._conductances() + np.eye(3) / INSULATION_OHMS)
            resistances = sides.real + np.kron(np.ones((2, 2)), shunt)
            steady = np.linalg.solve(resistances + 1j * sides.imag, emfs)
            rates, modes = np.linalg.eig(-omega * np.linalg.solve(sides.imag, resistances))
            offset = 0 * emfs if state is None else state - (steady * np.exp(1j * omega * began)).real
            inside = (began <= t) & (t < stop)
            times = np.append(t[inside], stop)
            waves = np.outer(steady, np.exp(1j * omega * times))
            decays = np.linalg.solve(modes, offset)[:, None] * np.exp(np.outer(rates, times - began))
            slopes = 1j * omega * waves + modes @ (decays * np.where(rates.real > -1e5, rates, 0)[:, None])
            amps[:, :, inside] = np.array([waves + modes @ decays, slopes]).real[..., :-1]
            state = (waves + modes @ decays).real[:, -1]
        # A recorder lies on the side of the source that feeds it, unless the fault is behind it.
        side = end if (self.share >= 0, self.share <= 1)[end] else 1 - end
        behind = (near, far)[side] + line * (side != end)
        own, slopes = amps[:, 3 * side : 3 * side + 3]
        emf = np.outer(emfs[3 * side : 3 * side + 3], np.exp(1j * omega * t)).real
        samples = np.vstack(
            [emf - behind.real @ own - behind.imag @ slopes / omega, own if side == end else -own]
        )
        scales = np.repeat([self.volts, abs(own).max()], 3)[:, None]
        return samples + self.noise * scales * np.random.default_rng(end).normal(size=samples.shape)

    def _conductances(self):
        faulted = np.array([letter in self.phases for letter in "ABC"]) / self.resistance
        between = np.diag(faulted)
        return between if "G" in self.phases else between - np.outer(faulted, faulted) / faulted.sum()
