"""Which axis of which array is the recording, the channel and the time."""

from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.arrays.columns import Column
from pqdcore.io.arrays.roles import LABELS, MIN_SAMPLES, NAMES, UNITS, Roles, key, likeliest
from pqdcore.io.disk import StoredArray
from pqdcore.io.formats import require_few

_MAX_STACKED = 1_000_000
"""Recordings times channels."""
_MAX_UNNAMED = 64
"""Channels of a bare table. With more, its rows may as well be windows."""


class Layout(NamedTuple):
    """One recording."""

    channels: list[Column]
    label: str = ""


def lay_out(roles: Roles) -> tuple[list[Layout], list[str]]:
    """The recordings, and the names of the long arrays that are no part of them."""
    arrays = roles.waveforms()
    if not arrays:
        raise PQDError(
            f"the file holds no array of {MIN_SAMPLES} or more real numbers in up to three dimensions; "
            "save the samples as a plain numeric array, not as an object or a table"
        )
    timed = {len(times) for times in roles.times().values()}
    names = roles.channel_names()
    labels = {len(labels): labels for labels in roles.vectors(LABELS, "Uiufb").values()}

    def is_stack(shape: tuple[int, ...]) -> bool:
        if len(shape) != 2:
            return len(shape) == 3
        return shape[0] in labels and shape[1] >= MIN_SAMPLES and len(names) not in set(shape) - {1}

    if stacks := [{name: array} for name, array in arrays.items() if is_stack(array.shape)]:
        ((name, stack),) = likeliest(stacks).items()
        layouts = _unstack(stack, timed, names, roles.attribute(name, UNITS), labels)
        return layouts, [
            other for other, array in arrays.items() if other != name and len(array) != len(stack)
        ]

    by_length: dict[int, dict[str, StoredArray]] = {}
    for name, array in arrays.items():
        table = _time_last(array, timed, len(names))
        by_length.setdefault(table.shape[-1], {})[name] = table
    chosen = likeliest([by_length[length] for length in by_length.keys() & timed or by_length])
    require_few(sum(len(table) if len(table.shape) == 2 else 1 for table in chosen.values()))
    channels = []
    for name, table in chosen.items():
        own = roles.attribute(name, NAMES) or names
        if len(table.shape) == 2 and len(table) > _MAX_UNNAMED and not own and table.shape[1] not in timed:
            raise PQDError(
                f"{name} has shape {arrays[name].shape}, which may be channels or windows; save it as "
                "(recordings, channels, samples), or beside its 'channels' names or its 'labels'"
            )
        channels += _channels(name, table, own, roles.attribute(name, UNITS), alone=len(chosen) == 1)
    return [Layout(channels)], [name for name in arrays if name not in chosen]


def _unstack(
    stack: StoredArray, timed: set[int], names: list[str], units: list[str], labels: dict[int, StoredArray]
) -> list[Layout]:
    if len(stack.shape) == 3 and max(stack.shape[1:]) < min(len(stack), _MAX_UNNAMED):
        stack = stack.transpose(2, 1, 0)  # MATLAB's (samples, channels, recordings)
    if (count := len(stack) * (min(stack.shape[1:]) if len(stack.shape) == 3 else 1)) > _MAX_STACKED:
        raise PQDError(f"the stack holds {count:,} channels in all, above {_MAX_STACKED:,}; save it in parts")
    texts = np.asarray(labels[len(stack)]).astype(str).tolist() if len(stack) in labels else [""] * len(stack)
    return [
        Layout(
            _channels("", _time_last(stack[index], timed, len(names)), names, units, alone=True), text.strip()
        )
        for index, text in enumerate(texts)
    ]


def _time_last(array: StoredArray, timed: set[int], named: int) -> StoredArray:
    if len(array.shape) == 1:
        return array
    rows, columns = ((size in timed, size != named, size) for size in array.shape)
    return array.transpose(1, 0) if rows > columns else array


def _channels(
    name: str, table: StoredArray, names: list[str], units: list[str], *, alone: bool
) -> list[Column]:
    vectors = [table] if len(table.shape) == 1 else [table[row] for row in range(require_few(len(table)))]
    if len(names) == len(vectors) and (alone or len(names) > 1):
        titles = names
    elif alone and names and len(names) == len(vectors) - 1:
        titles = ["", *names]  # The first column may be time.
    elif len(vectors) == 1:
        titles = [name]
    elif len(vectors) == 3 and key(name).endswith("abc"):
        stem, _, end = name.rpartition("abc" if "abc" in name else "ABC")
        titles = [stem + phase + end for phase in "abc"]
    else:
        titles = ["" if alone else f"{name}{number}" for number in range(1, len(vectors) + 1)]
    if len(units) != len(vectors):
        units = (units if len(units) == 1 else [""]) * len(vectors)
    return list(map(Column, titles, vectors, units))
