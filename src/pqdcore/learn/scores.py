"""The scores of predicted labels against true ones."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.features.labels import components_of


class Score(NamedTuple):
    """Of one class or component. The first three are shares from 0 to 1, and 0 where nothing was counted."""

    precision: float
    recall: float
    f1: float
    support: int
    """How many truly have it."""

    @classmethod
    def of(cls, true: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> "Score":
        """From which rows have it, and which are said to."""
        hits, support, claims = int((true & predicted).sum()), int(true.sum()), int(predicted.sum())
        return cls(
            hits / max(claims, 1), hits / max(support, 1), 2 * hits / max(support + claims, 1), support
        )


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A true and a predicted label for each window or, of a folder, each recording. It prints as a table.

    Attributes
    ----------
    truth
        The true labels.
    predicted
        The model's labels.
    unit
        Either "windows" or "recordings".
    """

    truth: NDArray[np.str_]
    predicted: NDArray[np.str_]
    unit: str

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
        for label in self.labels:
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
        }

    def table(self) -> str:
        """The accuracy, and the scores of each class and, if there are mixtures, of each component."""
        sections = {"Class": [*self.classes.items(), ("Mean of classes", self.macro)]}
        if any(len(components_of(label)) > 1 for label in self.labels):
            sections["Component"] = list(self.components.items())
        width = max(len(_escaped(name)) for rows in sections.values() for name, _ in rows)
        lines = [f"Accuracy: {100 * self.accuracy:.1f} % of {len(self.truth):,} {self.unit}"]
        for title, rows in sections.items():
            lines += ["", f"{title:{width}}{'Precision':>11}{'Recall':>11}{'F1':>11}{'Count':>9}"]
            for name, score in rows:
                shares = "".join(f"{100 * share:9.1f} %" for share in score[:3])
                lines.append(f"{_escaped(name):{width}}{shares}{score.support:9,}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.table()


def _escaped(label: str) -> str:
    """A label from a file may hold control characters."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in label)
