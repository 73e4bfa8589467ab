"""Wavelet statistics, a particle swarm to choose among them, and an H-ELM."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from pqdcore.features.recipe import Recipe
from pqdcore.features.wavelet import MAX_LEVELS, wavelet_taps
from pqdcore.learn.classifiers import HELMClassifier
from pqdcore.learn.freezing import freeze
from pqdcore.learn.splits import folds, holdout
from pqdcore.learn.swarm import SwarmSelector
from pqdcore.learn.training_set import TrainingSet
from pqdcore.learn.wavelet import SignedLogScaler, WaveletFeatures
from pqdcore.model import Model
from pqdcore.model.network import forward

# The H-ELM's scale and alpha, from smooth to supple.
SETTINGS = ((0.5, 10.0), (0.8, 1.0), (0.8, 0.1), (0.8, 0.01), (1.2, 0.01))
AMPLE_SETTINGS = ((0.8, 0.1), (0.8, 0.001), (1.4, 0.01))  # Many windows need less smoothing.
AMPLE_NODES = 2000  # from which those are tried instead
WINDOWS_A_NODE = 12
NODES = (1000, 3000)  # the fewest and the most
WINDOWS_A_SWARM_ROW = 15
SWARM_ROWS = (1500, 3000)  # With more rows, the swarm keeps features that mend only rare errors.
CLEAR_MARGIN = 0.5  # A window is easy if its own class scores this much above every other.
EASY_STRIDE = 4  # Of so many easy windows, a focused fit keeps one.


def nodes_for(windows: int) -> int:
    """The size of the H-ELM's last layer, which grows with the training set.

    Parameters
    ----------
    windows : int
        How many there are to train on.
    """
    return int(np.clip(windows // WINDOWS_A_NODE, *NODES))


def fit(data: TrainingSet, seed: int, workers: int) -> Model:
    """Choose features and settings on held-out windows, then train on all of `data`.

    Parameters
    ----------
    data : TrainingSet
        Labelled windows in any one unit, with their sample rate and frequency in hertz.
    seed : int
        The same seed gives the same model.
    workers : int
        Threads.

    Returns
    -------
    Model
        Its `about` names the chosen features and settings.
    """
    levels = _levels(data.fs / data.frequency, data.windows.shape[-1])
    features = WaveletFeatures(levels=levels, workers=workers)
    raw = features.fit_transform(data.windows)
    scaler = SignedLogScaler().fit(raw)
    x = np.asarray(scaler.transform(raw))
    columns = np.arange(x.shape[1])
    if folds(data.labels, data.groups, 2, seed):  # With nothing to hold out, no choice can be judged.
        swarm_rows = int(np.clip(len(x) // WINDOWS_A_SWARM_ROW, *SWARM_ROWS))
        selector = SwarmSelector(max_rows=swarm_rows, random_state=seed, workers=workers)
        columns = selector.fit(x, data.labels, data.groups).get_support(indices=True)
    x = x[:, columns]

    train, test = holdout(data.labels, data.groups, 1 / 3, seed)
    nodes = nodes_for(len(x))
    trials = [
        HELMClassifier(n_hidden=nodes, scale=scale, alpha=alpha, random_state=seed, workers=workers)
        for scale, alpha in (AMPLE_SETTINGS if nodes >= AMPLE_NODES else SETTINGS)
    ]
    best = max(
        trials, key=lambda trial: trial.fit(x[train], data.labels[train]).score(x[test], data.labels[test])
    )
    rows = np.arange(len(x))
    if nodes >= AMPLE_NODES:  # A smaller set has no windows to spare.
        hard = train[_focus(best, x[train], data.labels[train])]
        focused = clone(best).fit(x[hard], data.labels[hard])
        if focused.score(x[test], data.labels[test]) > best.score(x[test], data.labels[test]):
            rows, best = rows[_focus(best, x, data.labels)], focused
    held_out = forward(best.layers_, x[test]), data.labels[test]
    best.fit(x[rows], data.labels[rows])

    settings = {
        "wavelet": wavelet_taps(features.wavelet).tolist(),
        "levels": levels,
        "mode": features.mode,
        "columns": columns.tolist(),
        "centres": scaler.centres_[columns].tolist(),
        "spreads": scaler.spreads_[columns].tolist(),
    }
    about = {
        "method": "dwt-pso-helm",
        "features": features.get_feature_names_out()[columns].tolist(),
        "scale": best.scale,
        "alpha": best.alpha,
        "seed": seed,
    }
    return freeze(data, Recipe("wavelet", 1, settings), best.layers_, about, held_out=held_out)


def _focus(helm: HELMClassifier, x: NDArray[Any], labels: NDArray[np.str_]) -> NDArray[np.bool_]:
    """The rows that `helm` finds hard, and a share of each class's easy ones.

    Least squares spends its nodes where the rows are, and most rows lie far from any boundary.
    """
    scores, own = forward(helm.layers_, x), labels[:, None] == helm.classes_
    margins = (scores * own).sum(axis=1) - np.where(own, -np.inf, scores).max(axis=1)
    kept: NDArray[np.bool_] = margins < CLEAR_MARGIN
    for members in own.T:
        kept[np.flatnonzero(members & ~kept)[::EASY_STRIDE]] = True
    return kept


def _levels(cycle: float, samples: int) -> int:
    """One level below the fundamental, as the paper's 8 are at 128 samples a cycle, if the window allows."""
    return max(1, min(round(math.log2(cycle)) + 1, samples.bit_length() - 2, MAX_LEVELS))
