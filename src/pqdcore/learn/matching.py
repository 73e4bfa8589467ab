"""Labelled windows, put in a model's own terms so that it can be scored on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.learn.training_set import TrainingSet
from pqdcore.model import Model
from pqdcore.model.intake import Intake

OTHER_UNIT = 50  # Voltages this many times larger or smaller than in training are no mere disturbance.


def windows_as_trained(model: Model, data: TrainingSet, nominal: float | None) -> NDArray[np.floating[Any]]:
    """The windows in the model's order of channels and, given their `nominal`, in its scale."""
    has, wants = data.fs / data.frequency, model.fs / model.frequency
    if abs(has / wants - 1) > 0.01:
        raise PQDError(
            f"the windows have {has:.4g} samples a cycle, and the model takes {wants:.4g}; "
            "resample them, or train a model on windows like these"
        )
    intake = model.intake or Intake()
    windows = model.checked(data.windows).reshape(len(data.windows), len(intake.inputs), -1)
    names, wanted = [name.lower() for name in data.channels], [one.name.lower() for one in intake.inputs]
    if names != wanted and sorted(names) == sorted(wanted):
        windows = windows[:, [names.index(name) for name in wanted]]
    if nominal is not None:
        gains = intake.gains(nominal) / (np.sqrt(2) * nominal)
        windows = windows * np.where([one.voltage for one in intake.inputs], gains, 1)[:, None]
    else:
        _require_same_unit(intake, windows[..., : round(wants)])
    return windows.reshape(-1, *model.shape)


def labels_as_trained(model: Model, labels: NDArray[np.str_]) -> NDArray[np.str_]:
    """The labels in the model's spelling: "Harmonics + sag" is its "sag+harmonics"."""
    spelling = {_parts(label): label for label in model.labels}
    classes, index = np.unique(labels, return_inverse=True)
    own = [one if one in model.labels else spelling.get(_parts(one), one) for one in classes.tolist()]
    return np.array(own)[index]


def _parts(label: str) -> tuple[str, ...]:
    return tuple(sorted(part.strip() for part in label.lower().split("+")))


def _require_same_unit(intake: Intake, openings: NDArray[Any]) -> None:
    peaks = np.sqrt(2 * np.square(openings, dtype=np.float64).mean(axis=2))
    for channel, found in zip(intake.inputs, peaks.T, strict=True):
        above, below = np.quantile(found, 0.1) / OTHER_UNIT, found.max() * OTHER_UNIT
        if channel.voltage and (above > channel.high or below < channel.low):
            raise PQDError(
                f"the windows peak at about {np.median(found):.3g}, and those that trained the model at "
                f"{channel.high:.3g}; give their nominal RMS, as in nominal=230 or --nominal 230"
            )
