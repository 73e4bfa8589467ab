"""Dates and times that a typed table holds as text. They are read as those of a CSV file are."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.disk import DiskArray, Floats, Vector, columns_of
from pqdcore.io.table.dates import Stamps
from pqdcore.io.text import STAMP

_OPENING_ROWS = 1024
_FINE_SHARE = 0.01  # of the rows; times that change on fewer are too coarse to overrule a stated rate


class Texts(NamedTuple):
    """A table's columns of text."""

    names: Sequence[str]
    batches: Callable[[Sequence[int]], Iterator[Sequence[Sequence[Any]]]]
    """Reads some of them from the first row, as batches of (columns, rows). No batch is empty."""


class Written(NamedTuple):
    seconds: Vector
    start: datetime | None
    is_fine: bool
    notes: list[str]


def written_times(texts: Texts) -> Written | None:
    """From the first column with times, and from a column of dates if those have none."""
    if not (chosen := _chosen(texts)):
        return None

    def cells() -> Iterator[list[str]]:
        for batch in texts.batches(chosen):
            yield [" ".join(map(str, row)) for row in zip(*batch, strict=True)]

    stamps = Stamps.of([cell for batch in cells() for cell in (*batch[::_OPENING_ROWS], batch[-1])])
    name = texts.names[chosen[-1]]

    def parsed() -> Iterator[Floats]:
        first = 1
        for batch in cells():
            yield stamps.seconds(np.array(batch, object), lambda row, at=first: f"row {at + row} of {name!r}")  # type: ignore[misc]
            first += len(batch)

    (seconds,) = columns_of(DiskArray.of_rows(parsed(), 1))
    opening = seconds.read(slice(_OPENING_ROWS))
    if np.isnan(opening[0]):
        raise PQDError(f"the first time in {name!r} is missing; fill it, or drop the row")
    start = stamps.midnight and stamps.midnight + timedelta(seconds=opening[0])
    is_fine = bool(np.count_nonzero(np.diff(opening) > 0) > _FINE_SHARE * len(opening))
    return Written(seconds, start, is_fine, stamps.notes)


def _chosen(texts: Texts) -> list[int]:
    dates, times = [], []
    for index in range(len(texts.names)):
        (opening,) = next(texts.batches([index]), [[]])
        cell = next((cell for cell in opening if isinstance(cell, str) and cell.strip()), "")
        if (match := STAMP.fullmatch(cell)) and match["second"]:
            if match["date"]:
                return [index]
            times.append(index)
        elif match and match["date"]:
            dates.append(index)
    return dates[:1] + times[:1] if times else []
