"""How often a model, or a method, is right on labelled data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.display import printable
from pqdcore.errors import PQDError
from pqdcore.features.labels import Method, components_of, normal_labels
from pqdcore.learn import validation
from pqdcore.learn.sources import Source, gather, is_folder
from pqdcore.learn.training import Trainer, require_learnable
from pqdcore.learn.training_set import TrainingSet, labels_as_trained, windows_as_trained
from pqdcore.model import ModelLike
from pqdcore.model.classification import labels_of
from pqdcore.model.frozen import model_for

__all__ = ["Evaluation", "cross_validate", "evaluate"]


class Score(NamedTuple):
    """The scores of one class or component. Each share runs from 0 to 1, and is 0 if nothing was counted."""

    precision: float
    recall: float
    f1: float
    support: int
    """How many truly have it."""

    @classmethod
    def of(cls, true: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> "Score":
        """The scores, given the rows that truly have the class and the rows that are predicted to."""
        hits = int((true & predicted).sum())
        support = int(true.sum())
        claims = int(predicted.sum())
        precision = hits / max(claims, 1)
        recall = hits / max(support, 1)
        f1 = 2 * hits / max(support + claims, 1)
        return cls(precision, recall, f1, support)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The true and the predicted labels of some data, with their scores. It prints as a table.

    A folder of recordings has one label for each recording, by a vote of its windows.

    Attributes
    ----------
    truth
        The true labels.
    predicted
        The model's labels.
    unit
        Either "windows" or "recordings".
    notes
        What was left out in reading the data.
    """

    truth: NDArray[np.str_]
    predicted: NDArray[np.str_]
    unit: str
    notes: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        """The true classes, then any that were only predicted."""
        return tuple(dict.fromkeys([*np.unique(self.truth).tolist(), *np.unique(self.predicted).tolist()]))

    @property
    def confusion(self) -> NDArray[np.intp]:
        """Counts, with a row for each of `labels` as the truth and a column for each as predicted."""
        pairs = Counter(zip(self.truth.tolist(), self.predicted.tolist(), strict=True))
        labels = self.labels
        return np.array([[pairs[true, guess] for guess in labels] for true in labels], np.intp)

    @property
    def accuracy(self) -> float:
        """The share that is exactly right. A mixture needs all of its components, and no other."""
        return float(np.mean(self.truth == self.predicted))

    @property
    def classes(self) -> dict[str, Score]:
        """The score of each true class."""
        names = np.unique(self.truth).tolist()
        return {name: Score.of(self.truth == name, self.predicted == name) for name in names}

    @property
    def components(self) -> dict[str, Score]:
        """The score of each component that any label names, whatever else is in its mixture."""
        owners: dict[str, list[str]] = {}
        for label in set(self.labels) - set(normal_labels(self.labels, None)):
            for name in components_of(label):
                owners.setdefault(name, []).append(label)
        return {
            name: Score.of(np.isin(self.truth, labels), np.isin(self.predicted, labels))
            for name, labels in sorted(owners.items())
        }

    @property
    def precision(self) -> dict[str, float]:
        """For each true class, the share of its predictions that was right."""
        return {name: score.precision for name, score in self.classes.items()}

    @property
    def recall(self) -> dict[str, float]:
        """The share of each true class that was found."""
        return {name: score.recall for name, score in self.classes.items()}

    @property
    def f1(self) -> dict[str, float]:
        """The harmonic mean of each true class's precision and recall."""
        return {name: score.f1 for name, score in self.classes.items()}

    @property
    def macro(self) -> Score:
        """The means over the true classes, each of which weighs the same."""
        precision, recall, f1, _ = np.mean(list(self.classes.values()), axis=0).tolist()
        return Score(precision, recall, f1, len(self.truth))

    def to_dict(self) -> dict[str, Any]:
        """The summary, ready for `json.dumps`."""
        return {
            "unit": self.unit,
            "count": len(self.truth),
            "accuracy": self.accuracy,
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "components": {name: score._asdict() for name, score in self.components.items()},
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
            "notes": list(self.notes),
        }

    def table(self) -> str:
        """The accuracy, and the scores of each class and, if there are mixtures, of each component."""
        sections = {"Class": [*self.classes.items(), ("Mean of classes", self.macro)]}
        if any(len(components_of(label)) > 1 for label in self.labels):
            sections["Component"] = list(self.components.items())
        width = max(len(printable(name)) for rows in sections.values() for name, _ in rows)
        lines = [f"Accuracy: {100 * self.accuracy:.1f} % of {len(self.truth):,} {self.unit}"]
        for title, rows in sections.items():
            lines += ["", f"{title:{width}}{'Precision':>11}{'Recall':>11}{'F1':>11}{'Count':>9}"]
            for name, score in rows:
                shares = "".join(f"{100 * share:9.1f} %" for share in score[:3])
                lines.append(f"{printable(name):{width}}{shares}{score.support:9,}")
        if self.notes:
            lines += ["", *(printable(f"Note: {note}") for note in self.notes)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.table()


def evaluate(
    windows: Source,
    labels: ArrayLike | None = None,
    *,
    model: ModelLike = None,
    fs: float | None = None,
    frequency: float | None = None,
    channels: Sequence[str] | None = None,
    nominal: float | None = None,
    mixtures: bool | None = None,
    workers: int = 1,
) -> Evaluation:
    """Score a model on labelled data of any rate and length.

    Parameters
    ----------
    windows : array of (n, [channels,] samples), or anything else that `train` reads
    labels : array of n, optional
        For an array of windows. Their case, and the order of the parts of a mixture, do not matter.
        "healthy", "clean", "ok", "none" and "normal" all mean the model's normal class.
    model : Model, path or fitted scikit-learn classifier, optional
        By default, the bundled model.
    fs, frequency : float, optional
        The sample rate and the power frequency, in hertz. By default they are the file's, or else as in
        `classify`.
    channels : sequence of str, optional
        The names of the windows' channels, or those to choose from a folder's recordings.
    nominal : float, optional
        The RMS of healthy voltage in the windows, if their unit is not the model's.
    mixtures : bool, optional
        Whether the bundled model may name any mixture, as in `classify`, or only its 15 classes. By default
        it may if the labels hold a mixture outside those. It always may in windows of over ten cycles.
    workers : int
        Threads.

    Returns
    -------
    Evaluation
        Accuracy, precision, recall, F1 and the confusion matrix. It prints as a table.
    """
    by_recording = is_folder(windows)
    judge, _ = model_for(model, _shape(windows))
    data = gather(
        windows, labels, model=judge, fs=fs, frequency=frequency, channels=channels, nominal=nominal
    )
    # The shape of a file's windows is known only now, and it decides how a bare classifier is shown them.
    judge, as_fitted = model_for(model, () if by_recording else data.windows.shape[1:])
    data = replace(data, labels=labels_as_trained(judge, data.labels))
    if as_fitted and nominal is None:
        return _scored(data, judge.classify_as_given(data.windows, workers)[0], by_recording)
    if mixtures is None:
        unknown = set(data.labels.tolist()) - set(judge.labels)
        mixtures = any(len(components_of(label)) > 1 for label in unknown)
    samples_per_cycle = judge.samples_per_cycle if as_fitted or by_recording else data.fs / data.frequency
    rows = data.windows if by_recording else windows_as_trained(judge, data, nominal)
    rows = rows.reshape(len(rows), -1, rows.shape[-1])
    return _scored(data, labels_of(judge, rows, samples_per_cycle, workers, mixtures=mixtures), by_recording)


def _shape(windows: Source) -> tuple[int, ...]:
    """The shape of one window, where the source is an array."""
    return tuple(getattr(windows, "shape", ())[1:])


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
    """Score a method of training: each window is judged by a model that never saw its group.

    Features and settings are chosen, and windows are augmented, inside each training part.

    Parameters
    ----------
    windows, labels, method, seed, normal, augment, workers, **options
        As for `train`.
    folds : int
        The parts into which the groups are split, 2 or more.

    Returns
    -------
    Evaluation
        Accuracy, precision, recall, F1 and the confusion matrix. It prints as a table.
    """
    trainer = Trainer(method, seed, normal, augment, workers)
    if not isinstance(folds, int | Integral) or folds < 2:
        raise PQDError(f"folds is {folds!r}; give a whole number, 2 or more")
    data = gather(windows, labels, **options)
    by_recording = is_folder(windows)
    require_learnable(data, by_recording)
    predicted = data.labels.copy()
    unjudged = np.ones(len(data.labels), bool)
    parts = validation.folds(data.labels, data.groups, min(folds, len(predicted)), seed)
    for _, held in parts:
        unjudged[held] = False
    if unjudged.any():
        raise PQDError(
            f"a group with the label {str(data.labels[unjudged][0])!r} cannot be held out, as training would "
            "lack a class; give each class two groups or more"
        )
    for known, held in parts:
        predicted[held] = trainer.fit(data.rows(known)).classify_as_given(data.windows[held], workers)[0]
    return _scored(data, predicted, by_recording)


def _scored(data: TrainingSet, predicted: NDArray[np.str_], by_recording: bool) -> Evaluation:
    """With `by_recording`, the windows of each recording vote. They lie together, in the groups' order."""
    if not by_recording:
        return Evaluation(data.labels, predicted, "windows", data.notes)
    firsts = np.unique(data.groups, return_index=True)[1]
    votes = [Counter(part.tolist()).most_common(1)[0][0] for part in np.split(predicted, firsts[1:])]
    return Evaluation(data.labels[firsts], np.array(votes), "recordings", data.notes)
