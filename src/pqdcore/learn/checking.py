"""A user's windows and labels, checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.arrays import real_array
from pqdcore.errors import PQDError
from pqdcore.model.frozen import MAX_WINDOW_VALUES
from pqdcore.survey.excerpts import MAX_VALUE

MIN_SAMPLES = 8
MAX_CHANNELS = 64
MAX_CLASSES = 200


def checked_windows(windows: ArrayLike) -> NDArray[np.floating[Any]]:
    rows = real_array(windows, "windows")
    if rows.ndim not in (2, 3) or not rows.size or rows.shape[-1] < MIN_SAMPLES:
        raise PQDError(
            f"the windows have shape {rows.shape}; give (n, samples) or (n, channels, samples), "
            f"with time on the last axis and {MIN_SAMPLES} samples or more"
        )
    if rows[0].size > MAX_WINDOW_VALUES or rows[0].size > MAX_CHANNELS * rows.shape[-1]:
        raise PQDError(
            f"the windows have shape {rows.shape}; the most is {MAX_CHANNELS} channels and "
            f"{MAX_WINDOW_VALUES:,} values in a window, with time on the last axis"
        )
    rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    flat = rows.reshape(len(rows), -1)
    if not (sound := np.maximum(flat.max(axis=1), -flat.min(axis=1)) < MAX_VALUE).all():
        raise PQDError(
            f"window {sound.argmin()} holds NaN, infinity or a value above {MAX_VALUE:g}; remove or repair it"
        )
    return rows


def checked_names(values: ArrayLike | None, count: int, what: str, each: str = "windows") -> NDArray[np.str_]:
    """Labels, groups or channels as text, one for each of `count`. Whole numbers read as integers."""
    if values is None:
        raise PQDError(f"the {what} are missing; give one for each of the {count} {each}")
    given = np.asarray(values, object)
    if given.shape not in ((count,), (count, 1)):
        got = f"{len(given)} {what}" if given.ndim == 1 else f"{what} of shape {given.shape}"
        raise PQDError(f"got {got} for {count} {each}; give one for each")
    names = [_text(value) for value in given.ravel().tolist()]
    if "" in names:
        raise PQDError(f"number {names.index('')} of the {what} is empty or NaN; give one for each")
    return np.array(names, str)


def check_classes(labels: NDArray[np.str_], unit: str) -> None:
    """`labels` has an entry for each window or recording, as `unit` says."""
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) < 2:
        raise PQDError(f"there is only one class, {str(classes[0])!r}; give examples of two or more")
    if counts.min() < 2:
        raise PQDError(
            f"the class {str(classes[counts.argmin()])!r} has only one {unit}; "
            "give two or more of each class, or leave it out"
        )
    if len(classes) > MAX_CLASSES:
        raise PQDError(f"there are {len(classes)} classes; the most is {MAX_CLASSES}. Check the labels")


def _text(value: object) -> str:
    # NaN and NaT differ from themselves, and pandas' NA does not know.
    if value is None or str(value == value) != "True":
        return ""
    if isinstance(value, float | np.floating):
        return str(int(value) if float(value).is_integer() else value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    return str(value).strip()
