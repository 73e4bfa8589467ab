"""FISTA as the textbook writes it, on a precomputed Gram matrix."""

import numpy as np


def fista(gram, cross, *, penalty, iterations):
    curvature = np.linalg.eigvalsh(gram)[-1]
    threshold = penalty / (2 * curvature)
    solution = ahead = np.zeros(cross.shape)
    t = 1.0
    for _ in range(iterations):
        stepped = ahead - (gram @ ahead - cross) / curvature
        shrunk = np.sign(stepped) * np.maximum(np.abs(stepped) - threshold, 0)
        next_t = (1 + (1 + 4 * t * t) ** 0.5) / 2
        ahead = shrunk + (t - 1) / next_t * (shrunk - solution)
        solution, t = shrunk, next_t
    return solution
