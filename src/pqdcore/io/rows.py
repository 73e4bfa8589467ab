"""Rows of text to numbers, by pandas."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.cells import SPACES, bare, number
from pqdcore.io.vectors import Floats, Mask


class Rows(NamedTuple):
    """One for each line, also for an empty one."""

    numbers: Floats
    """(rows, columns of numbers), NaN where there is none."""
    words: Mask
    """Which of those cells hold something that is neither a number nor a mark for missing data."""
    texts: list[NDArray[Any]]
    overlong: Mask


def parse_rows(
    text: str, separator: str, width: int, marks: Mapping[int, str], texts: Sequence[int] = ()
) -> Rows:
    """Of whole lines of `width` cells, the columns that have a decimal mark in `marks`, and the `texts`."""
    import pandas as pd

    decimal = "," if separator != "," and "," in marks.values() else "."
    as_text = [*texts, *(at for at, mark in marks.items() if mark != decimal)]
    # With a header and chosen columns, pandas takes lines of any length. It would end a cell at a NUL.
    header = separator.join(map(str, range(width + 1))) + "\n"
    data = (header + text.replace("\0", "\ufffd")).encode(errors="replace")
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = pd.read_csv(
                io.BytesIO(data), sep=r"\s+" if separator == SPACES else separator, decimal=decimal,
                usecols=[*marks, *texts, width], dtype={str(at): object for at in as_text} or None,
                index_col=False, skip_blank_lines=False, skipinitialspace=True, low_memory=False,
            )  # fmt: skip
    except (ValueError, OverflowError) as error:
        raise PQDError("a quote is not closed, or a cell is damaged; correct it") from error
    if len(frame) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) - 1:
        raise PQDError("a quote is not closed; correct it")
    numbers = np.empty((len(marks), len(frame)))
    words = np.zeros(numbers.shape, bool)
    for index, (at, mark) in enumerate(marks.items()):
        if (cells := frame[str(at)]).dtype.kind in "iuf":
            numbers[index] = cells.to_numpy()
            continue
        codes, distinct = pd.factorize(cells)
        read = [*(number(bare(str(cell)), mark) for cell in distinct.tolist()), np.nan]
        numbers[index] = np.array(read, float)[codes]
        words[index] = np.array([value is None for value in read])[codes]
    columns = [frame[str(at)].to_numpy(object, na_value="") for at in texts]
    return Rows(numbers.T, words.T, columns, frame[str(width)].notna().to_numpy())
