"""What each of a file's named arrays is for, by its name and shape."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.disk import StoredArray

MIN_SAMPLES = 16
"""A shorter array is a setting, not a waveform."""

TIME = re.compile(r"(?:t|tout|tt|times?|timestamps?|timevec(?:tor)?|seconds)(?P<unit>s|sec|ms|us|ns)?")
RATE = re.compile(r"(?:fs|sr|rate|fsamp(?:le)?|sampl(?:e|ing)(?:rate|freq|frequency))(?:hz)?")
PERIOD = re.compile(r"dt|ts|tinterval|timestep|sampl(?:e|ing)(?:time|period|interval)")
FREQUENCY = re.compile(r"f0|fn|fnom|frequency|(?:line|mains|nominal)freq(?:uency)?")
NOMINAL = re.compile(r"nominal(?:voltage)?|[uv]nom")
NAMES = re.compile(r"channels|(?:channel|ch|column)?names|columns")
UNITS = re.compile(r"units?")
LABELS = re.compile(r"labels?|y|class(?:es)?|targets?")
_SAMPLES = re.compile(r"[uv]l?[abcn0-9]{0,3}|volt.*|samples|data|signals?|wave(?:form)?s?|records|windows")
_PHASE = re.compile(r"(?:[uvi]l?|l|ch|phase)?[abc]|(?:[uvi]l?|l|ch|phase)[abcn0-9]{1,2}")


def key(name: str) -> str:
    """A name without its struct, letter case and punctuation."""
    return re.sub(r"[\W_]", "", name.rpartition(".")[2].lower())


@dataclass(frozen=True)
class Roles:
    arrays: Mapping[str, StoredArray]

    def named(self, pattern: re.Pattern[str], kinds: str) -> dict[str, StoredArray]:
        """The arrays with such a name and one of these kinds of dtype."""
        return {
            name: array
            for name, array in self.arrays.items()
            if pattern.fullmatch(key(name)) and array.dtype.kind in kinds
        }

    def scalar(self, pattern: re.Pattern[str]) -> float | None:
        """The positive number with such a name, unless several disagree."""
        arrays = self.named(pattern, "iuf").values()
        found = {float(np.asarray(array).item()) for array in arrays if math.prod(array.shape) == 1}
        return value if len(found) == 1 and 0 < (value := found.pop()) < math.inf else None

    def vectors(self, pattern: re.Pattern[str], kinds: str) -> dict[str, StoredArray]:
        found = {name: _flat(array) for name, array in self.named(pattern, kinds).items()}
        return {name: array for name, array in found.items() if len(array.shape) == 1}

    def attribute(self, owner: str, pattern: re.Pattern[str]) -> list[str]:
        """The texts of one array alone, which are named as in "volts.units"."""
        for name in self._owned.get(key(owner), []):
            if pattern.fullmatch(key(name)) and f".{name.rpartition('.')[0]}".endswith(f".{owner}"):
                return [text.strip() for text in np.ravel(self.arrays[name]).tolist()]
        return []

    @cached_property
    def _owned(self) -> dict[str, list[str]]:
        owned: dict[str, list[str]] = {}
        for name, array in self.arrays.items():
            if "." in name and array.dtype.kind == "U":
                owned.setdefault(key(name.rpartition(".")[0]), []).append(name)
        return owned

    def times(self) -> dict[str, StoredArray]:
        return {
            name: times for name, times in self.vectors(TIME, "iufMm").items() if len(times) >= MIN_SAMPLES
        }

    def channel_names(self) -> list[str]:
        owners = {key(name) for name in self.waveforms()}
        for name, names in self.vectors(NAMES, "U").items():
            if len(owners) == 1 or "." not in name or key(name.rpartition(".")[0]) not in owners:
                return [str(one).strip() for one in np.asarray(names)]
        for labels in self.vectors(LABELS, "U").values():
            texts = [str(label).strip() for label in np.asarray(labels[:MIN_SAMPLES])]
            if len(set(texts)) == len(labels) and all(_PHASE.fullmatch(key(text)) for text in texts):
                return texts
        return []

    def waveforms(self) -> dict[str, StoredArray]:
        """The arrays that may hold samples."""
        times = self.times()
        return {
            name: array
            for name, array in self.arrays.items()
            if array.dtype.kind in "iuf"
            and 0 < len(array.shape) <= 3
            and min(array.shape)
            and max(array.shape) >= MIN_SAMPLES
            and name not in times
        }


def likeliest(groups: list[dict[str, StoredArray]]) -> dict[str, StoredArray]:
    """The one group of arrays, or the only one with a name that speaks of samples."""
    named = [group for group in groups if any(_SAMPLES.fullmatch(key(name)) for name in group)]
    if len(chosen := named or groups) == 1:
        return chosen[0]
    listed = [f"{name} {array.shape}" for group in chosen for name, array in group.items()]
    raise PQDError(
        f"cannot tell which array holds the samples: {', '.join(listed[:8])}; "
        "save it without the others, or make it the only one with a name such as 'volts'"
    )


def _flat(array: StoredArray) -> StoredArray:
    """A row or a column as a vector."""
    if len(array.shape) == 2 and 1 in array.shape:
        return array[0] if len(array) == 1 else array.transpose(1, 0)[0]
    return array
