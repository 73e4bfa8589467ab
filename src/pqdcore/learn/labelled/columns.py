"""Which columns of a table of windows hold samples, and which hold the labels and other facts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import real_array
from pqdcore.errors import PQDError
from pqdcore.io.text import marks_of, number
from pqdcore.learn.labelled.names import plain, role_of

FEWEST_SAMPLES = 8
SMOOTH = 0.5  # Neighbouring samples of a wave correlate better than this, from 7 samples a cycle up.
NAME_THE_LABELS = 'head that column "label", or give its name or number with labels="NAME" or --label-name'

_FACTS = ("labels", "groups", "fs", "frequency")
_NUMBER = re.compile(r"[-\d.,]+(?:e[-+]?\d+)?")
_INDEX = re.compile(r"|index|id|no|row|unnamed0")


@dataclass(frozen=True)
class Columns:
    """Places in a row, counted from 0."""

    samples: dict[str, list[int]]
    """By the channel's name."""
    facts: dict[str, int]
    """By the keys of `read_labelled`."""

    @property
    def places(self) -> list[int]:
        """Those of all the samples, channel after channel."""
        return [at for channel in self.samples.values() for at in channel]

    def assembled(self, values: NDArray[Any], facts: dict[str, Any]) -> dict[str, Any]:
        """The result of `read_labelled`, from the values at `places` and the column of each fact."""
        facts = {
            key: _only(key, cells) if key in ("fs", "frequency") else cells for key, cells in facts.items()
        }
        if len(self.samples) == 1:
            return facts | {"windows": values}
        windows = values.reshape(len(values), len(self.samples), -1)
        return facts | {"windows": windows, "channels": list(self.samples)}


def find_columns(header: Sequence[str], label_name: str | None) -> Columns:
    """Numbered names, such as s1, s2 or Va_1, Va_2, are samples. Other unknown columns are then left out."""
    by_number = bool(label_name and label_name.isdecimal())
    facts: dict[str, int] = {}
    spellings: dict[str, str] = {}
    stems = defaultdict(list)
    for at, name in enumerate(header):
        role = role_of(name, label_name)
        if by_number and (role == "labels" or str(at + 1) == label_name):
            role = "labels" if str(at + 1) == label_name else None
        if role in facts:
            advice = NAME_THE_LABELS if role == "labels" else "remove one"
            raise PQDError(f"both {header[facts[role]]!r} and {name!r} may hold the {role}; {advice}")
        if role in _FACTS:
            facts[role] = at
        elif not _INDEX.fullmatch(plain(name)):
            stem = "" if marks_of(name) else _NUMBER.sub("", name).strip("_ []()")
            stems[spellings.setdefault(stem.lower(), stem)].append(at)
    samples = {
        stem: _in_order(places, header) for stem, places in stems.items() if len(places) >= FEWEST_SAMPLES
    }
    if len({len(places) for places in samples.values()}) > 1:
        sizes = ", ".join(f"{len(places)} named {stem!r}" for stem, places in samples.items())
        raise PQDError(f"the channels have unequal numbers of columns, {sizes}; make them equal")
    return Columns(samples or {"": sorted(at for places in stems.values() for at in places)}, facts)


def _in_order(places: list[int], header: Sequence[str]) -> list[int]:
    """By the whole numbers that end their names, if all have one: sorted as text, s10 comes before s2."""
    found = {
        at: match for at in places if (match := re.fullmatch(r"(?:\D*[^\d.,-])?(\d{1,9})\W?", header[at]))
    }
    return sorted(places, key=lambda at: int(found[at][1])) if len(found) == len(places) else places


def read_frame(frame: Any, label_name: str | None) -> dict[str, Any]:
    """As `read_labelled`, from a data frame with a row a window."""
    names = list(frame.columns)
    columns = find_columns([str(name) for name in names], label_name)
    if "labels" not in columns.facts:
        raise PQDError(f"the labels are missing; give one for each window, or {NAME_THE_LABELS}")
    values = real_array(np.array([frame[names[at]].to_numpy() for at in columns.places]).T, "windows")
    return columns.assembled(values, {key: list(frame[names[at]]) for key, at in columns.facts.items()})


def runs_down(values: NDArray[Any]) -> bool:
    """Whether a matrix has its waves in its columns, and not in its rows."""
    return _smoothness(values) < SMOOTH < _smoothness(values.T)


def _smoothness(values: NDArray[np.float64]) -> float:
    """The correlation of neighbours along the rows."""
    if values.shape[1] < FEWEST_SAMPLES:
        return 0
    with np.errstate(all="ignore"):
        centred = values - values.mean(axis=1, keepdims=True)
        return float((centred[:, 1:] * centred[:, :-1]).sum() / (np.square(centred).sum() + 1e-20))


def _only(key: str, cells: Sequence[object]) -> float | None:
    texts = sorted({str(cell) for cell in cells})
    if len(texts) != 1 or not (marks := marks_of(texts[0])):
        raise PQDError(f"the column of {key} holds {', '.join(texts[:3])}; give one number of hertz for all")
    return max(
        number(texts[0], mark) or 0 for mark in marks if key == "fs" or mark == marks[0]
    )  # 6.400 is 6400.
