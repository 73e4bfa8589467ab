"""How often a model, or a method, is right on labelled data."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.errors import PQDError
from pqdcore.labels import Method
from pqdcore.learn import splits
from pqdcore.learn.sources import Source, gather, is_folder
from pqdcore.learn.training import Trainer, require_learnable
from pqdcore.learn.training_set import TrainingSet, labels_as_trained, windows_as_trained
from pqdcore.model import Model, as_model


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A true and a predicted label for each window or, of a folder, each recording."""

    truth: NDArray[np.str_]
    predicted: NDArray[np.str_]
    unit: str
    """Either "windows" or "recordings"."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The true classes, then any that were only predicted."""
        return tuple(dict.fromkeys([*np.unique(self.truth).tolist(), *np.unique(self.predicted).tolist()]))

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts, with a row for each of `labels` as the truth and a column for each as predicted."""
        pairs, labels = Counter(zip(self.truth.tolist(), self.predicted.tolist(), strict=True)), self.labels
        return np.array([[pairs[true, guess] for guess in labels] for true in labels], np.intp)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.truth == self.predicted))

    @property
    def recall(self) -> dict[str, float]:
        """The share of each true class that was found."""
        classes = np.unique(self.truth).tolist()
        return {label: float(np.mean(self.predicted[self.truth == label] == label)) for label in classes}

    def to_dict(self) -> dict[str, Any]:
        """The summary, ready for `json.dumps`."""
        return {
            "unit": self.unit,
            "count": len(self.truth),
            "accuracy": self.accuracy,
            "recall": self.recall,
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
        }


def evaluate(
    windows: Source,
    labels: ArrayLike | None = None,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    fs: float | None = None,
    frequency: float | None = None,
    channels: Sequence[str] | None = None,
    nominal: float | None = None,
    workers: int = 1,
) -> Evaluation:
    """Score a model, by default the bundled one, on windows, an .npz file or a folder of classes.

    `nominal` brings voltages to the scale that the model was trained in.
    """
    model = as_model(model)
    data = gather(
        windows, labels, fs=fs, frequency=frequency, channels=channels, nominal=nominal, model=model
    )
    by_recording = is_folder(windows)
    shown = data.windows if by_recording else windows_as_trained(model, data, nominal)
    data = replace(data, labels=labels_as_trained(model, data.labels))
    return _scored(data, model.classify_as_given(shown, workers)[0], by_recording)


def cross_validate(
    windows: Source,
    labels: ArrayLike | None = None,
    *,
    folds: int = 5,
    method: Method = "helm",
    seed: int = 0,
    normal: str | int | None = None,
    augment: bool = False,
    workers: int = 1,
    **options: Any,
) -> Evaluation:
    """Score a method: each window is judged by a model that never saw its group. The options are `train`'s.

    All choosing and augmenting happens inside each training part.
    """
    trainer = Trainer(method, seed, normal, augment, workers)
    if not isinstance(folds, int | Integral) or folds < 2:
        raise PQDError(f"folds is {folds!r}; give a whole number, 2 or more")
    data = gather(windows, labels, **options)
    require_learnable(data, is_folder(windows))
    predicted, unjudged = data.labels.copy(), np.ones(len(data.labels), bool)
    parts = splits.folds(data.labels, data.groups, min(folds, len(predicted)), seed)
    for _, held in parts:
        unjudged[held] = False
    if unjudged.any():
        raise PQDError(
            f"a group with the label {str(data.labels[unjudged][0])!r} cannot be held out, as training would "
            "lack a class; give each class two groups or more"
        )
    for known, held in parts:
        predicted[held] = trainer.fit(data.rows(known)).classify_as_given(data.windows[held], workers)[0]
    return _scored(data, predicted, is_folder(windows))


def _scored(data: TrainingSet, predicted: NDArray[np.str_], by_recording: bool) -> Evaluation:
    if not by_recording:
        return Evaluation(data.labels, predicted, "windows")
    firsts = np.unique(data.groups, return_index=True)[1]
    votes = [Counter(part.tolist()).most_common(1)[0][0] for part in np.split(predicted, firsts[1:])]
    return Evaluation(data.labels[firsts], np.array(votes), "recordings")
