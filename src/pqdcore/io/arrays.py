"""What NumPy, MATLAB and HDF5 files share: the conventions by which named arrays become recordings.

The arrays' names and shapes say which holds the samples, the times, the rate and so on. The samples of each
recording are then a `Table`, with every other vector of their length as one more column.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.columns import TableColumn, column_of, table_of
from pqdcore.io.disk import DiskArray, StoredArray, Vector
from pqdcore.io.formats import left_out, require_few
from pqdcore.io.text import decode_names
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording

MIN_SAMPLES = 16
"""A shorter array is a setting, not a waveform."""
UNREADABLE = np.empty(0)
"""A reader gives this in place of an array that it cannot use, so that a note names the array."""
_MAX_STACKED = 1_000_000
"""The most recordings times channels in a stack."""
_MAX_UNNAMED = 64
"""The most channels of a bare table. With more, its rows may as well be windows."""
_MAX_SPAN_RATIO = 1.001
"""Time vectors whose spans are within this ratio are one clock, rounded in two ways."""

RATE = re.compile(r"(?:fs|sr|rate|fsamp(?:le)?|sampl(?:e|ing)(?:rate|freq|frequency))(?:hz)?")
PERIOD = re.compile(r"dt|ts|tinterval|timestep|sampl(?:e|ing)(?:time|period|interval)")
FREQUENCY = re.compile(r"f0|fn|fnom|frequency|(?:line|mains|nominal)freq(?:uency)?")
NOMINAL = re.compile(r"nominal(?:voltage)?|[uv]nom")
NAMES = re.compile(r"channels|(?:channel|ch|column)?names|columns")
UNITS = re.compile(r"units?")
_ANY = re.compile(".*")
_TIME = re.compile(r"(?:t|tout|tt|times?|timestamps?|timevec(?:tor)?|seconds)(?:s|sec|ms|us|ns)?")
_LABELS = re.compile(r"labels?|y|class(?:es)?|targets?")
_SAMPLES = re.compile(r"[uv]l?[abcn0-9]{0,3}|volt.*|samples|data|signals?|wave(?:form)?s?|records|windows")
_PHASE = re.compile(r"(?:[uvi]l?|l|ch|phase)?[abc]|(?:[uvi]l?|l|ch|phase)[abcn0-9]{1,2}")


def plain_name(name: str) -> str:
    """A name without its struct, letter case and punctuation."""
    return re.sub(r"[\W_]", "", name.rpartition(".")[2].lower())


def recordings_from(
    arrays: Mapping[str, StoredArray], fs: float | None, encoding: str | None, absent: int = 0
) -> list[Recording]:
    """The recordings among a file's named arrays, which were cut short by `absent` samples."""
    roles = _Roles({name: _decoded(name, array, encoding) for name, array in arrays.items()})
    rate = roles.rate()
    frequency = roles.scalar(FREQUENCY)
    nominal = roles.scalar(NOMINAL)
    parts = _lay_out(roles)
    unused = [name for name in arrays if name not in roles.used]
    shared = left_out("arrays of another shape or type", unused)
    recordings = []
    for columns, label in parts:
        notes = [f"labelled {label}", *shared] if label else shared
        recording = recording_of(table_of(columns, rate, absent, notes), fs)
        if nominal or frequency:
            details = tuple(replace(channel, nominal=nominal) for channel in recording.details)
            recording = replace(recording, details=details, frequency=frequency)
        recordings.append(recording)
    return recordings


def stated_rate(arrays: Mapping[str, StoredArray]) -> float | None:
    """The sample rate in hertz that one of the arrays gives, as a rate or as a period."""
    return _Roles(arrays).rate()


def _decoded(name: str, array: StoredArray, encoding: str | None) -> StoredArray:
    """Names, units and labels that are stored as bytes, as text."""
    is_words = any(role.fullmatch(plain_name(name)) for role in (NAMES, UNITS, _LABELS))
    if array.dtype.kind != "S" or len(array.shape) != 1 or not is_words:
        return array
    stored = np.asarray(array).tolist()
    texts = decode_names(stored, encoding, name)
    return np.array([texts[one] for one in stored], str)


# The arrays within structs, cells and groups


