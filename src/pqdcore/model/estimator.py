"""A fitted scikit-learn classifier in the role of a `Model`. Nothing here imports scikit-learn."""

import math
import os
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.features.labels import NORMAL_NAMES, WINDOW_CYCLES, components_of
from pqdcore.model.frozen import Model
from pqdcore.model.input_spec import Input, InputSpec

LEAST_PROBABILITY = 1e-12  # keeps the log-odds finite
LEAST_ASSUMED_CYCLE = 16  # samples; a shorter row is likelier to be features than a window


@runtime_checkable
class Classifier(Protocol):
    """A scikit-learn classifier or pipeline."""

    def predict(self, windows: Any, /) -> Any:
        """A label for each of the `windows`."""


@dataclass(frozen=True, eq=False)
class EstimatorModel(Model):
    """Asks `estimator` where a frozen model runs its features and layers. `from_estimator` makes one."""

    estimator: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        require_positive("the sample rate", self.fs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Refused, since a model file holds no code."""
        raise PQDError("a scikit-learn classifier does not fit in a model file; save it with joblib or skops")

    def _outputs(self, windows: ArrayLike, workers: int) -> NDArray[np.float64]:
        rows = self.checked(windows)
        if not len(rows):
            return np.empty((0, len(self.labels) + len(self.components)))
        chosen = np.asarray(self.estimator.predict(rows)).reshape(-1, 1) == self.estimator.classes_
        shares = self.estimator.predict_proba(rows) if hasattr(self.estimator, "predict_proba") else chosen
        parts = [[name in components_of(label) for name in self.components] for label in self.labels]
        grades = np.clip(shares @ np.array(parts, float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.hstack([chosen, np.log(grades / (1 - grades))])


def from_estimator(
    estimator: Classifier,
    *,
    fs: float | None = None,
    frequency: float = 50.0,
    nominal: float | None = None,
    normal: str | int | None = None,
    shape: tuple[int, ...] | None = None,
) -> Model:
    """Say what the windows were on which a scikit-learn classifier or pipeline was fitted.

    A classifier given straight to `model=` gets the defaults.

    Parameters
    ----------
    estimator : fitted classifier
        Its `predict` takes windows of voltage, not features. It gives one label for each.
    fs : float, optional
        The windows' sample rate, in hertz. By default a window is taken to last ten cycles.
    frequency : float
        Their system's frequency, in hertz.
    nominal : float, optional
        The RMS of healthy voltage in them. By default the nominal peak is 1.
    normal : str or int, optional
        The class that means no disturbance, unless it is named "normal", "healthy", "clean", "ok" or "none".
    shape : tuple of int, optional
        (samples,) or (channels, samples). By default the estimator tells it.

    Returns
    -------
    Model
        Its grades come from `predict_proba`, or else are 0 and 1. It cannot be saved.
    """
    if (classes := np.array(getattr(estimator, "classes_", None), object)).ndim != 1:
        raise PQDError(
            f"the {type(estimator).__name__} is no fitted classifier with one label a window; fit one first"
        )
    labels = tuple(_text(name) for name in classes.tolist())
    calm = tuple(name for name in labels if name.lower() in NORMAL_NAMES)
    if normal is not None and (calm := (_text(normal),))[0] not in labels:
        raise PQDError(f"no class is named {normal!r}; choose the normal one from {', '.join(labels)}")
    assumed = not shape and fs is None
    if not (shape := shape or fitted_shape(estimator)):
        raise PQDError("the classifier does not tell its windows' shape; use from_estimator with shape=")
    if assumed and shape[-1] < WINDOW_CYCLES * LEAST_ASSUMED_CYCLE:
        raise PQDError(
            f"the classifier takes only {shape[-1]} values; if they are features, put their transformer "
            "before it in a pipeline, and if they are samples, use from_estimator with fs="
        )
    frequency = require_positive("the frequency", frequency)
    fs = frequency * shape[-1] / WINDOW_CYCLES if fs is None else fs
    peak = 1.0 if nominal is None else math.sqrt(2) * require_positive("the nominal voltage", nominal)
    spec = InputSpec((Input("", True, peak, peak),) * math.prod(shape[:-1]), calm)
    components = tuple(sorted({part for name in labels if name not in calm for part in components_of(name)}))
    about = {"method": type(estimator).__name__}
    no_recipe: Any = None
    return EstimatorModel(
        labels, components, tuple(shape), fs, frequency, no_recipe, (), about, spec, estimator
    )


def fitted_shape(estimator: Any) -> tuple[int, ...]:
    """The shape of one window, as the first step that saw the windows recorded it. Empty if none did."""
    for name in ("window_shape_", "shape_"):
        if hasattr(estimator, name):
            return tuple(getattr(estimator, name))
    inner = [estimator.best_estimator_] if hasattr(estimator, "best_estimator_") else []
    inner += [step for _, step in getattr(estimator, "steps", ()) if step not in (None, "passthrough")]
    if inner:
        return fitted_shape(inner[0])
    if len(shape := fitted_shape(estimator.estimator_) if hasattr(estimator, "estimator_") else ()) == 2:
        return shape
    return (int(estimator.n_features_in_),) if hasattr(estimator, "n_features_in_") else ()


def _text(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
