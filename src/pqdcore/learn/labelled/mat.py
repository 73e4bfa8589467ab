"""Labelled windows in a MAT-file: an array with its labels, a struct array, or one matrix a class."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.mat import load_variables
from pqdcore.learn.labelled.columns import FEWEST_SAMPLES, runs_down
from pqdcore.learn.labelled.names import naming, role_of

_NAME_THE_LABELS = (
    'name them "labels", or give their name with labels="NAME" or --label-name. '
    "Save categorical or string labels with cellstr(labels)"
)


def read_mat(file: Path, label_name: str | None, labelled: bool) -> dict[str, Any]:
    """As `read_labelled`."""
    with naming(file):
        variables = _flattened(load_variables(File.at(file)))
        facts: dict[str, Any] = {}
        for name, value in variables.items():
            if (role := role_of(name, label_name)) in facts:
                raise PQDError(f"{name} and another variable may both hold the {role}; rename one")
            if role:
                facts[role] = value.item() if role in ("fs", "frequency") and value.size == 1 else value
        matrices = {name: value for name, value in variables.items() if _may_be_windows(value)}
        held = ", ".join(variables) or "nothing"
        if "windows" not in facts and len(matrices) == 1:
            (facts["windows"],) = matrices.values()
        if labelled and "labels" not in facts:
            if "windows" in facts or not matrices or label_name is not None:
                raise PQDError(f"found no labels among {held}; {_NAME_THE_LABELS}")
            return facts | _by_class(matrices)
        if "windows" not in facts:
            raise PQDError(f'cannot tell which of {held} holds the windows; name it "windows"')
        if "labels" in facts and _may_be_windows(facts["windows"]):
            facts["windows"] = _upright(facts["windows"], facts["labels"].size)
        return facts


def _flattened(struct: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """Each variable or field by its own name. Cells, and the fields of a struct array, are stacked."""
    found: dict[str, NDArray[Any]] = {}
    for name, value in struct.items():
        if isinstance(value, np.ndarray) and value.dtype == object:
            value = value.tolist()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = {field: [item.get(field) for item in value] for field in value[0]}
        if name.startswith("__"):
            continue
        if isinstance(value, dict):
            inner = _flattened(value)
        else:
            try:
                inner = {name: np.asarray(value)}
            except ValueError:
                raise PQDError(f"the parts of {name} differ in size; make the windows equally long") from None
        if twice := inner.keys() & found.keys():
            raise PQDError(f"two structs have a field {min(twice)}; save one set of windows in a file")
        found |= inner
    return found


def _may_be_windows(value: NDArray[Any]) -> bool:
    return value.dtype.kind in "fiu" and value.ndim in (2, 3) and max(value.shape) >= FEWEST_SAMPLES


def _upright(windows: NDArray[Any], count: int) -> NDArray[Any]:
    """The axis that is as long as the labels goes first, and the longest of the others is time."""
    if count not in windows.shape:
        raise PQDError(f"got {count} labels for windows of shape {windows.shape}; give one for each")
    windows = np.moveaxis(windows, windows.shape.index(count), 0)
    return np.moveaxis(windows, 1 + int(np.argmax(windows.shape[1:])), -1)


def _by_class(matrices: dict[str, NDArray[Any]]) -> dict[str, Any]:
    if len({matrix.shape[1:] for matrix in matrices.values()}) > 1:
        shapes = ", ".join(f"{name} {matrix.shape}" for name, matrix in matrices.items())
        raise PQDError(f"found no labels, and {shapes} are not classes with a row a window; add labels")
    for name, matrix in matrices.items():
        if runs_down(matrix.reshape(len(matrix), -1)):
            raise PQDError(f"the waves of {name} run down its columns; transpose it, to a row a window")
    labels = np.repeat(list(matrices), [len(matrix) for matrix in matrices.values()])
    return {"windows": np.concatenate(list(matrices.values())), "labels": labels}
