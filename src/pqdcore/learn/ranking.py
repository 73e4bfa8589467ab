"""A quick order of merit for features, which allows for what the earlier ones already tell."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FREEDOM = 5  # of the Student's t that each feature follows within a class, given the earlier ones
LEAST_VARIANCE = 1e-3


def forward_ranking(
    seen: NDArray[Any], taught: NDArray[Any], unseen: NDArray[Any], truth: NDArray[Any], count: int
) -> list[int]:
    """The first `count` columns that greedy forward selection takes for a quadratic discriminant.

    It is fitted on `seen` and judged by the probability that it gives `truth` for `unseen`, both z-scored.
    Each chosen column is regressed out of the rest, class by class, so one pass scores every candidate.
    """
    classes = np.unique(taught)
    members = [seen[taught == label].astype(np.float32) for label in classes]
    fitted = [rows - rows.mean(axis=0) for rows in members]
    judged = np.array([unseen.astype(np.float32) - rows.mean(axis=0) for rows in members])
    # The variance of a few rows is not to be trusted.
    floors = np.array([[LEAST_VARIANCE + (3 / len(rows)) ** 2] for rows in members], np.float32)
    right = np.searchsorted(classes, truth), np.arange(len(truth))
    evidence = np.zeros((len(classes), len(truth), 1), np.float32)
    chosen: list[int] = []
    for _ in range(min(count, seen.shape[1])):
        variances = (np.array([(rows**2).mean(axis=0) for rows in fitted]) + floors)[:, None]
        surprise = np.log(variances) + (FREEDOM + 1) * np.log1p(judged**2 / (FREEDOM * variances))
        totals = evidence - surprise / 2
        odds = np.exp(np.maximum(totals - totals.max(axis=0), -30))
        merit = (odds[right] / odds.sum(axis=0)).mean(axis=0)
        merit[chosen] = -1
        best = int(merit.argmax())
        chosen.append(best)
        evidence = totals[:, :, [best]]
        for rows, others, variance in zip(fitted, judged, variances[:, 0, best], strict=True):
            slopes = rows[:, best] @ rows / (len(rows) * variance)
            rows -= np.outer(rows[:, best], slopes)
            others -= np.outer(others[:, best], slopes)
    return chosen