def named_arrays(variables: dict[str, Any]) -> dict[str, StoredArray]:
    """A field goes by its own name, unless another struct has one like it. Text keeps its owner's."""
    found = [pair for name, value in variables.items() if name[:2] != "__" for pair in _arrays(name, value)]
    uses = Counter(name.rpartition(".")[2] for name, _ in found)
    arrays = {}
    for name, array in found:
        own = name.rpartition(".")[2]
        describes_owner = array.dtype.kind == "U" and any(
            role.fullmatch(plain_name(own)) for role in (NAMES, UNITS)
        )
        arrays[own if uses[own] == 1 and not describes_owner else name] = array
    return arrays


def _arrays(name: str, value: Any) -> Iterator[tuple[str, StoredArray]]:
    """The plain arrays within a variable, by their dotted paths."""
    if isinstance(value, dict):
        if "time" in value and "signals" in value:
            value = _simulink(name.rpartition(".")[2], value)
        for key, inner in value.items():
            yield from _arrays(f"{name}.{key}", inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
        items = value if isinstance(value, list) else value.ravel().tolist()
        # MATLAB's empty text is an empty array.
        texts = ["" if isinstance(item, np.ndarray) and not item.size else item for item in items]
        if all(isinstance(text, str) for text in texts):
            yield name, np.array(texts, dtype=str)
        else:
            for number, item in enumerate(items, 1):
                yield from _arrays(f"{name}{number}", item)
    elif isinstance(value, DiskArray):
        yield name, value
    elif isinstance(value, np.ndarray | int | float | str):
        yield name, np.asarray(value)
    elif value is not None:
        yield name, UNREADABLE


def _simulink(name: str, log: dict[str, Any]) -> dict[str, Any]:
    """A "structure with time" as one field a signal, named by its label or else after the structure."""
    signals = log["signals"] if isinstance(log["signals"], list) else [log["signals"]]
    if not all(isinstance(signal, dict) and "values" in signal for signal in signals):
        return log
    fields = {"time": log["time"]}
    for number, signal in enumerate(signals, 1):
        label = signal.get("label")
        title = label.strip("<>").replace(".", "_") if isinstance(label, str) else ""
        if not title or title in fields:
            title = (title or name) + (f"_{number}" if len(signals) > 1 else "")
        fields[title] = signal["values"]
    return fields


# What each array is for


@dataclass(frozen=True)
class _Roles:
    """Finds arrays by their names and shapes, and remembers which were of use."""

    arrays: Mapping[str, StoredArray]
    used: set[str] = field(default_factory=set)

    def named(self, pattern: re.Pattern[str], kinds: str) -> dict[str, StoredArray]:
        """The arrays with such a name and one of these kinds of dtype."""
        return {
            name: array
            for name, array in self.arrays.items()
            if pattern.fullmatch(plain_name(name)) and array.dtype.kind in kinds
        }

    def scalar(self, pattern: re.Pattern[str]) -> float | None:
        """The positive number with such a name, unless several disagree."""
        singles = {name: one for name, one in self.named(pattern, "iuf").items() if math.prod(one.shape) == 1}
        values = {float(np.asarray(array).item()) for array in singles.values()}
        if len(values) != 1 or not 0 < min(values) < math.inf:
            return None
        self.used.update(singles)
        return values.pop()

    def rate(self) -> float | None:
        period = self.scalar(PERIOD)
        return self.scalar(RATE) or (float(f"{1 / period:.12g}") if period else None)

    def vectors(self, pattern: re.Pattern[str], kinds: str) -> dict[str, StoredArray]:
        found = {name: _flat(array) for name, array in self.named(pattern, kinds).items()}
        return {name: array for name, array in found.items() if len(array.shape) == 1}

    def attribute(self, owner: str, pattern: re.Pattern[str]) -> list[str]:
        """The texts of one array alone, which are named as in "volts.units"."""
        for name in self._owned.get(plain_name(owner), []):
            if pattern.fullmatch(plain_name(name)) and f".{name.rpartition('.')[0]}".endswith(f".{owner}"):
                self.used.add(name)
                return [text.strip() for text in np.ravel(self.arrays[name]).tolist()]
        return []

    @cached_property
    def _owned(self) -> dict[str, list[str]]:
        owned: dict[str, list[str]] = {}
        for name, array in self.arrays.items():
            if "." in name and array.dtype.kind == "U":
                owned.setdefault(plain_name(name.rpartition(".")[0]), []).append(name)
        return owned

    @cached_property
    def times(self) -> dict[str, StoredArray]:
        """The vectors that are times by their name or their type."""
        found = self.vectors(_TIME, "iuf") | self.vectors(_ANY, "Mm")
        return {name: times for name, times in found.items() if len(times) >= MIN_SAMPLES}

    @cached_property
    def waveforms(self) -> dict[str, StoredArray]:
        """The arrays that may hold samples."""
        return {
            name: array
            for name, array in self.arrays.items()
            if array.dtype.kind in "iuf"
            and 0 < len(array.shape) <= 3
            and min(array.shape)
            and max(array.shape) >= MIN_SAMPLES
            and name not in self.times
        }

    def channel_names(self) -> tuple[str, list[str]]:
        """The name of the array that names the channels, and those names."""
        owners = {plain_name(name) for name in self.waveforms}
        for name, names in self.vectors(NAMES, "U").items():
            if len(owners) == 1 or "." not in name or plain_name(name.rpartition(".")[0]) not in owners:
                return name, [str(one).strip() for one in np.asarray(names)]
        for name, labels in self.vectors(_LABELS, "U").items():
            texts = [str(label).strip() for label in np.asarray(labels[:MIN_SAMPLES])]
            if len(set(texts)) == len(labels) and all(_PHASE.fullmatch(plain_name(text)) for text in texts):
                return name, texts
        return "", []


def _likeliest(groups: list[dict[str, StoredArray]]) -> dict[str, StoredArray]:
    """The one group of arrays, or the only one with a name that speaks of samples."""
    named = [group for group in groups if any(_SAMPLES.fullmatch(plain_name(name)) for name in group)]
    chosen = named or groups
    if len(chosen) == 1:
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


# Which axis of which array is the recording, the channel and the time


class _LabelledColumns(NamedTuple):
    """The columns of one recording, and its label if it is one of a stack."""

    columns: list[TableColumn]
    label: str = ""


def _lay_out(roles: _Roles) -> list[_LabelledColumns]:
    if not roles.waveforms:
        return [_LabelledColumns(_columns_of_text(roles))]
    timed = {len(times) for times in roles.times.values()}
    names_array, names = roles.channel_names()
    labels = {len(array): name for name, array in roles.vectors(_LABELS, "Uiufb").items()}

    def is_stack(shape: tuple[int, ...]) -> bool:
        if len(shape) != 2:
            return len(shape) == 3
        return shape[0] in labels and shape[1] >= MIN_SAMPLES and len(names) not in set(shape) - {1}

    stacks = [{name: array} for name, array in roles.waveforms.items() if is_stack(array.shape)]
    if stacks:
        (name,) = _likeliest(stacks)
        entries = _unstack(roles, name, timed, names, labels)
    else:
        entries = [_LabelledColumns(_side_by_side(roles, timed, names))]
    if names and {column.name for column in entries[0].columns} >= set(names):
        roles.used.add(names_array)
    return entries


def _side_by_side(roles: _Roles, timed: set[int], names: list[str]) -> list[TableColumn]:
    """The columns of the arrays that have one number of samples, in the file's order."""
    by_length: dict[int, dict[str, StoredArray]] = {}
    for name, array in roles.waveforms.items():
        table = _time_last(array, timed, len(names))
        by_length.setdefault(table.shape[-1], {})[name] = table
    chosen = _likeliest([by_length[length] for length in by_length.keys() & timed or by_length])
    require_few(sum(len(table) if len(table.shape) == 2 else 1 for table in chosen.values()))
    length = next(iter(chosen.values())).shape[-1]
    _refuse_unlike_spans(roles, length)
    columns = []
    for name, array in roles.arrays.items():
        if name in chosen:
            table = chosen[name]
            own = roles.attribute(name, NAMES) or names
            if len(table.shape) == 2 and len(table) > _MAX_UNNAMED and not own and length not in timed:
                raise PQDError(
                    f"{name} has shape {array.shape}, which may be channels or windows; save it as "
                    "(recordings, channels, samples), or beside its 'channels' names or its 'labels'"
                )
            columns += _channels(name, table, own, roles.attribute(name, UNITS), alone=len(chosen) == 1)
            roles.used.add(name)
        elif _flat(array).shape == (length,) and not NAMES.fullmatch(plain_name(name)):
            columns.append(_vector_column(roles, name))
        elif 0 in array.shape:  # The reader could not use it, so its length is unknown.
            columns.append(TableColumn(name))
            roles.used.add(name)
    return columns


def _columns_of_text(roles: _Roles) -> list[TableColumn]:
    """With no array of readings, the longest vectors may still spell them as text."""
    vectors = roles.vectors(_ANY, "iufMmSU")
    length = max(map(len, vectors.values()), default=0)
    if length < MIN_SAMPLES:
        raise PQDError(
            f"the file holds no array of {MIN_SAMPLES} or more real numbers in up to three dimensions; "
            "save the samples as a plain numeric array, not as an object or a table"
        )
    return [_vector_column(roles, name) for name, vector in vectors.items() if len(vector) == length]


def _vector_column(roles: _Roles, name: str) -> TableColumn:
    roles.used.add(name)
    return column_of(name, _flat(roles.arrays[name]), "".join(roles.attribute(name, UNITS)[:1]))


def _refuse_unlike_spans(roles: _Roles, length: int) -> None:
    """A simulator may log each signal with its own times. Times in other units are not unlike."""
    spans = {}
    for name, times in roles.times.items():
        if len(times) == length and times.dtype.kind in "iuf":
            readings = Vector(times).read(slice(0, None, max(length // 16, 1)))
            steps = np.diff(readings)
            if (steps > 0).all():  # Phase T is no time.
                spans[name] = steps.sum()
    thousands = np.log10(np.array(list(spans.values())) / min(spans.values(), default=1)) / 3
    if (np.abs(thousands - np.round(thousands)) > np.log10(_MAX_SPAN_RATIO) / 3).any():
        raise PQDError(
            f"the time vectors {', '.join(list(spans)[:8])} disagree; "
            "save each with its own samples in a file of its own"
        )


def _unstack(
    roles: _Roles, name: str, timed: set[int], names: list[str], labels: dict[int, str]
) -> list[_LabelledColumns]:
    """`labels` names the array of labels that has each length."""
    stack = roles.arrays[name]
    roles.used.add(name)
    if len(stack.shape) == 3 and max(stack.shape[1:]) < min(len(stack), _MAX_UNNAMED):
        stack = stack.transpose(2, 1, 0)  # MATLAB's order is (samples, channels, recordings).
    count = len(stack) * (min(stack.shape[1:]) if len(stack.shape) == 3 else 1)
    if count > _MAX_STACKED:
        raise PQDError(f"the stack holds {count:,} channels in all, above {_MAX_STACKED:,}; save it in parts")
    texts = [""] * len(stack)
    if len(stack) in labels:
        roles.used.add(labels[len(stack)])
        texts = np.asarray(_flat(roles.arrays[labels[len(stack)]])).astype(str).tolist()
    length = _time_last(stack[0], timed, len(names)).shape[-1]
    _refuse_unlike_spans(roles, length)
    times = [_vector_column(roles, name) for name, times in roles.times.items() if len(times) == length]
    units = roles.attribute(name, UNITS)
    entries = []
    for index, text in enumerate(texts):
        channels = _channels("", _time_last(stack[index], timed, len(names)), names, units, alone=True)
        entries.append(_LabelledColumns(times + channels, text.strip()))
    return entries


def _time_last(array: StoredArray, timed: set[int], named: int) -> StoredArray:
    """Time is the axis that fits a time vector, or else does not fit the names, or else is the longer."""
    if len(array.shape) == 1:
        return array
    rows, columns = ((size in timed, size != named, size) for size in array.shape)
    return array.transpose(1, 0) if rows > columns else array


def _channels(
    name: str, table: StoredArray, names: list[str], units: list[str], *, alone: bool
) -> list[TableColumn]:
    vectors = [table] if len(table.shape) == 1 else [table[row] for row in range(require_few(len(table)))]
    if len(names) == len(vectors) and (alone or len(names) > 1):
        titles = names
    elif alone and names and len(names) == len(vectors) - 1:
        titles = ["", *names]  # The first column may be time.
    elif len(vectors) == 1:
        titles = [name]
    elif len(vectors) == 3 and plain_name(name).endswith("abc"):
        stem, _, end = name.rpartition("abc" if "abc" in name else "ABC")
        titles = [stem + phase + end for phase in "abc"]
    else:
        titles = ["" if alone else f"{name}{number}" for number in range(1, len(vectors) + 1)]
    if len(units) != len(vectors):
        units = (units if len(units) == 1 else [""]) * len(vectors)
    return list(map(TableColumn, titles, vectors, units))
