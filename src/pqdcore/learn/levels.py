"""Learning a model's `Intake` from its training windows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pqdcore.features.cycles import Floats
from pqdcore.features.unrest import Unrest
from pqdcore.learn.training_set import TrainingSet
from pqdcore.model.intake import Input, Intake
from pqdcore.recording import Channel
from pqdcore.survey.names import exclusion

NEAR = 0.12  # Levels this close to the typical one belong to the same nominal.
PER_UNIT = np.sqrt([1, 2])  # a peak of 1, and an RMS of 1
CALM = 0.6  # of the unrest in a class's mildest windows
BLOCK = 1024  # windows measured at a time


def find_inputs(data: TrainingSet, normal: Sequence[str]) -> tuple[Input, ...]:
    """Each channel's undisturbed level. `data.peaks` overrules what the windows suggest."""
    windows = data.windows.reshape(len(data.windows), -1, data.windows.shape[-1])
    width = round(data.fs / data.frequency)
    ends = np.stack([windows[..., :width], windows[..., -width:]]).astype(np.float64)
    levels = np.sqrt(2 * (ends * ends).mean(axis=3)).transpose(2, 1, 0) + 1e-30  # (channels, windows, ends)
    healthy = np.isin(data.labels, normal)
    rows = healthy if healthy.any() else ~healthy
    typical = np.median(levels[:, rows, 0], axis=1)
    # Unnamed channels pass for phase voltages if they are few, and of one size.
    alike = len(typical) <= 3 and typical.max() < 2 * typical.min()
    inputs = []
    for row, level in enumerate(levels):
        name = data.channels[row] if data.channels else ""
        other = bool(exclusion(Channel(name)))
        peak = data.peaks[row] if data.peaks else None
        if peak is None and not other:
            peak = _nominal(level[rows], data.labels[rows], typical[row])
        low, high = (peak, peak) if peak else (np.quantile(level[:, 0], [0.05, 0.95]) * [1, 1.001]).tolist()
        inputs.append(Input(name, not other and bool(name or alike), low, high))
    return tuple(inputs)


def find_intake(data: TrainingSet, inputs: tuple[Input, ...], normal: tuple[str, ...]) -> Intake:
    windows = data.windows.reshape(len(data.windows), len(inputs), -1)
    peaks = [channel.peak for channel in inputs]
    blocks = (windows[start : start + BLOCK] for start in range(0, len(windows), BLOCK))
    found = (Unrest.of(block, data.fs / data.frequency, peaks) for block in blocks)
    table = np.vstack([np.column_stack([unrest.measures, unrest.spans[:, 0]]) for unrest in found])
    onsets = table[(table[:, 0] > 0) & ~np.isin(data.labels, normal), 2]
    early, usual, late = np.quantile(onsets, [0.1, 0.5, 0.9]).tolist() if len(onsets) else (0, 0.5, 1)
    floors = {}
    for label in np.setdiff1d(data.labels, normal).tolist():
        change, size = np.quantile(table[data.labels == label, :2], 0.05, axis=0, method="higher").tolist()
        floors[label] = CALM * change, CALM * size
    return Intake(inputs, normal, (usual, (late - early) / 2), floors)


def _nominal(ends: Floats, labels: NDArray[np.str_], typical: float) -> float | None:
    """The typical level, if nearly all windows of some class open or close at it."""
    near = (abs(ends / typical - 1) < NEAR).max(axis=1)
    if typical < 1e-20 or not any(near[labels == label].mean() >= 0.85 for label in np.unique(labels)):
        return None
    return next((float(unit) for unit in PER_UNIT if abs(typical / unit - 1) < 0.04), float(typical))
