"""Splitting a window into its repeating cycle, that cycle's envelope, and what is left."""

import numpy as np

from reference.waveshape.scales import FRAMES, HALF, QUARTER, WINDOW, frames


def split(y, cycle):
    """Each half cycle's fundamental, in phase and in quadrature, and the residual."""
    wave, quadrature = np.resize(cycle.wave, WINDOW), np.resize(cycle.quadrature, WINDOW)
    energy, overlap, on_wave, on_quadrature = (
        frames(product, HALF).sum(axis=1)
        for product in (wave**2, wave * quadrature, y * wave, y * quadrature)
    )
    gram = np.array([[(energy + 2e-6) * 1.0001, overlap], [overlap, np.full(FRAMES, HALF / 2)]])
    gain, across = np.linalg.solve(gram.T, np.array([[on_wave, on_quadrature]]).T)[..., 0].T
    n, centres = np.arange(WINDOW), QUARTER * np.arange(1, FRAMES + 1)
    rest = y - np.interp(n, centres, gain) * wave - np.interp(n, centres, across) * quadrature
    return gain * cycle.amplitude, across, rest
